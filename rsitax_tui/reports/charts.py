"""What each chart shows, from the ledger's figures."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import TypeAlias

from rsitax_tui.core.categories import TAX_CATEGORIES, Category
from rsitax_tui.core.figures import counted, dollars, percent, short_count
from rsitax_tui.ledger.comparison import Lane, compare
from rsitax_tui.ledger.curves import Block, Point, learning_curve, rule_changes, running_totals
from rsitax_tui.ledger.formulas import frontier
from rsitax_tui.ledger.grid import Grid, grids
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import Score, summed, whole_score
from rsitax_tui.ledger.steps import Tally
from rsitax_tui.ledger.study import Study
from rsitax_tui.reports.chart_model import Axis, Chart, Dot, Line, Style
from rsitax_tui.reports.run_columns import SCORE
from rsitax_tui.reports.wording import verification

Groups: TypeAlias = Mapping[str, Sequence[Run]]
"""By the label of a line, the runs that it pools."""

_ESTIMATED = " Some of the tokens are estimated."
_MOST_LINES = 8
_METHOD_STYLES: tuple[Style, ...] = ("first", "second", "third", "fourth")


@dataclass(frozen=True)
class TaxBar:
    label: str
    rates: Mapping[Category, float]
    """Each kind of tax against the work."""
    rate: str
    verification: str


def tax_bar(label: str, runs: Sequence[Run]) -> TaxBar:
    spend, score = Tally(step for run in runs for step in run.spend.steps), summed([*map(whole_score, runs)])
    rates = {category: spend.rate_of(category) or 0 for category in TAX_CATEGORIES}
    return TaxBar(label, rates, SCORE["tax_rate"].text(score), verification(score))


def tax_bars(runs: Sequence[Run]) -> dict[str, list[TaxBar]]:
    """By setting, a bar for each method that paid a tax, over the seeds that it finished."""
    settings: dict[str, list[TaxBar]] = {}
    for grid in grids(Study(runs)):
        for setting in grid.settings:
            for method, group in grid.runs_in(setting).items():
                bar = tax_bar(method, group)
                if any(bar.rates.values()):
                    settings.setdefault(setting, []).append(bar)
    return settings


def report_charts(runs: Sequence[Run]) -> list[Chart]:
    """Those of a report on `runs` that have something to show."""
    groups = [group for group in Study(runs).groups if len(group) > 1]
    charts: list[Chart] = []
    if len(runs) == 1:
        charts += learning_charts({runs[0].label: runs})
        if runs[0].done > 1:
            charts += [work_and_tax_chart(runs[0]), tax_rate_chart(runs[0])]
    elif len(groups) > 1:
        for grid in grids(Study(runs)):
            for setting in grid.settings:
                learning = learning_charts(grid.runs_in(setting))
                name = setting.removesuffix(" · simulated")
                charts += [replace(chart, title=f"{chart.title}: {name}") for chart in learning]
                charts += grid_charts(grid, setting)
    elif groups:
        comparison = compare(groups[0])
        charts += learning_charts(lane_groups(comparison.lanes))
        charts += frontier_charts(comparison.lanes) if comparison.shared_tasks else ()
        charts += running_total_charts(comparison.lanes)
    return [chart for chart in charts if 0 < len(chart.lines) <= _MOST_LINES]


def lane_groups(lanes: Sequence[Lane]) -> Groups:
    return {lane.label: [lane.run] for lane in lanes if lane.run}


def _styles(groups: Groups) -> dict[str, Style]:
    methods = cycle(_METHOD_STYLES)
    return {
        label: "oracle" if run.is_oracle else "baseline" if run.is_plain else next(methods)
        for label, (run, *_) in groups.items()
    }


def _estimate_note(runs: Sequence[Run]) -> str:
    return _ESTIMATED if any(run.spend.estimated for run in runs) else ""


def learning_charts(groups: Groups) -> list[Chart]:
    """Accuracy, then tokens per task. There are none for a stream that is too short for two points."""
    runs = [run for group in groups.values() for run in group]
    curves = {label: learning_curve(group, beside=runs) for label, group in groups.items()}
    blocks, styles = next(iter(curves.values()), []), _styles(groups)
    if len(blocks) < 2:
        return []

    def middle(block: Block) -> float:
        return (block.first + block.last) / 2

    def lines(figure: Callable[[Block], float | None]) -> Iterator[Line]:
        for label, curve in curves.items():
            # The first task of a block would stand at 0% or 100%, so a point waits for half of them.
            shown = [block for block in curve if block.tasks and 2 * block.tasks >= block.planned]
            if shown:
                yield Line(label, [(middle(block), figure(block) or 0) for block in shown], styles[label])

    chained = any(run.several_chains for run in runs)
    names = {middle(block): block.name for block in blocks}
    x = Axis(min(names), max(names), str, "tasks of each chain" if chained else "tasks", named=names)
    events = {number - 0.5: "rules change" for number in rule_changes(runs) if number > 1}
    note = "Each point is the mean of the tasks named below it" + (", over all chains." if chained else ".")
    if "oracle" in styles.values():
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
    styles = _styles(lane_groups(lanes))

    def chart(
        name: str, figure: Callable[[Point], float | None], write: Callable[[float], str], step: float
    ) -> Chart:
        lines = [
            Line(label, [(0, 0), *((point.position, figure(point) or 0) for point in points)], styles[label])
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
    tasks = counted(max((score.tasks for score in scores.values()), default=0), "task")
    for unit, cost in _units(list(scores.values())).items():
        dots = [
            Dot(label, cost(score), score.accuracy or 0, score.interval, score.estimated > 0)
            for label, score in scores.items()
        ]
        note = f"On the same {tasks}, with 95% intervals."
        yield _scatter(f"Accuracy against total {unit}", unit, dots, "95% interval", note)


def grid_charts(grid: Grid, setting: str) -> Iterator[Chart]:
    cells = {method: row[setting] for method, row in grid.cells.items() if setting in row}
    for unit, cost in _units([each.score for cell in cells.values() for each in cell.repeats]).items():
        dots = []
        for method, cell in cells.items():
            accuracy, spent = cell.spread(lambda score: score.accuracy), cell.spread(cost)
            if accuracy and spent and spent.mean:
                mean, sd = accuracy.mean, accuracy.sd
                interval = (max(mean - sd, 0), min(mean + sd, 1)) if sd else None
                dots.append(Dot(method, spent.mean, mean, interval, cell.estimated))
        title = f"Accuracy on {setting.removesuffix(' · simulated')}"
        yield _scatter(
            title, unit, dots, "standard deviation", "Means over seeds, ± their standard deviation."
        )


def _scatter(title: str, unit: str, dots: Sequence[Dot], interval: str, note: str) -> Chart:
    best = frontier([(dot.y, dot.x) for dot in dots])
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
        [replace(dot, on_frontier=(dot.y, dot.x) in best) for dot in dots],
        key=f"● frontier  │ {interval}  log scale",
        note=f"{note} Filled dots are on the frontier."
        + (_ESTIMATED if any(dot.estimated for dot in dots) else ""),
    )
