"""Runs side by side: their scores on the same tasks, and the frontier."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rsitax_tui.ledger.caveats import caveats
from rsitax_tui.ledger.labels import run_labels
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import Score, keyed_tasks, score_on, whole_score


@dataclass(frozen=True)
class Lane:
    label: str
    method: str
    score: Score
    """On the tasks that every lane has ended; on its own, if the lanes have no task in common."""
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
    """How many tasks the scores are on; None if the lanes have no task in common."""
    caveats: Sequence[str] = ()
    citation: str | None = None
    """Set when the figures are the paper's and not measured here."""

    @property
    def simulated(self) -> bool:
        return any(lane.simulated for lane in self.lanes)


def compare(runs: Sequence[Run]) -> Comparison:
    keyed = [keyed_tasks(run) for run in runs]
    in_all = set(keyed[0]).intersection(*keyed[1:])
    ended = [key for key in in_all if all(tasks[key].outcome for tasks in keyed)]
    lanes = []
    for run, label, tasks in zip(runs, run_labels(runs), keyed, strict=True):
        whole = whole_score(run)
        score = score_on(run, [tasks[key] for key in ended]) if in_all else whole
        lanes.append(Lane(label, run.method.name, score, whole, len(run.tasks), run))
    return Comparison(
        title=_title(runs),
        lanes=with_frontier(lanes) if in_all else lanes,
        baseline=runs.index(_plainest(runs)),
        shared_tasks=len(ended) if in_all else None,
        caveats=caveats(runs),
    )


def with_frontier(lanes: Sequence[Lane]) -> list[Lane]:
    """Marks each lane that no other beats on both accuracy and tokens. Simulated never meets real."""
    return [
        replace(
            lane,
            on_frontier=lane.score.tasks > 0
            and not any(
                other.simulated == lane.simulated and _beats(other.score, lane.score) for other in lanes
            ),
        )
        for lane in lanes
    ]


def _beats(one: Score, other: Score) -> bool:
    no_worse = one.solved >= other.solved and one.total <= other.total
    return no_worse and (one.solved > other.solved or one.total < other.total)


def baseline_for(run: Run, among: Sequence[Run]) -> Run | None:
    """A fork's parent, or else the plainest run of the same setting, which may be `run` itself."""
    if parent := next((other for other in among if run.fork and other.id == run.fork.parent), None):
        return parent
    alike = [other for other in among if (other.stream, other.backbone) == (run.stream, run.backbone)]
    same_luck = [o for o in alike if (o.spec.seed, o.spec.shuffle) == (run.spec.seed, run.spec.shuffle)]
    candidates = next((group for group in (same_luck, alike) if any(o is not run for o in group)), among)
    return _plainest(candidates) if candidates else None


def _plainest(runs: Sequence[Run]) -> Run:
    return min(runs, key=lambda run: (run.fork is not None, run.method.learns != "nothing"))


def _title(runs: Sequence[Run]) -> str:
    parts = []
    for noun, values in (
        ("streams", {run.stream for run in runs}),
        ("backbones", {run.backbone for run in runs}),
        ("seeds", {f"seed {run.spec.seed}" for run in runs}),
    ):
        parts.append(f"{len(values)} {noun}" if len(values) > 1 else values.pop())
    return " · ".join(parts)
