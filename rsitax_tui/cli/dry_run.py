"""`--dry-run`, of `run` and of `sweep`."""

import asyncio
import contextlib
import sys
from collections.abc import Sequence

from rsitax_tui.cli.messages import say
from rsitax_tui.core.errors import InputError
from rsitax_tui.engine.jobs import Job
from rsitax_tui.engine.setup.dry_run import check
from rsitax_tui.engine.setup.planned import planned_runs, precedents
from rsitax_tui.ledger.expectation import PlannedRun
from rsitax_tui.reports.expected import cost_table


def dry_run(job: Job) -> int:
    try:
        # Standard output is the table's alone, whatever a library or a user's method prints.
        with contextlib.redirect_stdout(sys.stderr):
            planned, warnings = asyncio.run(check(job))
    except InputError:
        # Someone who has yet to get a key or fetch a stream wants to know the cost first.
        with contextlib.suppress(InputError):
            _print_cost(job, planned_runs(job))
        raise
    _print_cost(job, planned)
    for warning in warnings:
        say(f"Warning: {warning}")
    say("Everything is ready. No model was called, so a wrong key shows only in a real run.")
    return 0


def _print_cost(job: Job, planned: Sequence[PlannedRun]) -> None:
    if left := [run for run in planned if run.tasks]:
        table = cost_table(left, precedents(job.folder), job.parallel, job.max_tokens, job.max_usd)
        print(table, end="\n\n", flush=True)
