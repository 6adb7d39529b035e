"""The lists of the JSON report as flat rows with raw numbers, for a notebook or as CSV."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence

from rsitax_tui.core.text import one_line
from rsitax_tui.ledger.labels import variant_labels
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.study import Study
from rsitax_tui.reports.columns import Record
from rsitax_tui.reports.records import ACROSS_RUNS, call_records, provenance_record
from rsitax_tui.reports.run_columns import RUN
from rsitax_tui.reports.run_lists import LISTS

_OF_ITS_RUN = RUN.choose("stream", "backbone", "agent", "method", "simulated", "seed")
# Their keys differ from run to run, so each stays one column.
_KEPT_WHOLE = ("parameters", "versions")
_FORMULA = re.compile(r"(^|; ?)(?=\"?[=+@-])")


def flat_rows(runs: Sequence[Run], kind: str, baseline: Run | None = None) -> list[Record]:
    """`kind` is `runs`, `calls`, or the name of a list in the JSON report."""
    return [dict(_flattened(record)) for record in _records(runs, kind, baseline)]


def _records(runs: Sequence[Run], kind: str, baseline: Run | None) -> Iterator[Record]:
    if kind in ACROSS_RUNS:
        yield from ACROSS_RUNS[kind](Study(runs, baseline))
        return
    for label, run in zip(variant_labels(runs), runs, strict=True):
        if kind == "runs":
            yield {"label": label, **RUN.record(run), **provenance_record(run)}
            continue
        identity = {"run": run.id, **_OF_ITS_RUN.record(run)}
        for row in call_records(run) if kind == "calls" else LISTS[kind](run):
            yield {**identity, **row, "label": label, "parameters": run.method.parameters}


def _flattened(record: Record, prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in record.items():
        if isinstance(value, dict) and name not in _KEPT_WHOLE:
            yield from _flattened(value, f"{prefix}{name}_")
        elif name.endswith("_interval") and prefix != "checks_":
            yield from zip(
                (f"{prefix}{name}_low", f"{prefix}{name}_high"), value or (None, None), strict=True
            )
        else:
            yield prefix + name, value


def as_csv(runs: Sequence[Run], kind: str = "runs", baseline: Run | None = None) -> str:
    return csv_of(flat_rows(runs, kind, baseline))


def csv_of(rows: Sequence[Record]) -> str:
    text = io.StringIO()
    if rows:
        columns = dict.fromkeys(name for row in rows for name in row)
        writer = csv.DictWriter(text, list(columns), lineterminator="\n")
        writer.writeheader()
        writer.writerows({name: _cell(value) for name, value in row.items()} for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, dict):
        value = json.dumps(value)
    elif isinstance(value, list):
        if not any(isinstance(item, str) for item in value):
            return " ".join(map(str, value))
        value = " ".join(value)
    if not isinstance(value, str):
        return value
    # A spreadsheet runs a cell that starts like a formula, also after a semicolon where that parts cells.
    return _FORMULA.sub(r"\1'", one_line(value))
