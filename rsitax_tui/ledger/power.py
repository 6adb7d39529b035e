"""How many tasks and chains it takes for a verdict to show a gain of a given size."""

from math import ceil, sqrt
from statistics import NormalDist

from rsitax_tui.ledger.inference import FEWEST_CHAINS, Z

POWER = 0.8
DISAGREEMENT = 0.25
"""The share of tasks that just one of two runs solves, where no runs say otherwise."""
# No exact test reaches p < 0.05 with fewer wins, even if there is no loss.
_FEWEST_WINS = 6


def tasks_needed(gain: float, disagreement: float = DISAGREEMENT, power: float = POWER) -> int:
    """Independent pairs of tasks. Connor's formula, with a continuity correction since the test is exact."""
    gain = abs(gain)
    disagreement = max(disagreement, gain)
    width = Z * sqrt(disagreement) + NormalDist().inv_cdf(power) * sqrt(max(disagreement - gain**2, 0))
    return ceil(max((width / gain) ** 2 + 2 / gain, _FEWEST_WINS / gain))


def chains_needed(
    gain: float, length: float, spread: float, disagreement: float = DISAGREEMENT, power: float = POWER
) -> int:
    """Chains of `length` tasks, for a learning method whose gain differs between chains by `spread`."""
    for_tasks = tasks_needed(gain, disagreement, power) / length
    for_spread = ((Z + NormalDist().inv_cdf(power)) * spread / gain) ** 2
    # Guenther's correction for Student's t, and half a chain since it falls short for very few.
    return max(ceil(for_tasks + for_spread + Z**2 / 2 + 0.5), FEWEST_CHAINS)
