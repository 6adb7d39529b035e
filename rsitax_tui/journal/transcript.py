"""A step's details, grouped into turns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count

from rsitax_tui.journal.events import SIDE_CALL, SUB_AGENT, CallEnded, CallStarted, Entry, TerminalUsed


@dataclass
class Turn:
    """One attempt at a model call, and what was typed after it."""

    call: int
    at: float
    started: CallStarted | None
    """None for commands that a harness typed before its first call."""
    ended: CallEnded | None = None
    commands: list[TerminalUsed] = field(default_factory=list)
    sub_agent: int | None = None
    """Which of an outside agent's sub-agents made the call, counted from 1."""

    @property
    def aside(self) -> str:
        """What the call was, in a rollout, if it was not one of the agent's own turns."""
        if self.sub_agent:
            return f"{SUB_AGENT} {self.sub_agent}"
        purpose = self.started.purpose if self.started else "agent"
        return {"agent": "", SIDE_CALL: "side call"}.get(purpose, purpose.replace("_", " "))


def turns_of(details: Iterable[Entry]) -> list[Turn]:
    turns: dict[int, Turn] = {}
    numbers = count(1)
    for seq, at, event in details:
        if isinstance(event, CallStarted):
            turns[seq] = Turn(seq, at, event)
            if event.api and event.purpose == SUB_AGENT:
                # A new sub-agent's first request builds on no other.
                earlier = turns.get(event.base or 0)
                turns[seq].sub_agent = earlier.sub_agent if earlier else next(numbers)
        elif isinstance(event, CallEnded) and event.call in turns:
            turns[event.call].ended = event
        elif isinstance(event, TerminalUsed):
            if not turns:
                turns[seq] = Turn(seq, at, None)
            (turns.get(event.call or 0) or next(reversed(turns.values()))).commands.append(event)
    return list(turns.values())
