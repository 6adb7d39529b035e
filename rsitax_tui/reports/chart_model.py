"""A chart before it is drawn. The terminal, the HTML page and the figures for a paper each draw these."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import ceil, floor, inf, log10
from statistics import fmean
from typing import Literal, TypeAlias

Style: TypeAlias = Literal[
    "baseline", "oracle", "guide", "work", "first", "second", "third", "fourth", "fifth", "sixth"
]
"""Each way of drawing has its own colour for these. An oracle and a guide are dashed."""
Marker: TypeAlias = Literal["circle", "diamond", "square", "up", "down", "plus", "cross"]
_MARKS_ON_A_LINE = 4
_LONGEST_LABEL = 24


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    write: Callable[[float], str]
    name: str = ""
    log: bool = False
    smallest_step: float = 0
    ceiling: float = inf
    """No value above it is written."""
    named: Mapping[float, str] = field(default_factory=dict)
    """Ticks to use in place of round values."""

    def share(self, value: float) -> float:
        """How far along the axis `value` lies, from 0 to 1."""
        scale: Callable[[float], float] = log10 if self.log else float
        span = scale(self.high) - scale(self.low)
        return min(max((scale(max(value, self.low)) - scale(self.low)) / span, 0), 1) if span else 0.5

    def ticks(self, most: int) -> dict[float, str]:
        """No more than `most` values, each with its text."""
        if self.named:
            return dict(list(self.named.items())[:: ceil(len(self.named) / most)])
        if self.log and self.high > 4 * self.low:
            powers = range(floor(log10(self.low)), ceil(log10(self.high)) + 1)
            for digits in ((1, 2, 5), (1, 3), (1,)):
                values = [d * 10.0**p for p in powers for d in digits if self.low <= d * 10.0**p <= self.high]
                if len(values) <= most:
                    break
            values = values[:: ceil(len(values) / most) or 1]
        else:
            step = self._step(most)
            values = [
                n * step for n in range(ceil(self.low / step - 1e-9), floor(self.high / step + 1e-9) + 1)
            ]
        return {value: self.write(value) for value in values if value <= self.ceiling + 1e-9}

    def rounded(self, most: int) -> "Axis":
        """Widened so that it begins and ends on a tick, with about `most` ticks in all."""
        step = self._step(most)
        first = floor(self.low / step + 1e-9)
        last = max(ceil(self.high / step - 1e-9), first + 1)
        return replace(self, low=first * step, high=last * step, smallest_step=step)

    def _step(self, most: int) -> float:
        rough = max((self.high - self.low) / max(most - 1, 1), self.smallest_step, 1e-9)
        power = 10.0 ** floor(log10(rough))
        return next(digit * power for digit in (1, 2, 5, 10) if digit * power >= rough * 0.999)


@dataclass(frozen=True)
class Line:
    label: str
    points: Sequence[tuple[float, float]]
    style: Style
    marker: Marker | None = None


@dataclass(frozen=True)
class Dot:
    label: str
    x: float
    y: float
    interval: tuple[float, float] | None
    estimated: bool = False
    on_frontier: bool = False
    is_oracle: bool = False


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    lines: Sequence[Line] = ()
    dots: Sequence[Dot] = ()
    events: Mapping[float, str] = field(default_factory=dict)
    """Places on the x axis at which something happened, such as a change of the rules."""
    key: str = ""
    """A few words on how to read it."""
    note: str = ""
    """The same in sentences, where there is room."""

    def marks(self, line: Line) -> Sequence[tuple[float, float]]:
        """Where a line shows its marker: at each named tick, or else a few times back from its end."""
        if not line.marker:
            return ()
        return line.points if self.x.named else line.points[: 0 : -ceil(len(line.points) / _MARKS_ON_A_LINE)]

    def name_heights(
        self, place: Callable[[float], float], gap: float, top: float
    ) -> list[tuple[Line, float]]:
        """Where each line's name goes: as level with its end as `gap` allows, within 0 and `top`.

        The names keep the order of the ends. Lines that end together keep the order in which they came.
        """
        named = sorted(
            (line for line in self.lines if line.label),
            key=lambda line: [y for _, y in reversed(line.points)],
        )
        # Less the gaps below it, no height may be under the one before. Those that are share their mean.
        crowds: list[list[float]] = []
        for index, line in enumerate(named):
            crowds.append([place(line.points[-1][1]) - index * gap])
            while len(crowds) > 1 and fmean(crowds[-1]) < fmean(crowds[-2]):
                crowds[-2:] = [crowds[-2] + crowds[-1]]
        highest = top - (len(named) - 1) * gap
        levels = (min(max(fmean(crowd), 0), highest) for crowd in crowds for _ in crowd)
        return [(line, next(levels) + index * gap) for index, line in enumerate(named)]

    def dot_names(self, letter: float, line: float) -> list[tuple[bool, float]]:
        """For each dot, whether its name goes to its right, and how far up: the nearest spot that is free.

        The width of a `letter`, the height of a `line` and the result are shares of the plot's size.
        """
        y = self.y.rounded(6)
        places = [(self.x.share(dot.x), y.share(dot.y)) for dot in self.dots]
        taken = [(across - letter / 2, across + letter / 2, up) for across, up in places]
        shifts = [0, *(sign * step * line / 4 for step in range(1, 40) for sign in (1, -1))]
        chosen = []
        for dot, (across, up) in zip(self.dots, places, strict=True):
            width = letter * len(shortened(dot.label))
            spans = {
                True: (across + letter, across + letter + width),
                False: (across - letter - width, across - letter),
            }
            free = (
                (right, shift)
                for shift in shifts
                for right, (start, end) in spans.items()
                if start >= 0 and end <= 1.04 and 0 <= up + shift <= 1.04
                if not any(start < b and a < end and abs(up + shift - level) < line for a, b, level in taken)
            )
            right, shift = next(free, (True, 0))
            taken.append((*spans[right], up + shift))
            chosen.append((right, shift))
        return chosen


def shortened(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"
