"""`--dry-run`: makes a real start's checks and prints the cost, but writes no file and calls no model."""

import asyncio
import contextlib
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rsitax_tui.cli.messages import say
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.options import cap_of
from rsitax_tui.engine.exits import FINISHED
from rsitax_tui.engine.jobs import Fork, Job, Resume
from rsitax_tui.engine.setup.plan import NewRun, plan, workload_of
from rsitax_tui.engine.setup.prepare import preparing
from rsitax_tui.engine.setup.prepared import AlreadyFinished, PreparedRun
from rsitax_tui.engine.setup.shared_budget import SharedBudget
from rsitax_tui.journal.library import saved_runs
from rsitax_tui.ledger.estimate import Workload, estimate_cost, read_runs
from rsitax_tui.reports.estimate import cost_table


def dry_run(job: Job) -> int:
    # Standard output is the table's alone, whatever a library or a user's method prints.
    with contextlib.redirect_stdout(sys.stderr):
        planned = plan(job)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            prepared = asyncio.run(_prepared(job))
        ready = [run for run in prepared if isinstance(run, PreparedRun)]
        for run in ready:
            _require_room_for(run.path)
    except InputError:
        # Someone who has yet to get a key or fetch a stream wants to know the cost first.
        with contextlib.suppress(InputError):
            _print_cost(job, list(map(workload_of, planned)), job)
        raise
    pairs = zip(planned, prepared, strict=True)
    workloads = [_exact_workload(entry, run) for entry, run in pairs if isinstance(run, PreparedRun)]
    default = next((run.budget for run in ready if run.budget.is_default), None)
    _print_cost(job, workloads, default or job)
    if default and default.announcement:
        say(default.announcement)
    warnings = [notice.text for run in ready for notice in run.notices if notice.kind == "warning"]
    for warning in dict.fromkeys(warnings):
        say(f"Warning: {warning}")
    say("Everything is ready. No model was called, so a wrong key shows only in a real run.")
    return FINISHED


async def _prepared(job: Job) -> list[PreparedRun | AlreadyFinished]:
    async with preparing(job, lambda line: None, starts_sandboxes=False) as prepared:
        return prepared


def _require_room_for(path: Path) -> None:
    folder = next(parent for parent in path.parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        raise InputError(f"{path} cannot be written: {folder} is no folder that you may write to.")


def _exact_workload(entry: NewRun | Resume | Fork, run: PreparedRun) -> Workload:
    """An opened model knows its listed price, and a loaded stream which tasks are skipped."""
    models = run.resources.models
    workload = workload_of(entry, [len(chain.tasks) for chain in run.resources.stream.chains])
    updater = models.get("update", models["agent"])
    return replace(workload, price=models["agent"].price, update_price=updater.price)


def _print_cost(job: Job, workloads: Sequence[Workload], budget: Job | SharedBudget) -> None:
    saved = read_runs([*(saved_runs(job.folder) if job.folder else ()), *saved_runs()])
    if estimates := [estimate_cost(workload, saved) for workload in workloads if workload.tasks]:
        table = cost_table(estimates, cap_of(budget.max_tokens), cap_of(budget.max_usd))
        print(table, end="\n\n", flush=True)
