"""Intervals and exact tests."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist, fmean, stdev

NOISE_LEVEL = 0.05
_Z = NormalDist().inv_cdf(1 - NOISE_LEVEL / 2)


def wilson_interval(solved: int, tasks: int) -> tuple[float, float] | None:
    if not tasks:
        return None
    centre = (solved + _Z**2 / 2) / (tasks + _Z**2)
    radius = _Z * sqrt(solved * (tasks - solved) / tasks + _Z**2 / 4) / (tasks + _Z**2)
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
