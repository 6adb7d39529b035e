"""A grid of cells with two axes, on which marks, names and lines are drawn."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from math import ceil, floor, inf, log10
from operator import itemgetter

from textual.content import Content

from rsitax_tui.ui.widgets.text import FAINT, MUTED, cell

_GUTTER = 7
_BRAILLE = 0x2800
_DOTS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    write: Callable[[float], str]
    log: bool = False
    smallest_step: float = 0
    ceiling: float = inf
    """No value above it is written."""

    def share(self, value: float) -> float:
        scale: Callable[[float], float] = log10 if self.log else float
        span = scale(self.high) - scale(self.low)
        return min(max((scale(max(value, self.low)) - scale(self.low)) / span, 0), 1) if span else 0.5

    def ticks(self, most: int) -> list[float]:
        """Round values, no more than `most`."""
        if self.log and self.high > 4 * self.low:
            powers = range(floor(log10(self.low)), ceil(log10(self.high)) + 1)
            for digits in ((1, 2, 5), (1, 3), (1,)):
                values = [d * 10.0**p for p in powers for d in digits if self.low <= d * 10.0**p <= self.high]
                if len(values) <= most:
                    break
            return values[:: ceil(len(values) / most) or 1]
        rough = max((self.high - self.low) / max(most - 1, 1), self.smallest_step, 1e-9)
        power = 10.0 ** floor(log10(rough))
        step = next(digit * power for digit in (1, 2, 5, 10) if digit * power >= rough * 0.999)
        return [n * step for n in range(ceil(self.low / step - 1e-9), floor(self.high / step + 1e-9) + 1)]

    def on_rows(self, rows: int) -> "tuple[Axis, list[float]]":
        """Widened as little as lets round values fall on evenly spaced rows, and those values."""
        span = max(self.high - self.low, self.smallest_step)
        powers = (10.0 ** (floor(log10(span)) + shift) for shift in (-1, 0, 1))
        fits = []
        for step in (digit * power for power in powers for digit in (1, 2, 5)):
            for apart in range(min(2, max(rows // 3, 1)), min(rows, 6)):
                each = step / apart
                low = floor(self.low / each + 1e-9) * each
                if step >= self.smallest_step and low + each * (rows - 1) >= self.high - 1e-9:
                    fits.append((each, step, low))
        each, step, low = min(fits)
        high = low + each * (rows - 1)
        levels = range(ceil(low / step - 1e-9), floor(min(high, self.ceiling) / step + 1e-9) + 1)
        return replace(self, low=low, high=high), [level * step for level in levels]


class Canvas:
    """What is drawn later lies on top."""

    def __init__(self, width: int, height: int, x: Axis, y: Axis, *, margin: int = 1) -> None:
        self._columns, self._rows = max(width - _GUTTER, 4), max(height - 2, 2)
        self._x, (self._y, self._levels) = x, y.on_rows(self._rows)
        self._plotted = max(self._columns - margin, 2)
        self._cells: dict[tuple[int, int], tuple[str, str]] = {}
        self._dots: dict[tuple[int, int], int] = {}
        self._taken: set[tuple[int, int]] = set()

    def place(self, x: float, y: float) -> tuple[int, int]:
        across, down = self._dot(x, y)
        return across // 2, down // 4

    def _dot(self, x: float, y: float) -> tuple[int, int]:
        down = 2 + round((1 - self._y.share(y)) * 4 * (self._rows - 1))
        return round(self._x.share(x) * (2 * self._plotted - 1)), down

    def put(self, place: tuple[int, int], glyph: str, style: str, *, solid: bool = True) -> None:
        """A name never covers what is `solid`."""
        self._cells[place] = glyph, style
        if solid:
            self._taken.add(place)

    def line(self, points: Iterable[tuple[float, float]], style: str) -> None:
        for (x0, y0), (x1, y1) in pairwise(self._dot(x, y) for x, y in points):
            steps = max(abs(x1 - x0), abs(y1 - y0), 1)
            for step in range(steps + 1):
                x, y = round(x0 + (x1 - x0) * step / steps), round(y0 + (y1 - y0) * step / steps)
                place = x // 2, y // 4
                self._dots[place] = self._dots.get(place, 0) | _DOTS[x % 2][y % 4]
                self.put(place, chr(_BRAILLE + self._dots[place]), style, solid=False)

    def name(self, beside: tuple[int, int], text: str, style: str, *, rightwards: bool = False) -> None:
        """At the nearest free spot, or nowhere: a name on the wrong mark is worse than none."""
        name = cell(text, min(Content(text).cell_length, self._columns // 2)).plain
        (column, row), length = beside, Content(name).cell_length
        tries = [(start, row + down) for down in (0, 1, -1) for start in (column + 2, column - 1 - length)]
        for start, line in sorted(tries, key=lambda place: rightwards and place[0] < column):
            spot = [(x, line) for x in range(start, start + length)]
            around = {(start - 1, line), *spot, (start + length, line)}
            inside = start >= 0 and start + length <= self._columns and 0 <= line < self._rows
            if inside and spot and not around & self._taken:
                for place in around:
                    self.put(place, "" if place in spot else " ", style, solid=place in spot)
                self.put(spot[0], name, style)
                return

    def lines(self) -> list[Content]:
        names = {self.place(self._x.low, y)[1]: self._y.write(y) for y in self._levels}
        lines = [
            Content.assemble(
                cell((names.get(row, ""), MUTED), _GUTTER - 1, right=True),
                ("┤" if row in names else "│", FAINT),
                *self._stretches(row),
            )
            for row in range(self._rows)
        ]
        return [*lines, *self._floor(self._x.ticks(max(self._plotted // 9, 2)))]

    def _stretches(self, row: int) -> Iterator[tuple[str, str]]:
        cells = (self._cells.get((column, row), (" ", "")) for column in range(self._columns))
        for style, alike in groupby(cells, itemgetter(1)):
            yield "".join(glyph for glyph, _ in alike), style

    def _floor(self, ticks: Sequence[float]) -> list[Content]:
        names = {self.place(x, self._y.low)[0]: self._x.write(x) for x in ticks}
        rule = "".join("┬" if column in names else "─" for column in range(self._columns))
        written = ""
        for column, name in names.items():
            start = min(_GUTTER + column - len(name) // 2, _GUTTER + self._columns - len(name))
            if start > len(written):
                written = written.ljust(start) + name
        return [Content.styled("└".rjust(_GUTTER) + rule, FAINT), Content.styled(written, MUTED)]
