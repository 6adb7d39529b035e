"""The list of saved runs."""

from collections.abc import Iterable
from datetime import datetime

from rsitax_tui.core.figures import percent, short_count
from rsitax_tui.ledger.run import Run
from rsitax_tui.reports.records import FORMAT, listing_record
from rsitax_tui.reports.render import as_json
from rsitax_tui.reports.tables import Table, marked, usd_text
from rsitax_tui.reports.writers import text_table

_HEADER = (
    "id",
    "started",
    "method",
    "stream",
    "backbone",
    "solved>",
    "tokens>",
    "tax>",
    "dollars>",
    "status",
)


def listing(runs: Iterable[Run], format: str) -> str:
    """Takes the runs one at a time, so that a large library need not fit in memory."""
    if format == "json":
        return as_json({"format": FORMAT, "runs": [listing_record(run) for run in runs]})
    rows = [_row(run) for run in runs]
    if not rows:
        return "No saved runs. Start one with: rsitax-tui demo\n"
    return text_table(Table("", _HEADER, rows)) + "\n"


def _row(run: Run) -> list[str]:
    estimated = run.spend.estimated
    return [
        run.id,
        datetime.fromtimestamp(run.started_at).strftime("%Y-%m-%d %H:%M"),
        run.method.label + (" (fork)" if run.fork else ""),
        run.stream,
        "SIMULATED" if run.simulated else run.backbone,
        f"{run.solved}/{run.done}",
        marked(short_count(run.spend.tokens), estimated),
        marked(percent(run.tax_rate), estimated),
        "" if run.usd is None else usd_text(run.usd, estimated),
        run.status if run.status == "finished" else f"{run.status} at {run.done}/{len(run.tasks)}",
    ]
