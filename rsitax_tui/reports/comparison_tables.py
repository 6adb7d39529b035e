"""The report on several runs."""

from collections.abc import Callable, Iterator, Sequence

from rsitax_tui.core.categories import TAX_CATEGORIES, Category
from rsitax_tui.core.figures import UNDEFINED, counted, dollars, percent, short_count
from rsitax_tui.ledger.comparison import Comparison, compare
from rsitax_tui.ledger.grid import Grid, Means, grids
from rsitax_tui.ledger.inference import Spread
from rsitax_tui.ledger.pairing import Pairing, pair
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.study import Study
from rsitax_tui.reports.charts import lane_groups
from rsitax_tui.reports.own_files import parts_table, skills_table
from rsitax_tui.reports.rows import ScoreRow, progress
from rsitax_tui.reports.run_tables import learning_tables, report_notes
from rsitax_tui.reports.tables import FEW_RUNS, Report, Table
from rsitax_tui.reports.verdict_tables import extra_spend_table, monthly_scores, monthly_table, verdict_table
from rsitax_tui.reports.verdicts import left_out_notes, verdict_texts
from rsitax_tui.reports.wording import about, mean_and_deviation, mean_difference, signed

_SPREAD_NOTE = "Means over seeds and task orders, ± their standard deviation."


def comparison_report(runs: Sequence[Run], tasks_per_month: int) -> Report:
    study, comparison = Study(runs), compare(runs)
    verdicts = verdict_texts(study)
    labels = {lane.run: lane.label for lane in comparison.lanes}
    paired = [(labels[run], labels[base], pair(run, base)) for run, base in study.pairs]
    long, simulated = len(runs) > FEW_RUNS, comparison.simulated
    tables = [
        _runs(comparison, long),
        monthly_table(monthly_scores(verdicts), tasks_per_month, simulated),
        verdict_table(verdicts),
        parts_table(study),
        extra_spend_table(verdicts),
        skills_table(runs),
        _pairs(paired, simulated),
        *(learning_tables(lane_groups(comparison.lanes)) if comparison.shared_tasks else ()),
        *(table for grid in grids(study) for table in _grid_tables(grid)),
    ]
    notes = report_notes(runs) + left_out_notes(study)
    notes += (f"Not comparable: {caveat}" for _, _, pairing in paired for caveat in pairing.caveats)
    if unfinished := sum(run.status != "finished" for run in runs):
        notes.append(f"Unfinished, and so left out of the tables by method: {counted(unfinished, 'run')}.")
    names = {run.name for run in runs}
    name = (len(names) == 1 and names.pop()) or counted(len(runs), "run")
    return Report(f"{name} · {comparison.title}", tables, notes, verdicts)


def _runs(comparison: Comparison, long: bool) -> Table:
    mixed = comparison.simulated and not all(lane.simulated for lane in comparison.lanes)
    priced = any(lane.whole.usd is not None for lane in comparison.lanes)
    rows = []
    for lane in comparison.lanes:
        score = ScoreRow.of(lane.whole)
        rows.append(
            [
                lane.label,
                "simulated" if mixed and lane.simulated else "",
                progress(lane.run) if lane.run and lane.status != "finished" else "",
                score.solved,
                f"{score.accuracy} {score.interval}",
                *(score.task, score.tax, score.total, score.tax_rate),
                score.dollars if priced else "",
                "yes" if lane.on_frontier else "",
            ]
        )
    header = ("run", "", "status", "solved>", "accuracy (95%)>", "task>", "tax>", "total>", "rate>")
    note = "On the frontier: no other run solved as many of the same tasks for fewer tokens."
    note *= any(lane.on_frontier for lane in comparison.lanes)
    return Table("Runs", (*header, "dollars>", "frontier"), rows, note, comparison.simulated, long)


def _pairs(paired: Sequence[tuple[str, str, Pairing]], simulated: bool) -> Table:
    """Each seed by itself. It draws no conclusion, which is for the verdict over all seeds."""

    def extra(amount: float | None, pairing: Pairing, write: Callable[[float], str] = short_count) -> str:
        return "" if amount is None else signed(amount, write, pairing.estimated)

    rows = [
        [
            label,
            baseline,
            f"{pairing.score.tasks}" + (f" after {pairing.since}" if pairing.since else ""),
            str(len(pairing.tasks["only_run"])),
            str(len(pairing.tasks["only_baseline"])),
            extra(pairing.net_premium, pairing),
            extra(pairing.usd_premium, pairing, dollars),
            extra(pairing.tokens_per_extra_task, pairing),
        ]
        for label, baseline, pairing in paired
        if pairing.tasks and pairing.score.tasks
    ]
    header = ("run", "against", "tasks>", "won>", "lost>", "tokens>", "dollars>", "tokens per extra task>")
    note = "Won and lost count the tasks that only one of the two solved."
    return Table("Pairs", header, rows, note, simulated, long=True)


def _grid_tables(grid: Grid) -> Iterator[Table]:
    """The paper's tables, for a grid of runs."""
    repeated = any(len(cell.repeats) > 1 for row in grid.cells.values() for cell in row.values())
    note = " ".join([_SPREAD_NOTE * repeated, *grid.caveats])
    # With one run per method in one setting, means would only repeat the tables of runs and pairs.
    averages = repeated or len(grid.settings) > 1
    if averages:
        yield _totals(grid, note)
        yield _rates(grid, note)
    yield _categories(grid)
    yield _stages(grid, note)
    if averages and len(grid.cells) > 1:
        note = f"Each row against each column, on the seeds that both finished. Settings weigh alike. {note}"
        yield _means(grid, "Mean accuracy gain, in points", lambda means: means.accuracy_gain, "", note)
        yield _means(grid, "Mean token saving", lambda means: means.token_saving, "%", note)


def _tenths(fraction: float) -> str:
    return f"{fraction * 100:,.1f}%"


def _totals(grid: Grid, note: str) -> Table:
    rows = [
        [
            setting,
            method,
            str(len(cell.repeats)),
            mean_and_deviation(cell.spread(lambda score: score.accuracy), _tenths),
            mean_and_deviation(cell.spread(lambda score: score.task_tokens), short_count, cell.estimated),
            mean_and_deviation(cell.spread(lambda score: score.tax_tokens), short_count, cell.estimated),
            mean_and_deviation(cell.spread(lambda score: score.total), short_count, cell.estimated),
        ]
        for setting in grid.settings
        for method, row in grid.cells.items()
        if (cell := row.get(setting))
    ]
    header = ("setting", "method", "runs>", "accuracy>", "task>", "tax>", "total>")
    return Table("Accuracy and tokens by method", header, rows, note, grid.simulated)


def _rates(grid: Grid, note: str) -> Table:
    def rate(method: str, setting: str) -> str:
        cell = grid.cells[method].get(setting)
        return (
            mean_and_deviation(cell.spread(lambda score: score.tax_rate), percent, cell.estimated)
            if cell
            else UNDEFINED
        )

    rows = [[method, *(rate(method, setting) for setting in grid.settings)] for method in grid.cells]
    header = ("method", *(f"{setting}>" for setting in grid.settings))
    return Table("Tax rate by method", header, rows, note, grid.simulated)


def _categories(grid: Grid) -> Table:
    rows = []
    for method in grid.cells:
        breakdown, estimated = grid.breakdown(method), grid.estimated(method)
        parts = {"all": breakdown.tokens, "used": breakdown.used, "unused": breakdown.unused}
        for name, tokens in parts.items():
            cells = [
                f"{short_count(count)} ({percent(breakdown.share_of([count]))})" if round(count) else ""
                for count in (*(tokens[category] for category in TAX_CATEGORIES), sum(tokens.values()))
            ]
            if any(cells):
                rows.append([method, name, *(about(cell, estimated) for cell in cells)])
    header = ("method", "part", *(f"{category.capitalize()}>" for category in TAX_CATEGORIES), "tax>")
    note = "Summed over the settings. Shares are of the method's whole tax."
    return Table("Tax by category and use", header, rows, note, grid.simulated)


def _stages(grid: Grid, note: str) -> Table:
    def tokens(method: str, setting: str, stage: tuple[str, Category]) -> str:
        cell = grid.cells[method].get(setting)
        return mean_and_deviation(cell.stage(stage), short_count, cell.estimated) if cell else UNDEFINED

    rows = [
        [
            method,
            stage[0],
            stage[1].capitalize(),
            *(tokens(method, setting, stage) for setting in grid.settings),
        ]
        for method in grid.cells
        for stage in grid.stages(method)
    ]
    settings = grid.settings if len(grid.settings) > 1 else ["tokens"]
    header = ("method", "stage", "category", *(f"{setting}>" for setting in settings))
    return Table("Tax by stage", header, rows, note, grid.simulated)


def _means(grid: Grid, title: str, figure: Callable[[Means], Spread | None], unit: str, note: str) -> Table:
    def written(method: str, reference: str) -> str:
        spread = None if method == reference else figure(grid.means(method, reference))
        return mean_difference(spread, unit, unit and (grid.estimated(method) or grid.estimated(reference)))

    rows = [[method, *(written(method, reference) for reference in grid.cells)] for method in grid.cells]
    return Table(title, ("method", *(f"{name}>" for name in grid.cells)), rows, note, grid.simulated)
