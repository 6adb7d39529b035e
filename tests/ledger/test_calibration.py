"""A quick, seeded version of tests/benchmarks/calibration.py. The bounds allow for its few races."""

import numpy as np
import pytest
from scipy import stats

from rsitax_tui.ledger.power import Goal
from tests.support.trials import Design, power, rates

RACES = 200


DESIGNS = {
    "a fixed file": Design(32),
    "six arms": Design(32, arms=6),
    "a look after every task": Design(24, watched=True),
    "ten tasks over eight seeds": Design(10, seeds=8, task_spread=0.25),
    "three chains of all or nothing": Design(24, seeds=3, learns=True, spread=0.3, all_or_nothing=True),
    "five chains": Design(12, 5, learns=True, spread=0.15),
    "six arms of all or nothing": Design(12, 5, arms=6, learns=True, spread=0.25, all_or_nothing=True),
    "heavy tails in one arm": Design(20, cost_noise=(1.5, 0.4)),
    "rare runaways": Design(20, runaways=0.05),
}


@pytest.mark.parametrize("name", DESIGNS)
def test_agents_that_are_alike_are_rarely_called_different_or_paid_back(name):
    seen = rates(DESIGNS[name], RACES // 4 if DESIGNS[name].watched else RACES)
    assert max(seen["gain"], seen["cost"], seen["gain missed"]) <= 0.075
    assert seen["pays"] <= 0.04


@pytest.mark.parametrize("gain", [0.05, 0.1, 0.25, 0.5, 1])
@pytest.mark.parametrize(("disagreement", "wanted"), [(0.25, 0.8), (0.1, 0.8), (0.5, 0.95)])
def test_the_planned_tasks_reach_the_power_exactly_and_waste_little(gain, disagreement, wanted):
    disagreement = max(disagreement, gain)

    def exact_power(tasks):
        disagreeing = np.arange(tasks + 1)
        most_losses = stats.binom.ppf(0.025, disagreeing, 0.5) - 1
        found = stats.binom.cdf(most_losses, disagreeing, (disagreement - gain) / 2 / disagreement)
        return stats.binom.pmf(disagreeing, tasks, disagreement) @ found

    tasks = Goal(gain, disagreement, wanted).tasks()
    assert exact_power(tasks) >= wanted > exact_power(int(tasks * 0.7))


def test_the_planned_chains_reach_the_power():
    assert power(Design(24, Goal(0.15).chains(24), learns=True, gain=0.15, spread=0.1), RACES) >= 0.8


def test_the_planned_seeds_reach_the_power():
    design = Design(80, seeds=Goal(0.15).seeds(80), gain=0.15, fixes_tasks=True)
    assert design.seeds > 1 and power(design, RACES) >= 0.75
