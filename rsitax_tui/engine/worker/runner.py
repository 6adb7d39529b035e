"""One run inside a worker, from its opened file to its last status."""

import asyncio
import contextlib
from pathlib import Path

from rsitax_tui.agent.host import seed_source
from rsitax_tui.engine.control import ChangeSignal, Halt, RunControl
from rsitax_tui.engine.failures import halt_for
from rsitax_tui.engine.gateway.budget import Budget
from rsitax_tui.engine.gateway.calls import Gateway
from rsitax_tui.engine.history import RIVAL, History
from rsitax_tui.engine.jobs import Job
from rsitax_tui.engine.loop.context import RunContext
from rsitax_tui.engine.loop.referee import Referee
from rsitax_tui.engine.loop.stream import StreamLoop
from rsitax_tui.engine.recorder import StepRecorder
from rsitax_tui.engine.setup.prepared import PreparedRun
from rsitax_tui.engine.setup.shared_budget import SharedBudget
from rsitax_tui.engine.setup.trust import signatures
from rsitax_tui.journal.events import LimitsChanged, StatusChanged, ValueRecorded
from rsitax_tui.journal.library import delete_run
from rsitax_tui.journal.writer import Unwritable
from rsitax_tui.methods.registry import BUILT_IN

_CHECKPOINT_INTERVAL_S = 1.0


class JobShared:
    """What the runs of one job have in common."""

    def __init__(self, job: Job, attended: bool) -> None:
        self.job, self.attended = job, attended
        self.budget_changes = ChangeSignal()
        self.slots = [asyncio.Semaphore(job.parallel)] if job.parallel else []
        # No more runs are under way than there may be rollouts, so that a sweep finishes cell by cell.
        self.turns = asyncio.Semaphore(job.parallel or len(job.runs))
        self.histories: dict[Path, History] = {}
        self.referees: dict[Path, Referee] = {}
        self._budgets: dict[SharedBudget, Budget] = {}

    def budget(self, shared: SharedBudget) -> Budget:
        if shared not in self._budgets:
            self._budgets[shared] = shared.open(self.histories)
        return self._budgets[shared]

    def referee(self, path: Path, rival: Path) -> Referee:
        """Ask once every run's file is open."""
        if path not in self.referees:
            ended = {} if rival in self.histories else {rival: Halt("finished")}
            self.referees[path] = self.referees[rival] = Referee((path, rival), ended)
        return self.referees[path]


class Runner:
    def __init__(self, ready: PreparedRun, shared: JobShared) -> None:
        self.path = ready.path
        rival = [ValueRecorded(key=RIVAL, value=ready.rival.name)] if ready.rival and ready.is_new else []
        self.recorder = recorder = StepRecorder(ready.open([*ready.budget.events_for(ready.path), *rival]))
        shared.histories[ready.path] = recorder.history
        self.control = RunControl(self._record_status, attended=shared.attended)
        self.control.speed = shared.job.speed
        self._ready, self._shared = ready, shared
        spec, resources, started = ready.spec, ready.resources, recorder.started
        if signed := signatures(recorder.history, trusted=ready.is_trusted):
            recorder.append(signed)
        limits = set(LimitsChanged.model_fields)
        if spec.model_dump(include=limits) != recorder.history.spec.model_dump(include=limits):
            recorder.append(LimitsChanged(**spec.model_dump(include=limits)))
        recorder.expects_other_inputs = resources.method.name in BUILT_IN
        own_budget = Budget(lambda: recorder.history.own_spend, spec.token_cap, spec.usd_cap)
        # Under the default budget, the run's own caps are only a copy of it.
        budgets = [shared.budget(ready.budget), *([] if ready.budget.is_default else [own_budget])]
        own_harness = "" if resources.agent else seed_source(compact=started.models["agent"].compact)
        self.gateway = Gateway(recorder, self.control, resources.clients, budgets, shared.budget_changes)
        self._context = RunContext(
            spec=spec,
            recorder=recorder,
            control=self.control,
            gateway=self.gateway,
            pool=resources.pool,
            slots=[asyncio.Semaphore(spec.parallel), *shared.slots],
            seed_harness=recorder.journal.text(started.seed_harness) if started.seed_harness else own_harness,
            agent=resources.agent,
            native_tools=started.models["agent"].native_tools,
        )
        for notice in ready.notices:
            recorder.notice(notice, recorder.history.phases[-1].first_place.previous)
        self._record_status(StatusChanged(status="running"))

    async def run(self) -> Halt:
        """Says how the run ended, which is on its journal too."""
        work = asyncio.create_task(self._work())
        halted = asyncio.create_task(self.control.until_halted())
        try:
            await asyncio.wait([work, halted], return_when=asyncio.FIRST_COMPLETED)
        finally:
            work.cancel()
            halted.cancel()
            await asyncio.gather(work, halted, return_exceptions=True)
            await self.control.cancel_work()
        halt = halted.result() if work.cancelled() and not halted.cancelled() else _ending_of(work)
        self.control.halt(halt)
        self._record_status(halt.event)
        if referee := self._shared.referees.get(self.path):
            referee.run_ended(self.path, halt)
        await self._context.pool.close()
        self.recorder.writer.close()
        # Another process may take it up from here, so its spend is now read from its file.
        del self._shared.histories[self.path]
        if halt.bad_input:
            self.discard_if_unspent()
        return halt

    def discard_if_unspent(self) -> None:
        """A run that could not begin leaves no file to stand in the way of the corrected command."""
        if self._ready.is_new and not self.recorder.history.own_spend.tokens:
            self.recorder.writer.close()
            delete_run(self.path)

    async def _work(self) -> None:
        resources, shared = self._ready.resources, self._shared
        if waits := shared.turns.locked():
            self._record_status(StatusChanged(status="paused", reason="Waiting for its turn."))
        async with shared.turns:
            if waits and not self.control.paused:
                self._record_status(StatusChanged(status="running"))
            loop = StreamLoop(
                self._context,
                resources.stream,
                resources.method.cls,
                accelerate=shared.job.accelerate,
                referee=shared.referee(self.path, self._ready.rival) if self._ready.rival else None,
            )
            checkpoints = asyncio.create_task(self._keep_the_file_whole())
            try:
                await loop.run()
            except SystemExit as error:
                raise RuntimeError("the method called sys.exit") from error
            finally:
                checkpoints.cancel()

    async def _keep_the_file_whole(self) -> None:
        """So that a copy of the run file alone, without its log, lacks no more than the last second."""
        # The run's next write fails too, and in a place that can handle it.
        with contextlib.suppress(Unwritable):
            while True:
                await asyncio.sleep(_CHECKPOINT_INTERVAL_S)
                self.recorder.writer.checkpoint()

    def _record_status(self, status: StatusChanged) -> None:
        # The writer keeps the cause beside the file, and the run's next step fails with it.
        with contextlib.suppress(Unwritable):
            self.recorder.append(status)


def _ending_of(work: "asyncio.Task[None]") -> Halt:
    if work.cancelled():
        return halt_for(asyncio.CancelledError("the method cancelled its own work"))
    error = work.exception()
    return halt_for(error) if error else Halt("finished")
