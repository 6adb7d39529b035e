"""What a worker is asked to do."""

from pathlib import Path
from typing import Annotated, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from rsitax_tui.core.options import DollarCap, Endpoint, Parallel, Rate, TokenCap
from rsitax_tui.core.spec import RunSpec


class _Order(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Start(_Order):
    kind: Literal["start"] = "start"
    spec: RunSpec
    out: Path | None = None


class Resume(_Order):
    """Unset limits stay as the run has them."""

    kind: Literal["resume"] = "resume"
    path: Path
    allow_changes: bool = False
    """Go on although the stream, the method or the model's settings have changed since."""
    trust: bool = False
    """Go on although the run is from elsewhere."""
    redo_errors: bool = False
    """Run the tasks that ended in an error again, even if the run has finished."""
    max_tokens: TokenCap | None = None
    max_usd: DollarCap | None = None
    parallel: Parallel | None = None
    api_base: Endpoint | None = None
    ray_address: str | None = None
    """Like `api_base`, it holds for this resume only. Empty means this machine."""


class Fork(_Order):
    """Unset fields stay as the parent has them. Budgets count only what the fork itself spends."""

    kind: Literal["fork"] = "fork"
    parent: Path
    after: int = Field(ge=0)
    out: Path | None = None
    name: str | None = None
    allow_changes: bool = False
    trust: bool = False
    parameters: dict[str, str] = {}
    state: str | None = None
    """A folder with an edited state."""
    freeze: bool | None = None
    relief: bool | None = None
    max_tax: Rate | None = None
    api_base: Endpoint | None = None
    ray_address: str | None = None
    max_tokens: TokenCap | None = None
    max_usd: DollarCap | None = None
    parallel: Parallel | None = None


RunOrder: TypeAlias = Annotated[Start | Resume | Fork, Field(discriminator="kind")]


class Job(_Order):
    """Runs that one worker hosts side by side. The limits here hold for all of them together."""

    runs: tuple[RunOrder, ...]
    max_tokens: TokenCap | None = None
    max_usd: DollarCap | None = None
    parallel: Parallel | None = None
    folder: Path | None = None
    """A sweep's. What any run in it has spent counts against the budget."""
    speed: float | None = Field(default=None, gt=0)
    """Paces the simulated backbone, 1 being a pace that a person can follow. None is full speed."""
    accelerate: bool = False
    """Speeds up after each run's first update, as the demo does."""


def demo_job() -> Job:
    """The paper's six methods, at the default seed."""
    methods = ("static", "srn", "reasoning-bank", "evoskill", "meta-harness", "rrsi")
    runs = tuple(Start(spec=RunSpec(method=method)) for method in methods)
    return Job(runs=runs, speed=1, accelerate=True)
