"""`report` and `list`."""

import argparse
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import recorded_runs, typed_path

if TYPE_CHECKING:
    from rsitax_tui.ledger.run import Run

FORMATS = ("table", "json", "csv", "markdown", "latex", "html")
ROWS = ("runs", "tasks", "updates", "stages", "categories", "artifacts", "comparisons", "cells", "means")
_SPELLINGS = {"md": "markdown", "tex": "latex"}


def register(commands: "argparse._SubParsersAction[Any]") -> None:
    summary = "print the figures of one run, or compare several"
    report = commands.add_parser("report", help=summary, description=f"{summary.capitalize()}.")
    report.add_argument(
        "runs", nargs="+", metavar="RUN", help="a run file, a saved run's id, or a folder of runs"
    )
    report.add_argument("--format", type=_format, choices=FORMATS, default="table", help="default: table")
    report.add_argument("--rows", type=str.lower, choices=ROWS, help="what a row of CSV is (default: runs)")
    report.set_defaults(handler=_report)

    saved = commands.add_parser("list", help="list saved runs", description="List saved runs, newest first.")
    saved.add_argument("--format", type=_format, choices=FORMATS[:2], default="table", help="default: table")
    saved.add_argument("--recorded", action="store_true", help="list the recordings of a real model instead")
    saved.set_defaults(handler=_list)


def _format(name: str) -> str:
    return _SPELLINGS.get(name.lower(), name.lower())


def _report(args: argparse.Namespace) -> int:
    from rsitax_tui.journal.library import find_runs
    from rsitax_tui.ledger.loading import open_run
    from rsitax_tui.reports.flat import as_csv
    from rsitax_tui.reports.render import render

    if args.rows and args.format != "csv":
        raise InputError("--rows chooses the table of a CSV report. Add --format csv.")
    runs = [open_run(path) for path in find_runs(args.runs)]
    several = len(args.runs) > 1 or typed_path(args.runs[0]).is_dir()
    _print(as_csv(runs, args.rows) if args.rows else render(runs, args.format, several=several))
    return 0


def _list(args: argparse.Namespace) -> int:
    from rsitax_tui.journal.library import saved_runs
    from rsitax_tui.reports.render import listing

    _print(listing(_readable(recorded_runs() if args.recorded else saved_runs()), args.format))
    return 0


def _readable(paths: Iterable[Path]) -> Iterator["Run"]:
    """One damaged file must not hide the others."""
    from rsitax_tui.cli.messages import say
    from rsitax_tui.ledger.loading import open_run

    for path in paths:
        try:
            yield open_run(path)
        except InputError as error:
            say(f"Left out: {error}")


def _print(text: str) -> None:
    """As UTF-8 whatever the locale, since a page or a table is often sent on to a file."""
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode(errors="replace"))
