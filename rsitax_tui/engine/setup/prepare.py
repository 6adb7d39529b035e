"""Turns a job's plan into runs that are ready to go. Everything is checked before any file is written."""

import contextlib
import shlex
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import typed_path
from rsitax_tui.core.options import CAPS
from rsitax_tui.core.place import START, Place
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.core.state import State
from rsitax_tui.core.text import plain_key
from rsitax_tui.engine.history import REDO, RELEASE, History
from rsitax_tui.engine.jobs import Fork, Job, Resume
from rsitax_tui.engine.release import release_digest
from rsitax_tui.engine.setup.budgets import require_prices, with_budgets
from rsitax_tui.engine.setup.given import given_state
from rsitax_tui.engine.setup.plan import NewRun, method_info, plan, spec_in_job
from rsitax_tui.engine.setup.prepared import AlreadyFinished, PreparedRun
from rsitax_tui.engine.setup.provenance import (
    changed_models,
    changes_since,
    departures,
    run_started,
)
from rsitax_tui.engine.setup.resources import ResourceCache, RunResources
from rsitax_tui.engine.setup.shared_budget import SharedBudget
from rsitax_tui.engine.setup.trust import is_own, needs_trust, reach_of
from rsitax_tui.journal.events import (
    Event,
    Noticed,
    RunForked,
    ValueRecorded,
)
from rsitax_tui.journal.library import library_path, new_race_name, new_run_id, shared_reference
from rsitax_tui.journal.reader import LOG_MISSING, Journal
from rsitax_tui.journal.upgrade import had_harness_trial
from rsitax_tui.journal.writer import JournalWriter, refuse_to_overwrite
from rsitax_tui.ledger.loading import load_run
from rsitax_tui.methods.registry import FoundMethod, find_method
from rsitax_tui.sandboxes.jail import open_jail
from rsitax_tui.sandboxes.protocol import Progress

_NO_ISOLATION = (
    "The host sandbox isolates nothing: the model's commands run as you, "
    "and can reach your files, your network and the hidden tests."
)


@contextlib.asynccontextmanager
async def preparing(
    job: Job, progress: Progress, *, starts_sandboxes: bool = True
) -> AsyncIterator[list[PreparedRun | AlreadyFinished]]:
    """One entry for each of the job's orders. Raises InputError.

    Whatever was opened is closed on leaving, whether or not the job went ahead.
    """
    async with contextlib.AsyncExitStack() as stack:
        cache = ResourceCache(progress)
        stack.push_async_callback(cache.close)
        writers = stack.enter_context(contextlib.ExitStack())
        yield await _Preparation(job, cache, writers, starts_sandboxes).all()


@dataclass
class _Preparation:
    job: Job
    cache: ResourceCache
    writers: contextlib.ExitStack
    """Closes every run file that was opened."""
    starts_sandboxes: bool
    """A new run's first sandbox starts early, which may pull an image."""

    async def all(self) -> list[PreparedRun | AlreadyFinished]:
        planned = plan(self.job)
        # A race is resumed by its name, as a sweep is by its folder.
        is_race = sum(isinstance(entry, NewRun) for entry in planned) > 1 and not self.job.folder
        race_name = new_race_name() if is_race else None
        prepared: list[PreparedRun | AlreadyFinished] = []
        for entry in planned:
            match entry:
                case NewRun():
                    prepared.append(await self._start(entry, race_name))
                case Resume():
                    prepared.append(await self._resume(entry))
                case Fork():
                    prepared.append(await self._fork(entry))
        await self.cache.until_loaded()
        ready = [run for run in prepared if isinstance(run, PreparedRun)]
        finished = [run.path for run in prepared if isinstance(run, AlreadyFinished)]
        ready = [_with_rival(run, ready) if run.spec.until_decided else run for run in ready]
        budgeted = {run.path: run for run in with_budgets(self.job, ready, finished)}
        return [budgeted.get(run.path, run) for run in prepared]

    async def _start(self, new: NewRun, race_name: str | None) -> PreparedRun:
        run_id = new_run_id()
        path = _new_path(new.out, run_id)
        _require_package(new.method)
        resources = await self.cache.resources(new.spec, new.method, new.state, is_new=self.starts_sandboxes)
        require_prices(new.spec, resources.models.values())
        settled = {"stream": resources.stream.source, "name": new.spec.name or race_name}
        spec = new.spec.model_copy(update=settled)

        def fill(writer: JournalWriter) -> None:
            writer.append(run_started(writer, run_id, spec, resources, new.info, new.state), place=START)

        create, notices = partial(self._created, path, fill), _notices(spec, resources)
        return PreparedRun(path, spec, resources, resources.models, create, is_new=True, notices=notices)

    async def _resume(self, order: Resume) -> PreparedRun | AlreadyFinished:
        journal = Journal(order.path)
        if History(journal).finished and not order.redo_errors:
            return AlreadyFinished(journal.path)
        # Damage must be found before the file is changed, or anything is spent.
        journal.check()
        notices = (
            [Noticed(kind="warning", text=LOG_MISSING)] if load_run(journal).reason == LOG_MISSING else []
        )
        trusted = self._is_trusted(History(journal), order)
        writer = self._closed_later(JournalWriter.reopen(journal.path))
        history = History(journal)
        changes = order.model_dump(include=set(RunSpec.model_fields))
        spec = spec_in_job(self.job, _without_default_budget(history.spec, history), changes)
        budget = self._budget_left_shared(history, spec)
        resources, warnings = await self._as_before(history, spec, order.allow_changes, trusted=trusted)
        redone = (
            history.errors_to_redo(told_later=resources.stream.chain_history) if order.redo_errors else []
        )
        if history.finished and not redone:
            return AlreadyFinished(journal.path)

        def reopen(events: Sequence[Event]) -> JournalWriter:
            for event in events:
                writer.append(event)
            for position in redone:
                writer.append(ValueRecorded(key=REDO, value=position), place=Place.of_task(position))
            return writer

        return PreparedRun(
            journal.path,
            spec,
            resources,
            history.started.models,
            reopen,
            is_new=False,
            is_trusted=trusted,
            notices=notices + warnings,
            budget=budget,
            rival=history.rival,
        )

    def _is_trusted(self, history: History, order: Resume | Fork) -> bool:
        """Raises InputError if the run is from elsewhere, and could do harm."""
        if order.trust or is_own(history):
            return True
        if needs_trust(history):
            heading = f"{history.journal.path} is from elsewhere. It would run with:"
            listing = "\n  ".join([heading, *reach_of(history, order.model_dump())])
            raise InputError(f"{listing}\nIf you trust all of that, add --trust.")
        return False

    def _budget_left_shared(self, history: History, spec: RunSpec) -> SharedBudget:
        """A cap that is given anew is no longer shared as it was, and it takes the place of the default."""
        budget = SharedBudget.of(history)
        if budget.is_default and spec.has_budget:
            return SharedBudget(runs=budget.runs, folder=budget.folder)
        given = [
            cap for cap in CAPS if getattr(self.job, cap) or getattr(spec, cap) != getattr(history.spec, cap)
        ]
        if not budget.is_default:
            budget = budget.model_copy(update=dict.fromkeys(given))
        if not self.job.folder:
            budget.check_that_all_exist(history.journal.path)
        return budget

    async def _fork(self, order: Fork) -> PreparedRun:
        run_id = new_run_id()
        path = _new_path(order.out, run_id)
        parent = History(Journal(order.parent))
        parent.journal.check()
        trusted = self._is_trusted(parent, order)
        place = parent.fork_place(order.after)
        before = _without_default_budget(parent.spec_at(place), parent)
        changes = order.model_dump(exclude={"kind", "parent", "after", "out", "allow_changes", "trust"})
        changes["parameters"] = _spelled_alike(before.parameters) | _spelled_alike(order.parameters)
        spec = spec_in_job(self.job, before, changes).model_copy(update={"name": order.name})
        method = find_method(spec.method)
        info = method_info(method, spec)
        state = given_state(spec, method).state if order.state else None
        if state and state.differs_by_chain:
            raise InputError(
                "A fork's state lasts only to the end of its chain, so --state must name that chain's files."
            )
        resources, warnings = await self._as_before(parent, spec, order.allow_changes, state, trusted=trusted)

        def fill(writer: JournalWriter) -> None:
            writer.inherit(parent.journal.path, place)
            stored = None if state is None else writer.put_state(state)
            forked = RunForked(
                id=run_id, parent=parent.id, after=order.after, spec=spec, method=info, state=stored
            )
            writer.append(forked, place=place)

        return PreparedRun(
            path,
            spec,
            resources,
            parent.started.models,
            partial(self._created, path, fill),
            is_new=True,
            is_trusted=trusted,
            notices=_notices(spec, resources) + warnings,
        )

    async def _as_before(
        self,
        history: History,
        spec: RunSpec,
        allow_changes: bool,
        state: State | None = None,
        *,
        trusted: bool,
    ) -> tuple[RunResources, list[Noticed]]:
        started, method = history.started, find_method(spec.method)
        require_prices(spec, started.models.values())
        _require_package(method)
        # `auto` must not choose differently half-way through a run.
        sandbox = started.sandbox
        if (method.cls.edits_harness or had_harness_trial(method.name)) and not trusted:
            sandbox = await _isolating(sandbox)
        same_sandbox = spec.model_copy(update={"sandbox": sandbox})
        resources = await self.cache.resources(
            same_sandbox,
            method,
            state or history.journal.state(started.state),
            is_new=False,
            agent_digest=started.agent.digest if started.agent else "",
            began_with=tuple(task.name for task in started.tasks),
        )
        edits, settings = (
            changes_since(started, history.method, resources),
            changed_models(started, resources),
        )
        changes = " and ".join([*edits, *settings])
        # A release may change a preset, which its user could not undo.
        upgraded = started.versions.get(RELEASE) != release_digest()
        if (edits if upgraded else changes) and not allow_changes:
            raise InputError(
                f"Since {history.journal.path} began, there were changes to {changes}. "
                "Undo them, or pass --allow-changes to go on with a warning on record."
            )
        text = f"Part-way through the run there were changes to {changes}."
        return resources, [Noticed(kind="warning", text=text)] if changes else []

    def _created(
        self, path: Path, fill: Callable[[JournalWriter], None], events: Sequence[Event]
    ) -> JournalWriter:
        def fill_all(writer: JournalWriter) -> None:
            fill(writer)
            for event in events:
                writer.append(event)

        return self._closed_later(JournalWriter.create(path, fill_all))

    def _closed_later(self, writer: JournalWriter) -> JournalWriter:
        self.writers.callback(writer.close)
        return writer


def _with_rival(run: PreparedRun, hosted: Sequence[PreparedRun]) -> PreparedRun:
    """Raises InputError if it would wait for a run that does not go on."""
    others = [other.path for other in hosted if other is not run]
    if run.is_new:
        return replace(run, rival=others[0])
    if not (run.rival and run.rival.is_file()):
        raise InputError(f"{run.path} races until decided, but its rival's file is no longer beside it.")
    if run.rival not in others and not History(Journal(run.rival)).finished:
        both = shlex.quote(shared_reference([run.path, run.rival]) or run.spec.name or "NAME")
        raise InputError(f"{run.path} goes on only beside its rival. Resume both: rsitax-tui resume {both}")
    return run


def _new_path(out: Path | None, run_id: str) -> Path:
    path = typed_path(out).resolve() if out else library_path(run_id)
    refuse_to_overwrite(path)
    return path


def _spelled_alike(parameters: Mapping[str, str]) -> dict[str, str]:
    return {plain_key(name): value for name, value in parameters.items()}


def _notices(spec: RunSpec, resources: RunResources) -> list[Noticed]:
    notices = [Noticed(kind="departure", text=text) for text in departures(spec, resources)]
    exposed = resources.provider.name == "host" and not all(
        model.simulated for model in resources.models.values()
    )
    return [*notices, Noticed(kind="warning", text=_NO_ISOLATION)] if exposed else notices


def _require_package(method: FoundMethod) -> None:
    extra = method.cls.needs_extra
    if extra and find_spec(extra) is None:
        raise InputError(
            f"The method {method.name} needs the {extra} package. Install rsitax-tui again with its "
            f'`{extra}` extra, as in: pip install ".[{extra}]"'
        )


def _without_default_budget(spec: RunSpec, history: History) -> RunSpec:
    """The default is worked out anew each time, from the settings."""
    return spec.model_copy(update=dict.fromkeys(CAPS)) if SharedBudget.of(history).is_default else spec


async def _isolating(sandbox: str) -> str:
    """The sandbox for a harness from elsewhere. It needs a jail, and must not type commands on the host."""
    try:
        jail = await open_jail(required=True)
    except InputError as error:
        raise InputError(f"{error}\nThe run is from elsewhere. If you trust it, add --trust.") from None
    return jail.name if sandbox == "host" else sandbox
