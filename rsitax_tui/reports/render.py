"""A report on some runs, or the list of saved runs, in any format."""

import json
from collections.abc import Iterable, Sequence

from rsitax_tui.ledger.run import Run
from rsitax_tui.reports.comparison_tables import comparison_report
from rsitax_tui.reports.flat import as_csv
from rsitax_tui.reports.latex import as_latex
from rsitax_tui.reports.records import FORMAT, comparison_record, run_record
from rsitax_tui.reports.run_columns import IN_LISTING, RUN
from rsitax_tui.reports.run_tables import run_report
from rsitax_tui.reports.tables import Report, as_markdown, as_text, text_table

SUFFIXES = {
    "table": ".txt",
    "json": ".json",
    "csv": ".csv",
    "markdown": ".md",
    "latex": ".tex",
    "html": ".html",
}
"""Each format, and how its files are named."""

_WRITERS = {"table": as_text, "markdown": as_markdown, "latex": as_latex}


def render(
    runs: Sequence[Run],
    format: str = "table",
    *,
    several: bool = False,
    tasks_per_month: int | None = None,
    baseline: Run | None = None,
) -> str:
    """Ends with a line feed. `several` gives even one run the JSON shape of several, as for a folder."""
    if format == "json":
        is_one = len(runs) == 1 and not several
        return as_json(run_record(runs[0]) if is_one else comparison_record(runs, baseline))
    if format == "csv":
        return as_csv(runs)
    return written(report_on(runs, tasks_per_month, baseline), runs, format)


def written(report: Report, runs: Sequence[Run], format: str) -> str:
    """In one of the formats for people."""
    if format == "html":
        # Jinja takes as long to import as a small run takes to open.
        from rsitax_tui.reports.page.html import as_html

        return as_html(runs, report)
    return _WRITERS[format](report)


def report_on(runs: Sequence[Run], tasks_per_month: int | None, baseline: Run | None = None) -> Report:
    if len(runs) > 1:
        return comparison_report(runs, tasks_per_month, baseline)
    return run_report(runs[0], tasks_per_month)


def listing(runs: Iterable[Run], format: str) -> str:
    """Takes the runs one at a time, so that a large library need not fit in memory."""
    if format == "json":
        return as_json({"format": FORMAT, "runs": RUN.records(runs)})
    table = IN_LISTING.table("", runs)
    return text_table(table) + "\n" if table.rows else "No saved runs. Start one with: rsitax-tui demo\n"


def as_json(record: object) -> str:
    """All ASCII, so that no text in it can steer the terminal that shows it."""
    return json.dumps(record, indent=2) + "\n"
