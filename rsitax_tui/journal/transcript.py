"""A step's details, grouped into turns."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from rsitax_tui.journal.events import CallEnded, CallStarted, Entry, TerminalUsed


@dataclass
class Turn:
    """One attempt at a model call, and what was typed after it."""

    call: int
    at: float
    started: CallStarted | None
    """None for commands that a harness typed before its first call."""
    ended: CallEnded | None = None
    commands: list[TerminalUsed] = field(default_factory=list)


def turns_of(details: Iterable[Entry]) -> list[Turn]:
    turns: dict[int, Turn] = {}
    for seq, at, event in details:
        if isinstance(event, CallStarted):
            turns[seq] = Turn(seq, at, event)
        elif isinstance(event, CallEnded) and event.call in turns:
            turns[event.call].ended = event
        elif isinstance(event, TerminalUsed):
            if not turns:
                turns[seq] = Turn(seq, at, None)
            (turns.get(event.call or 0) or next(reversed(turns.values()))).commands.append(event)
    return list(turns.values())
