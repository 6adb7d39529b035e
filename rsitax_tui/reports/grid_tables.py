"""The paper's tables for a grid of runs: the columns of its cells and means, and its tax."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from rsitax_tui.core.categories import TAX_CATEGORIES, Category
from rsitax_tui.core.figures import UNDEFINED, percent, short_count
from rsitax_tui.ledger.grid import Cell, Grid, Means
from rsitax_tui.ledger.inference import Spread
from rsitax_tui.ledger.scores import Score
from rsitax_tui.reports.columns import Column, Columns, Record, attributes
from rsitax_tui.reports.tables import Table
from rsitax_tui.reports.wording import about, mean_and_deviation, mean_difference, readable

_SPREAD_NOTE = "Means over seeds and task orders, ± their standard deviation."


@dataclass(frozen=True)
class _CellRow:
    grid: Grid
    method: str
    setting: str
    cell: Cell


def _spread(spread: Spread | None) -> Record:
    return {"mean": spread.mean if spread else None, "sd": spread.sd if spread else None}


def _mean(
    key: str, figure: Callable[[Score], float | None], write: Callable[[float], str]
) -> Column[_CellRow]:
    def written(row: _CellRow) -> str:
        return mean_and_deviation(row.cell.spread(figure), write, row.cell.estimated and key != "accuracy")

    return Column(
        key, "work>" if key == "task" else f"{key}>", lambda row: _spread(row.cell.spread(figure)), written
    )


CELL = Columns[_CellRow](
    *attributes("method", "setting"),
    Column("simulated", value=lambda row: row.grid.simulated),
    Column("estimated", value=lambda row: row.cell.estimated),
    Column("repeats", "runs>", lambda row: len(row.cell.repeats)),
    _mean("accuracy", lambda score: score.accuracy, lambda fraction: f"{fraction * 100:,.1f}%"),
    _mean("task", lambda score: score.task_tokens, short_count),
    _mean("tax", lambda score: score.tax_tokens, short_count),
    _mean("total", lambda score: score.total, short_count),
    _mean("tax_rate", lambda score: score.tax_rate, percent),
    Column("caveats", value=lambda row: row.grid.caveats),
)


def cell_rows(grid: Grid) -> list[_CellRow]:
    return [
        _CellRow(grid, method, setting, cell)
        for method, row in grid.cells.items()
        for setting, cell in row.items()
    ]


def mean_records(grid: Grid) -> list[Record]:
    return [
        {
            "method": method,
            "reference": reference,
            "simulated": grid.simulated,
            "estimated": grid.estimated(method) or grid.estimated(reference),
            "settings": means.settings,
            "accuracy_gain": _spread(means.accuracy_gain),
            "token_saving": _spread(means.token_saving),
            "caveats": grid.caveats,
        }
        for method in grid.cells
        for reference in grid.cells
        if method != reference and (means := grid.means(method, reference)).settings
    ]


def grid_tables(grid: Grid) -> Iterator[Table]:
    repeated = any(len(cell.repeats) > 1 for row in grid.cells.values() for cell in row.values())
    note = " ".join([_SPREAD_NOTE if repeated else "", *grid.caveats])
    # With one run per method in one setting, means would only repeat the tables of runs and pairs.
    averages = repeated or len(grid.settings) > 1
    if averages:
        yield _totals(grid, note)
        yield _rates(grid, note)
    yield _categories(grid)
    yield _stages(grid, note)
    if averages and len(grid.cells) > 1:
        note = (
            "Each row against each column, on the seeds that both finished. Each seed and setting weighs "
            f"alike here, where a verdict adds their tokens up. {note}"
        )
        yield _means(grid, "Mean accuracy gain, in points", lambda means: means.accuracy_gain, "", note)
        yield _means(grid, "Mean token saving", lambda means: means.token_saving, "%", note)


def _totals(grid: Grid, note: str) -> Table:
    rows = sorted(cell_rows(grid), key=lambda row: grid.settings.index(row.setting))
    shown = CELL.choose("setting", "method", "repeats", "accuracy", "task", "tax", "total")
    return shown.table("Accuracy and tokens by method", rows, note, grid.simulated)


def _rates(grid: Grid, note: str) -> Table:
    rates = {(row.method, row.setting): CELL["tax_rate"].text(row) for row in cell_rows(grid)}
    rows = [
        [method, *(rates.get((method, setting), UNDEFINED) for setting in grid.settings)]
        for method in grid.cells
    ]
    header = ("method", *(f"{setting}>" for setting in grid.settings))
    return Table("Tax rate by method", header, rows, note, grid.simulated)


def _categories(grid: Grid) -> Table:
    rows = []
    for method in grid.cells:
        breakdown = grid.breakdown(method)
        counts = [*(breakdown.tokens[each] for each in TAX_CATEGORIES), sum(breakdown.unused.values())]
        cells = [
            f"{short_count(count)} ({percent(breakdown.share_of([count]))})" if round(count) else ""
            for count in counts
        ]
        if any(cells):
            rows.append([method, *(about(cell, grid.estimated(method)) for cell in cells)])
    header = ("method", *(f"{category.value}>" for category in TAX_CATEGORIES), "unused>")
    note = "Tokens, and their share of the method's tax."
    if len(grid.settings) > 1:
        note += " They are summed over the settings."
    return Table("Tax by category and use", header, rows, note, grid.simulated)


def _stages(grid: Grid, note: str) -> Table:
    def tokens(method: str, setting: str, stage: tuple[str, Category]) -> str:
        cell = grid.cells[method].get(setting)
        return mean_and_deviation(cell.stage(stage), short_count, cell.estimated) if cell else UNDEFINED

    rows = [
        [
            method,
            readable(stage[0]),
            stage[1].capitalize(),
            *(tokens(method, setting, stage) for setting in grid.settings),
        ]
        for method in grid.cells
        for stage in grid.stages(method)
    ]
    rows = [row for row in rows if set(row[3:]) - {"0", UNDEFINED}]
    settings = grid.settings if len(grid.settings) > 1 else ["tokens"]
    header = ("method", "stage", "category", *(f"{setting}>" for setting in settings))
    return Table("Tax by stage", header, rows, note, grid.simulated)


def _means(grid: Grid, title: str, figure: Callable[[Means], Spread | None], unit: str, note: str) -> Table:
    def written(method: str, reference: str) -> str:
        spread = None if method == reference else figure(grid.means(method, reference))
        return mean_difference(spread, unit, unit and (grid.estimated(method) or grid.estimated(reference)))

    rows = [[method, *(written(method, reference) for reference in grid.cells)] for method in grid.cells]
    return Table(title, ("method", *(f"{name}>" for name in grid.cells)), rows, note, grid.simulated)
