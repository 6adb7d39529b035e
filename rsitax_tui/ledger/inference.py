"""Intervals and tests. docs/verdicts.md explains them, and docs/contributing/figures.md calibrates them."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from math import ceil, copysign, exp, floor, inf, isfinite, log, log1p, log2, sqrt
from statistics import NormalDist, fmean, stdev
from types import ModuleType

NOISE_LEVEL = 0.05
Z = NormalDist().inv_cdf(1 - NOISE_LEVEL / 2)
WATCHED_LEVEL = 0.01
"""The error that all looks at an unfinished race may have together, since its final verdict adds its own."""
CHAINS_LEVEL = 1 / 15
"""The level of the exact test on chains. Five chains all have the same luck once in 16 times."""
_GRID = 10**7
_BETS = (0.1, 0.22, 0.34, 0.46, 0.58, 0.7)
_BETTING_GRID = 1000
# Counting every way to flip more groups is slow, and the normal curve is then as good.
_MOST_FLIPPED = 150
_CHAIN_STEPS = 20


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

    @property
    def bounded(self) -> bool:
        return isfinite(self.low) and isfinite(self.high)

    def no_surer_than(self, p: float) -> "Estimate":
        """With this p-value if it is larger. The interval then reaches zero unless the test can tell."""
        p = max(self.p, p)
        if p < NOISE_LEVEL:
            return Estimate(self.value, self.low, self.high, p)
        return Estimate(self.value, min(self.low, 0.0), max(self.high, 0.0), p)

    def widened(self, other: "Estimate") -> "Estimate":
        """It claims only what `other` claims too."""
        p = max(self.p, other.p) if self.value * other.value > 0 else 1.0
        return Estimate(self.value, min(self.low, other.low), max(self.high, other.high), p)


def untested(value: float) -> Estimate:
    """A figure of which nothing is claimed."""
    return Estimate(value, -inf, inf, 1.0)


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
    """Two-sided: how often swapping the two runs within whole groups gives so large a gap."""
    sizes = [abs(difference) for difference in differences if difference]
    if len(set(sizes)) <= 1:
        wins = sum(difference > 0 for difference in differences)
        return sign_test(wins, len(sizes) - wins)
    observed = abs(sum(differences))
    if len(sizes) > _MOST_FLIPPED:
        return min(1.0, 2 * NormalDist().cdf((1 - observed) / sqrt(sum(size**2 for size in sizes))))
    ways = Counter({0: 1})
    for size in sizes:
        before, ways = ways, Counter()
        for gap, count in before.items():
            ways[gap + size] += count
            ways[gap - size] += count
    return sum(count for gap, count in ways.items() if abs(gap) >= observed) / (1 << len(sizes))


def chains_test(sums: Sequence[float]) -> float:
    """The sign-flip test on each chain's sum, scaled so that it meets the usual level at `CHAINS_LEVEL`.

    Student's t alone is too sure of a method that learns all or nothing, whose chains agree closely by luck.
    """
    largest = max(map(abs, sums)) or 1
    steps = [int(copysign(ceil(_CHAIN_STEPS * abs(each) / largest), each)) for each in sums]
    return sign_flip_test(steps) * NOISE_LEVEL / CHAINS_LEVEL


def fewest_chains(arms: int = 1) -> int:
    """With which `chains_test` can tell: five for one arm, and one more each time that the arms double."""
    return floor(log2(2 * arms / CHAINS_LEVEL)) + 1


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
    return Estimate(gain, min(low, gain), max(high, gain), p).no_surer_than(p)


def _lowest_gain(wins: int, losses: int, tasks: int) -> float:
    def plausible(step: int) -> bool:
        gain = step / _GRID
        # The likeliest chance of a loss, if this is the true gain, is the root of a quadratic.
        linear = (2 * tasks - wins + losses) * gain - wins - losses
        loss = (sqrt(max(linear**2 + 8 * tasks * losses * gain * (1 - gain), 0)) - linear) / (4 * tasks)
        return wins - losses - tasks * gain <= Z * sqrt(max(tasks * (2 * loss + gain * (1 - gain)), 0))

    return bisect_left(range(-_GRID, _GRID), True, key=plausible) / _GRID - 1


def watched_gain(differences: Sequence[float]) -> Estimate:
    """The mean of independent values from -1 to 1, valid however often it is looked at.

    This is Waudby-Smith and Ramdas's betting: a gambler who bets against the true mean seldom gets rich.
    """
    mean = fmean(differences)
    for_gain, for_loss = Counter(differences), Counter(-each for each in differences)
    wealth = _log_wealth(for_gain if mean > 0 else for_loss, 0)
    low, high = _lowest_watched(for_gain), -_lowest_watched(for_loss)
    p = _watched_p(wealth - log(2))
    return Estimate(mean, min(low, mean), max(high, mean), p).no_surer_than(p)


def _log_wealth(counts: Counter[float], mean: float) -> float:
    """Of one unit, split between the bets that each value is above `mean`."""
    logs = [
        sum(count * log1p(bet * (value - mean) / (1 + mean)) for value, count in counts.items())
        for bet in _BETS
    ]
    most = max(logs)
    return most + log(fmean(exp(each - most) for each in logs))


def _lowest_watched(counts: Counter[float]) -> float:
    def plausible(step: int) -> bool:
        return _log_wealth(counts, step / _BETTING_GRID) < log(2 / WATCHED_LEVEL)

    steps = range(1 - _BETTING_GRID, _BETTING_GRID)
    return bisect_left(steps, True, key=plausible) / _BETTING_GRID - 1


def _watched_p(log_evidence: float) -> float:
    """Scaled so that it falls below the usual level just when the evidence meets the stricter one."""
    return min(1.0, exp(-max(log_evidence, 0)) * NOISE_LEVEL / WATCHED_LEVEL)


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


def _watched_student(mean: float, error: float, count: float) -> Estimate:
    """Lai's confidence sequence for Student's t, which is valid however often it is looked at."""
    freedom = count - 1
    needed = (sqrt(1 + count) / WATCHED_LEVEL) ** (2 / count)
    if needed >= 1 + count:
        return untested(mean)
    radius = error * sqrt(freedom * (needed - 1) / (1 - needed / (1 + count)))
    noise = freedom * error**2
    ratio = (noise + mean**2) / (noise + mean**2 / (1 + count)) if mean else 1
    p = _watched_p(count / 2 * log(ratio) - log(1 + count) / 2)
    return Estimate(mean, mean - radius, mean + radius, p)


class Groups:
    """Says which values depend on each other: the repeats of a task, or the tasks of a learning chain."""

    def __init__(self, of_each_value: Sequence[Hashable]) -> None:
        self._of_each_value = of_each_value
        self._sizes = Counter(of_each_value)
        self.count = len(self._sizes)
        self.effective = len(of_each_value) ** 2 / sum(size**2 for size in self._sizes.values())
        """How many groups of equal size would tell as much."""

    def sums(self, values: Sequence[float]) -> list[float]:
        sums: defaultdict[Hashable, float] = defaultdict(float)
        for group, value in zip(self._of_each_value, values, strict=True):
            sums[group] += value
        return list(sums.values())

    def means(self, values: Sequence[float]) -> list[float]:
        return [total / size for total, size in zip(self.sums(values), self._sizes.values(), strict=True)]

    def mean(self, values: Sequence[float], *, watched: bool, least_error: float = 0) -> Estimate:
        """Student's t, with each group as one observation."""
        mean = fmean(values)
        if round(self.effective) < 2:
            return untested(mean)
        # Rounding must not turn two equal bills into a certain difference.
        error = max(sqrt(self.variance_of_mean(values)), least_error, 1e-9)
        if watched:
            return _watched_student(mean, error, self.effective)
        return _student(mean, error, self.effective - 1)

    def variance_of_mean(self, values: Sequence[float]) -> float:
        if self.count == 1:
            return 0
        mean = fmean(values)
        residuals = self.sums([value - mean for value in values])
        correction = self.effective / (self.effective - 1)
        return correction * sum(residual**2 for residual in residuals) / len(values) ** 2


@dataclass(frozen=True)
class Spread:
    """Of one figure over repeats."""

    mean: float
    sd: float | None
    """The sample standard deviation; None for a single repeat."""


def spread_of(values: Sequence[float | None]) -> Spread | None:
    known = [value for value in values if value is not None]
    return Spread(fmean(known), stdev(known) if len(known) > 1 else None) if known else None
