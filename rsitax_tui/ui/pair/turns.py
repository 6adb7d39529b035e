"""The aligned turns of two rollouts, as rows of two columns."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import takewhile, zip_longest

from textual.content import Content

from rsitax_tui.core.figures import counted
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.alignment import Beside, align, moves_of, parting
from rsitax_tui.ledger.parts import Task
from rsitax_tui.ledger.run import Run
from rsitax_tui.reports.wording import readable, tokens
from rsitax_tui.ui.run.turns import Passage, as_text, lines_of, passages_of, tokens_of
from rsitax_tui.ui.widgets.rows import Row
from rsitax_tui.ui.widgets.strip import mark
from rsitax_tui.ui.widgets.text import FAINT, MUTED, WARNING, cell, joined, label, spread

_LEAD = 5
_COMMAND_LINES = 4
_ROOMY_WIDTH = 100
_WORDS = ("aside", "think", "plan", "say")
_SIGNS = {"run": "$", "call": ">"}
WORD = re.compile(r"\w+")
_SHORTEST_CUE = 3


@dataclass(frozen=True)
class Side:
    """One of the two runs, at the task that is shown."""

    name: str
    run: Run
    journal: Journal
    task: Task


class AlignedTurns:
    """Reads a turn's texts only when it is drawn."""

    def __init__(self, left: Side, right: Side) -> None:
        self.sides = left, right
        moves = (moves_of(side.journal, side.task.step) if side.task.step else [] for side in self.sides)
        self._aligned = align(*moves)
        self.parting = parting(self._aligned)
        """The key of the row at which they part."""
        self._open: set[Hashable] = set()
        self._passages = cache(self._read)

    @property
    def title(self) -> str:
        if self.parting is None:
            return "They do the same in every turn" if self._aligned else "Neither agent took a turn"
        if number := self._aligned[self.parting].number:
            return f"They part at turn {number}"
        last = max((row.number or 0 for row in self._aligned[: self.parting]), default=0)
        return f"They part in what follows turn {last}" if last else "They part before the first turn"

    def cues(self, side: int, instruction: str) -> set[str]:
        """The words with which this side parted, unless the task or either agent had them already."""
        if self.parting is None:
            return set()
        row = self._aligned[self.parting]
        ours, theirs = row.moves[side], row.moves[1 - side]
        before = (each.left.action for each in self._aligned[: self.parting] if each.left)
        known = " ".join([instruction, *before, theirs.action if theirs else ""])
        old, new = set(WORD.findall(known.lower())), WORD.findall(ours.action if ours else "")
        return {word for word in new if word.lower() not in old and len(word) >= _SHORTEST_CUE}

    def toggle(self, key: Hashable) -> None:
        self._open ^= {key}

    def header(self, width: int) -> list[Content]:
        return _columns([[_heading(side, _column(width))] for side in self.sides], width)

    def rows(self) -> list[Row]:
        rows = []
        for index, beside in enumerate(self._aligned):
            if index == self.parting and index:
                rows.append(Row(partial(_rule, f"the same for {counted(index, 'turn')}, then they part")))
            rows.append(Row(partial(self._turn, index, beside), index))
        return [*rows, Row(self._endings, "graded")]

    def to_copy(self) -> str:
        parts = []
        for at, side in enumerate(self.sides):
            moves = filter(None, (row.moves[at] for row in self._aligned))
            turns = (as_text(passages_of(move.turn, with_prompt=False)) for move in moves)
            parts += [f"# {side.name}, task {side.task.position}: {side.task.status}", *turns]
        return "\n\n".join(parts)

    def _read(self, index: int, side: int) -> list[Passage]:
        move = self._aligned[index].moves[side]
        return passages_of(move.turn, with_prompt=False) if move else []

    def _turn(self, index: int, beside: Beside, width: int) -> list[Content]:
        """What each said comes first, and is padded so that the two commands stand level."""
        cells = [self._cell(index, side, _column(width) - _LEAD) for side in (0, 1)]
        level = max((len(said) for said, done in cells if done), default=0)
        style = f"bold reverse {WARNING}" if index == self.parting else MUTED if beside.same else "bold"
        columns = []
        for move, (said, done) in zip(beside.moves, cells, strict=True):
            if done and level:
                said = said or [Content.styled("  (says nothing)", FAINT)]
                said += [Content()] * (level - len(said))
            lines = [*said, *done]
            number = Content.styled(f"{move.number or '·':>2}", style) if move else Content()
            columns.append([cell("" if at else number, _LEAD - 2) + line for at, line in enumerate(lines)])
        roomy = width >= _ROOMY_WIDTH and not self._is_skimmed(index)
        columns[0] += [Content()] * (max(map(len, columns)) - len(columns[0]) + roomy)
        return _columns(columns, width, "=" if beside.same else "≠")

    def _is_skimmed(self, index: int) -> bool:
        """What the two have in common must not push their differences out of view."""
        return self._aligned[index].same and self.parting is not None and index not in self._open

    def _cell(self, index: int, side: int, width: int) -> tuple[list[Content], list[Content]]:
        """What one agent said in a turn, and what it did."""
        passages, beside, whole = self._passages(index, side), self._aligned[index], index in self._open
        words = list(takewhile(lambda passage: passage.verb in _WORDS, passages))
        deeds, move, other = passages[len(words) :], beside.moves[side], beside.moves[1 - side]
        if self._is_skimmed(index):
            kept = [deed for deed in deeds if deed.verb] or words[:1]
            return [], [_shortened(_drawn(replace(each, style=MUTED), width), 1, width)[0] for each in kept]
        theirs = set(other.action.split()) if other and index == self.parting else None
        said = [line for word in words for line in _drawn(word, width, whole=whole)]
        done = [line for deed in deeds for line in _drawn(deed, width, whole=whole, theirs=theirs)]
        if whole and move and move.turn.ended:
            done.append(Content.styled(f"  {tokens_of(move.turn.ended.usage)} tokens", FAINT))
        elif done and index == self.parting:
            said = _shortened(said, 2, width)
        elif done:
            wanted = (move and move.turn.aside) or (not beside.same and width >= _ROOMY_WIDTH // 2)
            said = _shortened(said, 1, width) if wanted else []
        return said, done

    def _endings(self, width: int) -> list[Content]:
        whole = "graded" in self._open
        return _columns([list(_ending(side, _column(width), whole=whole)) for side in self.sides], width)


def _drawn(
    passage: Passage, width: int, *, whole: bool = False, theirs: set[str] | None = None
) -> list[Content]:
    """In a command, the words that are not among `theirs` stand out."""
    if passage.verb in _SIGNS and not whole:
        # A long command is wrapped and not cut, since the difference may lie at its end.
        start = replace(passage, text=passage.text[: width * (_COMMAND_LINES + 1)])
        return _shortened(_drawn(start, width, whole=True, theirs=theirs), _COMMAND_LINES, width)
    lines, ours = [], set(passage.text.split()) - (theirs or set())
    for at, line in enumerate(lines_of(passage, width, whole=whole)):
        if passage.verb in _WORDS:
            line = line.stylize_before(f"italic {MUTED}")
        elif theirs is not None and passage.verb in _SIGNS:
            for word in re.finditer(r"\S+", line.plain):
                line = line.stylize(WARNING, *word.span()) if word[0] in ours else line
        lines.append(cell(("" if at else _SIGNS.get(passage.verb, ""), "$primary"), 2) + line)
    return lines


def _shortened(lines: list[Content], most: int, width: int) -> list[Content]:
    if len(lines) <= most:
        return lines
    last = lines[most - 1].rstrip(" …").truncate(width).rstrip()
    return [*lines[: most - 1], last + " …"]


def _ending(side: Side, width: int, *, whole: bool) -> Iterator[Content]:
    outcome, lead = side.task.outcome, Content(" " * _LEAD)
    if outcome:
        ended = "" if outcome.ending == "completed" else outcome.detail or readable(outcome.ending)
        status = cell("", _LEAD - 2) + mark(side.task) + Content.styled(f" {side.task.status}", "bold")
        yield status
        if remark := outcome.error or ended:
            yield from (lead + line for line in label(remark, WARNING).wrap(width - _LEAD))
        if outcome.verifier_log and (log := side.journal.text(outcome.verifier_log)).strip():
            yield from (lead + line for line in lines_of(Passage("log", log), width - _LEAD, whole=whole))


def _heading(side: Side, width: int) -> Content:
    step = side.task.step
    name = Content.assemble(mark(side.task), " ", label(side.name, "bold $foreground"))
    figures = [counted(step.turns, "turn"), f"{tokens(step.spend)} tokens"] if step else []
    while figures and name.cell_length + joined(figures).cell_length >= width:
        figures.pop(0)
    return spread(name, joined(figures), width)


def _column(width: int) -> int:
    return max((width - 3) // 2, _LEAD + 4)


def _columns(columns: Sequence[Sequence[Content]], width: int, sign: str = "│") -> list[Content]:
    between = Content.styled(f" {sign} ", WARNING if sign == "≠" else MUTED if sign == "=" else FAINT)
    return [
        cell(left, _column(width)) + (Content.styled(" │ ", FAINT) if at else between) + right
        for at, (left, right) in enumerate(zip_longest(*columns, fillvalue=Content()))
    ]


def _rule(text: str, width: int) -> Content:
    return Content.styled(f" {text} ".center(width, "─"), WARNING)
