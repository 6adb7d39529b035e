"""Turns what programs write to a terminal into lines of text. Pure, and linear in its input."""

import re
from collections import defaultdict

from rsitax_tui.core.text import printable

COLUMNS = 160
ROWS = 40

_COLOUR = re.compile(r"(\x1b\[[0-9;:]{0,64}m)")
_SEQUENCE = re.compile(
    r"(\x1b\[[0-?]*[ -/]*[@-~]"
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)"
    r"|\x1b[ -/]*[0-~]"
    r"|[\r\x08\x07\x0e\x0f])"
)
_MOVE = re.compile(r"\x1b\[([0-9]{0,4})(?:;([0-9]{0,4}))?([BCDEGHKdf])")
_UNFINISHED = re.compile(r"\x1b(?:\[[0-?]{0,64}|\][^\x07\x1b\n]{0,200}|[ -/]?)\Z")


def split_unfinished(raw: str) -> tuple[str, str]:
    """Splits off an escape sequence whose end has yet to come."""
    unfinished = _UNFINISHED.search(raw, max(0, len(raw) - 256))
    return (raw[: unfinished.start()], unfinished[0]) if unfinished else (raw, "")


def clean(raw: str) -> str:
    """The lines as they ended up, with colour sequences and nothing else that a terminal acts on."""
    return "\n".join(map(_clean_line, raw.split("\n")))


def uncoloured(styled: str) -> str:
    return _COLOUR.sub("", styled)


def _clean_line(raw: str) -> str:
    pieces = _SEQUENCE.split(raw.rstrip("\r"))
    if len(pieces) == 1:
        return printable(pieces[0])
    line = _Line()
    for index, piece in enumerate(pieces):
        if index % 2:
            line.act(piece)
        elif piece:
            line.write(printable(piece))
    return "\n".join([*line.above, line.styled()])


class _Line:
    """A line that progress bars write over. A full-screen program's jump to a row starts a new one."""

    def __init__(self) -> None:
        self.above: list[str] = []
        self._cells: list[str] = []
        self._colours: defaultdict[int, list[str]] = defaultdict(list)
        self._column = 0

    def write(self, text: str) -> None:
        self._cells += " " * (self._column - len(self._cells))
        self._cells[self._column : self._column + len(text)] = text
        self._column += len(text)

    def act(self, sequence: str) -> None:
        if sequence == "\r":
            self._column = 0
        elif sequence == "\x08":
            self._go_to(self._column - 1)
        elif _COLOUR.fullmatch(sequence):
            self._colours[self._column].append(sequence)
        elif move := _MOVE.fullmatch(sequence):
            self._move(move[3], int(move[1] or 0), int(move[2] or 0))

    def styled(self) -> str:
        cells = [*self._cells, ""]
        for column, colours in sorted(self._colours.items(), reverse=True):
            place = min(column, len(self._cells))
            cells[place] = "".join(colours) + cells[place]
        return "".join(cells)

    def _move(self, command: str, first: int, second: int) -> None:
        if command == "C":
            self._go_to(self._column + max(first, 1))
        elif command == "D":
            self._go_to(self._column - max(first, 1))
        elif command == "G":
            self._go_to(first - 1)
        elif command == "K":
            del self._cells[0 if first else self._column :]
            self._go_to(self._column)
        else:
            if self._cells:
                self.above.append(self.styled())
                self._cells.clear()
                self._colours.clear()
            self._go_to(second - 1)

    def _go_to(self, column: int) -> None:
        self._column = max(0, min(column, max(len(self._cells), COLUMNS - 1)))
