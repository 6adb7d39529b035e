"""Two rollouts of one task, turn against turn, and where they first part."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest

from rsitax_tui.core.chat import Message, ToolCall, text_of, tool_calls_of
from rsitax_tui.core.shell_tools import command_of
from rsitax_tui.journal.events import TextId
from rsitax_tui.journal.reader import Journal
from rsitax_tui.journal.transcript import Turn, turns_of
from rsitax_tui.ledger.steps import Step


@dataclass(frozen=True)
class Move:
    """A turn in which the agent answered or something was typed."""

    number: int | None
    """As in its transcript. None for a sub-agent's turn, and for commands typed before the first call."""
    turn: Turn
    action: str
    """What it did. Two turns are the same if their actions are, however they were worded."""


@dataclass(frozen=True)
class Beside:
    """One row of the alignment. A side is None where only the other has a turn."""

    left: Move | None
    right: Move | None

    @property
    def moves(self) -> tuple[Move | None, Move | None]:
        return self.left, self.right

    @property
    def same(self) -> bool:
        return bool(self.left and self.right and self.left.action == self.right.action)

    @property
    def number(self) -> int | None:
        return next((move.number for move in self.moves if move and move.number), None)


def moves_of(journal: Journal, step: Step) -> list[Move]:
    turns = [turn for turn in turns_of(journal.details(step.id)) if turn.commands or _reply(turn)]
    typed = [command.keystrokes for turn in turns for command in turn.commands]
    replies = [reply for turn in turns if not turn.commands and (reply := _reply(turn))]
    texts = journal.texts([*typed, *replies])
    actions = [_action(turn, texts) for turn in turns]
    if not any(actions):
        # An agent that runs the commands in its replies by itself leaves nothing else to compare.
        actions = [text_of(_said(turn, texts)) for turn in turns]
    moves, count = [], 0
    for turn, action in zip(turns, actions, strict=True):
        count += bool(_reply(turn))
        moves.append(Move(count if _reply(turn) else None, turn, " ".join(action.split())))
    return moves


def align(left: list[Move], right: list[Move]) -> list[Beside]:
    """Level up to where they part. After that, turns that do the same thing are brought together again."""
    shared = 0
    while shared < min(len(left), len(right)) and left[shared].action == right[shared].action:
        shared += 1
    return [*map(Beside, left[:shared], right[:shared]), *_matched(left[shared:], right[shared:])]


def parting(rows: list[Beside]) -> int | None:
    """The index of the first row that differs. None if the two did the same throughout."""
    return next((index for index, row in enumerate(rows) if not row.same), None)


def _matched(left: list[Move], right: list[Move]) -> Iterator[Beside]:
    matcher = SequenceMatcher(None, [move.action for move in left], [move.action for move in right])
    for _, left_start, left_stop, right_start, right_stop in matcher.get_opcodes():
        yield from (
            Beside(*moves) for moves in zip_longest(left[left_start:left_stop], right[right_start:right_stop])
        )


def _reply(turn: Turn) -> TextId | None:
    """Only the agent's own: a summary or a sub-agent's call is no turn."""
    return turn.ended.reply if turn.started and turn.ended and turn.started.purpose == "agent" else None


def _said(turn: Turn, texts: Mapping[TextId, str]) -> Message:
    return dict(json.loads(texts.get(_reply(turn) or 0, "{}")))


def _action(turn: Turn, texts: Mapping[TextId, str]) -> str:
    if turn.commands:
        return "\n".join(texts[command.keystrokes] for command in turn.commands)
    return "\n".join(map(_called, tool_calls_of(_said(turn, texts))))


def _called(call: ToolCall) -> str:
    """As the engine records a call whose result came back."""
    return command_of(call) or f"{call.name} {call.raw_arguments}"
