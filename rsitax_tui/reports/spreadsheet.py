"""One table of the JSON report as CSV, with raw numbers."""

import csv
import io
import re
from collections.abc import Iterator, Sequence

from rsitax_tui.core.text import one_line
from rsitax_tui.ledger.labels import variant_labels
from rsitax_tui.ledger.run import Run
from rsitax_tui.reports.records import Record, listing_record, report_record, run_record

_ACROSS_RUNS = ("comparisons", "cells", "means")
_RUN_COLUMNS = ("stream", "backbone", "method", "simulated", "seed")
_FORMULA = re.compile(r"(^|; ?)(?=\"?[=+@-])")


def as_csv(runs: Sequence[Run], rows: str = "runs") -> str:
    """`rows` is `runs`, or the name of a list in the JSON report."""
    flat = [dict(_flattened(record)) for record in _records(runs, rows)]
    text = io.StringIO()
    if flat:
        writer = csv.DictWriter(text, list(flat[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(flat)
    return text.getvalue()


def _records(runs: Sequence[Run], rows: str) -> list[Record]:
    if rows == "runs":
        labels = variant_labels(runs)
        return [{"label": label, **listing_record(run)} for label, run in zip(labels, runs, strict=True)]
    if rows in _ACROSS_RUNS:
        return list(report_record(runs, several=True)[rows])
    return [
        {"run": record["id"], **{name: record[name] for name in _RUN_COLUMNS}, **row}
        for record in map(run_record, runs)
        for row in record[rows]
    ]


def _flattened(record: Record, prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}_")
        else:
            yield prefix + name, _cell(" ".join(map(str, value)) if isinstance(value, list) else value)


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    # A spreadsheet runs a cell that starts like a formula, also after a semicolon where that parts cells.
    return _FORMULA.sub(r"\1'", one_line(value))
