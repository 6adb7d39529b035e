"""Where the parts of a chart go in an SVG picture. The templates draw them."""

from collections.abc import Iterator
from dataclasses import dataclass

from rsitax_tui.reports.chart_model import Chart, Dot, Line, Marker, shortened
from rsitax_tui.reports.wording import about

_LABEL_HEIGHT, _LETTER_WIDTH, _LEADER_WIDTH = 14, 6.8, 22
# Paths that start from the marker's centre.
_SHAPES: dict[Marker, str] = {
    "circle": "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0",
    "diamond": "m0-5l5 5l-5 5l-5-5",
    "square": "m-3.2-3.2h6.4v6.4h-6.4",
    "up": "m0-5l4.5 8h-9",
    "down": "m0 5l4.5-8h-9",
    "plus": "m-1.5-5h3v3.5h3.5v3h-3.5v3.5h-3v-3.5h-3.5v-3h3.5",
    "cross": "m0-2l2.5-2.5l2 2l-2.5 2.5l2.5 2.5l-2 2l-2.5-2.5l-2.5 2.5l-2-2l2.5-2.5l-2.5-2.5l2-2",
}


@dataclass(frozen=True)
class Label:
    x: float
    y: float
    text: str
    style: str = ""
    line_end: tuple[float, float] | None = None
    """A thin stroke leads from there to the name, which may have had to make way for another."""


class Svg:
    width, height = 520, 290
    left, top, bottom = 52, 22, 250

    def __init__(self, chart: Chart) -> None:
        self.chart = chart
        self._y = chart.y.rounded(6)
        longest = max((len(shortened(line.label)) for line in chart.lines), default=0)
        self.right = self.width - 6 - _LEADER_WIDTH - longest * _LETTER_WIDTH
        self.x_ticks = {self.x(value): text for value, text in chart.x.ticks(8).items()}
        self.y_ticks = {self.y(value): text for value, text in self._y.ticks(12).items()}

    def x(self, value: float) -> float:
        return round(self.left + (self.right - self.left) * self.chart.x.share(value), 1)

    def y(self, value: float) -> float:
        return round(self.bottom - (self.bottom - self.top) * self._y.share(value), 1)

    def points(self, line: Line) -> str:
        return " ".join(f"{self.x(x)},{self.y(y)}" for x, y in line.points)

    def shape(self, marker: Marker, x: float, y: float) -> str:
        return f"M{self.x(x)} {self.y(y)}{_SHAPES[marker]}z"

    def tip(self, dot: Dot) -> str:
        return (
            f"{dot.label}: {self.chart.y.write(dot.y)} for {about(self.chart.x.write(dot.x), dot.estimated)}"
        )

    def labels(self) -> Iterator[Label]:
        chart, height = self.chart, self.bottom - self.top
        heights = chart.name_heights(lambda y: self.bottom - self.y(y), _LABEL_HEIGHT, self.bottom - 8)
        end = max((self.x(line.points[-1][0]) for line, _ in heights), default=0)
        for line, up in heights:
            x, y = line.points[-1]
            name = shortened(line.label)
            yield Label(end + _LEADER_WIDTH, self.bottom - up, name, line.style, (self.x(x), self.y(y)))
        spots = chart.dot_names(_LETTER_WIDTH / (self.right - self.left), _LABEL_HEIGHT / height)
        for dot, (right, up) in zip(chart.dots, spots, strict=True):
            x, y = self.x(dot.x) + (9 if right else -9), self.y(dot.y) - up * height
            yield Label(x, y, shortened(dot.label), "" if right else "to-the-left")
