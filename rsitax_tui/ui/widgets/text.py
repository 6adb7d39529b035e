"""Text from users, tasks and models as Content, and the few ways in which lines are laid out."""

from collections.abc import Iterable
from typing import TypeAlias

from rich.text import Text
from textual.content import Content, Span
from textual.style import Style

from rsitax_tui.core.text import one_line, printable

Piece: TypeAlias = Content | str | tuple[str, str]
"""Text, or text and its style. Never read as markup."""

MUTED = "$text-muted"
FAINT = "$foreground 35%"
GOOD = "$text-success"
BAD = "$text-error"
WARNING = "$text-warning"


def plain(text: str, style: str = "") -> Content:
    """Outside text with its line breaks, and nothing that a terminal or Textual would act on."""
    return Content.styled(printable(text).expandtabs(4), style)


def label(text: str, style: str = "") -> Content:
    """Outside text on one line."""
    return Content.styled(one_line(text), style)


def coloured(output: str) -> Content:
    """A terminal's output with its colours, and without its links and other controls."""
    lines = (line.rstrip("\r") for line in output.split("\n"))
    parsed = Text.from_ansi("\n".join(lines))
    parsed.expand_tabs(8)
    # One character at a time keeps the length, and so the colours' places.
    safe = "".join(map(printable, parsed.plain)) if printable(parsed.plain) != parsed.plain else parsed.plain
    spans = [
        Span(start, end, _colours_of(style))
        for start, end, style in Content.from_rich_text(parsed).spans
        if isinstance(style, Style)
    ]
    return Content(safe, spans)


def _colours_of(style: Style) -> Style:
    return Style(
        style.background, style.foreground, style.bold, style.dim, style.italic, underline=style.underline
    )


def joined(pieces: Iterable[Piece | None], between: str = " · ") -> Content:
    """Leaves out the pieces that are empty."""
    contents = (Content.assemble(piece) for piece in pieces if piece)
    return Content.styled(between, MUTED).join(filter(None, contents))


def cell(piece: Piece, width: int, *, right: bool = False) -> Content:
    """Exactly `width` cells wide."""
    content = Content.assemble(piece).truncate(max(width, 0), ellipsis=True)
    gap = width - content.cell_length
    return content.pad_left(gap) if right else content.pad_right(gap)


def spread(left: Piece, right: Piece, width: int) -> Content:
    """One line with `right` at its end. `left` gives way."""
    end = Content.assemble(right).truncate(width)
    return Content.assemble(cell(left, width - end.cell_length - 1), " ", end) if end else cell(left, width)


def hanging(lead: Piece, body: Piece, width: int) -> list[Content]:
    """`body` wrapped beside `lead`."""
    start = Content.assemble(lead)
    lines = Content.assemble(body).wrap(max(width - start.cell_length, 8)) or [Content()]
    return [start + lines[0], *(line.pad_left(start.cell_length) for line in lines[1:])]
