"""What paired outcomes and costs show: a gain, a saving, a payback, and how much more would tell."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import ceil, expm1, inf, log, sqrt
from statistics import fmean
from typing import Literal, NamedTuple, TypeAlias

from rsitax_tui.ledger.formulas import ratio
from rsitax_tui.ledger.inference import (
    Estimate,
    Groups,
    chains_test,
    fewest_chains,
    holm,
    paired_gain,
    sign_flip_test,
    untested,
    variance_of,
    watched_gain,
)
from rsitax_tui.ledger.power import MOST_SEEDS, SPREAD, Goal
from rsitax_tui.ledger.retries import Unit

Basis: TypeAlias = Literal["tasks", "few_chains", "chains"]
"""What counts as one observation: a task, or a chain of a method that learns, if there are enough."""
Finding: TypeAlias = Literal["better", "worse", "cannot_tell"]

SMALLEST_EFFECT = 0.05
"""Where the effect seen is smaller, "how many more" is worked out for this one."""
RUNAWAY = 2
"""A claim about cost must survive one more task that costs this many times the dearest one seen."""
_FINDINGS: dict[int, Finding] = {1: "better", -1: "worse", 0: "cannot_tell"}
# These keep the logarithm finite where one task is the whole bill, and its inverse where tasks are few.
_SMALLEST_SHARE, _LARGEST_LOGARITHM = 1e-3, 20


class PairedTask(NamedTuple):
    task: Hashable
    """The same in every repeat."""
    chain: Hashable
    """Its own in every repeat."""
    position: int
    solved: bool
    baseline_solved: bool


class Costs(NamedTuple):
    """The whole cost of each paired task in one unit, with a chain's tax shared out among its tasks."""

    ours: Sequence[float]
    baseline: Sequence[float]


@dataclass(frozen=True)
class More:
    """What gives an 80% chance to tell, if the true effect is `effect`."""

    effect: float
    tasks: int
    seeds: int | None
    """None where nothing learns. Otherwise `tasks` counts those of these seeds."""
    new_tasks: int
    """How many different tasks the stream lacks, for which repeats cannot make up."""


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


@dataclass(frozen=True, kw_only=True)
class Findings:
    gain: Estimate
    more: More | None = None
    saving: Estimate | None = None
    """As a share of the baseline's cost."""
    usd_saving: Estimate | None = None
    payback: Payback | None = None
    usd_payback: Payback | None = None

    @property
    def finding(self) -> Finding:
        return _FINDINGS[self.gain.sign]


_Question: TypeAlias = tuple[str, Unit | None]
_Tests: TypeAlias = Mapping[_Question, Estimate]
_Statistic: TypeAlias = Callable[[Sequence[PairedTask], Costs], list[float]]
"""Gives one value for each task, and their mean is the figure."""
_GAIN: _Question = "gain", None


class Evidence:
    """One arm against its baseline, on at least one task.

    With `learns`, the tasks of a chain depend on each other. With `watched`, more is still to come.
    """

    def __init__(
        self, tasks: Sequence[PairedTask], costs: Mapping[Unit, Costs], *, learns: bool, watched: bool = False
    ) -> None:
        self._tasks, self._learns, self._watched = tasks, learns, watched
        self._costs = {unit: each for unit, each in costs.items() if any(each.ours) and any(each.baseline)}
        self._by_task = Groups([task.task for task in tasks])
        self._by_chain = Groups([task.chain for task in tasks])
        self._differences = [task.solved - task.baseline_solved for task in tasks]

    def basis(self, arms: int) -> Basis:
        if not self._learns:
            return "tasks"
        return "chains" if round(self._by_chain.effective) >= fewest_chains(arms) else "few_chains"

    def tests(self, arms: int) -> _Tests:
        """Before any correction. With few chains they speak only for the states that those reached."""
        tests = {_GAIN: self._over_chains(self._gain(), self._differences, arms).within(-1, 1)}
        for unit, costs in self._costs.items():
            tests["saving", unit] = _as_saving(self._despite_a_runaway(_log_ratios, costs, arms))
            tests["payback", unit] = self._despite_a_runaway(_gains_at_equal_spend, costs, arms)
        return tests

    def findings(self, tests: _Tests, arms: int) -> Findings:
        gain = tests[_GAIN].within(-1, 1)
        paybacks = {unit: self._payback(tests, unit, arms) for unit in self._costs}
        return Findings(
            gain=gain,
            more=None if gain.sign else self._more(self._differences, arms),
            saving=tests.get(("saving", "tokens")),
            usd_saving=tests.get(("saving", "usd")),
            payback=paybacks.get("tokens"),
            usd_payback=paybacks.get("usd"),
        )

    def _gain(self) -> Estimate:
        differences, by_task = self._differences, self._by_task
        if self._watched:
            found = watched_gain(by_task.means(differences))
            mean = fmean(differences)
            return Estimate(mean, mean, mean, 0).widened(found)
        gain = paired_gain(differences.count(1), differences.count(-1), len(differences))
        if by_task.count == len(differences):
            return gain
        p = sign_flip_test([round(total) for total in by_task.sums(differences)])
        return gain.widened(by_task.mean(differences, watched=False)).no_surer_than(p)

    def _despite_a_runaway(self, statistic: _Statistic, costs: Costs, arms: int) -> Estimate:
        """Costs have heavy tails, so an arm that looks cheap may only not have met its bad task yet."""
        values = statistic(self._tasks, costs)
        found = self._by_task.mean(values, watched=self._watched)
        ours, baseline = costs
        for solved, cost, baseline_cost in (
            (False, RUNAWAY * max(ours), fmean(baseline)),
            (True, fmean(ours), RUNAWAY * max(baseline)),
        ):
            tasks = [*self._tasks, PairedTask(object(), None, 0, solved, not solved)]
            with_it = statistic(tasks, Costs([*ours, cost], [*baseline, baseline_cost]))
            by_task = Groups([task.task for task in tasks])
            found = found.widened(by_task.mean(with_it, watched=self._watched))
        return self._over_chains(found, values, arms)

    def _over_chains(self, by_task: Estimate, values: Sequence[float], arms: int) -> Estimate:
        """The mean over all the chains that the method might have run. It is never surer than `by_task`."""
        if self.basis(arms) != "chains":
            return by_task
        # A handful of chains can agree closely by luck. This floor fades as they become more.
        chains = self._by_chain.effective
        least_error = SPREAD * sqrt((fewest_chains() - 1) / (chains - 1) / chains)
        found = by_task.widened(self._by_chain.mean(values, watched=self._watched, least_error=least_error))
        return found.no_surer_than(chains_test(self._by_chain.sums(values))) if found.sign else found

    def _payback(self, tests: _Tests, unit: Unit, arms: int) -> Payback:
        gain, costs = tests["payback", unit], self._costs[unit]
        per_solved = ratio(sum(costs.ours), sum(task.solved for task in self._tasks))
        theirs = ratio(sum(costs.baseline), sum(task.baseline_solved for task in self._tasks))
        # A payback needs a source that is itself beyond noise: more tasks solved, or less spent.
        if not gain.sign or gain.sign not in (tests[_GAIN].sign, tests["saving", unit].sign):
            more = self._more(_gains_at_equal_spend(self._tasks, costs), arms)
            return Payback("cannot_tell", per_solved, theirs, gain, more=more)
        if gain.sign < 0:
            return Payback("does_not_pay", per_solved, theirs, gain)
        return Payback("pays", per_solved, theirs, gain, after=self._ahead_from(costs, theirs))

    def _more(self, values: Sequence[float], arms: int) -> More:
        count, distinct = len(values), self._by_task.count
        effect = max(abs(fmean(values)), SMALLEST_EFFECT)
        goal = Goal(effect, variance_of(values) + fmean(values) ** 2 + 2 / count, arms=arms)
        # Evidence that should have been enough and was not still needs a fair amount more.
        if not self._learns:
            tasks = ceil(max(goal.tasks(round(count / distinct)) - distinct, distinct / 4))
            return More(effect, tasks, None, tasks)
        chains = self._by_chain.effective
        beyond_luck = self._by_chain.variance_of_mean(values) - variance_of(values) / count
        spread = max(sqrt(max(beyond_luck, 0) * chains), SPREAD)
        tasks = ceil(max(goal.chains(count / chains, spread) * count / chains - count, count / 4))
        return More(effect, tasks, ceil(tasks / distinct), max(goal.tasks(MOST_SEEDS) - distinct, 0))

    def _ahead_from(self, costs: Costs, worth: float | None) -> int:
        """Each solved task is worth what the baseline pays for one, or everything if it solves none."""
        worth = worth or sum(costs.ours)
        balances: defaultdict[int, float] = defaultdict(float)
        for task, cost in zip(self._tasks, costs.ours, strict=True):
            balances[task.position] += task.solved * worth - cost
        running = accumulate(balances[position] for position in sorted(balances))
        return 1 + max((number for number, balance in enumerate(running, 1) if balance < 0), default=0)


def shared_tests(race: Sequence[Evidence], arms: int) -> list[_Tests]:
    """Each arm's tests under Holm's correction, so that on each question all `arms` share one level.

    Those of the `arms` that are not in `race` count as having shown nothing.
    """
    tests = [dict(evidence.tests(arms)) for evidence in race]
    for question in {question for each in tests for question in each}:
        asked = [each for each in tests if question in each]
        p_values = [each[question].p for each in asked] + [1.0] * (arms - len(asked))
        for each, p in zip(asked, holm(p_values), strict=False):
            each[question] = each[question].no_surer_than(p)
    return list(tests)


def withheld(tests: _Tests) -> _Tests:
    """The same figures, with nothing claimed of them."""
    return {question: untested(test.value) for question, test in tests.items()}


def _as_saving(logarithm: Estimate) -> Estimate:
    low = -expm1(logarithm.high) if logarithm.high < _LARGEST_LOGARITHM else -inf
    return Estimate(-expm1(logarithm.value), low, -expm1(logarithm.low), logarithm.p)


def _log_ratios(_: Sequence[PairedTask], costs: Costs) -> list[float]:
    logarithm = log(sum(costs.ours) / sum(costs.baseline))
    return [logarithm + deviation for deviation in _deviations(costs)]


def _gains_at_equal_spend(tasks: Sequence[PairedTask], costs: Costs) -> list[float]:
    affordable = sum(costs.baseline) / sum(costs.ours)
    accuracy = affordable * fmean(task.solved for task in tasks)
    return [
        affordable * task.solved - task.baseline_solved - accuracy * deviation
        for task, deviation in zip(tasks, _deviations(costs), strict=True)
    ]


def _deviations(costs: Costs) -> list[float]:
    """How far each task pulls the logarithm of the costs' ratio up, by the jackknife."""
    count, ours, baseline = len(costs.ours), sum(costs.ours), sum(costs.baseline)

    def pull(cost: float, total: float) -> float:
        return -(count - 1) * log(max(1 - cost / total, _SMALLEST_SHARE))

    pulls = [pull(one, ours) - pull(other, baseline) for one, other in zip(*costs, strict=True)]
    mean = fmean(pulls)
    return [each - mean for each in pulls]
