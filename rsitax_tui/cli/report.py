"""`report` and `list`."""

import argparse
import sys
from collections.abc import Iterable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from rsitax_tui.cli.messages import say
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import recorded_runs, typed_path
from rsitax_tui.journal.library import find_runs, saved_runs
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ledger.run import Run
from rsitax_tui.reports.flat import as_csv
from rsitax_tui.reports.render import TASKS_PER_MONTH, listing, render, report_on
from rsitax_tui.reports.tables import latex_table


def report(args: argparse.Namespace) -> int:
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


def _write_figures(runs: Sequence[Run], folder: Path) -> None:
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


def list_runs(args: argparse.Namespace) -> int:
    _print(listing(_readable(recorded_runs() if args.recorded else saved_runs()), args.format))
    return 0


def _readable(paths: Iterable[Path]) -> Iterator[Run]:
    """One damaged file must not hide the others."""
    for path in paths:
        try:
            yield open_run(path)
        except InputError as error:
            say(f"Left out: {error}")


def _print(text: str) -> None:
    """As UTF-8 whatever the locale, since a page or a table is often sent on to a file."""
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode(errors="replace"))
