"""The two things from a race that are worth reading first: an edit to a harness, and a note."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rsitax_tui.ledger.parts import Artifact
from rsitax_tui.ledger.run import Run


@dataclass(frozen=True)
class Exhibit:
    run: Run
    artifact: Artifact

    @property
    def accepted(self) -> bool:
        return any(decision.verdict == "deployed" for decision in self.artifact.decisions)

    @property
    def was_run(self) -> bool:
        return any(step.started.kind == "rollout" for step in self.artifact.spend.steps)


def harness_edit(runs: Sequence[Run]) -> Exhibit | None:
    """The first that was accepted. Failing that a rejected one, if possible one that got as far as a test."""
    decided = (each for each in _changes(runs, "harness") if each.artifact.verdict != "none")
    return max(decided, key=lambda each: (each.accepted, each.was_run), default=None)


def first_note(runs: Sequence[Run]) -> Exhibit | None:
    return next((each for each in _changes(runs, "note") if each.accepted), None)


def _changes(runs: Sequence[Run], learns: str) -> Iterator[Exhibit]:
    """A candidate that was never written, or that changed nothing, has no difference to show."""
    for run in runs:
        for artifact in run.artifacts.values() if run.method.learns == learns else ():
            proposal, base = artifact.proposal, artifact.base
            if proposal and base and proposal.state.digest != base.state.digest:
                yield Exhibit(run, artifact)
