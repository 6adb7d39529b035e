"""What a terminal shows. The tty's own echo is off, since where that lands depends on timing."""

import re
from collections import deque
from collections.abc import Mapping

from rsitax_tui.sandboxes.output import CappedOutput
from rsitax_tui.sandboxes.terminal.cleaning import COLUMNS, ROWS, clean, split_unfinished, uncoloured

MAX_READ_BYTES = 64_000

_ECHO = str.maketrans({"\r": "\n", "\x03": "^C", "\x04": "", "\x1a": "^Z", "\x1c": "^\\", "\x7f": "\x08"})
_SILENT_KEYS = re.compile(r"\x1b(?:O.|\[[0-9]*.)?|[\x00-\x07\x0b-\x1f]")
# The typed lines that continue a command are marked by a colour: faint, written as no program writes it.
_CONTINUED = b"\x1b[2;2m> %b\x1b[22m\n"
_CONTINUED_LINES = re.compile(r"(?:^\x1b\[2;2m.*\n){2,}", re.MULTILINE)


def plain_text(styled: str) -> str:
    """What a model is shown. It has just typed a heredoc's lines, so they are only counted."""

    def counted(lines: re.Match[str]) -> str:
        return f"> [{len(lines[0].splitlines())} more typed lines]\n"

    return uncoloured(_CONTINUED_LINES.sub(counted, styled))


class Transcript:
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
