"""Everything that a user chooses about a run, checked."""

from pydantic import BaseModel, ConfigDict

from rsitax_tui.core.options import (
    KIRA,
    MAX_PARALLEL,
    OPTIONS,
    SIMULATED,
    Rate,
    RunOptions,
    SandboxChoice,
    ToolProtocol,
    cap_of,
)

__all__ = ["KIRA", "MAX_PARALLEL", "SIMULATED", "Rate", "RunSpec", "SandboxChoice", "ToolProtocol"]


class RunSpec(RunOptions, BaseModel):
    """Its fields are declared in `options.py`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @property
    def has_budget(self) -> bool:
        """Whether a cap is given or lifted. If neither is, a paid model gets the default budget."""
        return self.max_tokens is not None or self.max_usd is not None

    @property
    def checks(self) -> dict[str, str]:
        """Each command of `--check`, by its name."""
        return dict(text.split("=", 1) for text in self.check)

    @property
    def token_cap(self) -> int | None:
        return cap_of(self.max_tokens)

    @property
    def usd_cap(self) -> float | None:
        return cap_of(self.max_usd)


if RunSpec.model_fields.keys() != OPTIONS.keys():
    raise TypeError("Declare every option in core/options.py, where it gets a role.")
