"""Runs side by side: their scores on the same tasks, the frontier, and which did best."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import comb

from rsitax_tui.core.spec import KIRA
from rsitax_tui.ledger.caveats import caveats
from rsitax_tui.ledger.fair_spend import score_on, shared_prices
from rsitax_tui.ledger.formulas import frontier
from rsitax_tui.ledger.labels import run_labels
from rsitax_tui.ledger.pairing import Pairing, pair
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import Score, TaskKey, keyed_tasks, whole_score
from rsitax_tui.ledger.study import Study
from rsitax_tui.ledger.verdict import Contest, judge


@dataclass(frozen=True)
class Lane:
    label: str
    method: str
    score: Score
    """On the tasks that every lane of its group had scored; on its own, if they have no task in common."""
    whole: Score
    """All that it has done and spent so far."""
    planned: int
    run: Run | None = None
    """None for the paper's figures."""
    on_frontier: bool = False

    @property
    def simulated(self) -> bool:
        return bool(self.run and self.run.simulated)

    @property
    def status(self) -> str:
        return self.run.status if self.run else "published"


@dataclass(frozen=True)
class Comparison:
    title: str
    lanes: Sequence[Lane]
    """In the order given."""
    baseline: int
    """The lane to compare with, unless the user picks another."""
    shared_tasks: int | None
    """How many tasks the scores are on; None if the lanes are not all scored on the same tasks."""
    caveats: Sequence[str] = ()
    citation: str | None = None
    """Set when the figures are the paper's and not measured here."""
    study: Study | None = None
    """None for the paper's figures."""

    @property
    def simulated(self) -> bool:
        return any(lane.simulated for lane in self.lanes)


def compare(runs: Sequence[Run], baseline: Run | None = None) -> Comparison:
    labels = dict(zip(runs, run_labels(runs), strict=True))
    study = Study(runs, baseline)
    groups = study.groups
    lanes = {lane.run: lane for group in groups for lane in _lanes(group, labels)}
    counts = {lane.score.tasks for lane in lanes.values()}
    return Comparison(
        title=title_of(runs),
        lanes=[lanes[run] for run in runs],
        baseline=runs.index(min(runs, key=lambda run: (run.fork is not None, not run.is_plain))),
        shared_tasks=max(counts) if len(groups) == 1 and _common_tasks(runs) else None,
        caveats=caveats(runs),
        study=study,
    )


def pair_lanes(lane: Lane, baseline: Lane) -> Pairing:
    return pair(lane.run, baseline.run) if lane.run and baseline.run else Pairing(lane.score, baseline.score)


def _common_tasks(runs: Sequence[Run]) -> set[TaskKey]:
    return set(keyed_tasks(runs[0])).intersection(*map(keyed_tasks, runs[1:]))


def _lanes(runs: Sequence[Run], labels: Mapping[Run, str]) -> list[Lane]:
    keyed = {run: keyed_tasks(run) for run in runs}
    common = _common_tasks(runs) if len(runs) > 1 else set()
    # A run that has not ended a task yet, as one waiting for its turn, would leave all without a score.
    ended = [key for key in common if all(keyed[run][key].outcome for run in runs if run.done)]
    scored = [key for key in ended if not any(keyed[run][key].aborted for run in runs)]
    prices, lanes = shared_prices(runs), []
    for run in runs:
        whole = whole_score(run)
        score = score_on(run, [keyed[run][key] for key in scored if run.done], prices) if common else whole
        lanes.append(Lane(labels[run], run.method.name, score, whole, len(run.tasks), run))
    return with_frontier(lanes) if common else lanes


def with_frontier(lanes: Sequence[Lane]) -> list[Lane]:
    """An oracle is no method that anyone could choose, so it neither is on the frontier nor hides one."""

    def point(lane: Lane) -> tuple[float, float] | None:
        counts = lane.score.tasks and not (lane.run and lane.run.is_oracle)
        return (lane.score.accuracy or 0, lane.score.total) if counts else None

    best = frontier(list(filter(None, map(point, lanes))))
    return [replace(lane, on_frontier=point(lane) in best) for lane in lanes]


def title_of(runs: Sequence[Run]) -> str:
    parts, agents = [], {run.agent for run in runs}
    for noun, values in (
        ("streams", {run.stream for run in runs}),
        *([("agents", agents)] if agents != {KIRA} else []),
        # A screen or a page has its own mark for simulated runs.
        *([] if all(run.simulated for run in runs) else [("backbones", {run.backbone for run in runs})]),
        ("seeds", {f"seed {run.spec.seed}" for run in runs}),
    ):
        parts.append(f"{len(values)} {noun}" if len(values) > 1 else values.pop())
    return " · ".join(parts)


@dataclass(frozen=True)
class Standing:
    """Which run did best, and over which of the others its lead is more than luck."""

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


def standing_of(comparison: Comparison) -> Standing | None:
    """None unless two or more comparable runs are scored on the same tasks."""
    lanes = [lane for lane in comparison.lanes if lane.run and not (lane.run.is_oracle or lane.run.is_half)]
    if not comparison.study or comparison.caveats or not comparison.shared_tasks or len(lanes) < 2:
        return None
    if not all(lane.score.tasks for lane in lanes):
        return None
    best, *others = sorted(lanes, key=lambda lane: (-lane.score.solved, lane.score.total))
    return Standing(comparison.study, best, others)
