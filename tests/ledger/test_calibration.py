"""A quick, seeded version of tests/benchmarks/calibration.py. The bounds allow for its 300 races."""

import numpy as np
import pytest
from scipy import stats

from rsitax_tui.ledger.power import chains_needed, tasks_needed
from tests.support.trials import Design, power, rates

RACES = 300


@pytest.mark.parametrize(
    "design",
    [Design(32, learns=False), Design(48, spread=0.1), Design(16, 2, spread=0.1), Design(12, 5, spread=0.15)],
    ids=["a fixed file", "one chain", "two chains", "five chains"],
)
def test_agents_that_are_alike_are_rarely_called_different_or_paid_back(design):
    seen = rates(design, RACES)
    assert seen["different"] <= 0.075
    assert seen["pays"] <= 0.04
    assert 0.92 <= seen["gain covered"] <= 0.99
    assert 0.92 <= seen["saving covered"] <= 0.99


@pytest.mark.parametrize("gain", [0.05, 0.1, 0.25, 0.5, 1])
@pytest.mark.parametrize(("disagreement", "wanted"), [(0.25, 0.8), (0.1, 0.8), (0.5, 0.95)])
def test_the_planned_tasks_reach_the_power_exactly_and_waste_little(gain, disagreement, wanted):
    disagreement = max(disagreement, gain)

    def exact_power(tasks):
        disagreeing = np.arange(tasks + 1)
        most_losses = stats.binom.ppf(0.025, disagreeing, 0.5) - 1
        found = stats.binom.cdf(most_losses, disagreeing, (disagreement - gain) / 2 / disagreement)
        return stats.binom.pmf(disagreeing, tasks, disagreement) @ found

    tasks = tasks_needed(gain, disagreement, wanted)
    assert exact_power(tasks) >= wanted > exact_power(int(tasks * 0.7))


def test_the_planned_chains_reach_the_power():
    assert power(Design(24, chains_needed(0.15, 24, 0.1), 0.15, 0.1), RACES) >= 0.8
