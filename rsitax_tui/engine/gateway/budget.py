"""Budgets that hold at any parallelism."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from rsitax_tui.core.figures import dollars
from rsitax_tui.journal.events import Spend


@dataclass
class Budget:
    """A call may start while the spend, plus the most that calls in flight can cost, is under the cap.

    So the cap is passed by at most the last call, and near it calls go one at a time.
    """

    spent: Callable[[], Spend]
    max_tokens: int | None = None
    max_usd: float | None = None
    whose: str = "The run's"

    def __post_init__(self) -> None:
        self._in_flight: list[Spend] = []

    @property
    def has_room(self) -> bool:
        return self._cap_reached(self._in_flight) is None

    @property
    def used_up(self) -> str | None:
        """Says which cap, once no call will ever fit."""
        cap = self._cap_reached([])
        return cap and f"{self.whose} budget of {cap} is used up."

    @contextlib.contextmanager
    def reserving(self, at_most: Spend) -> Iterator[None]:
        self._in_flight.append(at_most)
        try:
            yield
        finally:
            self._in_flight.remove(at_most)

    def _cap_reached(self, reserved: Sequence[Spend]) -> str | None:
        if self.max_tokens is None and self.max_usd is None:
            return None
        spend = sum(reserved, self.spent())
        if self.max_tokens is not None and spend.tokens >= self.max_tokens:
            return f"{self.max_tokens:,} tokens"
        if self.max_usd is not None and spend.usd >= self.max_usd:
            return dollars(self.max_usd)
        return None
