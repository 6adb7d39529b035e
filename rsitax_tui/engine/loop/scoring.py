"""The one rule for what is scored, whichever agent does the work.

If the agent was denied an answer by anything but its own limits, the rollout is not scored. Otherwise it is
scored with its cost, however the agent exited. The rule never looks at the grade, since leaving out only
failures would flatter an agent.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum, auto
from http import HTTPStatus

from rsitax_tui.backbones.protocol import ProviderError
from rsitax_tui.engine.failures import RETRY, RETURN, STOP, Then
from rsitax_tui.journal.events import SUB_AGENT, Ending

REFUSED = "The provider refused to answer."
KEPT_WAITING = (
    "The agent stopped waiting for a reply that an outage or a pause had held up. "
    "Raise its own limit on the time of a request."
)


class Need(Enum):
    """How much an agent depends on an answer, which decides what makes up for its denial."""

    WORK = auto()
    """A turn, a sub-agent's call or a summary. Only an answer in the same conversation makes up for it."""
    UNKNOWN = auto()
    """A request that the endpoint turned away. An agent that takes another turn could do without it."""
    ASIDE = auto()
    """A call such as for a title. It is also enough that the agent completes its run."""


@dataclass(frozen=True)
class Denial:
    reason: str
    need: Need
    then: Then = RETURN
    """RETRY starts the rollout again, STOP asks the user first, and RETURN leaves the task out."""
    final: bool = False
    """Nothing can make up for it, so the rest of the rollout need not be paid for."""


class NotScored(Exception):
    """The rollout has no outcome, and is to be run again."""

    def __init__(self, reason: str, then: Then = STOP) -> None:
        super().__init__(reason)
        self.then = then


def need_of(purpose: str) -> Need:
    return Need.WORK if purpose in ("agent", SUB_AGENT, "summary") else Need.ASIDE


def denial_by_provider(error: ProviderError, purpose: str, *, edited_harness: bool) -> Denial | None:
    """None if the agent met a limit of its own: the model's context, or a mistake in an edited harness."""
    need = need_of(purpose)
    if error.fault in ("content_refused", "garbled"):
        reason = REFUSED if error.fault == "content_refused" else str(error)
        return Denial(reason, need, final=need is Need.WORK)
    # A limit on bytes is set by something on the way to the model, whatever words come with it.
    too_large = error.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE
    if not too_large and (edited_harness or error.fault in ("context_overflow", "tools_unsupported")):
        return None
    # A rejected turn points to a setting that the user can mend. Without its summary, an agent starts over.
    then = STOP if purpose == "agent" and not too_large else RETURN
    return Denial(str(error), need, then, final=purpose == "summary")


def denial_by_waiting(purpose: str) -> Denial:
    """For a request that the agent left, and that was held back or had to be sent again.

    If it was sent at once and its first attempt was answered, the agent left by its own limit.
    """
    return Denial(KEPT_WAITING, need_of(purpose), RETRY)


class Denials:
    """What the agent has been denied in one rollout. Each is filed under the conversation that asked."""

    def __init__(self) -> None:
        self._open: dict[Hashable, Denial] = {}

    def add(self, asker: Hashable, denial: Denial) -> None:
        self._open[asker] = denial

    def answered(self, asker: Hashable) -> None:
        self._open.pop(asker, None)

    def went_on(self) -> None:
        """The agent asks for another turn."""
        self._open = {asker: denial for asker, denial in self._open.items() if denial.need is Need.WORK}

    def standing(self, ending: Ending) -> Denial | None:
        """Why the rollout is not scored, or None if it is."""
        denials = [d for d in self._open.values() if d.need is not Need.ASIDE or ending != "completed"]
        return min(denials, key=lambda denial: (RETRY, STOP, RETURN).index(denial.then), default=None)
