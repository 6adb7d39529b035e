"""The charts of a comparison. Methods get names, never colours: only the cursor's lane stands out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

from textual.containers import Vertical
from textual.content import Content
from textual.widget import Widget

from rsitax_tui.core.figures import percent, short_count
from rsitax_tui.ledger.comparison import Lane
from rsitax_tui.ledger.curves import Point, curve
from rsitax_tui.ledger.run import Run
from rsitax_tui.ui.compare.canvas import Axis, Canvas
from rsitax_tui.ui.compare.comparisons import ComparedLane
from rsitax_tui.ui.compare.means import means
from rsitax_tui.ui.widgets.text import FAINT, MUTED

Drawing = Callable[[int, int], Sequence[Content]]
"""Given a width and a height."""

_ROOM_FOR_TWO = 22
_CHOSEN = "bold $primary"
_NOT_YET = [Content(), Content.styled("  Waiting for a task that every lane has ended.", MUTED)]


class _Chart(Widget):
    """Painting costs more than drawing, and most moments of a race change no chart."""

    ALLOW_SELECT = False
    _drawing: Drawing | None = None
    _drawn = Content()

    def show(self, title: str, subtitle: str, drawing: Drawing) -> None:
        if title != self.border_title:
            self.border_title, self.border_subtitle = title, subtitle
        self._drawing = drawing
        self.on_resize()

    def on_resize(self) -> None:
        lines = self._drawing(*self.size) if self._drawing and self.size else ()
        drawn = Content("\n").join(line.truncate(self.size.width) for line in lines)
        if not drawn.is_same(self._drawn):
            self._drawn = drawn
            self.refresh()

    def render(self) -> Content:
        return self._drawn


def frontier(lanes: Sequence[Lane], chosen: Lane, width: int, height: int) -> Sequence[Content]:
    """Accuracy, with its interval, against total tokens."""
    lanes = [lane for lane in lanes if lane.score.total]
    scored = [
        (lane, a, i)
        for lane in lanes
        if (a := lane.score.accuracy) is not None and (i := lane.score.interval)
    ]
    if not scored:
        return _NOT_YET
    totals = [lane.score.total for lane, _, _ in scored]
    low, high = min(interval[0] for *_, interval in scored), max(interval[1] for *_, interval in scored)
    x = Axis(min(totals) / 1.25, max(totals) * 1.25, short_count, log=True)
    canvas = Canvas(width, height, x, Axis(low, high, percent, smallest_step=0.01, ceiling=1))
    best = sorted((lane.score.total, accuracy) for lane, accuracy, _ in scored if lane.on_frontier)
    canvas.line([*best, *((x.high, accuracy) for _, accuracy in best[-1:])], FAINT)
    scored.sort(key=lambda entry: (entry[0] is chosen, entry[0].on_frontier))
    for lane, _, interval in scored:
        (column, bottom), (_, top) = (canvas.place(lane.score.total, end) for end in interval)
        for row in range(top, bottom + 1):
            glyph = "┬" if row == top else "┴" if row == bottom else "│"
            canvas.put((column, row), glyph, "$primary" if lane is chosen else FAINT, solid=False)
    marks = [(lane, canvas.place(lane.score.total, accuracy)) for lane, accuracy, _ in scored]
    for lane, place in marks:
        canvas.put(place, "●" if lane.on_frontier else "○", _CHOSEN if lane is chosen else "bold")
    for lane, place in reversed(marks):
        canvas.name(place, lane.label, _CHOSEN if lane is chosen else "")
    return canvas.lines()


@dataclass(frozen=True)
class Curve:
    title: str
    figure: Callable[[Point], float | None]
    write: Callable[[float], str]
    smallest_step: float

    def draw(self, lanes: Sequence[Lane], chosen: Lane, width: int, height: int) -> Sequence[Content]:
        series = [
            (lane, [(0.0, 0.0), *((point.position, self.figure(point) or 0) for point in measured)])
            for lane in sorted(lanes, key=lambda lane: lane is chosen)
            if lane.run and (measured := curve(lane.run))
        ]
        if not series:
            return _NOT_YET
        x = Axis(0, max(lane.planned for lane in lanes), short_count, smallest_step=1)
        top = max(self.smallest_step, *(y for _, points in series for _, y in points))
        margin = min(max(len(lane.label) for lane in lanes) + 3, width // 4)
        canvas = Canvas(
            width, height, x, Axis(0, top, self.write, smallest_step=self.smallest_step), margin=margin
        )
        for lane, points in series:
            canvas.line(points, "$primary" if lane is chosen else MUTED)
        for lane, points in sorted(series, key=lambda entry: -entry[1][-1][1]):
            canvas.name(
                canvas.place(*points[-1]), lane.label, _CHOSEN if lane is chosen else "", rightwards=True
            )
        return canvas.lines()


_CURVES = (
    Curve("Total tokens, task by task", attrgetter("total"), short_count, 1),
    Curve("Tasks solved, task by task", attrgetter("solved"), short_count, 1),
    Curve("Tax rate, task by task", attrgetter("tax_rate"), percent, 0.001),
)


class Charts(Vertical):
    """The frontier, and below it or in its place one of the other charts."""

    def __init__(self, *, id: str) -> None:
        super().__init__(_Chart(classes="pane"), _Chart(classes="pane"), id=id)
        self._turns = 0
        self._shown: tuple[ComparedLane, Lane, Sequence[Run]] | None = None

    def show(self, compared: ComparedLane, baseline: Lane, sweep: Sequence[Run]) -> None:
        """`sweep` is every run, if there are several settings to average over."""
        self._shown = compared, baseline, sweep
        lanes, lane = compared.comparison.lanes, compared.lane
        charts: list[tuple[str, str, Drawing]] = [
            (
                "Accuracy against total tokens (log)",
                "● frontier  │ 95% interval",
                partial(frontier, compared.rivals, lane),
            )
        ]
        if sweep:
            charts.append(
                ("Mean over settings", "± deviation over seeds", partial(means, sweep, lane, baseline))
            )
        if lane.run:
            charts += [(chart.title, "", partial(chart.draw, lanes, lane)) for chart in _CURVES]
        upper, lower = self.query(_Chart)
        lower.display = self.size.height >= _ROOM_FOR_TWO and len(charts) > 1
        if lower.display:
            upper.show(*charts.pop(0))
        (lower if lower.display else upper).show(*charts[self._turns % len(charts)])

    def turn(self) -> None:
        self._turns += 1
        self.on_resize()

    def on_click(self) -> None:
        self.turn()

    def on_resize(self) -> None:
        if self._shown:
            self.show(*self._shown)
