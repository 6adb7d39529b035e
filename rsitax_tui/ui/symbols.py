"""The colours and glyphs that mean something, and what stands for them on a plain terminal."""

import unicodedata
from functools import cache

from rich.cells import cell_len
from rich.segment import Segment
from textual.color import Color
from textual.content import Content
from textual.filter import LineFilter

from rsitax_tui.core.categories import Category

GLYPHS = {
    Category.TASK: "█",
    Category.VERIFY: "▚",
    Category.EXPLORE: "░",
    Category.WRITE: "≡",
    Category.OTHER: "▪",
}
"""Both legend and bar fill. Texture carries the category where colour cannot; see `SolidBars`."""

DARK_COLOURS = dict(zip(Category, ("#5AA9FF", "#E8772E", "#CC79A7", "#B8F0D8", "#9AA0AA"), strict=True))
LIGHT_COLOURS = dict(zip(Category, ("#0B62C4", "#B84E00", "#9C3F7A", "#0B4F3C", "#62666E"), strict=True))

SOLVED, FAILED, ERROR, WAITING = "✓", "✗", "!", "·"
CHANGED, UNCHANGED, NOW = "◆", "◇", "▸"
SIM = Content.styled("SIM", "bold $text-warning")
"""Marks a simulated run in a list."""


def colour(category: Category) -> str:
    """A style for Content. Stylesheets have the same variables: `$task`, `$verify` and so on."""
    return f"${category.value}"


def glyph(category: Category, count: int = 1) -> Content:
    return Content.styled(GLYPHS[category] * count, colour(category))


def tick(marked: bool) -> Content:
    return Content.styled("[x] ", "bold $primary") if marked else Content.styled("[ ] ", "$text-muted")


def badge(text: str, style: str = "$text-warning") -> Content:
    return Content.styled(f" {text} ", f"bold reverse {style}")


class SolidBars(LineFilter):
    """Fills in the categories' glyphs, which are noise beside their colours. Other text keeps those signs."""

    # Short of a full block, so that bars on neighbouring lines stay apart.
    _SOLID = str.maketrans(dict.fromkeys(GLYPHS.values(), "▇"))
    _COLOURS = frozenset(Color.parse(each).rgb for each in (*DARK_COLOURS.values(), *LIGHT_COLOURS.values()))

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [
            Segment(segment.text.translate(self._SOLID), segment.style)
            if segment.style and segment.style.color and segment.style.color.triplet in self._COLOURS
            else segment
            for segment in segments
        ]


_STAND_INS = {
    "T": "█",
    "V": "▚",
    "E": "░",
    "W": "≡",
    "O": "▪",
    "+": "✓╭╮╰╯┌┐└┘├┤┬┴┼±",
    "x": "✗×",
    "*": "◆●•★",
    "o": "◇○",
    ">": "▸▶→›❯≥",
    "<": "◂◀←‹≤",
    "v": "▾▼↓",
    "^": "▴▲↑",
    "-": "─—–−╌┄╴╶▔▁",
    "=": "━═╸╺",
    "|": "│┊┆╎▐▕",
    ":": "▏▎▍▌▋▊▉",
    "!": "≠",
    "#": "┃┏┓┗┛┣┫┳╋╹╻║▀▄▂▃▅▆▇▓▒",
    ".": "·…",
    "~": "≈",
    "'": "‘’",
    '"': "“”",
}
_ASCII = {symbol: stand_in for stand_in, symbols in _STAND_INS.items() for symbol in symbols}
_BRAILLE = range(0x2801, 0x2900)


@cache
def _stand_in(character: str) -> str:
    if ord(character) in _BRAILLE:
        return "."
    base = _ASCII.get(character) or unicodedata.normalize("NFKD", character)[0]
    return (base if base.isascii() else "?") * cell_len(character)


def in_ascii(text: str) -> str:
    """As wide as `text`, so that no layout changes."""
    if text.isascii():
        return text
    width = cell_len(text)
    return "".join(map(_stand_in, text))[:width].ljust(width)


class AsciiOnly(LineFilter):
    """Rewrites each line on its way out, so that the rest of the interface is written in Unicode alone."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(in_ascii(text), style, control) for text, style, control in segments]
