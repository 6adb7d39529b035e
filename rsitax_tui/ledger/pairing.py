"""One run against a baseline, task by task. `verdict.py` says what follows from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal, NamedTuple, TypeAlias

from rsitax_tui.core.place import START, Place
from rsitax_tui.ledger.caveats import caveats
from rsitax_tui.ledger.choice import choice_between, rounds_of
from rsitax_tui.ledger.fair_spend import score_on, shared_prices
from rsitax_tui.ledger.formulas import mean_gain, mean_saving
from rsitax_tui.ledger.inference import NOISE_LEVEL, sign_test
from rsitax_tui.ledger.parts import Task
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import Score, keyed_tasks

Quadrant: TypeAlias = Literal["only_run", "only_baseline", "both", "neither"]

_QUADRANTS: dict[tuple[bool, bool], Quadrant] = {
    (True, False): "only_run",
    (False, True): "only_baseline",
    (True, True): "both",
    (False, False): "neither",
}


@dataclass(frozen=True)
class Pairing:
    score: Score
    baseline: Score
    """Both on the tasks that both have ended."""
    tasks: Mapping[Quadrant, Sequence[tuple[Task, Task]]] | None = None
    """Each as the run has it, and as the baseline has it. None for the paper's figures."""
    since: int = 0
    """Tasks up to here are left out, because a fork shares them."""
    caveats: Sequence[str] = ()

    @property
    def extra_solved(self) -> int:
        return self.score.solved - self.baseline.solved

    @property
    def accuracy_gain(self) -> float | None:
        ours, theirs = self.score.accuracy, self.baseline.accuracy
        return None if ours is None or theirs is None else mean_gain([ours], [theirs])

    @property
    def net_premium(self) -> int:
        return self.score.total - self.baseline.total

    @property
    def usd_premium(self) -> float | None:
        ours, theirs = self.score.usd, self.baseline.usd
        return None if ours is None or theirs is None else ours - theirs

    @property
    def token_saving(self) -> float | None:
        return mean_saving([self.score.total], [self.baseline.total])

    @property
    def tokens_per_extra_task(self) -> float | None:
        """None unless it solved more. Negative if it also spent less."""
        return self.net_premium / self.extra_solved if self.extra_solved > 0 else None

    @property
    def estimated(self) -> bool:
        return bool(self.score.estimated or self.baseline.estimated)

    @property
    def too_close_to_tell(self) -> bool:
        """The gap could be luck however the tasks pair up, which is the most that totals alone can show."""
        return sign_test(abs(self.extra_solved), 0) >= NOISE_LEVEL


class RaceSoFar(NamedTuple):
    tasks: int
    """The first so many count: both runs have ended them, and none comes after the one that decided."""
    decided: bool


def race_so_far(run: Run, rival: Run) -> RaceSoFar:
    """Of `--until-decided`. It goes by the order of the tasks, so it does not matter which ended first."""
    side_by_side = zip(run.tasks, rival.tasks, strict=True)
    ended = list(takewhile(lambda pair: all(task.outcome for task in pair), side_by_side))
    scored = [pair for pair in ended if not any(task.aborted for task in pair)]
    rounds = rounds_of(run, rival, scored, shared_prices([run, rival]))
    for count, (task, _) in enumerate(scored, start=1):
        if choice_between(run, rival, rounds[:count]).use:
            return RaceSoFar(task.position, decided=True)
    return RaceSoFar(len(ended), decided=False)


def paired_tasks(run: Run, baseline: Run, *, aborted: bool = False) -> tuple[list[tuple[Task, Task]], Place]:
    """The tasks that both have ended since they parted ways, and the place where they did.

    A task that was aborted in either run is no evidence for or against one, and comes only with `aborted`.
    """
    first_place = _first_place_apart(run, baseline)
    theirs = keyed_tasks(baseline)
    pairs = [
        (task, theirs[key])
        for key, task in keyed_tasks(run).items()
        if task.outcome and key in theirs and theirs[key].outcome and task.place >= first_place
    ]
    if run.spec.until_decided and baseline.spec.until_decided and list(keyed_tasks(run)) == list(theirs):
        # Which later tasks were under way by then is a matter of timing.
        pairs = pairs[: race_so_far(run, baseline).tasks]
    return [pair for pair in pairs if aborted or not any(task.aborted for task in pair)], first_place


def first_to_look_at(pairs: Sequence[tuple[Task, Task]]) -> tuple[Task, Task]:
    """The first on which they disagree, if possible after one has learned: before that it is only luck."""

    def interest(tasks: tuple[Task, Task]) -> tuple[bool, bool, bool]:
        fair = not any(task.outcome and task.outcome.aborted for task in tasks)
        learned = any(task.version and task.version.number for task in tasks)
        return fair, tasks[0].solved != tasks[1].solved, learned

    return max(pairs, key=interest)


def pair(run: Run, baseline: Run) -> Pairing:
    pairs, first_place = paired_tasks(run, baseline)
    quadrants: dict[Quadrant, list[tuple[Task, Task]]] = {quadrant: [] for quadrant in _QUADRANTS.values()}
    for ours, other in pairs:
        quadrants[_QUADRANTS[ours.solved, other.solved]].append((ours, other))
    prices = shared_prices([run, baseline])
    return Pairing(
        score=score_on(run, [ours for ours, _ in pairs], prices, first_place),
        baseline=score_on(baseline, [other for _, other in pairs], prices, first_place),
        tasks=quadrants,
        since=first_place.previous.position,
        caveats=caveats([run, baseline]),
    )


def _first_place_apart(one: Run, other: Run) -> Place:
    """Where two runs of one family part ways, or the start for runs that are not related."""
    if one.started.id != other.started.id:
        return START
    return min((place for _, place in one.fork_places.items() ^ other.fork_places.items()), default=START)
