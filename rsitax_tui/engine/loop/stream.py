"""The stream protocol. A resumed run repeats it, taking finished steps from the journal."""

import asyncio
import contextlib
import dataclasses
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

from rsitax_tui.core.figures import percent
from rsitax_tui.core.halves import has_part
from rsitax_tui.core.place import Place
from rsitax_tui.core.state import State
from rsitax_tui.engine.history import scored_key
from rsitax_tui.engine.loop.context import RunContext, TaskSlot, plan_chains
from rsitax_tui.engine.loop.lab import SCORED, ChainLab
from rsitax_tui.engine.loop.referee import Referee
from rsitax_tui.engine.loop.rollout import Rollout, roll_out
from rsitax_tui.engine.recorder import Diverged
from rsitax_tui.journal.events import ChainEnded, Noticed, UpdateEnded, UpdateStarted
from rsitax_tui.methods.fixed.parts import without_parts
from rsitax_tui.methods.interface import Attempt, Briefing, Method, Window
from rsitax_tui.methods.own import check_returned
from rsitax_tui.streams.protocol import Stream

DEMO_ACCELERATION = 4
_NONE_SCORED = "No task since the last update was scored, so there is nothing to learn from."
_MEMORY_LOST = (
    "This release of the method could not retrace what an earlier one did. It goes on from the recorded "
    "state, without its private memory, such as a shortlist or an archive."
)


class StreamLoop:
    def __init__(
        self,
        context: RunContext,
        stream: Stream,
        method: type[Method[Any]],
        *,
        accelerate: bool,
        referee: Referee | None = None,
    ) -> None:
        self._referee, self._path = referee, context.recorder.journal.path
        self._context = context
        self._stream = stream
        self._method = method
        self._phase, *later = context.recorder.history.phases
        self._later_phases = deque(later)
        self._accelerate = accelerate
        self._chains = plan_chains(stream, method.schedule, context.spec.window)
        slots = [slot for chain in self._chains for slot in chain]
        self._update_numbers = {
            slot.position: number
            for number, slot in enumerate(filter(lambda slot: slot.update_follows, slots), 1)
        }
        self._not_started = deque(
            slot for slot in slots if scored_key(slot.position) not in context.recorder.history.finished_steps
        )

    async def run(self) -> None:
        for chain in self._chains:
            await self._run_chain(chain)

    async def _run_chain(self, chain: list[TaskSlot]) -> None:
        recorder = self._context.recorder
        lab = ChainLab(self._context, chain, self._new_method(), chain_history=self._stream.chain_history)
        state = recorder.journal.state(recorder.started.state).for_chain(lab.chain)
        attempts: list[Attempt] = []
        for batch in self._batches(chain):
            state = self._enter(Place.of_task(batch[0].position), lab, state)
            attempts += await self._score(batch, lab, state)
            if batch[-1].update_follows:
                state = self._enter(Place.of_update(batch[-1].position), lab, state)
                if not self._phase.spec.freeze:
                    state = await self._update(
                        batch[-1].position, self._window(chain, attempts, lab), lab, state
                    )
            self._speed_up_after_first_window(len(attempts))
        recorder.append_once(ChainEnded(chain=chain[0].chain), Place.of_update(chain[-1].position))

    def _batches(self, chain: list[TaskSlot]) -> Iterator[list[TaskSlot]]:
        """Tasks that may run side by side: they have the same state, and none is told of another."""
        fork_points = {phase.first_place.previous.position for phase in self._later_phases}
        batch: list[TaskSlot] = []
        for slot in chain:
            batch.append(slot)
            frozen = self._phase.spec.freeze and not self._later_phases
            boundary = (slot.update_follows and not frozen) or slot.position in fork_points
            if boundary or self._stream.chain_history or slot.remaining == 0:
                yield batch
                batch = []

    def _enter(self, place: Place, lab: ChainLab, state: State) -> State:
        """Takes on a fork's settings, and its edited state, on reaching the place where it begins."""
        while self._later_phases and self._later_phases[0].first_place <= place:
            self._phase = self._later_phases.popleft()
            lab.method.parameters = self._new_method().parameters
            if self._phase.state:
                # What the method remembers is about the state that was replaced.
                state = self._context.recorder.journal.state(self._phase.state)
                lab.method = self._new_method()
        lab.max_tax, lab.frozen = self._phase.spec.max_tax, self._phase.spec.freeze
        return state

    def _new_method(self) -> Method[Any]:
        return self._method(self._method.parameters_type.model_validate(self._phase.method.parameters))

    async def _score(self, batch: list[TaskSlot], lab: ChainLab, state: State) -> list[Attempt]:
        # Briefing no further ahead than this keeps memory flat on a long stream.
        parallel = self._context.spec.parallel
        room = asyncio.Semaphore(parallel)
        attempts: list[Attempt] = []

        async def score(rollout: Rollout) -> None:
            attempts.append(await roll_out(self._context, rollout))
            room.release()
            if self._referee:
                self._referee.task_ended(self._path)

        async with asyncio.TaskGroup() as group:
            for slot in batch:
                await room.acquire()
                if self._referee and not await self._referee.admits(self._path, slot.position, parallel):
                    room.release()
                    continue
                lab.at_task(slot.position)
                rollout = await self._briefed(slot, lab, state)
                if self._not_started and self._not_started[0] is slot:
                    self._not_started.popleft()
                group.create_task(score(dataclasses.replace(rollout, on_ready=self._prepare_next)))
        # Only now, or the rollouts under way would be cut off and paid for again.
        if self._referee and len(attempts) < len(batch):
            await self._stop_with_rival(self._referee)
        lab.solved |= {run.task.position: run.solved if run.scored else None for run in attempts}
        return sorted(attempts, key=lambda attempt: attempt.task.position)

    async def _stop_with_rival(self, referee: Referee) -> None:
        """If the rival has stopped short of a choice, the run stops likewise, and this never returns."""
        control = self._context.control
        for halt in referee.ended.values():
            if halt.status != "finished" and not referee.decided:
                control.halt(dataclasses.replace(halt, grace_s=None))
                await control.gate(for_call=False)

    async def _briefed(self, slot: TaskSlot, lab: ChainLab, state: State) -> Rollout:
        spec = self._context.spec
        if spec.without and (parts := self._phase.method.dealt_parts):
            lacking = [part for part in parts if not has_part(spec.without, spec.seed, slot.task.name, part)]
            state = without_parts(state, lab.agent_places, lacking)
        with self._forgiving_other_releases(lab):
            return await lab.briefed(slot, state, SCORED, key=scored_key(slot.position))
        return lab.rollout(slot, state, Briefing(), SCORED, key=scored_key(slot.position))

    @contextlib.contextmanager
    def _forgiving_other_releases(self, lab: ChainLab) -> Iterator[None]:
        """Where another release has finished, the method runs only to rebuild what it remembers.

        If it asks there for a step that is not on file, it starts afresh, and nothing is paid for.
        """
        recorder = self._context.recorder
        try:
            yield
        except* Diverged:
            if not (recorder.earlier.settled(lab.place) and recorder.expects_other_inputs):
                raise
            lab.method = self._new_method()
            recorder.notice(Noticed(kind="warning", text=_MEMORY_LOST), lab.place)

    def _prepare_next(self) -> None:
        if self._not_started:
            self._context.pool.prepare(self._not_started[0].task)

    def _window(self, chain: list[TaskSlot], attempts: list[Attempt], lab: ChainLab) -> Window:
        size = 1 if self._method.schedule == "task" else self._context.spec.window
        usable = (attempt for attempt in reversed(attempts) if attempt.scored)
        return Window(
            number=len(attempts) // size,
            updates_in_chain=len(chain) if self._method.schedule == "task" else (len(chain) - 1) // size,
            tasks_remaining=len(chain) - len(attempts),
            attempts=tuple(attempt for attempt in attempts[-size:] if attempt.scored),
            support=tuple(islice(usable, lab.method.parameters.support))[::-1],
        )

    async def _update(self, after: int, window: Window, lab: ChainLab, state: State) -> State:
        number = self._update_numbers[after]
        lab.at_update(number, after)
        lab.say(UpdateStarted(update=number, after=after, chain=lab.chain))
        recorder = self._context.recorder
        if recorder.earlier.settled(lab.place):
            with self._forgiving_other_releases(lab):
                await self._run_update(number, window, lab, state)
            return recorder.journal.state(recorder.history.updated_states[lab.place])
        return await self._run_update(number, window, lab, state)

    async def _run_update(self, number: int, window: Window, lab: ChainLab, state: State) -> State:
        skipped = await self._past_tax_cap(window, lab, state) if window.attempts else _NONE_SCORED
        updated = state if skipped else await lab.method.update(window, state, lab)
        check_returned(lab.method.update, updated, State)
        changed = updated.digest != state.digest
        lab.say(UpdateEnded(update=number, state=lab.store(updated), changed=changed, skipped=skipped))
        return updated

    async def _past_tax_cap(self, window: Window, lab: ChainLab, state: State) -> str | None:
        if lab.max_tax is None:
            return None
        account = await lab.account()
        forecast = await lab.method.forecast(window, state, lab)
        tax = account.tax_tokens + forecast
        if not forecast or tax <= lab.max_tax * account.task_tokens:
            return None
        rate = percent(tax / account.task_tokens if account.task_tokens else None)
        cap = percent(lab.max_tax)
        return f"A forecast of {forecast:,} tokens would take the tax to {rate}, past the cap of {cap}."

    def _speed_up_after_first_window(self, tasks_scored: int) -> None:
        control = self._context.control
        if self._accelerate and control.speed and tasks_scored >= self._context.spec.window:
            self._accelerate = False
            control.speed *= DEMO_ACCELERATION
