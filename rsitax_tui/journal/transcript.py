"""What happened inside a step, decoded: its briefing, and its turns with their tool calls and results."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count

from pydantic import Field

from rsitax_tui.core.agent_files import PartMarks
from rsitax_tui.core.chat import Message, Tool, ToolCall, Usage, reasoning_of, text_of, tool_calls_of
from rsitax_tui.journal.events import (
    SIDE_CALL,
    SUB_AGENT,
    CallEnded,
    CallStarted,
    Entry,
    Record,
    StepId,
    StepStarted,
    TerminalUsed,
    TextId,
)
from rsitax_tui.journal.reader import LATEST, Journal


class StoredBriefing(Record):
    """What a rollout's agent was given."""

    instruction: str = ""
    """The task's text, with the guidance."""
    system: str = ""
    guidance: str = ""
    skills: tuple[str, ...] = ()
    """The paths of their files."""
    listed: dict[str, str] = Field(default_factory=dict)
    """Each skill's description by its name."""
    offered: TextId | None = None
    """The files and the memory, of which an outside agent sends what it chooses."""
    file: str | None = None
    """Where an outside agent's instruction file was put."""
    parts: tuple[PartMarks, ...] = ()


def briefing_of(journal: Journal, started: StepStarted) -> StoredBriefing:
    """Empty for a step that is no rollout."""
    return StoredBriefing.model_validate(journal.message(started.briefing) if started.briefing else {})


@dataclass(frozen=True)
class Command:
    """Something that the agent did, and what came back."""

    text: str
    output: str
    """Keeps its colour sequences."""
    typed: bool
    """It went to our terminal, which echoes it. Otherwise an outside agent ran it itself."""
    tool_call: str | None = None


@dataclass(eq=False)
class Turn:
    """One attempt at a model call, and what was done after it. Its texts are read on first use."""

    journal: Journal
    call: int
    at: float
    started: CallStarted | None
    """None for commands that a harness typed before its first call."""
    ended: CallEnded | None = None
    ended_seq: int = 0
    seconds: float = 0
    uses: list[TerminalUsed] = field(default_factory=list)
    sub_agent: int | None = None
    """Which of an outside agent's sub-agents made the call, counted from 1."""

    @property
    def purpose(self) -> str:
        return self.started.purpose if self.started else "agent"

    @property
    def aside(self) -> str:
        """What the call was, in a rollout, if it was not one of the agent's own turns."""
        if self.sub_agent:
            return f"{SUB_AGENT} {self.sub_agent}"
        return {"agent": "", SIDE_CALL: "side call"}.get(self.purpose, self.purpose.replace("_", " "))

    @property
    def outside(self) -> bool:
        """An outside agent made the call."""
        return bool(self.started and self.started.api)

    @property
    def answered(self) -> bool:
        return bool(self.ended and self.ended.reply)

    @property
    def unended(self) -> bool:
        """The call is still under way, or its process died."""
        return bool(self.started and not self.ended)

    @property
    def usage(self) -> Usage:
        """A call that never ended may have been billed, so it counts at its estimate."""
        if self.ended:
            return self.ended.usage
        return Usage(input=self.started.estimate, estimated=True) if self.started else Usage()

    @property
    def prompt(self) -> list[Message]:
        """The messages that this request added to the one that it builds on."""
        return [json.loads(self.texts[text]) for text in self.started.add] if self.started else []

    @property
    def tools(self) -> list[Tool] | None:
        options = self.started.options if self.started else None
        return json.loads(self.texts[options]).get("tools") if options else None

    @cached_property
    def reply(self) -> Message:
        """Empty if none came."""
        return json.loads(self.texts[self.ended.reply]) if self.ended and self.ended.reply else {}

    @property
    def said(self) -> str:
        return text_of(self.reply)

    @property
    def reasoning(self) -> str:
        return reasoning_of(self.reply)

    @cached_property
    def tool_calls(self) -> list[ToolCall]:
        return tool_calls_of(self.reply)

    @cached_property
    def commands(self) -> list[Command]:
        return [
            Command(self.texts[use.keystrokes], self.texts[use.output], use.call is None, use.tool_call)
            for use in self.uses
        ]

    @property
    def typed(self) -> list[Command]:
        return [command for command in self.commands if command.typed]

    def results_of(self, tool_call: str | None) -> list[str]:
        """What an outside agent sent back for a tool call, or with None in plain messages."""
        return [each.output for each in self.commands if not each.typed and each.tool_call == tool_call]

    @cached_property
    def texts(self) -> Mapping[TextId, str]:
        return self.journal.texts(self.text_ids())

    def text_ids(self) -> list[TextId]:
        sent = [*self.started.add, self.started.options] if self.started else []
        done = [text for use in self.uses for text in (use.keystrokes, use.output)]
        return [text for text in (*sent, self.ended.reply if self.ended else None, *done) if text]


def turns_of(journal: Journal, details: Iterable[Entry]) -> list[Turn]:
    """Groups a step's details into turns, and reads no text yet."""
    turns: dict[int, Turn] = {}
    numbers = count(1)
    for seq, at, event in details:
        if isinstance(event, CallStarted):
            turns[seq] = Turn(journal, seq, at, event)
            if event.api and event.purpose == SUB_AGENT:
                # A new sub-agent's first request builds on no other.
                earlier = turns.get(event.base or 0)
                turns[seq].sub_agent = earlier.sub_agent if earlier else next(numbers)
        elif isinstance(event, CallEnded) and (turn := turns.get(event.call)):
            turn.ended, turn.ended_seq, turn.seconds = event, seq, max(at - turn.at, 0)
        elif isinstance(event, TerminalUsed):
            if not turns:
                turns[seq] = Turn(journal, seq, at, None)
            (turns.get(event.call or 0) or next(reversed(turns.values()))).uses.append(event)
    return list(turns.values())


def read_turns(journal: Journal, step: StepId, until: int = LATEST) -> list[Turn]:
    """A step's turns with all their texts, which is much faster than reading them turn by turn."""
    turns = turns_of(journal, journal.details(step, until=until))
    texts = journal.texts(text for turn in turns for text in turn.text_ids())
    for turn in turns:
        turn.texts = texts
    return turns
