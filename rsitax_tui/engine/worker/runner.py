"""One run inside a worker, from its opened file to its last status."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from rsitax_tui.agent.host import seed_source
from rsitax_tui.engine.control import ChangeSignal, Halt, RunControl
from rsitax_tui.engine.failures import halt_for
from rsitax_tui.engine.gateway.budget import Budget
from rsitax_tui.engine.gateway.calls import Gateway
from rsitax_tui.engine.jobs import Job
from rsitax_tui.engine.loop.context import RunContext
from rsitax_tui.engine.loop.sandbox_pool import SandboxPool
from rsitax_tui.engine.loop.stream import StreamLoop
from rsitax_tui.engine.recorder import StepRecorder
from rsitax_tui.engine.setup.prepare import PreparedRun
from rsitax_tui.journal.events import LimitsChanged, StatusChanged
from rsitax_tui.journal.library import delete_run
from rsitax_tui.journal.writer import Unwritable
from rsitax_tui.methods.registry import BUILT_IN

_LEAST_USD = 0.0001
"""A cap is never 0, which would read as none."""


@dataclass(frozen=True)
class JobShared:
    """What the runs of one job have in common."""

    job: Job
    attended: bool
    budget: Budget
    budget_changes: ChangeSignal
    slots: Sequence[asyncio.Semaphore]
    turns: asyncio.Semaphore
    """No more runs are under way than there may be rollouts, so that a sweep finishes cell by cell."""


class Runner:
    def __init__(self, ready: PreparedRun, shared: JobShared) -> None:
        self.path = ready.path
        self.recorder = recorder = StepRecorder(ready.open())
        self.control = RunControl(self._record_status, attended=shared.attended)
        self.control.speed = shared.job.speed
        self._ready, self._shared = ready, shared
        spec, resources, started = ready.spec, ready.resources, recorder.started
        recorder.expects_other_inputs = resources.method.name in BUILT_IN
        budgets = [shared.budget, Budget(lambda: recorder.history.own_spend, spec.max_tokens, spec.max_usd)]
        # Other sandboxes start at once, and on a cluster a waiting one would hold a node's room.
        self._pool = SandboxPool(
            resources.provider, works_ahead=resources.provider.name == "docker" and not spec.ray_address
        )
        own_harness = seed_source(compact=started.models["agent"].compact)
        self._context = RunContext(
            spec=spec,
            recorder=recorder,
            control=self.control,
            gateway=Gateway(recorder, self.control, resources.clients, budgets, shared.budget_changes),
            pool=self._pool,
            slots=[asyncio.Semaphore(spec.parallel), *shared.slots],
            seed_harness=recorder.journal.text(started.seed_harness) if started.seed_harness else own_harness,
            native_tools=started.models["agent"].native_tools,
        )
        for notice in ready.notices:
            recorder.notice(notice, recorder.history.phases[-1].first_place.previous)
        if ready.limits:
            recorder.append(ready.limits)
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
        if halt.status != "finished":
            self._keep_a_share_of_the_budget()
        self._record_status(halt.event)
        await self._pool.close()
        self.recorder.writer.close()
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
            )
            try:
                await loop.run()
            except SystemExit as error:
                raise RuntimeError("the method called sys.exit") from error

    def _keep_a_share_of_the_budget(self) -> None:
        """Runs that shared a budget then stay within it, even if each is resumed alone."""
        budget, runs, own = self._shared.budget, len(self._shared.job.runs), self.recorder.history.own_spend
        if runs == 1 or (budget.max_tokens is None and budget.max_usd is None):
            return
        spec, spent = self._ready.spec, budget.spent()
        tokens, usd = spec.max_tokens, spec.max_usd
        if budget.max_tokens is not None:
            tokens = max(own.tokens + max(budget.max_tokens - spent.tokens, 0) // runs, 1)
        if budget.max_usd is not None:
            usd = max(own.usd + max(budget.max_usd - spent.usd, 0) / runs, _LEAST_USD)
        with contextlib.suppress(Unwritable):
            self.recorder.append(LimitsChanged(max_tokens=tokens, max_usd=usd, parallel=spec.parallel))

    def _record_status(self, status: StatusChanged) -> None:
        # The writer keeps the cause beside the file, and the run's next step fails with it.
        with contextlib.suppress(Unwritable):
            self.recorder.append(status)


def _ending_of(work: "asyncio.Task[None]") -> Halt:
    if work.cancelled():
        return halt_for(asyncio.CancelledError("the method cancelled its own work"))
    error = work.exception()
    return halt_for(error) if error else Halt("finished")
