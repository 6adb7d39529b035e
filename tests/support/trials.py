"""Made-up races whose truth is known, for checking that verdicts are as sure as they claim to be.

Tasks differ in difficulty and in cost. A chain of a learning method draws one shift in its chance of
solving and one factor on its cost, which all of its tasks share. The product's own code judges each race.
"""

from dataclasses import dataclass, replace

import numpy as np

from rsitax_tui.core.halves import HALVES, has_part
from rsitax_tui.ledger.choice import MOST_TASKS, Result, choose
from rsitax_tui.ledger.evidence import Costs, Evidence, PairedTask, shared_tests, withheld


@dataclass(frozen=True)
class Design:
    length: int
    chains: int = 1
    """In one seed. Each has its own tasks."""
    seeds: int = 1
    arms: int = 1
    """They all meet the same run of the baseline."""
    learns: bool = False
    gain: float = 0
    cost: float = 1
    """The method's expected cost over the baseline's."""
    spread: float = 0
    """The standard deviation between chains, of the gain and of the logarithm of the cost."""
    all_or_nothing: bool = False
    """A chain's gain is `spread` above or below the mean, at the toss of a coin."""
    task_spread: float = 0
    """The standard deviation of the gain between tasks, which every seed meets again."""
    fixes_tasks: bool = False
    """The gain comes from tasks that the method always solves and the baseline never does."""
    cost_noise: tuple[float, float] = (0.4, 0.4)
    """The standard deviation of the logarithm of a rollout's cost, for the method and the baseline."""
    runaways: float = 0
    """The share of the method's rollouts that cost ten times as much as its others."""
    watched: bool = False
    """It is judged after every task, and any claim counts."""


# Half of the tasks are open, so two runs disagree on a quarter. The rest are always or never solved.
_OPEN = 0.5


def race(design, luck):
    """Each arm's paired tasks and their costs."""
    stream = (design.chains, design.length)
    shape, per_chain = (design.seeds, *stream), (design.seeds, design.chains, 1)
    fixed = luck.random(stream) < design.gain * design.fixes_tasks
    open_share = (_OPEN - 2 * design.gain) / (1 - design.gain) if design.fixes_tasks else _OPEN
    is_open = luck.random(stream) < open_share
    chance = np.where(is_open, 0.5, luck.random(stream) < 0.5)
    theirs = (luck.random(shape) < chance) & ~fixed
    size = luck.lognormal(0, 0.6, stream)
    their_costs = size * _skewed(luck, design.cost_noise[1], shape)
    places = list(np.ndindex(shape))

    for _ in range(design.arms):
        draws = luck.choice([-1, 1], per_chain) if design.all_or_nothing else luck.standard_normal(per_chain)
        shift = design.gain * (not design.fixes_tasks) + design.spread * draws
        shift = shift + design.task_spread * luck.standard_normal(stream)
        # A shift moves the open tasks first. What does not fit there moves the others, so the mean is exact.
        on_open = np.clip(shift / _OPEN, -0.5, 0.5)
        on_rest = (shift - _OPEN * on_open) / (1 - _OPEN) * 2
        ours = (luck.random(shape) < chance + np.where(is_open, on_open, on_rest)) | fixed

        runaway = np.where(luck.random(shape) < design.runaways, 10, 1) / (1 + 9 * design.runaways)
        factor = design.cost * _skewed(luck, design.spread, per_chain) * runaway
        our_costs = size * _skewed(luck, design.cost_noise[0], shape) * factor

        rows = zip(places, ours.ravel().tolist(), theirs.ravel().tolist(), strict=True)
        tasks = [PairedTask((chain, n), (seed, chain), n, a, b) for (seed, chain, n), a, b in rows]
        yield tasks, Costs(our_costs.ravel().tolist(), their_costs.ravel().tolist())


def _skewed(luck, deviation, shape):
    """Log-normal, with a mean of one."""
    return luck.lognormal(-(deviation**2) / 2, deviation, shape)


def claims(design, luck, *, with_costs=True):
    """The findings on each arm of one race, at each look."""
    arms = list(race(design, luck))
    count = len(arms[0][0])
    for ended in range(1, count + 1) if design.watched else [count]:
        evidence = [
            Evidence(
                tasks[:ended],
                {"tokens": Costs(costs.ours[:ended], costs.baseline[:ended])} if with_costs else {},
                learns=design.learns,
                watched=ended < count,
            )
            for tasks, costs in arms
        ]
        for each, tests in zip(evidence, shared_tests(evidence, design.arms), strict=True):
            too_few = each.basis(design.arms) == "few_chains"
            yield each.findings(withheld(tests) if too_few else tests, design.arms)


def rates(design, count, seed=0):
    """The share of races in which each thing happened at least once."""
    luck, rows = np.random.default_rng(seed), []
    for _ in range(count):
        found = list(claims(design, luck))
        rows.append(
            {
                "gain": any(each.gain.sign for each in found),
                "cost": any(each.saving.sign for each in found),
                "pays": any(each.payback.outcome == "pays" for each in found),
                "gain missed": not found[-1].gain.low <= design.gain <= found[-1].gain.high,
            }
        )
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}


def power(design, count, seed=0):
    """How often the last arm is found to be better."""
    luck = np.random.default_rng(seed)
    found = [list(claims(design, luck, with_costs=False))[-1].gain.sign > 0 for _ in range(count)]
    return float(np.mean(found))


def until_decided(design, luck):
    """The choice of one race that stops at a lead, and the findings on the tasks that it took."""
    ((tasks, costs),) = race(replace(design, length=MOST_TASKS), luck)
    rounds = [
        (Result(task.solved, ours, 0), Result(task.baseline_solved, theirs, 0))
        for task, ours, theirs in zip(tasks, *costs, strict=True)
    ]
    choice = next(choice for ended in range(MOST_TASKS + 1) if (choice := choose(rounds[:ended])).use)
    spent = Costs(costs.ours[: choice.tasks], costs.baseline[: choice.tasks])
    evidence = Evidence(tasks[: choice.tasks], {"tokens": spent}, learns=False, watched=True)
    return choice, evidence.findings(shared_tests([evidence], 1)[0], 1)


def choices(design, count, seed=0):
    """How often the method is chosen, after how many tasks, and how often a gain or a loss is claimed.

    A choice is `misleading` if it is wrong, and its verdict gives no warning.
    """
    luck = np.random.default_rng(seed)
    races = [until_decided(design, luck) for _ in range(count)]
    worse = "baseline" if design.gain > 0 or design.cost < 1 else "method" if design.gain < 0 else None
    misleading = [choice.use == worse and choice.is_clear and not choice.rests_on_cost for choice, _ in races]
    return {
        "misleading": float(np.mean(misleading)),
        "method": float(np.mean([choice.use == "method" for choice, _ in races])),
        "tasks": float(np.mean([choice.tasks for choice, _ in races])),
        "gain": float(np.mean([bool(found.gain.sign) for _, found in races])),
    }


def ablation(tasks, parts, gain, luck, *, by_halves):
    """The sign of the finding on each part. The first is worth `gain`, and the others nothing.

    The other design sets a run of the whole against a run without each part.
    """
    is_open = luck.random(tasks) < _OPEN
    chance = np.where(is_open, 0.5, luck.random(tasks) < 0.5)

    def solved(has_first):
        return luck.random(tasks) < chance + is_open * has_first * gain / _OPEN

    if by_halves:
        seed = int(luck.integers(2**31))
        in_a = [[has_part(HALVES[0], seed, str(n), str(part)) for n in range(tasks)] for part in range(parts)]
        a, b = solved(np.array(in_a[0])), solved(~np.array(in_a[0]))
        sides = [(np.where(held, a, b), np.where(held, b, a)) for held in in_a]
    else:
        whole = solved(True)
        sides = [(whole, solved(part > 0)) for part in range(parts)]
    evidence = []
    for having, lacking in sides:
        rows = enumerate(zip(having.tolist(), lacking.tolist(), strict=True))
        evidence.append(Evidence([PairedTask(n, 0, n, *both) for n, both in rows], {}, learns=False))
    # As in a Study, the questions about cost have their shares of the level too.
    tests = shared_tests(evidence, 2 * parts)
    return [test["gain", None].sign for test in tests]


def ablations(tasks, parts, gain, count, seed=0, *, by_halves):
    """How often the first part is found to help, and how often anything is claimed of another."""
    luck = np.random.default_rng(seed)
    found = [ablation(tasks, parts, gain, luck, by_halves=by_halves) for _ in range(count)]
    return {
        "power": float(np.mean([signs[0] > 0 for signs in found])),
        "false": float(np.mean([any(signs[1:]) for signs in found])),
    }
