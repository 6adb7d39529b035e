"""Where the parts of a chart go in an SVG picture. The templates draw them."""

from dataclasses import dataclass

from rsitax_tui.reports.charts import Chart, Dot, Line, describe

_LABEL_HEIGHT, _LETTER_WIDTH, _LONGEST_LABEL = 14, 6.8, 24


@dataclass(frozen=True)
class Label:
    x: float
    y: float
    text: str
    style: str = ""

    @property
    def right(self) -> float:
        return self.x + len(self.text) * _LETTER_WIDTH

    def overlaps(self, other: "Label") -> bool:
        return abs(self.y - other.y) < _LABEL_HEIGHT and self.x < other.right and other.x < self.right


class Svg:
    width, height = 520, 290
    left, top, bottom = 52, 22, 250

    def __init__(self, chart: Chart) -> None:
        self.chart = chart
        self._y = chart.y.rounded(6)
        longest = max((len(_shortened(line.label)) for line in chart.lines), default=0)
        self.right = self.width - 16 - longest * _LETTER_WIDTH
        self.x_ticks = {self.x(value): text for value, text in chart.x.ticks(8).items()}
        self.y_ticks = {self.y(value): text for value, text in self._y.ticks(12).items()}

    def x(self, value: float) -> float:
        return round(self.left + (self.right - self.left) * self.chart.x.share(value), 1)

    def y(self, value: float) -> float:
        return round(self.bottom - (self.bottom - self.top) * self._y.share(value), 1)

    def points(self, line: Line) -> str:
        return " ".join(f"{self.x(x)},{self.y(y)}" for x, y in line.points)

    def tip(self, dot: Dot) -> str:
        return describe(dot)

    def labels(self) -> list[Label]:
        heights = self.chart.name_heights(lambda y: self.bottom - self.y(y), _LABEL_HEIGHT, self.bottom - 8)
        end = max((self.x(line.points[-1][0]) for line, _ in heights), default=0)
        labels = [
            Label(end + 10, self.bottom - up, _shortened(line.label), line.style) for line, up in heights
        ]
        taken = [Label(self.x(dot.x) - 6, self.y(dot.y), "..") for dot in self.chart.dots]
        for dot in self.chart.dots:
            labels.append(self._beside(dot, [*taken, *labels]))
        return labels

    def _beside(self, dot: Dot, taken: list[Label]) -> Label:
        """In the nearest spot that no other label or dot has."""
        text = _shortened(dot.label)
        shifts = [0, *(sign * step * _LABEL_HEIGHT / 4 for step in range(1, 40) for sign in (1, -1))]
        spots = [
            Label(self.x(dot.x) + offset, self.y(dot.y) + shift, text)
            for shift in shifts
            for offset in (9, -7 - len(text) * _LETTER_WIDTH)
        ]
        inside = (s for s in spots if s.x >= self.left and s.right <= self.width and 0 < s.y <= self.bottom)
        return next((spot for spot in inside if not any(map(spot.overlaps, taken))), spots[0])


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
