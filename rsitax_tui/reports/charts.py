"""What each chart shows, from the ledger's figures."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from statistics import fmean
from typing import TypeAlias

from rsitax_tui.core.categories import TAX_CATEGORIES, Category
from rsitax_tui.core.figures import counted, dollars, percent, short_count
from rsitax_tui.ledger.comparison import Lane, compare
from rsitax_tui.ledger.curves import Block, Point, learning_curve, rule_changes, running_totals
from rsitax_tui.ledger.formulas import frontier
from rsitax_tui.ledger.grid import Grid, grids
from rsitax_tui.ledger.labels import run_labels, setting_labels
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import Score, summed, whole_score
from rsitax_tui.ledger.study import Study
from rsitax_tui.reports.chart_model import Axis, Chart, Dot, Line, Marker, Style
from rsitax_tui.reports.wording import about, verification

Groups: TypeAlias = Mapping[str, Sequence[Run]]
"""By the label of a line, the runs that it pools."""

_ESTIMATED = " Some of the tokens are estimated."
_MOST_LINES = 8
_MOST_BARS = 12
# Six and five have no common factor, so the two cycles give 30 methods a pair of their own.
_METHOD_STYLES: tuple[Style, ...] = ("first", "second", "third", "fourth", "fifth", "sixth")
_METHOD_MARKERS: tuple[Marker, ...] = ("square", "up", "down", "plus", "cross")


@dataclass(frozen=True)
class TaxBar:
    label: str
    rates: Mapping[Category, float]
    """Each kind of tax against the work."""
    rate: str
    verification: str
    score: Score
    """Summed over the seeds."""


def _tax_bar(label: str, scores: Sequence[Score]) -> TaxBar:
    """Its length is the mean of the seeds' rates, as in the tables."""
    total = summed(scores)
    rate = fmean([score.tax_rate for score in scores if score.tax_rate is not None] or [0])
    rates = {category: rate * (total.share_of_tax(category) or 0) for category in TAX_CATEGORIES}
    return TaxBar(label, rates, about(percent(rate), total.estimated and rate), verification(total), total)


def tax_bars(runs: Sequence[Run]) -> dict[str, list[TaxBar]]:
    """By setting, unless nobody paid a tax there. A race has a bar for each run, a grid for each method."""
    study, settings = Study(runs), {}
    if len(runs) > _MOST_BARS or sum(len(group) > 1 for group in study.groups) > 1:
        for grid in grids(study):
            for setting in grid.settings:
                cells = {method: row[setting] for method, row in grid.cells.items() if setting in row}
                settings[_setting_name(setting, runs)] = [
                    _tax_bar(method, [each.score for each in cell.repeats]) for method, cell in cells.items()
                ]
    else:
        names = set(setting_labels(runs))
        settings[_setting_name(names.pop(), runs) if len(names) == 1 else ""] = [
            _tax_bar(label, [whole_score(run)]) for label, run in zip(run_labels(runs), runs, strict=True)
        ]
    return {name: bars for name, bars in settings.items() if any(any(bar.rates.values()) for bar in bars)}


def _setting_name(setting: str, runs: Sequence[Run]) -> str:
    """Where all is simulated, the page or figure says that once."""
    return setting.replace(" · simulated", "") if all(run.simulated for run in runs) else setting


def report_charts(runs: Sequence[Run]) -> list[Chart]:
    """Those of a report on `runs` that have something to show."""
    groups = [group for group in Study(runs).groups if len(group) > 1]
    charts: list[Chart] = []
    if len(runs) == 1:
        charts += learning_charts({runs[0].label: runs})
        if runs[0].done > 1:
            charts += [work_and_tax_chart(runs[0]), tax_rate_chart(runs[0])]
    elif len(groups) > 1:
        panels = [(grid, setting) for grid in grids(Study(runs)) for setting in grid.settings]
        methods = {label: each for grid, setting in panels for label, each in grid.runs_in(setting).items()}
        for grid, setting in panels:
            name = _setting_name(setting, runs)
            drawn = [*learning_charts(grid.runs_in(setting), methods), *_grid_charts(grid, setting)]
            charts += [replace(chart, title=f"{chart.title}: {name}") for chart in drawn]
    elif groups:
        comparison = compare(groups[0])
        charts += learning_charts(lane_groups(comparison.lanes))
        charts += frontier_charts(comparison.lanes) if comparison.shared_tasks else ()
        charts += running_total_charts(comparison.lanes)
    return [chart for chart in charts if 0 < len(chart.lines) <= _MOST_LINES]


def lane_groups(lanes: Sequence[Lane]) -> Groups:
    return {lane.label: [lane.run] for lane in lanes if lane.run}


def _looks(groups: Groups) -> dict[str, tuple[Style, Marker]]:
    """A colour and a marker for each line, which no other line has."""
    methods = zip(cycle(_METHOD_STYLES), cycle(_METHOD_MARKERS))
    plain: list[tuple[Style, Marker]] = [("baseline", "circle")]
    oracle: list[tuple[Style, Marker]] = [("oracle", "diamond")]
    looks = {}
    for label, (run, *_) in groups.items():
        reserved = oracle if run.is_oracle else plain if run.is_plain else []
        looks[label] = reserved.pop() if reserved else next(methods)
    return looks


def _estimate_note(runs: Sequence[Run]) -> str:
    return _ESTIMATED if any(run.spend.estimated for run in runs) else ""


def learning_charts(groups: Groups, among: Groups | None = None) -> list[Chart]:
    """Accuracy, then tokens per task. There are none for a stream that is too short for two points.

    `among` holds the lines of all the charts that are shown together, so that each keeps its look.
    """
    runs = [run for group in groups.values() for run in group]
    curves = {label: learning_curve(group, beside=runs) for label, group in groups.items()}
    blocks, looks = next(iter(curves.values()), []), _looks(among or groups)
    if len(blocks) < 2:
        return []

    def middle(block: Block) -> float:
        return (block.first + block.last) / 2

    def lines(figure: Callable[[Block], float | None]) -> Iterator[Line]:
        for label, curve in curves.items():
            # The first task of a block would stand at 0% or 100%, so a point waits for half of them.
            shown = [block for block in curve if block.tasks and 2 * block.tasks >= block.planned]
            if shown:
                yield Line(label, [(middle(block), figure(block) or 0) for block in shown], *looks[label])

    chained = any(run.several_chains for run in runs)
    names = {middle(block): block.name for block in blocks}
    x = Axis(min(names), max(names), str, "tasks of each chain" if chained else "tasks", named=names)
    events = {number - 0.5: "rules change" for number in rule_changes(runs) if number > 1}
    note = "Each point is the mean of the tasks named below it" + (", over all chains." if chained else ".")
    if any(run.is_oracle for run in runs):
        note += " The oracle was told the rules, so it shows the most that learning them could give."
    accuracy = Chart(
        "Accuracy per group of tasks",
        x,
        Axis(0, 1, percent, smallest_step=0.01, ceiling=1),
        list(lines(lambda block: block.accuracy)),
        events=events,
        key=x.name if chained else "",
        note=note,
    )
    tokens = list(lines(lambda block: block.tokens_per_task))
    note = "What the tasks themselves cost, with any state that was sent along." + _estimate_note(runs)
    y = _from_zero(tokens, short_count, 1)
    # Leaving out the empty lower part parts the lines, but small differences must not fill the chart.
    y = replace(y, low=min([y.high / 2, *(count for line in tokens for _, count in line.points)]))
    return [accuracy, replace(accuracy, title="Tokens of work per task", y=y, lines=tokens, note=note)]


def _from_zero(lines: Sequence[Line], write: Callable[[float], str], smallest_step: float) -> Axis:
    highest = max((y for line in lines for _, y in line.points), default=0)
    return Axis(0, max(highest, smallest_step), write, smallest_step=smallest_step)


def _task_axis(runs: Sequence[Run]) -> Axis:
    return Axis(0, max(len(run.tasks) for run in runs), short_count, "task", smallest_step=1)


def running_total_charts(lanes: Sequence[Lane]) -> list[Chart]:
    runs = {lane.label: lane.run for lane in lanes if lane.run}
    totals = {label: points for label, run in runs.items() if (points := running_totals(run))}
    looks = _looks(lane_groups(lanes))

    def chart(
        name: str, figure: Callable[[Point], float | None], write: Callable[[float], str], step: float
    ) -> Chart:
        lines = [
            Line(label, [(0, 0), *((point.position, figure(point) or 0) for point in points)], *looks[label])
            for label, points in totals.items()
        ]
        return Chart(
            f"{name}, task by task", _task_axis([*runs.values()]), _from_zero(lines, write, step), lines
        )

    if not runs:
        return []
    return [
        chart("Total tokens", lambda point: point.total, short_count, 1),
        chart("Tasks solved", lambda point: point.solved, short_count, 1),
        chart("Tax rate", lambda point: point.tax_rate, percent, 0.001),
    ]


def work_and_tax_chart(run: Run) -> Chart:
    points = [Point(0, 0, 0, 0), *running_totals(run)]
    lines = [Line("work", [(point.position, point.task_tokens) for point in points], "work")]
    if points[-1].tax_tokens:
        lines.append(Line("tax", [(point.position, point.tax_tokens) for point in points], "first"))
    y = _from_zero(lines, short_count, 1)
    return Chart("Tokens over the stream", _task_axis([run]), y, lines, note=_estimate_note([run]).strip())


def tax_rate_chart(run: Run) -> Chart:
    rates = [(point.position, point.tax_rate or 0) for point in running_totals(run)]
    lines = [Line("", rates, "first")] if any(rate for _, rate in rates) else []
    y = _from_zero(lines, percent, 0.001)
    if y.high >= 1:
        lines.insert(0, Line("100%", [(0, 1), (len(run.tasks), 1)], "guide"))
    return Chart("Tax rate over the stream", _task_axis([run]), y, lines, note=_estimate_note([run]).strip())


def _units(scores: Sequence[Score]) -> dict[str, Callable[[Score], float]]:
    """Tokens, and dollars too where every score has them."""
    units: dict[str, Callable[[Score], float]] = {"tokens": lambda score: score.total}
    if scores and all(score.usd for score in scores):
        units["dollars"] = lambda score: score.usd or 0
    return units


def frontier_charts(lanes: Sequence[Lane]) -> Iterator[Chart]:
    """Accuracy against cost, for `lanes` that are scored on the same tasks."""
    scores = {lane.label: lane.score for lane in lanes if lane.score.tasks and lane.score.total}
    oracles = {lane.label for lane in lanes if lane.run and lane.run.is_oracle}
    tasks = counted(max((score.tasks for score in scores.values()), default=0), "task")
    for unit, cost in _units(list(scores.values())).items():
        dots = [
            Dot(
                label,
                cost(score),
                score.accuracy or 0,
                score.interval,
                score.estimated > 0,
                is_oracle=label in oracles,
            )
            for label, score in scores.items()
        ]
        note = f"On the same {tasks}, with 95% intervals."
        yield _scatter(f"Accuracy against total {unit}", unit, dots, "95% interval", note)


def _grid_charts(grid: Grid, setting: str) -> Iterator[Chart]:
    cells = {method: row[setting] for method, row in grid.cells.items() if setting in row}
    oracles = {method for method, (run, *_) in grid.runs_in(setting).items() if run.is_oracle}
    for unit, cost in _units([each.score for cell in cells.values() for each in cell.repeats]).items():
        dots = []
        for method, cell in cells.items():
            accuracy, spent = cell.spread(lambda score: score.accuracy), cell.spread(cost)
            if accuracy and spent and spent.mean:
                # Rounding errors must not put the costlier of two equally accurate methods on the frontier.
                mean, sd = round(accuracy.mean, 9), accuracy.sd
                interval = (max(mean - sd, 0), min(mean + sd, 1)) if sd else None
                dots.append(
                    Dot(method, spent.mean, mean, interval, cell.estimated, is_oracle=method in oracles)
                )
        note = "Means over seeds, ± their standard deviation."
        yield _scatter(f"Accuracy against total {unit}", unit, dots, "standard deviation", note)


def _scatter(title: str, unit: str, dots: Sequence[Dot], interval: str, note: str) -> Chart:
    # An oracle is no method that anyone could choose, so it is drawn beside the frontier.
    best = frontier([(dot.y, dot.x) for dot in dots if not dot.is_oracle])
    costs = [dot.x for dot in dots] or [1]
    write = dollars if unit == "dollars" else short_count
    heights = [end for dot in dots for end in dot.interval or (dot.y,)] or [0]
    x = Axis(min(costs) / 1.25, max(costs) * 1.25, write, f"total {unit} (log scale)", log=True)
    edge = sorted((cost, accuracy) for accuracy, cost in best)
    return Chart(
        title,
        x,
        Axis(min(*heights, 0.9), max(heights), percent, smallest_step=0.01, ceiling=1),
        [Line("", [*edge, (x.high, edge[-1][1])], "guide")] if edge else [],
        [replace(dot, on_frontier=not dot.is_oracle and (dot.y, dot.x) in best) for dot in dots],
        key=f"● frontier  │ {interval}  log scale",
        note=f"{note} Filled dots are on the frontier."
        + (" The oracle is no method, and does not count." if any(dot.is_oracle for dot in dots) else "")
        + (_ESTIMATED if any(dot.estimated for dot in dots) else ""),
    )
