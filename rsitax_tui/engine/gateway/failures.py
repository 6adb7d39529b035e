"""When to try a model again. One Backoff serves every rollout that calls the same model."""

import random
import time
from dataclasses import dataclass

from rsitax_tui.backbones.protocol import Fault, ProviderError

PASSING_FAULTS: tuple[Fault, ...] = ("rate_limit", "unavailable", "lost")
FIRST_WAIT_S = 0.5
LONGEST_WAIT_S = 30.0
# Past this a Retry-After is a quota in all but name, and the user should hear of it.
LONGEST_RETRY_AFTER_S = 900.0
_FEW_ATTEMPTS = 5


@dataclass
class Backoff:
    most_attempts: int
    has_answered: bool = False
    reason: str = ""
    _not_before: float = 0.0

    def attempts_for(self, error: ProviderError) -> int:
        if error.fault not in PASSING_FAULTS or (error.retry_after_s or 0) > LONGEST_RETRY_AFTER_S:
            return 1
        # A model that has never answered is probably at a wrong address.
        wary = error.costs or (error.fault == "unavailable" and not self.has_answered)
        return min(_FEW_ATTEMPTS, self.most_attempts) if wary else self.most_attempts

    def failed(self, error: ProviderError, attempt: int) -> None:
        wait = max(min(FIRST_WAIT_S * 2 ** (attempt - 1), LONGEST_WAIT_S), error.retry_after_s or 0)
        self._not_before = max(self._not_before, time.monotonic() + wait)
        self.reason = {"rate_limit": "rate limited", "lost": "reply lost"}.get(
            error.fault, "backbone unavailable"
        )

    def wait_s(self) -> float:
        """Each caller gets its own jitter, so that they do not all come back in the same instant."""
        remaining = self._not_before - time.monotonic()
        return remaining + random.uniform(0, min(remaining / 4, 2.0)) if remaining > 0 else 0.0
