"""`report` and `list`."""

import argparse
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from rsitax_tui.cli.messages import say
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import recorded_runs, typed_path
from rsitax_tui.engine.exits import FINISHED, FOUND_WORSE
from rsitax_tui.journal.library import find_runs, saved_runs
from rsitax_tui.ledger.labels import find_baseline
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.study import Study
from rsitax_tui.reports.exports import export_figures
from rsitax_tui.reports.flat import as_csv
from rsitax_tui.reports.latex import latex_table
from rsitax_tui.reports.render import listing, render, report_on
from rsitax_tui.reports.verdicts import VerdictText, verdict_texts


def report(args: argparse.Namespace) -> int:
    if args.rows and args.format != "csv":
        raise InputError("--rows chooses the table of a CSV report. Add --format csv.")
    if args.table is not None and args.format != "latex":
        raise InputError("--table chooses the table of a LaTeX report. Add --format latex.")
    if args.table is None and (args.caption or args.label):
        raise InputError("A caption and a label belong to one table. Add --format latex --table NAME.")
    runs = [open_run(path) for path in find_runs(args.runs)]
    baseline = None if args.baseline is None else find_baseline(runs, args.baseline)
    month = args.tasks_per_month
    if args.table is not None:
        table = report_on(runs, month, baseline).table(args.table)
        text = latex_table(table, args.caption, args.label or f"tab:{table.name}") + "\n"
    elif args.rows:
        text = as_csv(runs, args.rows, baseline)
    else:
        several = len(args.runs) > 1 or typed_path(args.runs[0]).is_dir()
        text = render(runs, args.format, several=several, tasks_per_month=month, baseline=baseline)
    if args.figures:
        say(f"Wrote {', '.join(export_figures(runs, args.figures))} to {args.figures}.")
    _print(text)
    return _status_under(args.fail_on, Study(runs, baseline)) if args.fail_on else FINISHED


def _status_under(conditions: Sequence[str], study: Study) -> int:
    """With nothing to judge it raises, so that a broken job is never taken for a passed one."""
    texts = [text for text in verdict_texts(study) if text.tested]
    if not texts:
        raise InputError(
            "--fail-on needs a verdict, but these runs hold no two methods that can be compared."
        )
    if "checks" in conditions and not any(check.tasks for text in texts for check in text.checks):
        raise InputError("--fail-on checks needs a check that counts in some task. See `run --check`.")
    faults = [
        f"--fail-on {condition}: {text.title} {fault}."
        for text in texts
        for condition, fault in _faults(text)
        if condition in conditions
    ]
    for fault in faults:
        say(fault)
    return FOUND_WORSE if faults else FINISHED


def _faults(text: VerdictText) -> Iterator[tuple[str, str]]:
    verdict = text.verdict
    saving = verdict.usd_saving or verdict.saving
    if verdict.finding == "worse":
        yield "worse", "is less accurate"
    if saving and saving.sign < 0 and verdict.finding != "better":
        yield "costlier", "costs more, and is not found more accurate"
    for check in text.checks:
        if check.findings.finding == "worse":
            yield "checks", f"passes {check.name} less often"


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
