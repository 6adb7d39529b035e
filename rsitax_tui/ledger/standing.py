"""Which of several runs did best, and over which of the others its lead is more than luck."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb

from rsitax_tui.ledger.comparison import Comparison, Lane
from rsitax_tui.ledger.study import Study
from rsitax_tui.ledger.verdict import Contest, Verdict, judge


@dataclass(frozen=True)
class Standing:
    study: Study
    best: Lane
    """It solved the most of the shared tasks; of several that did, it spent the least."""
    others: Sequence[Lane]
    """From the second best down. An oracle is a yardstick, so it is not ranked."""

    @property
    def tied(self) -> list[Lane]:
        return [lane for lane in self.others if lane.score.solved == self.best.score.solved]

    def beaten(self) -> list[Lane]:
        """Those over which its lead is more than luck.

        Against the baseline, the race's own verdicts say so. A method that beats the baseline is then set
        against the rest. Any of them might have come first, so every pair of them counts in the correction.
        """
        best, lanes = self.best.run, {lane.run: lane for lane in self.others if lane.run}
        assert best
        baseline = self.study.baseline_of(best)
        if baseline is best:
            return [lanes[run] for run in lanes if self.study.verdict_on(run, best).finding == "worse"]
        if baseline in lanes and self.study.verdict_on(best, baseline).finding != "better":
            return []
        rest = [run for run in lanes if run is not baseline]
        verdicts = judge([Contest([(best, run)]) for run in rest], comb(len(rest) + 1, 2))
        close = [run for run, verdict in zip(rest, verdicts, strict=True) if verdict.finding != "better"]
        return [lane for run, lane in lanes.items() if run not in close]

    @property
    def verdict(self) -> Verdict:
        """On the best, or on the second best if the baseline came first."""
        best, second = self.best.run, self.others[0].run
        assert best and second
        baseline = self.study.baseline_of(best)
        return self.study.verdict_on(second if baseline is best else best, baseline)


def standing_of(comparison: Comparison) -> Standing | None:
    """None unless two or more comparable runs are scored on the same tasks."""
    lanes = [lane for lane in comparison.lanes if lane.run and not lane.run.is_oracle]
    if not comparison.study or comparison.caveats or not comparison.shared_tasks or len(lanes) < 2:
        return None
    if not all(lane.score.tasks for lane in lanes):
        return None
    best, *others = sorted(lanes, key=lambda lane: (-lane.score.solved, lane.score.total))
    return Standing(comparison.study, best, others)
