"""Made-up races whose truth is known, for checking that verdicts are as sure as they claim to be.

Tasks differ in difficulty and in cost. A chain of a learning method draws one shift in its chance of
solving and one factor on its cost, which all of its tasks share. The draws are vectorised; each race is then
judged by the product's own code.
"""

from dataclasses import dataclass

import numpy as np

from rsitax_tui.ledger.evidence import Costs, Evidence, PairedTask


@dataclass(frozen=True)
class Design:
    length: int
    chains: int = 1
    gain: float = 0
    spread: float = 0
    """The standard deviation between chains, of the gain and of the logarithm of the cost."""
    learns: bool = True
    cost: float = 1
    """The method's expected cost over the baseline's."""


# Half of the tasks are open, so two runs disagree on a quarter. The rest are always or never solved.
ACCURACY = 0.5
_OPEN = 0.5


def races(design, count, seed=0):
    """Each as its paired tasks and their costs."""
    luck = np.random.default_rng(seed)
    shape, per_chain = (count, design.chains, design.length), (count, design.chains, 1)
    is_open = luck.random(shape) < _OPEN
    chance = np.where(is_open, 0.5, luck.random(shape) < 0.5)
    shift = design.gain + design.spread * luck.standard_normal(per_chain)
    # A shift moves the open tasks first. What does not fit there moves the others, so the mean is exact.
    on_open = np.clip(shift / _OPEN, -0.5, 0.5)
    on_rest = (shift - _OPEN * on_open) / (1 - _OPEN) * 2
    ours = luck.random(shape) < chance + np.where(is_open, on_open, on_rest)
    theirs = luck.random(shape) < chance

    size = luck.lognormal(0, 0.6, shape)
    factor = design.cost * luck.lognormal(-(design.spread**2) / 2, design.spread, per_chain)
    our_costs, their_costs = (size * luck.lognormal(0, 0.4, shape) * scale for scale in (factor, 1))

    places = [(chain, 0, position) for chain in range(design.chains) for position in range(design.length)]
    columns = (array.reshape(count, -1) for array in (ours, theirs, our_costs, their_costs))
    for solved, baseline_solved, *costs in zip(*columns, strict=True):
        rows = zip(places, solved.tolist(), baseline_solved.tolist(), strict=True)
        yield [PairedTask(*place, a, b) for place, a, b in rows], Costs(*(each.tolist() for each in costs))


def rates(design, count, seed=0):
    """How often each thing happened."""
    rows = []
    for tasks, costs in races(design, count, seed):
        evidence = Evidence(tasks, learns=design.learns)
        gain, saving = evidence.gain, evidence.saving(costs)
        rows.append(
            {
                "different": gain.sign != 0,
                "pays": evidence.payback(costs).outcome == "pays",
                "gain covered": gain.low <= design.gain <= gain.high,
                "saving covered": saving.low <= 1 - design.cost <= saving.high,
            }
        )
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}


def power(design, count, seed=0):
    found = [Evidence(tasks, learns=design.learns).gain.sign > 0 for tasks, _ in races(design, count, seed)]
    return float(np.mean(found))
