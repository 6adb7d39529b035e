"""What a run is made of: tasks, updates, artifacts, versions of the state, and its clock."""

from dataclasses import dataclass, field
from typing import Literal

from rsitax_tui.core.categories import Category
from rsitax_tui.core.place import Place
from rsitax_tui.journal.events import (
    ArtifactProposed,
    CallEnded,
    Decided,
    Entry,
    LimitsChanged,
    Noticed,
    Outcome,
    RunForked,
    RunRenamed,
    StateRef,
    StatusChanged,
    StepEnded,
    TableShown,
    TextId,
    UpdateEnded,
)
from rsitax_tui.ledger.steps import Step, Tally


@dataclass(eq=False)
class Version:
    """A deployed state. Number 0 is what every chain starts from."""

    number: int
    state: StateRef
    base: "Version | None" = field(default=None, repr=False)
    """The version that it replaced."""
    chain: str | None = None
    after: int = 0
    update: int | None = None
    """None for number 0, and for a state that was edited in a fork."""
    tasks: list["Task"] = field(default_factory=list, repr=False)
    """Those that were given it."""


@dataclass(eq=False)
class Task:
    position: int
    chain: str
    name: str
    digest: str
    instruction: TextId
    rules_change: bool = False
    """It is the first task under new rules."""
    spend: Tally = field(default_factory=Tally)
    """Every try at its scored rollout, interrupted ones too."""
    briefing: Tally = field(default_factory=Tally)
    """Tax paid while briefing it."""
    reruns: Tally = field(default_factory=Tally)
    """Tax paid for running it again."""
    version: Version | None = None
    """The state that it was given."""

    @property
    def place(self) -> Place:
        return Place.of_task(self.position)

    @property
    def step(self) -> Step | None:
        """The latest try, which is the one that is scored."""
        return self.spend.steps[-1] if self.spend.steps else None

    @property
    def outcome(self) -> Outcome | None:
        return self.spend.steps[-1].outcome if self.spend.steps else None

    @property
    def solved(self) -> bool:
        return bool(self.outcome and self.outcome.solved)

    @property
    def aborted(self) -> bool:
        return bool(self.outcome and self.outcome.aborted)

    @property
    def status(self) -> Literal["waiting", "running", "solved", "failed", "error"]:
        if outcome := self.outcome:
            return "solved" if outcome.solved else "error" if outcome.error else "failed"
        return "running" if self.step and self.step.running else "waiting"


@dataclass(eq=False)
class Artifact:
    id: str
    name: str
    chain: str
    update: int | None
    """The update that named it; None for a briefing."""
    spend: Tally = field(default_factory=Tally)
    proposal: ArtifactProposed | None = None
    base: Version | None = None
    """What was deployed when it was proposed."""
    decisions: list[Decided] = field(default_factory=list)
    uses: list[Task] = field(default_factory=list)
    """The scored tasks whose briefing named it, in stream order."""

    @property
    def decision(self) -> Decided | None:
        """The latest that has a verdict, or else the latest note."""
        with_verdict = [decision for decision in self.decisions if decision.verdict != "none"]
        return next(reversed(with_verdict or self.decisions), None)

    @property
    def is_starting_point(self) -> bool:
        """It only names the state that was there already, so that testing that state can be charged."""
        if not (self.proposal and self.base) or self.proposal.state.digest != self.base.state.digest:
            return False
        return all(decision.update != self.proposal.update for decision in self.decisions)

    @property
    def verdict(self) -> Literal["deployed", "kept", "rejected", "none"]:
        return decision.verdict if (decision := self.decision) else "none"


@dataclass(eq=False)
class Update:
    number: int
    """Counts from 1 through the whole run."""
    after: int
    chain: str
    spend: Tally = field(default_factory=Tally)
    started_at: float | None = None
    ended: UpdateEnded | None = None
    version: Version | None = None
    """What it left deployed."""
    artifacts: list[Artifact] = field(default_factory=list)
    """Those that it named."""
    decisions: list[Decided] = field(default_factory=list)
    tables: dict[str, TableShown] = field(default_factory=dict)
    """The last that it showed under each title."""

    @property
    def place(self) -> Place:
        return Place.of_update(self.after)

    @property
    def changed(self) -> bool:
        return bool(self.ended and self.ended.changed)

    @property
    def skipped(self) -> str | None:
        return self.ended.skipped if self.ended else None

    @property
    def status(self) -> Literal["waiting", "running", "changed", "unchanged", "skipped"]:
        if self.ended:
            return "skipped" if self.skipped else "changed" if self.changed else "unchanged"
        return "waiting" if self.started_at is None else "running"


@dataclass(eq=False)
class Stage:
    name: str
    category: Category
    spend: Tally = field(default_factory=Tally)


class Clock:
    """How long a run has worked, without its pauses or the time that it lay dead."""

    def __init__(self, at: float) -> None:
        self._earlier_s = 0.0
        self._since: float | None = at
        self._alive_at = at

    def take(self, entry: Entry) -> None:
        event = entry.event
        if _shows_life(entry):
            self._alive_at = max(self._alive_at, entry.at)
        if isinstance(event, StatusChanged):
            self._earlier_s = self.seconds()
            self._since = entry.at if event.status == "running" else None
            self._alive_at = entry.at

    def seconds(self, now: float | None = None) -> float:
        if self._since is None:
            return self._earlier_s
        return self._earlier_s + max(self._alive_at, now or 0) - self._since


def _shows_life(entry: Entry) -> bool:
    """False for what a new process may write, days later, as it picks up a dead run."""
    event = entry.event
    if isinstance(event, StepEnded):
        return not event.abandoned
    if isinstance(event, CallEnded):
        return event.finish_reason != "lost"
    if isinstance(event, StatusChanged):
        return event.status not in ("running", "interrupted")
    return not isinstance(event, LimitsChanged | Noticed | RunForked | RunRenamed)
