"""One run against a baseline, task by task: is the gain real, and what did it cost?"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from math import ceil
from typing import Literal, TypeAlias

from rsitax_tui.core.figures import counted
from rsitax_tui.core.place import START, Place
from rsitax_tui.ledger.caveats import caveats
from rsitax_tui.ledger.comparison import Lane, baseline_for
from rsitax_tui.ledger.formulas import mean_gain, mean_saving
from rsitax_tui.ledger.inference import NOISE_LEVEL, sign_flip_test, sign_test
from rsitax_tui.ledger.parts import Task
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import Score, keyed_tasks, score_on

Verdict: TypeAlias = Literal["not_comparable", "no_tasks", "within_noise", "untested", "better", "worse"]
Quadrant: TypeAlias = Literal["only_run", "only_baseline", "both", "neither"]

_QUADRANTS: dict[tuple[bool, bool], Quadrant] = {
    (True, False): "only_run",
    (False, True): "only_baseline",
    (True, True): "both",
    (False, False): "neither",
}


@dataclass(frozen=True)
class BreakEven:
    outcome: Literal["no_tax", "undefined", "never", "reached", "ahead"]
    tasks: int | None = None
    """After how many tasks in all the tax is paid back."""

    @property
    def summary(self) -> str:
        if self.tasks is not None:
            how = "was paid back within" if self.outcome == "reached" else "would be paid back after"
            return f"The tax so far {how} {counted(self.tasks, 'task')}."
        if self.outcome == "never":
            return "The tax is never paid back: even without it, a solved task is no cheaper."
        return (
            "No tax to pay back."
            if self.outcome == "no_tax"
            else "No break-even: the baseline solved nothing."
        )


@dataclass(frozen=True)
class Pairing:
    score: Score
    baseline: Score
    """Both on the tasks that both have ended."""
    tasks: Mapping[Quadrant, Sequence[tuple[Task, Task]]] | None = None
    """Each as the run has it, and as the baseline has it. None for the paper's figures."""
    gain_by_chain: Mapping[str, int] = field(default_factory=dict)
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
    def p_by_task(self) -> float | None:
        if not self.tasks or not self.score.tasks:
            return None
        return sign_test(len(self.tasks["only_run"]), len(self.tasks["only_baseline"]))

    @property
    def p_by_chain(self) -> float | None:
        """None unless the tasks span several chains."""
        return sign_flip_test(list(self.gain_by_chain.values())) if len(self.gain_by_chain) > 1 else None

    @property
    def verdict(self) -> Verdict:
        if self.caveats:
            return "not_comparable"
        if not self.score.tasks:
            return "no_tasks"
        if self.p_by_task is None:
            # The most that totals alone could show: one run solved all that the other did.
            return "within_noise" if sign_test(abs(self.extra_solved), 0) >= NOISE_LEVEL else "untested"
        if max(self.p_by_task, self.p_by_chain or 0) >= NOISE_LEVEL:
            return "within_noise"
        return "better" if self.extra_solved > 0 else "worse"

    @property
    def summary(self) -> str:
        verdict, by_task, by_chain = self.verdict, self.p_by_task, self.p_by_chain
        if verdict == "not_comparable":
            return f"Not comparable. {self.caveats[0]}"
        if verdict == "no_tasks":
            return "No task has ended in both yet."
        if by_task is None:
            if verdict == "within_noise":
                return "Within noise, however the tasks pair up."
            return "Untested: the paper gives no outcomes by task."
        tests = (
            p_text(by_task) if by_chain is None else f"{p_text(by_task)} by task, {p_text(by_chain)} by chain"
        )
        return f"{VERDICT_LABELS[verdict].capitalize()}: paired test {tests}."

    @property
    def break_even(self) -> BreakEven:
        """Values each solved task at what the baseline pays for one, and takes the tax as paid once."""
        score, baseline = self.score, self.baseline
        if not score.tax_tokens:
            return BreakEven("no_tax")
        if not baseline.solved or not score.tasks:
            return BreakEven("undefined")
        saved = Fraction(score.solved * baseline.total, baseline.solved) - score.task_tokens
        if saved <= 0:
            return BreakEven("never")
        tasks = ceil(score.tax_tokens * score.tasks / saved)
        return BreakEven("reached" if tasks <= score.tasks else "ahead", tasks)


VERDICT_LABELS: dict[Verdict, str] = {
    "not_comparable": "not comparable",
    "no_tasks": "no tasks yet",
    "within_noise": "within noise",
    "untested": "untested",
    "better": "more accurate",
    "worse": "less accurate",
}


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def pair_lanes(lane: Lane, baseline: Lane) -> Pairing:
    return pair(lane.run, baseline.run) if lane.run and baseline.run else Pairing(lane.score, baseline.score)


def pairings(runs: Sequence[Run]) -> list[tuple[Run, Run, Pairing]]:
    """Each run that is not its own baseline, with that baseline."""
    baselines = [(run, baseline_for(run, runs)) for run in runs]
    return [(run, base, pair(run, base)) for run, base in baselines if base and base is not run]


def paired_tasks(run: Run, baseline: Run) -> tuple[list[tuple[Task, Task]], Place]:
    """The tasks that both have ended since they parted ways, and the place where they did."""
    first_place = _first_place_apart(run, baseline)
    theirs = keyed_tasks(baseline)
    pairs = [
        (task, theirs[key])
        for key, task in keyed_tasks(run).items()
        if task.outcome and key in theirs and theirs[key].outcome and task.place >= first_place
    ]
    return pairs, first_place


def pair(run: Run, baseline: Run) -> Pairing:
    pairs, first_place = paired_tasks(run, baseline)
    quadrants: dict[Quadrant, list[tuple[Task, Task]]] = {quadrant: [] for quadrant in _QUADRANTS.values()}
    gains: Counter[str] = Counter()
    for ours, other in pairs:
        quadrants[_QUADRANTS[ours.solved, other.solved]].append((ours, other))
        gains[ours.chain] += ours.solved - other.solved
    return Pairing(
        score=score_on(run, [ours for ours, _ in pairs], first_place),
        baseline=score_on(baseline, [other for _, other in pairs], first_place),
        tasks=quadrants,
        gain_by_chain=dict(gains),
        since=first_place.previous.position,
        caveats=caveats([run, baseline]),
    )


def _first_place_apart(one: Run, other: Run) -> Place:
    """Where two runs of one family part ways, or the start for runs that are not related."""
    if one.started.id != other.started.id:
        return START
    return min((place for _, place in one.fork_places.items() ^ other.fork_places.items()), default=START)
