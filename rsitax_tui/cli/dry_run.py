"""`--dry-run`, of `run` and of `sweep`."""

import asyncio
import contextlib
import sys
from collections.abc import Sequence

from rsitax_tui.cli.messages import say
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.options import CAPS, cap_of
from rsitax_tui.engine.jobs import Job
from rsitax_tui.engine.setup.dry_run import check
from rsitax_tui.engine.setup.planned import planned_runs, precedents
from rsitax_tui.ledger.expectation import PlannedRun
from rsitax_tui.reports.expected import cost_table


def dry_run(job: Job) -> int:
    try:
        # Standard output is the table's alone, whatever a library or a user's method prints.
        with contextlib.redirect_stdout(sys.stderr):
            checked = asyncio.run(check(job))
    except InputError:
        # Someone who has yet to get a key or fetch a stream wants to know the cost first.
        with contextlib.suppress(InputError):
            _print_cost(job, planned_runs(job))
        raise
    default = checked.default_budget
    _print_cost(
        job.model_copy(update=default.model_dump(include=set(CAPS))) if default else job, checked.planned
    )
    if default and default.announcement:
        say(default.announcement)
    for warning in checked.warnings:
        say(f"Warning: {warning}")
    say("Everything is ready. No model was called, so a wrong key shows only in a real run.")
    return 0


def _print_cost(job: Job, planned: Sequence[PlannedRun]) -> None:
    if left := [run for run in planned if run.tasks]:
        tokens, usd = cap_of(job.max_tokens), cap_of(job.max_usd)
        table = cost_table(left, precedents(job.folder), job.parallel, tokens, usd)
        print(table, end="\n\n", flush=True)
