"""Everything that a user chooses about `streams from-git`."""

from pathspec import GitIgnoreSpec
from pydantic import BaseModel, ConfigDict, Field, field_validator

from rsitax_tui.core.spec import MAX_PARALLEL, SandboxChoice

MAX_COMMITS = 5000


class FromGitOptions(BaseModel):
    """Each field is the option with the same name."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    repo: str
    out: str
    range: str | None = None
    last: int = Field(default=20, gt=0, le=MAX_COMMITS)
    commits: tuple[str, ...] = ()

    test: str | None = Field(default=None, pattern=r"\S")
    changed_tests_only: bool = False
    keep_agent_files: bool = False
    test_files: tuple[str, ...] = ()
    image: str | None = Field(default=None, pattern=r"^\w[\w./:@-]*$")
    setup: str | None = None
    portable: bool = False
    network: bool = False
    history: bool = False
    test_timeout: float = Field(default=600, gt=0, le=1e6)

    sandbox: SandboxChoice = "auto"
    parallel: int = Field(default=4, gt=0, le=MAX_PARALLEL)

    @field_validator("test_files")
    @classmethod
    def _are_patterns(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        GitIgnoreSpec.from_lines(patterns)
        return patterns
