"""Everything that a user chooses about `streams from-git`."""

from pathspec import GitIgnoreSpec
from pydantic import BaseModel, ConfigDict, Field, field_validator

from rsitax_tui.core.spec import MAX_PARALLEL, SandboxChoice

MAX_COMMITS = 5000
USUAL_TASKS = 20


class FromGitOptions(BaseModel):
    """Each field is the option with the same name."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    repo: str
    out: str | None = None
    tasks: int | None = Field(default=None, gt=0, le=MAX_COMMITS)
    range: str | None = None
    last: int | None = Field(default=None, gt=0, le=MAX_COMMITS)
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

    @property
    def wanted_tasks(self) -> int | None:
        """None where the commits are named instead, so that all of them are tried."""
        return self.tasks or (None if self.range or self.last or self.commits else USUAL_TASKS)

    @property
    def task_settings(self) -> dict[str, object]:
        """What decides how a commit's task turns out. All tasks of a stream share it."""
        about_the_search = {"repo", "out", "tasks", "range", "last", "commits", "sandbox", "parallel"}
        return self.model_dump(mode="json", exclude=about_the_search)

    @field_validator("test_files")
    @classmethod
    def _are_patterns(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        GitIgnoreSpec.from_lines(patterns)
        return patterns
