"""`report` and `list`."""

import argparse
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import recorded_runs, typed_path

if TYPE_CHECKING:
    from rsitax_tui.ledger.run import Run

FORMATS = ("table", "json", "csv", "markdown", "latex", "html")
ROWS = (
    *("runs", "tasks", "calls", "updates", "stages", "categories", "artifacts", "learning_curve"),
    *("verdicts", "comparisons", "cells", "means", "skills", "parts"),
)
_SPELLINGS = {"md": "markdown", "tex": "latex"}


def register(commands: "argparse._SubParsersAction[Any]") -> None:
    summary = "print the figures of one run, or compare several"
    report = commands.add_parser("report", help=summary, description=f"{summary.capitalize()}.")
    report.add_argument(
        "runs", nargs="+", metavar="RUN", help="a run file, a saved run's id or name, or a folder of runs"
    )
    report.add_argument("--format", type=_format, choices=FORMATS, default="table", help="default: table")
    report.add_argument("--rows", type=str.lower, choices=ROWS, help="what a row of CSV is (default: runs)")
    report.add_argument(
        "--table", metavar="NAME", help="print only this LaTeX table, such as verdicts or runs"
    )
    report.add_argument("--caption", metavar="TEXT", help="that table's caption")
    report.add_argument("--label", type=_label, help="that table's label, such as tab:verdicts")
    report.add_argument(
        "--figures", metavar="DIR", type=typed_path, help="also write figures for a paper, as PDF and SVG"
    )
    report.add_argument(
        "--tasks-per-month", metavar="N", type=_tasks, help="for the cost of a month (default: 1000)"
    )
    report.set_defaults(handler=_report)

    saved = commands.add_parser("list", help="list saved runs", description="List saved runs, newest first.")
    saved.add_argument("--format", type=_format, choices=FORMATS[:2], default="table", help="default: table")
    saved.add_argument("--recorded", action="store_true", help="list the recordings of a real model instead")
    saved.set_defaults(handler=_list)


def _format(name: str) -> str:
    return _SPELLINGS.get(name.lower(), name.lower())


def _label(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9:._-]+", text):
        raise argparse.ArgumentTypeError("use only letters, digits and : . _ -")
    return text


def _tasks(text: str) -> int:
    if not re.fullmatch(r"[1-9]\d{0,2}(,\d{3}){1,3}|[1-9]\d{0,11}", text):
        raise argparse.ArgumentTypeError("write a whole number of tasks, such as 5000")
    return int(text.replace(",", ""))


def _report(args: argparse.Namespace) -> int:
    from rsitax_tui.journal.library import find_runs
    from rsitax_tui.ledger.loading import open_run
    from rsitax_tui.reports.flat import as_csv
    from rsitax_tui.reports.render import TASKS_PER_MONTH, render, report_on
    from rsitax_tui.reports.tables import latex_table

    if args.rows and args.format != "csv":
        raise InputError("--rows chooses the table of a CSV report. Add --format csv.")
    if args.table is not None and args.format != "latex":
        raise InputError("--table chooses the table of a LaTeX report. Add --format latex.")
    if args.table is None and (args.caption or args.label):
        raise InputError("A caption and a label belong to one table. Add --format latex --table NAME.")
    runs = [open_run(path) for path in find_runs(args.runs)]
    month = args.tasks_per_month or TASKS_PER_MONTH
    if args.table is not None:
        table = report_on(runs, month).table(args.table)
        text = latex_table(table, args.caption, args.label or f"tab:{table.name}") + "\n"
    elif args.rows:
        text = as_csv(runs, args.rows)
    else:
        several = len(args.runs) > 1 or typed_path(args.runs[0]).is_dir()
        text = render(runs, args.format, several=several, tasks_per_month=month)
    if args.figures:
        _write_figures(runs, args.figures)
    _print(text)
    return 0


def _write_figures(runs: Sequence["Run"], folder: Path) -> None:
    from importlib.util import find_spec

    from rsitax_tui.cli.messages import say

    if not find_spec("matplotlib"):
        raise InputError("--figures needs matplotlib. Install it with: pip install 'rsitax-tui[figures]'")
    from rsitax_tui.reports.figures import figure_files

    if not (files := figure_files(runs)):
        raise InputError("These runs give no figure yet. Compare at least two, or let more tasks end.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, picture in files.items():
            (folder / name).write_bytes(picture)
    except OSError as error:
        raise InputError(f"{error.filename or folder} cannot be written: {error.strerror}.") from None
    say(f"Wrote {', '.join(files)} to {folder}.")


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
