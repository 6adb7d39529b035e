"""The paper's tables, for a grid of runs."""

from collections.abc import Callable, Iterator

from rsitax_tui.core.categories import TAX_CATEGORIES, Category
from rsitax_tui.core.figures import UNDEFINED, percent, short_count
from rsitax_tui.ledger.inference import Spread
from rsitax_tui.ledger.study import Means, Study
from rsitax_tui.reports.tables import Table, marked, signed

_SPREAD_NOTE = "Means over seeds and task orders, ± their standard deviation."


def study_tables(study: Study) -> Iterator[Table]:
    repeated = any(len(cell.repeats) > 1 for row in study.cells.values() for cell in row.values())
    note = _SPREAD_NOTE * repeated
    # With one run per method in one setting, means would only repeat the tables of runs and pairs.
    averages = repeated or len(study.settings) > 1
    if averages:
        yield _totals(study, note)
        yield _rates(study, note)
    yield _categories(study)
    yield _stages(study, note)
    if averages and len(study.cells) > 1:
        note = f"Each row against each column, with every setting weighing the same. {note}"
        yield _means(study, "Mean accuracy gain, in points", lambda means: means.accuracy_gain, "", note)
        yield _means(study, "Mean token saving", lambda means: means.token_saving, "%", note)


def _written(spread: Spread | None, write: Callable[[float], str], estimated: bool = False) -> str:
    if spread is None:
        return UNDEFINED
    return marked(write(spread.mean), estimated) + (f" ± {write(spread.sd)}" if spread.sd else "")


def _tenths(fraction: float) -> str:
    return f"{fraction * 100:,.1f}%"


def _totals(study: Study, note: str) -> Table:
    rows = [
        [
            setting,
            method,
            str(len(cell.repeats)),
            _written(cell.spread(lambda score: score.accuracy), _tenths),
            _written(cell.spread(lambda score: score.task_tokens), short_count, cell.estimated),
            _written(cell.spread(lambda score: score.tax_tokens), short_count, cell.estimated),
            _written(cell.spread(lambda score: score.total), short_count, cell.estimated),
        ]
        for setting in study.settings
        for method, row in study.cells.items()
        if (cell := row.get(setting))
    ]
    header = ("setting", "method", "runs>", "accuracy>", "task>", "tax>", "total>")
    return Table("Accuracy and tokens by method", header, rows, note, study.simulated)


def _rates(study: Study, note: str) -> Table:
    def rate(method: str, setting: str) -> str:
        cell = study.cells[method].get(setting)
        return (
            _written(cell.spread(lambda score: score.tax_rate), percent, cell.estimated)
            if cell
            else UNDEFINED
        )

    rows = [[method, *(rate(method, setting) for setting in study.settings)] for method in study.cells]
    header = ("method", *(f"{setting}>" for setting in study.settings))
    return Table("Tax rate by method", header, rows, note, study.simulated)


def _categories(study: Study) -> Table:
    rows = []
    for method in study.cells:
        breakdown, estimated = study.breakdown(method), study.estimated(method)
        parts = {"all": breakdown.tokens, "used": breakdown.used, "unused": breakdown.unused}
        for name, tokens in parts.items():
            cells = [
                f"{short_count(count)} ({percent(breakdown.share_of([count]))})" if round(count) else ""
                for count in (*(tokens[category] for category in TAX_CATEGORIES), sum(tokens.values()))
            ]
            if any(cells):
                rows.append([method, name, *(cell and "~" * estimated + cell for cell in cells)])
    header = ("method", "part", *(f"{category.capitalize()}>" for category in TAX_CATEGORIES), "tax>")
    note = "Summed over the settings. Shares are of the method's whole tax."
    return Table("Tax by category and use", header, rows, note, study.simulated)


def _stages(study: Study, note: str) -> Table:
    def tokens(method: str, setting: str, stage: tuple[str, Category]) -> str:
        cell = study.cells[method].get(setting)
        return _written(cell.stage(stage), short_count, cell.estimated) if cell else UNDEFINED

    rows = [
        [
            method,
            stage[0],
            stage[1].capitalize(),
            *(tokens(method, setting, stage) for setting in study.settings),
        ]
        for method in study.cells
        for stage in study.stages(method)
    ]
    settings = study.settings if len(study.settings) > 1 else ["tokens"]
    header = ("method", "stage", "category", *(f"{setting}>" for setting in settings))
    return Table("Tax by stage", header, rows, note, study.simulated)


def _means(study: Study, title: str, figure: Callable[[Means], Spread | None], unit: str, note: str) -> Table:
    def written(method: str, reference: str) -> str:
        spread = figure(study.means(method, reference))
        if method == reference or spread is None:
            return UNDEFINED
        value = round(spread.mean * 100, 1)
        estimated = unit and (study.estimated(method) or study.estimated(reference))
        text = marked(signed(f"{abs(value):,.1f}{unit}", value), estimated)
        return f"{text} ± {spread.sd * 100:,.1f}" if spread.sd else text

    rows = [[method, *(written(method, reference) for reference in study.cells)] for method in study.cells]
    return Table(title, ("method", *(f"{name}>" for name in study.cells)), rows, note, study.simulated)
