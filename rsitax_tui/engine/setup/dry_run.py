"""Prepares a job as a real start does, and stops before the first file, sandbox or model call."""

import contextlib
import os
from dataclasses import dataclass, replace
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.core.state import State
from rsitax_tui.engine.jobs import Job
from rsitax_tui.engine.setup.planned import count_updates, planned_runs
from rsitax_tui.engine.setup.prepare import Preparation
from rsitax_tui.engine.setup.prepared import PreparedRun
from rsitax_tui.engine.setup.resources import ResourceCache, RunResources
from rsitax_tui.engine.setup.shared_budget import SharedBudget
from rsitax_tui.ledger.expectation import PlannedRun
from rsitax_tui.methods.registry import FoundMethod


class _WithoutSandboxes(ResourceCache):
    async def resources(
        self, spec: RunSpec, method: FoundMethod, state: State, *, is_new: bool
    ) -> RunResources:
        """For a new run the first sandbox would start here, which may pull an image."""
        return await super().resources(spec, method, state, is_new=False)


@dataclass(frozen=True)
class CheckedJob:
    planned: list[PlannedRun]
    warnings: list[str]
    default_budget: SharedBudget | None


async def check(job: Job) -> CheckedJob:
    """What would run, and under which budget. Raises the InputError that a real start would."""
    async with contextlib.AsyncExitStack() as stack:
        cache = _WithoutSandboxes(lambda line: None)
        stack.push_async_callback(cache.close)
        preparation = Preparation(job, cache, stack.enter_context(contextlib.ExitStack()))
        prepared = await preparation.all()
    planned, warnings, default = [], [], None
    for ready, rough in zip(prepared, planned_runs(job), strict=True):
        if isinstance(ready, PreparedRun):
            _require_room_for(ready.path)
            planned.append(_exactly(rough, ready))
            warnings += [notice.text for notice in ready.notices if notice.kind == "warning"]
            default = ready.budget if ready.budget.is_default else default
    return CheckedJob(planned, list(dict.fromkeys(warnings)), default)


def _exactly(rough: PlannedRun, ready: PreparedRun) -> PlannedRun:
    """An opened model knows its listed price, and a loaded stream which tasks are skipped."""
    models = ready.resources.models
    priced = replace(
        rough, price=models["agent"].price, update_price=models.get("update", models["agent"]).price
    )
    if not ready.is_new:
        return priced
    lengths = [len(chain.tasks) for chain in ready.resources.stream.chains]
    return replace(
        priced, tasks=sum(lengths), updates=count_updates(lengths, ready.resources.method, ready.spec)
    )


def _require_room_for(path: Path) -> None:
    folder = next(parent for parent in path.parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        raise InputError(f"{path} cannot be written: {folder} is no folder that you may write to.")
