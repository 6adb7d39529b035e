"""Everything that a user chooses about a run, checked."""

from pydantic import BaseModel, ConfigDict

from rsitax_tui.core.options import (
    KIRA,
    MAX_PARALLEL,
    SIMULATED,
    Rate,
    RunOptions,
    SandboxChoice,
    ToolProtocol,
)

__all__ = ["KIRA", "MAX_PARALLEL", "SIMULATED", "Rate", "RunSpec", "SandboxChoice", "ToolProtocol"]


class RunSpec(RunOptions, BaseModel):
    """Its fields are declared in `options.py`."""

    model_config = ConfigDict(frozen=True, extra="forbid")
