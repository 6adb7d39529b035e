"""Where the marks of a plot go. The templates draw them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import ceil, floor, log10

WIDTH, HEIGHT = 520, 280
LEFT, RIGHT, TOP, BOTTOM = 52, 504, 14, 240
_LABEL_HEIGHT, _LETTER_WIDTH, _LONGEST_LABEL = 14, 6.6, 28


@dataclass(frozen=True)
class Axis:
    name: str
    values: Sequence[float]
    """Of its ticks, from its first value to its last."""
    write: Callable[[float], str]
    start: float
    stop: float
    logarithmic: bool = False

    def place(self, value: float) -> float:
        ends = (value, self.values[0], self.values[-1])
        at, low, high = map(log10, ends) if self.logarithmic else ends
        return round(self.start + (self.stop - self.start) * (at - low) / (high - low), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return [(self.place(value), self.write(value)) for value in self.values]


@dataclass(frozen=True)
class Series:
    points: str
    style: str


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    whisker: tuple[float, float] | None
    filled: bool
    tip: str


@dataclass(frozen=True)
class Label:
    x: float
    y: float
    text: str
    anchor: str = "start"

    @property
    def span(self) -> tuple[float, float]:
        width = len(self.text) * _LETTER_WIDTH
        return (self.x, self.x + width) if self.anchor == "start" else (self.x - width, self.x)

    @property
    def fits(self) -> bool:
        return self.span[0] >= LEFT and self.span[1] <= WIDTH

    def overlaps(self, other: "Label") -> bool:
        level = abs(self.y - other.y) < _LABEL_HEIGHT
        return level and self.span[0] < other.span[1] and other.span[0] < self.span[1]


@dataclass
class Plot:
    title: str
    x: Axis
    y: Axis
    note: str = ""
    series: list[Series] = field(default_factory=list)
    dots: list[Dot] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)

    def draw(self, points: Sequence[tuple[float, float]], style: str) -> None:
        placed = " ".join(f"{self.x.place(x)},{self.y.place(y)}" for x, y in points)
        self.series.append(Series(placed, style))

    def label(self, x: float, y: float, text: str, *, right_only: bool = False) -> None:
        """Beside the point, in the nearest spot that no other label or dot has."""
        at_x, at_y = self.x.place(x), self.y.place(y)
        longest = int((WIDTH - at_x) / _LETTER_WIDTH) if right_only else _LONGEST_LABEL
        text = text if len(text) <= longest else text[: longest - 1] + "…"
        shifts = [0, *(sign * step * _LABEL_HEIGHT / 4 for step in range(1, 40) for sign in (1, -1))]
        spots = [
            Label(at_x + offset, at_y + shift, text, anchor)
            for shift in shifts
            for offset, anchor in [(9, "start"), (-9, "end")][: 1 if right_only else 2]
        ]
        taken = [*self.labels, *(Label(dot.x - 5, dot.y, "..") for dot in self.dots)]
        free = (spot for spot in spots if (right_only or spot.fits) and not any(map(spot.overlaps, taken)))
        self.labels.append(next((spot for spot in free if 0 < spot.y < BOTTOM + 1), spots[0]))


def across(name: str, high: float, write: Callable[[float], str], *, room: int) -> Axis:
    """Counts from 0 to exactly `high`, and leaves `room` for labels at the lines' ends."""
    values = [value for value in _even(0, high, least_step=1) if value < high * 0.92]
    return Axis(name, [*values, high], write, LEFT, RIGHT - room)


def upward(low: float, high: float, write: Callable[[float], str], least_step: float = 0) -> Axis:
    return Axis("", _even(low, high, least_step), write, BOTTOM, TOP)


def across_by_factors(name: str, low: float, high: float, write: Callable[[float], str]) -> Axis:
    low, high = low / 1.08, high * 1.08
    decades = range(floor(log10(low)), ceil(log10(high)) + 1)
    digits = (1, 1.5, 2, 3, 5, 7) if high / low < 6 else (1, 2, 5) if high / low < 100 else (1,)
    values = [digit * 10**decade for decade in decades for digit in digits]
    first = max(value for value in values if value <= low)
    last = min(value for value in values if value >= high)
    return Axis(name, [value for value in values if first <= value <= last], write, LEFT, RIGHT, True)


def _even(low: float, high: float, least_step: float) -> list[float]:
    """Round values, about five, that span `low` to `high`."""
    rough = max((high - low) / 5, least_step) or 0.2
    step = next(size for digit in (1, 2, 5, 10) if (size := digit * 10 ** floor(log10(rough))) >= rough)
    first = floor(low / step + 1e-9)
    return [count * step for count in range(first, max(ceil(high / step - 1e-9), first + 1) + 1)]
