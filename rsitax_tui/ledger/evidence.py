"""What paired outcomes and costs show: a gain, a saving, a payback, and how much more would tell."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import ceil, expm1, hypot, log
from statistics import fmean
from typing import Literal, NamedTuple

from rsitax_tui.ledger.formulas import ratio
from rsitax_tui.ledger.inference import (
    ASSUMED_SPREAD,
    Basis,
    Chains,
    Estimate,
    mean_of,
    paired_gain,
    variance_of,
)
from rsitax_tui.ledger.power import chains_needed, tasks_needed

SMALLEST_EFFECT = 0.05
"""Where the effect seen is smaller, "how many more" is worked out for this one."""
# Keeps the logarithm finite where one task is the whole bill.
_SMALLEST_SHARE = 1e-3


class PairedTask(NamedTuple):
    seed: Hashable
    chain: Hashable
    position: int
    solved: bool
    baseline_solved: bool


class Costs(NamedTuple):
    """The whole cost of each paired task in one unit, with a chain's tax shared out among its tasks."""

    ours: Sequence[float]
    baseline: Sequence[float]


@dataclass(frozen=True)
class More:
    """This many more paired tasks, or seeds, give an 80% chance to tell if the true effect is `effect`."""

    effect: float
    tasks: int
    seeds: int


@dataclass(frozen=True)
class Payback:
    """Whether a solved task is cheaper than the baseline's, with a tax that goes on being paid."""

    outcome: Literal["pays", "does_not_pay", "cannot_tell"]
    per_solved: float | None
    baseline_per_solved: float | None
    gain: Estimate
    """The gain in solved tasks, per task of the baseline, if both spend the same."""
    after: int | None = None
    """If it pays: the task from which it stayed ahead."""
    more: More | None = None


class Evidence:
    """With `learns`, the tasks of one chain and seed depend on each other. Needs at least one task."""

    def __init__(self, tasks: Sequence[PairedTask], *, learns: bool) -> None:
        self._tasks = tasks
        self._chains = Chains([(task.seed, task.chain) for task in tasks]) if learns else None
        self._differences = [task.solved - task.baseline_solved for task in tasks]
        self.basis: Basis = self._chains.basis if self._chains else "tasks"
        self.wins, self.losses = self._differences.count(1), self._differences.count(-1)
        by_task = paired_gain(self.wins, self.losses, len(tasks))
        self.gain = self._widened(by_task, self._differences, ASSUMED_SPREAD).within(-1, 1)

    @property
    def more(self) -> More | None:
        return None if self.gain.sign else self._more(self._differences, ASSUMED_SPREAD)

    def saving(self, costs: Costs) -> Estimate | None:
        """As a share of the baseline's cost. The interval is found for the logarithm of the costs' ratio."""
        if len(self._tasks) < 2 or not (any(costs.ours) and any(costs.baseline)):
            return None
        logarithm = log(sum(costs.ours) / sum(costs.baseline))
        values = [logarithm + deviation for deviation in _deviations(costs)]
        # Rounding must not turn two equal bills into a certain difference.
        found = self._widened(mean_of(values, added_variance=1e-18), values, ASSUMED_SPREAD)
        return Estimate(-expm1(logarithm), -expm1(found.high), -expm1(found.low), found.p)

    def payback(self, costs: Costs) -> Payback | None:
        if (saving := self.saving(costs)) is None:
            return None
        count, solved = len(self._tasks), sum(task.solved for task in self._tasks)
        affordable = sum(costs.baseline) / sum(costs.ours)
        at_equal_spend = affordable * solved / count
        values = [
            affordable * task.solved - task.baseline_solved - at_equal_spend * deviation
            for task, deviation in zip(self._tasks, _deviations(costs), strict=True)
        ]
        # As if one more win and one more loss had been seen: a few tasks that agree prove little.
        by_task = mean_of(values, added_variance=(affordable**2 + 1) / count**2)
        assumed = ASSUMED_SPREAD * hypot(affordable, at_equal_spend)
        gain = self._widened(by_task, values, assumed)

        per_solved = ratio(sum(costs.ours), solved)
        theirs = ratio(sum(costs.baseline), sum(task.baseline_solved for task in self._tasks))
        # A payback needs a source that is itself beyond noise: more tasks solved, or less spent.
        if not gain.sign or gain.sign not in (self.gain.sign, saving.sign):
            return Payback("cannot_tell", per_solved, theirs, gain, more=self._more(values, assumed))
        if gain.sign < 0:
            return Payback("does_not_pay", per_solved, theirs, gain)
        return Payback("pays", per_solved, theirs, gain, after=self._ahead_from(costs, theirs))

    def _widened(self, by_task: Estimate, values: Sequence[float], assumed: float) -> Estimate:
        return self._chains.widened(by_task, values, assumed) if self._chains else by_task

    def _more(self, values: Sequence[float], assumed: float) -> More:
        count, seeds = len(self._tasks), len({task.seed for task in self._tasks})
        effect = max(abs(fmean(values)), SMALLEST_EFFECT)
        disagreement = variance_of(values) + fmean(values) ** 2 + 2 / count
        if self._chains:
            length, spread = count / self._chains.effective, self._chains.spread(values, assumed)
            needed = chains_needed(effect, length, spread, disagreement) * length
        else:
            needed = tasks_needed(effect, disagreement)
        # Evidence that should have been enough and was not still needs a fair amount more.
        tasks = ceil(max(needed - count, count / 4))
        return More(effect, tasks, ceil(tasks * seeds / count))

    def _ahead_from(self, costs: Costs, worth: float | None) -> int:
        """Each solved task is worth what the baseline pays for one, or everything if it solves none."""
        balances: defaultdict[int, float] = defaultdict(float)
        for task, cost in zip(self._tasks, costs.ours, strict=True):
            balances[task.position] += task.solved * (worth or sum(costs.ours)) - cost
        running = accumulate(balances[position] for position in sorted(balances))
        return 1 + max((number for number, balance in enumerate(running, 1) if balance < 0), default=0)


def _deviations(costs: Costs) -> list[float]:
    """How far each task pulls the logarithm of the costs' ratio up, by the jackknife."""
    count, ours, baseline = len(costs.ours), sum(costs.ours), sum(costs.baseline)

    def pull(cost: float, total: float) -> float:
        return -(count - 1) * log(max(1 - cost / total, _SMALLEST_SHARE))

    pulls = [pull(one, ours) - pull(other, baseline) for one, other in zip(*costs, strict=True)]
    mean = fmean(pulls)
    return [each - mean for each in pulls]
