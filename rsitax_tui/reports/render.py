"""A report on some runs, in any of its formats."""

import json
from collections.abc import Sequence

from rsitax_tui.ledger.run import Run
from rsitax_tui.reports.comparison_tables import comparison_report
from rsitax_tui.reports.records import report_record
from rsitax_tui.reports.run_tables import run_report
from rsitax_tui.reports.spreadsheet import as_csv
from rsitax_tui.reports.writers import as_latex, as_markdown, as_text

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


def render(runs: Sequence[Run], format: str = "table", *, several: bool = False) -> str:
    """Ends with a line feed. `several` gives even one run the JSON shape of several, as for a folder."""
    if format == "json":
        return as_json(report_record(runs, several=several or len(runs) > 1))
    if format == "csv":
        return as_csv(runs)
    report = comparison_report(runs) if len(runs) > 1 else run_report(runs[0])
    if format == "html":
        # Jinja takes as long to import as a small run takes to open.
        from rsitax_tui.reports.page.html import as_html

        return as_html(runs, report)
    return _WRITERS[format](report)


def as_json(record: object) -> str:
    """All ASCII, so that no text in it can steer the terminal that shows it."""
    return json.dumps(record, indent=2) + "\n"
