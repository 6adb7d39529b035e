"""The charts of a comparison, one or two at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from textual.containers import Vertical
from textual.content import Content
from textual.widget import Widget

from rsitax_tui.core.figures import counted
from rsitax_tui.ledger.comparison import Lane
from rsitax_tui.ledger.grid import grids
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.study import Study
from rsitax_tui.reports.chart_model import Chart
from rsitax_tui.reports.charts import (
    frontier_charts,
    lane_groups,
    learning_charts,
    report_charts,
    running_total_charts,
)
from rsitax_tui.reports.wording import mean_difference
from rsitax_tui.ui.compare.comparisons import ComparedLane, racing
from rsitax_tui.ui.widgets.chart import draw_chart
from rsitax_tui.ui.widgets.text import MUTED, Piece, cell, label

_ROOM_FOR_TWO = 22
# In a shorter stream a learning curve is mostly noise, so it does not come first.
_TASKS_FOR_A_TREND = 24
# With fewer rows than that beyond one for each line, a chart keeps to the lane under the cursor.
_ROWS_TO_SPARE, _LINES_ALWAYS_SHOWN = 3, 4
_NOT_YET = [Content(), Content.styled("  Too few tasks have ended to draw this.", MUTED)]


@dataclass(frozen=True)
class _Picture:
    title: str
    key: str
    draw: Callable[[int, int], Sequence[Content]]
    """Given a width and a height."""


def _picture(chart: Chart, chosen: Lane, baseline: Lane, *, names: bool = True) -> _Picture:
    def draw(width: int, height: int) -> Sequence[Content]:
        if not chart.lines:
            return _NOT_YET
        lines = chart.lines
        if len(lines) > max(height - _ROWS_TO_SPARE, _LINES_ALWAYS_SHOWN):
            wanted = (chosen.label, baseline.label)
            lines = [line for line in lines if line.label in wanted or line.style == "oracle"]
        return draw_chart(replace(chart, lines=lines), width, height, chosen=chosen.label, names=names)

    return _Picture(chart.title, chart.key, draw)


class _ChartPane(Widget):
    ALLOW_SELECT = False
    _picture: _Picture | None = None

    def show(self, picture: _Picture) -> None:
        self._picture, self.border_title, self.border_subtitle = picture, picture.title, picture.key
        self.refresh()

    def render(self) -> Content:
        lines = self._picture.draw(*self.size) if self._picture and self.size else ()
        return Content("\n").join(line.truncate(self.size.width) for line in lines)


class Charts(Vertical):
    DEFAULT_CSS = """
    Charts > _ChartPane { height: 1fr; }
    Charts.-side-by-side { layout: horizontal; }
    Charts.-side-by-side > _ChartPane { width: 5fr; }
    Charts.-side-by-side > #first-chart { width: 7fr; }
    """

    def __init__(self, *, id: str) -> None:
        self._panes = _ChartPane(id="first-chart", classes="pane"), _ChartPane(classes="pane")
        super().__init__(*self._panes, id=id)
        self._turns = 0
        self._shown: tuple[ComparedLane, Lane, Sequence[Run], bool] | None = None

    def show(self, compared: ComparedLane, baseline: Lane, sweep: Sequence[Run], pooled_seeds: bool) -> None:
        """`sweep` is every run, if there are several settings or seeds to average over."""
        self._shown = compared, baseline, sweep, pooled_seeds
        tall = self.size.height >= _ROOM_FOR_TWO
        pools = pooled_seeds and all(run.status == "finished" for run in sweep)
        pages = _pages_of_means(compared.lane, baseline, sweep, tall=tall) if pools else []
        pages = pages or _pages(compared, baseline, sweep, tall=tall)
        page = pages[self._turns % len(pages)]
        self.set_class(not tall, "-side-by-side")
        self._panes[1].display = len(page) > 1
        for pane, picture in zip(self._panes, page, strict=False):
            pane.show(picture)

    def turn(self) -> None:
        self._turns += 1
        self.on_resize()

    def on_click(self) -> None:
        self.turn()

    def on_resize(self) -> None:
        if self._shown:
            self.show(*self._shown)


def _pages(
    compared: ComparedLane, baseline: Lane, sweep: Sequence[Run], *, tall: bool
) -> list[list[_Picture]]:
    lanes, lane = compared.comparison.lanes, compared.lane
    seed = f", seed {lane.run.spec.seed}" if lane.run and len({run.spec.seed for run in sweep}) > 1 else ""

    def picture(chart: Chart, *, names: bool = True) -> _Picture:
        return _picture(replace(chart, title=chart.title + seed), lane, baseline, names=names)

    scatters, totals = list(frontier_charts(compared.rivals)), running_total_charts(lanes)
    if racing(compared.comparison) and not sweep:
        # The lanes show each run so far, and so must the first chart. The others say what they rest on.
        shared = counted(max(rival.score.tasks for rival in compared.rivals), "task")
        scatters = [
            replace(each, title=f"{each.title}, on the {shared} that all of them ended") for each in scatters
        ]
        charts = [*totals, *scatters]
    else:
        charts = [*scatters, *totals]
    first, *others = map(picture, charts)
    if sweep:
        others.insert(0, _table_of_means(sweep, lane, baseline))
    pages = _paged(first, others, tall=tall)
    if charts := learning_charts(lane_groups(compared.rivals), lane_groups(lanes)):
        # Side by side there is room to name the lines only once.
        learning = [picture(charts[0]), picture(charts[1], names=tall)]
        leads = lane.planned >= _TASKS_FOR_A_TREND and not sweep and charts[0].lines
        pages.insert(0 if leads else len(pages), learning)
    return pages


def _pages_of_means(lane: Lane, baseline: Lane, runs: Sequence[Run], *, tall: bool) -> list[list[_Picture]]:
    """The charts of a report, which pool the seeds. The frontier comes first."""
    charts = sorted(report_charts(runs), key=lambda chart: not chart.dots)
    pictures = [_picture(chart, lane, baseline) for chart in charts]
    return _paged(pictures[0], pictures[1:], tall=tall) if pictures else []


def _paged(first: _Picture, others: Sequence[_Picture], *, tall: bool) -> list[list[_Picture]]:
    return [[first, other] for other in others] if tall and others else [[it] for it in (first, *others)]


def _table_of_means(runs: Sequence[Run], lane: Lane, baseline: Lane) -> _Picture:
    return _Picture("Mean over settings", "± deviation over seeds", partial(_means, runs, lane, baseline))


def _means(runs: Sequence[Run], lane: Lane, baseline: Lane, width: int, height: int) -> Sequence[Content]:
    """A sweep in one table: each method against the baseline, averaged over the settings."""
    grid = next((grid for grid in grids(Study(runs)) if grid.simulated == lane.simulated), None)
    if grid is None:
        return [Content(), Content.styled("  Waiting for finished runs.", MUTED)]
    reference = baseline.label if baseline.label in grid.cells else next(iter(grid.cells))
    header = _mean_line(
        width, label(f"against {reference}"), "settings", "accuracy, points", "tokens saved, %"
    )
    lines = [header.stylize(MUTED)]
    for method in grid.cells:
        if method != reference:
            mean = grid.means(method, reference)
            gain, saving = (
                mean_difference(mean.accuracy_gain),
                mean_difference(mean.token_saving, "", grid.estimated(method)),
            )
            lines.append(_mean_line(width, label(method, "bold"), f"{mean.settings}", gain, saving))
    return lines


def _mean_line(width: int, name: Piece, settings: str, accuracy: str, saving: str) -> Content:
    figures = (cell(text, room, right=True) for text, room in ((settings, 9), (accuracy, 18), (saving, 17)))
    return Content.assemble(" ", cell(name, min(width - 46, 32)), *figures)
