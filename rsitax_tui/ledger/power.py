"""How many tasks, seeds and chains it takes for a verdict to show a gain of a given size."""

from dataclasses import dataclass
from math import ceil, floor, log2, sqrt
from statistics import NormalDist

from rsitax_tui.ledger.inference import NOISE_LEVEL, fewest_chains

POWER = 0.8
DISAGREEMENT = 0.25
"""The share of tasks that just one of two runs solves, where no runs say otherwise."""
SPREAD = 0.10
"""The standard deviation of a learning method's gain between chains, where no runs say otherwise."""
MOST_SEEDS = 20


@dataclass(frozen=True)
class Goal:
    """To show a true `gain` with this `power`, in one of the `arms` that share the level."""

    gain: float
    disagreement: float = DISAGREEMENT
    power: float = POWER
    arms: int = 1

    def tasks(self, seeds: int = 1) -> int:
        """Different tasks, by Connor's formula, with a continuity correction since the test is exact.

        The gain is taken to come from tasks that the method always fixes, so seeds thin only the other luck.
        """
        gain = self.gain
        disagreement = gain + max(self.disagreement - gain, 0) / seeds
        width = self._z * sqrt(disagreement) + self._z_power * sqrt(max(disagreement - gain**2, 0))
        # No exact test reaches the level with fewer wins, even if there is no loss.
        fewest_wins = floor(log2(2 * self.arms / NOISE_LEVEL)) + 1
        return ceil(max((width / gain) ** 2 + 2 / gain, fewest_wins / gain))

    def seeds(self, tasks: int) -> int | None:
        """On a stream of so many tasks. None if it is too short for repeats to make up for it."""
        return next((seeds for seeds in range(1, MOST_SEEDS + 1) if self.tasks(seeds) <= tasks), None)

    def chains(self, length: float, spread: float = SPREAD) -> int:
        """Of `length` tasks each, for a learning method whose gain differs between chains by `spread`."""
        for_spread = ((self._z + self._z_power) * spread / self.gain) ** 2
        # The fewest chains can tell only if every one of them gains. One more lets a chain fall behind.
        fewest = fewest_chains(self.arms)
        each_gains = NormalDist().cdf(self.gain / sqrt(spread**2 + self.disagreement / length))
        fewest += each_gains**fewest < self.power
        # Guenther's correction for Student's t, and half a chain since it falls short for very few.
        return max(ceil(self.tasks() / length + for_spread + self._z**2 / 2 + 0.5), fewest)

    @property
    def _z(self) -> float:
        return NormalDist().inv_cdf(1 - NOISE_LEVEL / self.arms / 2)

    @property
    def _z_power(self) -> float:
        return NormalDist().inv_cdf(self.power)
