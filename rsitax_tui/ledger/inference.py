"""Intervals and tests. docs/verdicts.md explains the choices and gives their calibration."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from math import hypot, sqrt
from statistics import NormalDist, fmean, stdev
from types import ModuleType
from typing import Literal, TypeAlias

NOISE_LEVEL = 0.05
Z = NormalDist().inv_cdf(1 - NOISE_LEVEL / 2)
ASSUMED_SPREAD = 0.10
"""How much one chain of a learning method is taken to differ from the next, until that can be measured.

It is a standard deviation: 10 points of accuracy, and 10% of the cost.
"""
FEWEST_CHAINS = 3
"""From this many on, the spread between chains is measured."""
_GRID = 10**7

Basis: TypeAlias = Literal["tasks", "few_chains", "chains"]
"""What counts as one independent observation: a task, or a chain with an assumed or a measured spread."""


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval, and the two-sided p-value against no difference."""

    value: float
    low: float
    high: float
    p: float

    @property
    def interval(self) -> tuple[float, float]:
        return self.low, self.high

    @property
    def sign(self) -> int:
        """1 or -1 where the evidence says on which side of zero the truth is, and otherwise 0."""
        return 0 if self.p >= NOISE_LEVEL else 1 if self.value > 0 else -1

    def within(self, least: float, most: float) -> "Estimate":
        return Estimate(self.value, max(self.low, least), min(self.high, most), self.p)


def distributions() -> ModuleType:
    """scipy takes half a second to import, so it waits until it is needed."""
    from scipy import special

    module: ModuleType = special
    return module


def wilson_interval(solved: int, tasks: int) -> tuple[float, float] | None:
    if not tasks:
        return None
    centre = (solved + Z**2 / 2) / (tasks + Z**2)
    radius = Z * sqrt(solved * (tasks - solved) / tasks + Z**2 / 4) / (tasks + Z**2)
    return 0.0 if solved == 0 else centre - radius, 1.0 if solved == tasks else centre + radius


def sign_test(wins: int, losses: int) -> float:
    """Two-sided and exact. On the tasks that only one of two runs solved, it is McNemar's test."""
    trials, ways, tail = wins + losses, 1, 0
    for count in range(min(wins, losses) + 1):
        tail += ways
        ways = ways * (trials - count) // (count + 1)
    return min(1.0, 2 * tail / (1 << trials))


def sign_flip_test(differences: Sequence[int]) -> float:
    """Two-sided and exact: how often swapping the two runs within whole groups gives so large a gap."""
    sizes = [abs(difference) for difference in differences if difference]
    if len(set(sizes)) <= 1:
        wins = sum(difference > 0 for difference in differences)
        return sign_test(wins, len(sizes) - wins)
    ways = Counter({0: 1})
    for size in sizes:
        before, ways = ways, Counter()
        for gap, count in before.items():
            ways[gap + size] += count
            ways[gap - size] += count
    observed = abs(sum(differences))
    return sum(count for gap, count in ways.items() if abs(gap) >= observed) / (1 << len(sizes))


def holm(p_values: Sequence[float]) -> list[float]:
    """Each p-value, raised so that the chance of any false finding among them all stays at the level."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[index]))
    return adjusted


def paired_gain(wins: int, losses: int, tasks: int) -> Estimate:
    """For independent pairs of outcomes: Tango's score interval, and McNemar's exact test."""
    gain, p = (wins - losses) / tasks, sign_test(wins, losses)
    low, high = _lowest_gain(wins, losses, tasks), -_lowest_gain(losses, wins, tasks)
    if p >= NOISE_LEVEL:
        # The exact test is the stricter of the two, and the interval must not claim more than it does.
        low, high = min(low, 0.0), max(high, 0.0)
    return Estimate(gain, min(low, gain), max(high, gain), p)


def _lowest_gain(wins: int, losses: int, tasks: int) -> float:
    def plausible(step: int) -> bool:
        gain = step / _GRID
        # The likeliest chance of a loss, if this is the true gain, is the root of a quadratic.
        linear = (2 * tasks - wins + losses) * gain - wins - losses
        loss = (sqrt(max(linear**2 + 8 * tasks * losses * gain * (1 - gain), 0)) - linear) / (4 * tasks)
        return wins - losses - tasks * gain <= Z * sqrt(max(tasks * (2 * loss + gain * (1 - gain)), 0))

    return bisect_left(range(-_GRID, _GRID), True, key=plausible) / _GRID - 1


def variance_of(values: Sequence[float]) -> float:
    """`statistics.variance` works in exact fractions, which is too slow for a live view."""
    mean = fmean(values)
    return sum((value - mean) ** 2 for value in values) / max(len(values) - 1, 1)


def mean_of(values: Sequence[float], added_variance: float = 0) -> Estimate:
    """Student's t for two or more independent values. `added_variance` is that of their mean."""
    error = sqrt(variance_of(values) / len(values) + added_variance)
    return _student(fmean(values), error, len(values) - 1)


def _student(mean: float, error: float, freedom: float) -> Estimate:
    radius = error * float(distributions().stdtrit(freedom, 1 - NOISE_LEVEL / 2))
    p = 2 * float(distributions().stdtr(freedom, -abs(mean) / error)) if error else float(mean == 0)
    return Estimate(mean, mean - radius, mean + radius, p)


class Chains:
    """Says which tasks depend on each other, because they shared one history of learned state."""

    def __init__(self, of_each_task: Sequence[Hashable]) -> None:
        self._of_each_task = of_each_task
        sizes = Counter(of_each_task).values()
        self.count = len(sizes)
        self.effective = len(of_each_task) ** 2 / sum(size**2 for size in sizes)
        """How many chains of equal length would tell as much."""
        self.basis: Basis = "chains" if round(self.effective) >= FEWEST_CHAINS else "few_chains"

    def widened(self, by_task: Estimate, values: Sequence[float], assumed: float) -> Estimate:
        """The mean of `values` over all the chains that the method might have run.

        It is never surer than `by_task`, which takes the states that these chains reached as given.
        """
        mean = by_task.value
        if self.basis == "chains":
            by_chain = _student(mean, sqrt(self._variance_of_mean(values)), self.effective - 1)
            low, high = min(by_task.low, by_chain.low), max(by_task.high, by_chain.high)
            return Estimate(mean, low, high, max(by_task.p, by_chain.p))
        added = Z * self.spread(values, assumed) / sqrt(self.effective)
        below, above = hypot(mean - by_task.low, added), hypot(by_task.high - mean, added)
        towards_zero = below if mean > 0 else above
        p = 2 * NormalDist().cdf(-Z * abs(mean) / towards_zero) if towards_zero else 0
        return Estimate(mean, mean - below, mean + above, max(by_task.p, p))

    def spread(self, values: Sequence[float], assumed: float) -> float:
        """How much chains differ beyond the luck of their tasks; at least `assumed` while they are few."""
        beyond_luck = self._variance_of_mean(values) - variance_of(values) / len(values)
        return max(sqrt(max(beyond_luck, 0) * self.effective), assumed if self.basis == "few_chains" else 0)

    def _variance_of_mean(self, values: Sequence[float]) -> float:
        if self.count == 1:
            return 0
        mean = fmean(values)
        residuals: defaultdict[Hashable, float] = defaultdict(float)
        for chain, value in zip(self._of_each_task, values, strict=True):
            residuals[chain] += value - mean
        correction = self.effective / (self.effective - 1)
        return correction * sum(residual**2 for residual in residuals.values()) / len(values) ** 2


@dataclass(frozen=True)
class Spread:
    """Of one figure over repeats."""

    mean: float
    sd: float | None
    """The sample standard deviation; None for a single repeat."""
    repeats: int


def spread_of(values: Sequence[float | None]) -> Spread | None:
    known = [value for value in values if value is not None]
    return Spread(fmean(known), stdev(known) if len(known) > 1 else None, len(known)) if known else None
