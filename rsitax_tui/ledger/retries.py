"""The fair rival of any method: spend the same extra on trying the baseline's failed tasks again."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb
from statistics import fmean
from typing import Literal, NamedTuple, TypeAlias

from rsitax_tui.ledger.inference import Estimate, mean_of

Unit: TypeAlias = Literal["tokens", "usd"]


class Try(NamedTuple):
    solved: bool
    cost: float


@dataclass(frozen=True)
class Rival:
    gain: Estimate
    """Over one try at each task."""
    repeats: int
    unit: Unit
    exhausted: bool
    """The extra spend would pay for more tries than the repeats can tell of, so read "at least"."""


def retry_rival(tasks: Sequence[Sequence[Try]], extra: float, unit: Unit) -> Rival | None:
    """`tasks` holds the baseline's repeats of each task, and `extra` is the spend per task to match."""
    repeats = min(map(len, tasks), default=0)
    if repeats < 2 or len(tasks) < 2 or extra <= 0:
        return None
    gains = [0.0] * len(tasks)
    for failures in range(1, repeats):
        solved, costs = zip(*(_retry(tries, failures) for tries in tasks), strict=True)
        cost = fmean(costs)
        share = 1 if cost <= extra else extra / cost
        gains = [gain + share * chance for gain, chance in zip(gains, solved, strict=True)]
        extra -= share * cost
        if share < 1:
            break
    # As if one more task had been rescued, so that seeing none does not rule it out.
    gain = mean_of(gains, added_variance=(share / len(tasks)) ** 2).within(0, 1)
    return Rival(gain, repeats, unit, exhausted=share == 1)


def _retry(tries: Sequence[Try], failures: int) -> tuple[float, float]:
    """The chance that the try after so many failures solves the task, and its expected cost.

    Both are averaged over every order of the repeats, as in the unbiased estimate of pass@k.
    """
    failed, orders = sum(not each.solved for each in tries), len(tries) * comb(len(tries) - 1, failures)
    chances = [comb(failed - (not each.solved), failures) / orders for each in tries]
    weighed = list(zip(chances, tries, strict=True))
    return sum(c * each.solved for c, each in weighed), sum(c * each.cost for c, each in weighed)
