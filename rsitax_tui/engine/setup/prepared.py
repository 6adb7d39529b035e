"""What an order becomes once it has been checked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rsitax_tui.core.chat import BackboneInfo
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.engine.setup.resources import RunResources
from rsitax_tui.engine.setup.shared_budget import SharedBudget
from rsitax_tui.journal.events import Event, ModelSlot, Noticed
from rsitax_tui.journal.writer import JournalWriter


@dataclass(frozen=True)
class PreparedRun:
    path: Path
    spec: RunSpec
    resources: RunResources
    models: Mapping[ModelSlot, BackboneInfo]
    """As the run records them, with the prices that it is charged at."""
    open: Callable[[Sequence[Event]], JournalWriter]
    """Opens the run file, with these events added."""
    is_new: bool
    is_trusted: bool = True
    notices: Sequence[Noticed] = ()
    budget: SharedBudget = field(default_factory=SharedBudget)
    rival: Path | None = None
    """The other run of `--until-decided`."""


@dataclass(frozen=True)
class AlreadyFinished:
    path: Path
