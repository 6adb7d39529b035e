"""What a terminal shows, as lines of text. The work is linear in the size of the output.

We echo typed text ourselves, because where the tty's own echo lands depends on timing.
"""

import re
from collections import defaultdict, deque
from collections.abc import Mapping

from rsitax_tui.core.text import printable
from rsitax_tui.sandboxes.output import CappedOutput

MAX_READ_BYTES = 64_000

_ECHO = str.maketrans({"\r": "\n", "\x03": "^C", "\x04": "", "\x1a": "^Z", "\x1c": "^\\", "\x7f": "\x08"})
_SILENT_KEYS = re.compile(r"\x1b(?:O.|\[[0-9]*.)?|[\x00-\x07\x0b-\x1f]")
# The typed lines that continue a command are marked by a colour: faint, written as no program writes it.
_CONTINUED = b"\x1b[2;2m> %b\x1b[22m\n"
_CONTINUED_LINES = re.compile(r"(?:^\x1b\[2;2m.*\n){2,}", re.MULTILINE)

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


def plain_text(styled: str) -> str:
    """What a model is shown. It has just typed a heredoc's lines, so they are only counted."""

    def counted(lines: re.Match[str]) -> str:
        return f"> [{len(lines[0].splitlines())} more typed lines]\n"

    return uncoloured(_CONTINUED_LINES.sub(counted, styled))


class TerminalTranscript:
    """Echoes each typed line after the prompt that took it.

    Where a program took some of the lines there is no telling which, so a second version is
    kept, with all that was typed in one piece.
    """

    def __init__(self, masks: Mapping[bytes, bytes]) -> None:
        self._masks = masks
        self._shown = ""
        self._unfinished = b""
        self._unechoed: deque[bytes]
        self._begin()

    def typed(self, keys: str, *, at_prompt: bool) -> None:
        echo = _SILENT_KEYS.sub("", keys.translate(_ECHO)).encode(errors="replace")
        self._in_one_piece.add(echo)
        self._after_prompt = False
        self._unechoed = deque(echo.splitlines(keepends=True) if at_prompt else [echo])
        self._echo_line()

    def printed(self, data: bytes) -> None:
        data, self._unfinished = self._unfinished + data, b""
        self._line_by_line.add(data)
        self._in_one_piece.add(b"\n" + data if self._after_prompt else data)
        self._after_prompt = False

    def prompted(self, *, continuation: bool) -> None:
        if continuation and self._unechoed and self._unechoed[0].endswith(b"\n"):
            self._line_by_line.add(_CONTINUED % self._unechoed.popleft()[:-1])
            return
        if continuation:
            self._line_by_line.add(b"> ")
        else:
            self._after_prompt = True
        self._echo_line()

    def take(self, *, lines_matched: bool) -> tuple[str, str]:
        """What is new, plain and styled. `lines_matched`: no typed line is known to have missed the shell."""
        output = self._line_by_line if lines_matched and not self._unechoed else self._in_one_piece
        raw, half_character = output.text_so_far()
        raw, half_sequence = split_unfinished(raw)
        self._begin()
        self._unfinished += half_sequence.encode() + half_character
        styled = clean(raw)
        text = plain_text(styled)
        self._shown = _last_lines(self._shown + text)
        return text, styled

    def screen(self) -> str:
        return _last_lines(self._shown + uncoloured(clean(self._in_one_piece.text_so_far()[0])))

    def _begin(self) -> None:
        self._line_by_line = CappedOutput(MAX_READ_BYTES, self._masks)
        self._in_one_piece = CappedOutput(MAX_READ_BYTES, self._masks)
        self._unechoed = deque()
        self._after_prompt = False

    def _echo_line(self) -> None:
        if self._unechoed:
            self._line_by_line.add(self._unechoed.popleft())


def _last_lines(text: str) -> str:
    return "\n".join(text[-ROWS * COLUMNS :].split("\n")[-ROWS:])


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
    line = _ScreenLine()
    for index, piece in enumerate(pieces):
        if index % 2:
            line.act(piece)
        elif piece:
            line.write(printable(piece))
    return "\n".join([*line.above, line.styled()])


class _ScreenLine:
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
