"""The history of the state: every version, and every candidate that did not become one."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from rsitax_tui.core.place import START, Place
from rsitax_tui.journal.events import Decided, StateRef
from rsitax_tui.ledger.parts import Artifact, Update, Version
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.steps import Tally


@dataclass(frozen=True)
class HistoryEntry:
    """With neither a version nor an artifact, it is an update that proposed nothing."""

    update: Update | None = None
    version: Version | None = None
    artifact: Artifact | None = None

    @property
    def key(self) -> tuple[int | None, str | int | None]:
        """Stays the same when a candidate becomes a version."""
        what = self.artifact.id if self.artifact else self.version.number if self.version else None
        return self.update.number if self.update else None, what

    @property
    def name(self) -> str:
        if self.artifact:
            return f"v{self.version.number} {self.artifact.name}" if self.version else self.artifact.name
        if self.version:
            origin = "" if self.update else " edited in the fork" if self.version.number else " start"
            return f"v{self.version.number}{origin}"
        status = self.update.status if self.update else ""
        return {"running": "nothing yet", "skipped": "skipped"}.get(status, "no change")

    @property
    def short_name(self) -> str:
        return f"v{self.version.number}" if self.version else self.name

    @property
    def state(self) -> StateRef | None:
        if self.version:
            return self.version.state
        return self.artifact.proposal.state if self.artifact and self.artifact.proposal else None

    @property
    def base(self) -> Version | None:
        """What it replaced, or would have."""
        return self.version.base if self.version else self.artifact.base if self.artifact else None

    @property
    def spend(self) -> Tally:
        """Nothing for an earlier candidate that is deployed only now, since its own row has its cost."""
        proposal = self.artifact.proposal if self.artifact else None
        if proposal and self.update and proposal.update != self.update.number:
            return Tally()
        owner = self.artifact or self.update
        return owner.spend if owner else Tally()

    @property
    def decisions(self) -> list[Decided]:
        """Those about its artifact, after what its update said of itself."""
        ours = self.artifact.id if self.artifact else None
        of_update = (
            [d for d in self.update.decisions if d.artifact is None or ours is None] if self.update else []
        )
        return [*of_update, *(self.artifact.decisions if self.artifact else ())]


def history_of(run: Run) -> list[HistoryEntry]:
    proposed: defaultdict[int | None, list[Artifact]] = defaultdict(list)
    for artifact in run.artifacts.values():
        if artifact.proposal:
            proposed[artifact.proposal.update].append(artifact)
    placed = [(_last_place(artifact), HistoryEntry(artifact=artifact)) for artifact in proposed[None]]
    for update in run.updates:
        if update.status != "waiting":
            placed += [(update.place, entry) for entry in changes_in(run, update, proposed[update.number])]
    # A state that was edited in a fork comes after the update at the same place.
    edited = (version for version in run.versions[1:] if version.update is None)
    placed += [(Place.of_update(version.after), HistoryEntry(version=version)) for version in edited]
    placed.sort(key=lambda pair: pair[0])
    return [HistoryEntry(version=run.versions[0]), *(entry for _, entry in placed)]


def changes_in(run: Run, update: Update, proposed: list[Artifact] | None = None) -> list[HistoryEntry]:
    if proposed is None:
        proposed = [a for a in run.artifacts.values() if a.proposal and a.proposal.update == update.number]
    return list(_changes(run, update, proposed)) or [HistoryEntry(update)]


def _changes(run: Run, update: Update, proposed: list[Artifact]) -> Iterator[HistoryEntry]:
    version = update.version if update.changed else None
    source = _source_of(version, proposed) or _source_of(version, list(run.artifacts.values()))
    # What was named and then lost before it had a state was paid for too.
    abandoned = [
        artifact
        for artifact in update.artifacts
        if not artifact.proposal
        and (
            artifact.verdict == "rejected"
            or (artifact.spend.steps and not artifact.uses and not update.ended)
        )
    ]
    if version:
        yield HistoryEntry(update, version, source)
    yield from (
        HistoryEntry(update, None, artifact) for artifact in [*proposed, *abandoned] if artifact is not source
    )


def _source_of(version: Version | None, among: list[Artifact]) -> Artifact | None:
    """The latest artifact that stands for this version's state."""
    digest = version.state.digest if version else None
    matching = (a for a in reversed(among) if a.proposal and a.proposal.state.digest == digest)
    return next(matching, None) if version else None


def _last_place(artifact: Artifact) -> Place:
    return artifact.spend.steps[-1].place if artifact.spend.steps else START
