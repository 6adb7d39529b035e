"""What each kind of failure leads to.

A fault is retried if it may pass. If it lasts, the run pauses where someone can be asked, and otherwise
stops. Either way it names the cause and can be resumed. `loop/scoring.py` says which rollouts are scored.
"""

import errno
import random
import time
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, NamedTuple, TypeAlias

from rsitax_tui.backbones.protocol import Fault, ProviderError
from rsitax_tui.core.crashlog import report_crash
from rsitax_tui.core.errors import DiskFull, InputError, Outage
from rsitax_tui.engine.control import Halt
from rsitax_tui.engine.recorder import Diverged
from rsitax_tui.journal.events import Cause
from rsitax_tui.journal.writer import Unwritable
from rsitax_tui.methods.own import place_in_own_method


class Then(Enum):
    RETRY = auto()
    """After a wait. When the attempts are used up, as STOP."""
    STOP = auto()
    RETURN = auto()
    """The caller gets the error: it shortens its prompt, changes protocol, or ends that one task."""
    RETRY_THEN_RETURN = auto()
    """At once, since only this request is concerned. After a few attempts, as RETURN."""


RETRY, STOP, RETURN, RETRY_THEN_RETURN = Then
Caller: TypeAlias = Literal["agent", "harness", "method", "embedding"]


class ByCaller(NamedTuple):
    agent: Then
    """A turn of our own agent, where a bad request means a wrong setting."""
    harness: Then
    """A turn of an edited harness, or a side call such as a summary."""
    method: Then
    embedding: Then


PROVIDER_FAULTS: dict[Fault, ByCaller] = {
    "rate_limit": ByCaller(RETRY, RETRY, RETRY, RETRY),
    "unavailable": ByCaller(RETRY, RETRY, RETRY, RETRY),
    "lost": ByCaller(RETRY, RETRY, RETRY, RETRY),
    "adjusted": ByCaller(RETRY, RETRY, RETRY, RETRY),
    "garbled": ByCaller(RETRY_THEN_RETURN, RETRY_THEN_RETURN, RETRY_THEN_RETURN, RETRY),
    "quota": ByCaller(STOP, STOP, STOP, STOP),
    "auth": ByCaller(STOP, STOP, STOP, STOP),
    "unknown_model": ByCaller(STOP, STOP, STOP, STOP),
    "context_overflow": ByCaller(RETURN, RETURN, RETURN, STOP),
    "content_refused": ByCaller(RETURN, RETURN, RETURN, STOP),
    "tools_unsupported": ByCaller(RETURN, RETURN, RETURN, STOP),
    "bad_request": ByCaller(STOP, RETURN, RETURN, STOP),
}
# From a model that has answered before, these often come from one bad server behind a router, or from a
# server that is restarting. So they get a few more attempts before the table applies.
DOUBTFUL_FAULTS: tuple[Fault, ...] = ("bad_request", "unknown_model")
DOUBTFUL_ATTEMPTS = 3

# The first row that fits counts. RETRY starts a rollout again in a fresh sandbox, and is STOP elsewhere.
# Any other exception is a bug, ours or a method's: the run stops, with a log.
OTHER_FAULTS: dict[type[Exception], tuple[Cause, Then]] = {
    Unwritable: ("disk", STOP),
    DiskFull: ("disk", RETRY),
    Outage: ("sandbox", RETRY),
    OSError: ("sandbox", RETRY),
    InputError: ("error", STOP),
}

SANDBOX_RETRY_WAITS_S = (1, 4, 15)
FIRST_WAIT_S = 0.5
LONGEST_WAIT_S = 30.0
# Past this a Retry-After is a quota in all but name, and the user should hear of it.
LONGEST_RETRY_AFTER_S = 900.0
FEW_ATTEMPTS = 5


def after_provider_fault(fault: Fault, caller: Caller) -> Then:
    then: Then = getattr(PROVIDER_FAULTS[fault], caller)
    return then


def may_pass(fault: Fault) -> bool:
    return RETRY in PROVIDER_FAULTS[fault]


def after_exception(error: BaseException) -> tuple[Cause, Then]:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "disk", STOP
    return next((row for kind, row in OTHER_FAULTS.items() if isinstance(error, kind)), ("error", STOP))


def halt_for(error: BaseException) -> Halt:
    """How a run ends when this reaches the top of its loop."""
    place = place_in_own_method(error)
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
        place = place_in_own_method(error) or place
    cause, _ = after_exception(error)
    # Outside a rollout, most errors of the system come from a method's own code, and need the traceback.
    if cause != "disk" and not isinstance(error, InputError | Outage):
        return Halt("failed", "error", report_crash(error, place))
    where = f" It was asked for at {place}." if place and isinstance(error, Diverged) else ""
    return Halt("failed", cause, describe(error) + where, bad_input=isinstance(error, InputError))


def describe(error: BaseException) -> str:
    if not isinstance(error, OSError):
        return str(error)
    where = f" ({error.filename})" if error.filename else ""
    what = f"{error.strerror or str(error) or type(error).__name__}{where}."
    return f"{what} Free some space, then resume." if after_exception(error)[0] == "disk" else what


@dataclass
class Backoff:
    """When to try a model again. All that call the same model share one."""

    most_attempts: int
    has_answered: bool = False
    reason: str = ""
    _not_before: float = 0.0

    def attempts_for(self, error: ProviderError) -> int:
        if not may_pass(error.fault) or (error.retry_after_s or 0) > LONGEST_RETRY_AFTER_S:
            return 1
        # A model that has never answered is probably at a wrong address.
        wary = error.costs or (error.fault == "unavailable" and not self.has_answered)
        return min(FEW_ATTEMPTS, self.most_attempts) if wary else self.most_attempts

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
