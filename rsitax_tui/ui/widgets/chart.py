"""Draws a chart in the cells of a terminal, with Braille dots for its lines."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, pairwise, product
from math import ceil, floor, log10
from operator import itemgetter

from textual.content import Content

from rsitax_tui.reports.chart_model import Axis, Chart, Line, Marker, Style
from rsitax_tui.ui.widgets.text import FAINT, GOOD, MUTED, WARNING, cell, label

_COLOURS: dict[Style, str] = {
    "baseline": MUTED,
    "oracle": GOOD,
    "guide": FAINT,
    "work": "$task",
    "first": "$primary",
    "second": WARNING,
    "third": "$foreground",
    "fourth": "$text-error",
    "fifth": "$task",
    "sixth": "$explore",
}
_MARKERS: dict[Marker | None, str] = {
    "circle": "•",
    "diamond": "◇",
    "square": "#",
    "up": "▴",
    "down": "▾",
    "plus": "+",
    "cross": "×",
}
_DASHED = ("oracle", "guide")
_GUTTER = 7
_BRAILLE = 0x2800
_DOTS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))

Cell = tuple[int, int]
"""A column and a row, from the top left of the plot."""


def draw_chart(
    chart: Chart, width: int, height: int, *, chosen: str = "", names: bool = True
) -> list[Content]:
    """The line or dot labelled `chosen` lies on top. Without `names`, the lines get all of the width."""
    # A marker hides a whole cell of the lines, so markers are drawn only when the colours run out.
    marked = len({line.style for line in chart.lines}) < len(chart.lines)
    if marked:
        keyed = {line.label: f"{_MARKERS[line.marker]} {line.label}" for line in chart.lines if line.marker}
        lines = [replace(line, label=keyed.get(line.label, line.label)) for line in chart.lines]
        chart, chosen = replace(chart, lines=lines), keyed.get(chosen, chosen)
    longest = max((label(line.label).cell_length for line in chart.lines), default=0) * names
    canvas = _Canvas(width, height, chart.x, chart.y, margin=min(longest + 3, width // 3) if longest else 2)
    for line in sorted(chart.lines, key=lambda line: (line.label == chosen, line.style not in _DASHED)):
        canvas.line(line)
        for x, y in chart.marks(line) if marked else ():
            # At the end of a line, its name brings the marker.
            if not names or (x, y) != line.points[-1]:
                canvas.put(canvas.cell_at(x, y), _MARKERS[line.marker], _COLOURS[line.style])
    if longest:
        canvas.name_lines(chart, chosen)
    for x, text in chart.events.items():
        canvas.event(x, text)
    _draw_dots(canvas, chart, chosen)
    return canvas.lines()


def _draw_dots(canvas: "_Canvas", chart: Chart, chosen: str) -> None:
    dots = sorted(chart.dots, key=lambda dot: (dot.label == chosen, dot.on_frontier))
    for dot in dots:
        if dot.interval:
            (column, bottom), (_, top) = (canvas.cell_at(dot.x, end) for end in dot.interval)
            for row in range(top, bottom + 1):
                glyph = "┬" if row == top else "┴" if row == bottom else "│"
                canvas.put((column, row), glyph, "$primary" if dot.label == chosen else FAINT, solid=False)
    for dot in dots:
        style = "bold $primary" if dot.label == chosen else "bold"
        glyph = _MARKERS["diamond"] if dot.is_oracle else "●" if dot.on_frontier else "○"
        canvas.put(canvas.cell_at(dot.x, dot.y), glyph, style)
    for dot in reversed(dots):
        canvas.name(canvas.cell_at(dot.x, dot.y), dot.label, "bold $primary" if dot.label == chosen else "")


def on_rows(axis: Axis, rows: int) -> tuple[Axis, list[float]]:
    """`axis` widened as little as lets round values fall on evenly spaced rows, and those values."""
    span = max(axis.high - axis.low, axis.smallest_step)
    powers = (10.0 ** (floor(log10(span)) + shift) for shift in (-1, 0, 1))
    fits = []
    for step in (digit * power for power in powers for digit in (1, 2, 5)):
        for apart in range(min(2, max(rows // 3, 1)), min(rows, 6)):
            each = step / apart
            low = floor(axis.low / each + 1e-9) * each
            if step >= axis.smallest_step and low + each * (rows - 1) >= axis.high - 1e-9:
                fits.append((each, step, low))
    each, step, low = min(fits)
    high = low + each * (rows - 1)
    levels = range(ceil(low / step - 1e-9), floor(min(high, axis.ceiling) / step + 1e-9) + 1)
    return replace(axis, low=low, high=high), [level * step for level in levels]


class _Canvas:
    """A grid of cells with two axes. What is drawn later lies on top."""

    def __init__(self, width: int, height: int, x: Axis, y: Axis, *, margin: int) -> None:
        self._columns, self._rows = max(width - _GUTTER, 4), max(height - 2, 2)
        self._x, (self._y, self._levels) = x, on_rows(y, self._rows)
        self._plotted = max(self._columns - margin, 2)
        self._cells: dict[Cell, tuple[str, str]] = {}
        self._dots: dict[Cell, int] = {}
        self._solid: set[Cell] = set()

    def cell_at(self, x: float, y: float) -> Cell:
        across, down = self._dot_at(x, y)
        return across // 2, down // 4

    def _dot_at(self, x: float, y: float) -> tuple[int, int]:
        down = 2 + round((1 - self._y.share(y)) * 4 * (self._rows - 1))
        return round(self._x.share(x) * (2 * self._plotted - 1)), down

    def put(self, at: Cell, glyph: str, style: str, *, solid: bool = True) -> None:
        """No line or name covers what is `solid`."""
        if solid or at not in self._solid:
            self._cells[at] = glyph, style
        if solid:
            self._solid.add(at)

    def _write(self, start: Cell, text: Content, style: str) -> None:
        column, row = start
        for offset in range(text.cell_length):
            self.put((column + offset, row), "" if offset else text.plain, style)

    def event(self, x: float, text: str) -> None:
        """A line from top to bottom, behind the curves. It is named at an end where they leave room."""
        column, _ = self.cell_at(x, self._y.low)
        for row in range(self._rows):
            self._cells.setdefault((column, row), ("┊", MUTED))
        for row, start in product((self._rows - 1, 0), (column + 2, column - 1 - len(text))):
            spot = [(start + offset, row) for offset in range(len(text))]
            if 0 <= start <= self._columns - len(text) and not self._cells.keys() & spot:
                self._write(spot[0], Content(text), f"italic {MUTED}")
                return

    def line(self, line: Line) -> None:
        """A cell has one colour, so where lines meet in one, the dots of both take the later one's."""
        dots = [self._dot_at(x, y) for x, y in line.points]
        for (x0, y0), (x1, y1) in pairwise([dots[0], *dots]):
            steps = max(abs(x1 - x0), abs(y1 - y0), 1)
            for step in range(steps + 1):
                x, y = round(x0 + (x1 - x0) * step / steps), round(y0 + (y1 - y0) * step / steps)
                if line.style not in _DASHED or x % 2 == 0 or len(dots) == 1:
                    at = x // 2, y // 4
                    self._dots[at] = self._dots.get(at, 0) | _DOTS[x % 2][y % 4]
                    self.put(at, chr(_BRAILLE + self._dots[at]), _COLOURS[line.style], solid=False)

    def name_lines(self, chart: Chart, chosen: str) -> None:
        """In one column, just past the end of the longest line."""
        last = self._rows - 1
        column = 2 + max(self.cell_at(*line.points[-1])[0] for line in chart.lines)
        for line, height in chart.name_heights(lambda y: last - self.cell_at(0, y)[1], 1, last):
            name = label(line.label).truncate(max(self._columns - column, 0), ellipsis=True)
            colour = MUTED if line.style == "guide" else _COLOURS[line.style]
            style = f"bold {colour}" if line.label == chosen else colour
            self._write((column, last - floor(height + 0.501)), name, style)

    def name(self, beside: Cell, text: str, style: str) -> None:
        """At the nearest free spot, or nowhere: a name on the wrong dot is worse than none."""
        name = label(text).truncate(self._columns // 2, ellipsis=True)
        (column, row), length = beside, name.cell_length
        for line in (row, row + 1, row - 1):
            for start in (column + 2, column - 1 - length):
                around = {(x, line) for x in range(start - 1, start + length + 1)}
                inside = start >= 0 and start + length <= self._columns and 0 <= line < self._rows
                if inside and length and not around & self._solid:
                    for at in around:
                        self.put(at, " ", style, solid=False)
                    self._write((start, line), name, style)
                    return

    def lines(self) -> list[Content]:
        names = {self.cell_at(self._x.low, y)[1]: self._y.write(y) for y in self._levels}
        lines = [
            Content.assemble(
                cell((names.get(row, ""), MUTED), _GUTTER - 1, right=True),
                ("┤" if row in names else "│", FAINT),
                *self._stretches(row),
            )
            for row in range(self._rows)
        ]
        return [*lines, *self._x_axis()]

    def _stretches(self, row: int) -> Iterator[tuple[str, str]]:
        cells = (self._cells.get((column, row), (" ", "")) for column in range(self._columns))
        for style, alike in groupby(cells, itemgetter(1)):
            yield "".join(glyph for glyph, _ in alike), style

    def _x_axis(self) -> list[Content]:
        ticks = self._x.ticks(max(self._plotted // 9 + bool(self._x.named), 3))
        names = {self.cell_at(x, self._y.low)[0]: text for x, text in ticks.items()}
        rule = "".join("┬" if column in names else "─" for column in range(self._columns))
        written = ""
        for column, name in names.items():
            start = min(_GUTTER + column - len(name) // 2, _GUTTER + self._columns - len(name))
            if start > len(written):
                written = written.ljust(start) + name
        return [Content.styled("└".rjust(_GUTTER) + rule, FAINT), Content.styled(written, MUTED)]
