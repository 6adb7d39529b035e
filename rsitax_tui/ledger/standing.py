"""Which of several runs did best, and over which of the others its lead is more than luck."""

from collections.abc import Sequence
from dataclasses import dataclass

from rsitax_tui.ledger.comparison import Comparison, Lane
from rsitax_tui.ledger.verdict import verdict_of


@dataclass(frozen=True)
class Standing:
    best: Lane
    """It solved the most of the shared tasks; of several that did, it spent the least."""
    others: Sequence[Lane]
    """From the second best down. An oracle is a yardstick, so it is not ranked."""

    @property
    def tied(self) -> list[Lane]:
        return [lane for lane in self.others if lane.score.solved == self.best.score.solved]

    def beaten(self) -> list[Lane]:
        """Those over which its lead is more than luck, allowing for what another run would learn."""
        best = self.best.run
        return [
            lane
            for lane in self.others
            if best and lane.run and verdict_of([(best, lane.run)]).finding == "better"
        ]


def standing_of(comparison: Comparison) -> Standing | None:
    """None unless two or more comparable runs are scored on the same tasks."""
    lanes = [lane for lane in comparison.lanes if lane.run and not lane.run.is_oracle]
    if comparison.caveats or not comparison.shared_tasks or len(lanes) < 2:
        return None
    if not all(lane.score.tasks for lane in lanes):
        return None
    best, *others = sorted(lanes, key=lambda lane: (-lane.score.solved, lane.score.total))
    return Standing(best, others)
