"""The screen as an SVG picture that needs no font from anywhere: every glyph is placed in its own cell.

`screen_lines` uses private names of Textual, since no public one gives the cells. Tests use it too.
"""

import unicodedata
from collections.abc import Iterator
from functools import cache
from html import escape
from itertools import product
from typing import Any

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual.app import App
from textual.color import Color

_WIDTH, _HEIGHT, _MARGIN = 9, 19, 14
_FONT = "15px Menlo, 'DejaVu Sans Mono', Consolas, 'Liberation Mono', monospace"

# Fonts leave gaps between lines and blocks, so they are drawn as shapes.
_ARMS = {"UP": "4.5 0", "DOWN": "4.5 19", "LEFT": "0 9.5", "RIGHT": "9 9.5"}
_BRAILLE_DOTS = dict(zip("12374568", product(range(2), range(4)), strict=True))
_BLOCKS = {
    "█": "M0 2h9v15H0z",
    "▇": "M0 2h9v15H0z",
    "▚": "M0 2h4.5v7.5H0zM4.5 9.5H9V17H4.5z",
    "░": "".join(f"M{x * 4.5 + y % 2 * 2.25} {2 + y * 2.6:g}h2v2h-2z" for x in range(2) for y in range(6)),
    "▐": "M4.5 0H9v19H4.5z",
    **{block: f"M0 2h{9 * eighths / 8:g}v15H0z" for eighths, block in enumerate("▏▎▍▌▋▊▉", start=1)},
}


def screen_lines(app: App[Any]) -> list[list[Segment]]:
    """What the terminal shows now, dialogs and toasts included."""
    with app._context():
        frame = app.screen._compositor.render_update(full=True, screen_stack=app._background_screens)
        assert frame is not None
        return list(
            Segment.split_lines(segment for segment in app.console.render(frame) if not segment.control)
        )


def picture_of(app: App[Any]) -> str:
    paper, ink = (Color.parse(app.theme_variables[name]).hex6 for name in ("background", "foreground"))
    width, height = app.size.width * _WIDTH + 2 * _MARGIN, app.size.height * _HEIGHT + 2 * _MARGIN
    lines = screen_lines(app)
    characters = sorted({character for line in lines for segment in line for character in segment.text})
    shapes = [f'<path id="c{ord(each)}" {shape}/>' for each in characters if (shape := _shape(each))]
    backs: list[str] = []
    fronts: list[str] = []
    for row, line in enumerate(lines):
        column = 0
        for text, style, _ in Segment.simplify(Segment.strip_links(line)):
            front, back = _colours(style or Style(), ink, paper)
            x, y, cells = column * _WIDTH, row * _HEIGHT, cell_len(text)
            if back != paper:
                backs.append(
                    f'<rect x="{x}" y="{y}" width="{cells * _WIDTH}" height="{_HEIGHT}" fill="{back}"/>'
                )
            fronts += _glyphs(text, style or Style(), front, x, y)
            column += cells
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
            f' viewBox="0 0 {width} {height}" style="font: {_FONT}">',
            f"<defs>{''.join(shapes)}</defs>",
            f'<rect width="100%" height="100%" rx="10" fill="{paper}"/>',
            f'<g transform="translate({_MARGIN} {_MARGIN})"><g shape-rendering="crispEdges">',
            *backs,
            "</g>",
            *fronts,
            "</g></svg>\n",
        ]
    )


@cache
def _shape(character: str) -> str | None:
    """A path's attributes, read from the character's Unicode name."""
    name = unicodedata.name(character, "").replace("VERTICAL", "UP DOWN").replace("HORIZONTAL", "LEFT RIGHT")
    words = name.split()
    if character in _BLOCKS:
        return f'd="{_BLOCKS[character]}" fill="currentColor"'
    if name.startswith("BRAILLE PATTERN DOTS-"):
        dots = (_BRAILLE_DOTS[dot] for dot in name.rpartition("-")[2])
        path = "".join(f"M{1 + 4.5 * x} {1 + 4.75 * y}h2.5v2.5h-2.5z" for x, y in dots)
        return f'd="{path}" fill="currentColor"'
    arms = [end for word, end in _ARMS.items() if word in words]
    if not name.startswith("BOX DRAWINGS") or not arms:
        return None
    if "ARC" in words:
        path = f"M{arms[0]}V{14 if 'DOWN' in words else 5}Q4.5 9.5 {arms[1]}"
    else:
        path = "".join(f"M{end}L4.5 9.5L{arms[0]}" for end in arms[1:] or arms)
    return f'd="{path}" fill="none" stroke="currentColor" stroke-width="{3 if "HEAVY" in words else 1}"'


def _colours(style: Style, ink: str, paper: str) -> tuple[str, str]:
    front, back = (
        default if colour is None or colour.is_default else colour.get_truecolor().hex.upper()
        for colour, default in ((style.color, ink), (style.bgcolor, paper))
    )
    return (back, front) if style.reverse else (front, back)


def _glyphs(text: str, style: Style, colour: str, x: int, y: int) -> Iterator[str]:
    places: list[int] = []
    letters, shapes = "", ""
    for character in text:
        if _shape(character):
            shapes += f'<use href="#c{ord(character)}" x="{x}"/>'
        elif character != " ":
            places.append(x)
            letters += character if character.isprintable() else "\ufffd"
        x += cell_len(character) * _WIDTH
    if shapes:
        yield f'<g color="{colour}" transform="translate(0 {y})">{shapes}</g>'
    if letters:
        looks = ' font-weight="bold"' * bool(style.bold) + ' font-style="italic"' * bool(style.italic)
        looks += ' text-decoration="line-through"' * bool(style.strike)
        across = " ".join(map(str, places))
        yield f'<text x="{across}" y="{y + 14}" fill="{colour}"{looks}>{escape(letters)}</text>'
