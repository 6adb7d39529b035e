"""Two rollouts of one task, turn against turn, and where they first part."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import count, zip_longest

from rsitax_tui.core.shell_tools import action_of
from rsitax_tui.journal.reader import Journal
from rsitax_tui.journal.transcript import Turn, read_turns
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
    turns = [turn for turn in read_turns(journal, step.id) if turn.commands or _is_own(turn)]
    actions = list(map(_action, turns))
    if not any(actions):
        # An agent that runs the commands in its replies by itself leaves nothing else to compare.
        actions = ["" if turn.commands else turn.said for turn in turns]
    numbers = count(1)
    return [
        Move(next(numbers) if _is_own(turn) else None, turn, " ".join(action.split()))
        for turn, action in zip(turns, actions, strict=True)
    ]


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


def _is_own(turn: Turn) -> bool:
    """A summary or a sub-agent's call is no turn of the agent."""
    return turn.answered and not turn.aside


def _action(turn: Turn) -> str:
    """The last tool calls of an outside agent may have no result, and so no command."""
    return "\n".join([command.text for command in turn.commands] or map(action_of, turn.tool_calls))
