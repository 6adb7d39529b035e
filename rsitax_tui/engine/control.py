"""Pausing, stepping, pacing and halting one run."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from rsitax_tui.journal.events import Cause, Status, StatusChanged

_SECONDS_PER_SIMULATED_CALL = 0.55
_FAILURE_GRACE_S = 120
_UNATTENDED_RETRY_S = 300


class ChangeSignal:
    """Lets tasks wait for a condition on state that several runs share."""

    def __init__(self) -> None:
        self._event = asyncio.Event()

    def announce(self) -> None:
        self._event.set()
        self._event = asyncio.Event()

    async def until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            await self._event.wait()


@dataclass(frozen=True)
class Halt:
    status: Status
    cause: Cause | None = None
    reason: str = ""
    grace_s: float | None = 0
    """How long work under way may take to reach a stopping point. None is as long as it needs."""
    bad_input: bool = False

    @property
    def event(self) -> StatusChanged:
        return StatusChanged(status=self.status, cause=self.cause, reason=self.reason)


class RunControl:
    """Every model call and every new step passes `gate`, so that is where a run stands still."""

    def __init__(self, record_status: Callable[[StatusChanged], object], *, attended: bool) -> None:
        self.speed: float | None = None
        self.halted: Halt | None = None
        self.paused = False
        self._record_status = record_status
        self._attended = attended
        self._pause_recorded = False
        self._permits = 0
        self._changes = ChangeSignal()
        self._working: set[asyncio.Task[Any]] = set()
        self._waiting = 0

    def pause(self) -> None:
        self.paused = True
        self._update()

    def play(self) -> None:
        if self._pause_recorded and not self.halted:
            self._record_status(StatusChanged(status="running"))
        self.paused = self._pause_recorded = False
        self._permits = 0
        self._update()

    def step(self) -> None:
        self._permits = 1
        self.pause()

    def halt(self, halt: Halt) -> None:
        """The first reason stands, unless a later one cannot wait."""
        if self.halted is None or halt.grace_s == 0 or (self.halted.grace_s is None and halt.grace_s):
            self.halted = halt
        self._update()

    async def gate(self, *, for_call: bool = True) -> None:
        def is_open() -> bool:
            return not self.halted and (not self.paused or self._permits > 0)

        if not is_open():
            with self.waiting():
                await self._changes.until(is_open)
        if for_call and self.paused:
            self._permits -= 1

    async def pace(self) -> None:
        if self.speed and not self.paused:
            with self.waiting():
                await asyncio.sleep(_SECONDS_PER_SIMULATED_CALL / self.speed)

    async def pause_or_fail(
        self, cause: Cause, reason: str, *, may_pass: bool = False, bad_input: bool = False
    ) -> None:
        """Returns when it is time to try again. With nobody to ask, the run halts and it never returns."""
        if not self._attended:
            self.halt(Halt("failed", cause, reason, _FAILURE_GRACE_S, bad_input))
        elif not self.halted:
            ours = not self.paused
            self.paused = self._pause_recorded = True
            self._record_status(StatusChanged(status="paused", cause=cause, reason=reason))
            if may_pass and ours:
                await self._play_after(_UNATTENDED_RETRY_S)
        await self.gate(for_call=False)

    async def _play_after(self, seconds: float) -> None:
        try:
            with self.waiting():
                async with asyncio.timeout(seconds):
                    await self._changes.until(lambda: not self.paused or self._permits > 0)
        except TimeoutError:
            self.play()

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        """Marks work that a pause or a halt should let reach the gate."""
        task = asyncio.current_task()
        assert task is not None
        self._working.add(task)
        try:
            yield
        finally:
            self._working.discard(task)
            self._update()

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        self._waiting += 1
        try:
            self._update()
            yield
        finally:
            self._waiting -= 1

    async def until_halted(self) -> Halt:
        """Waits for a halt, and then for its grace."""
        await self._changes.until(lambda: self.halted is not None)
        halt = self.halted
        assert halt is not None
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(halt.grace_s):
                await self._changes.until(lambda: self._idle or self.halted is not halt)
        return halt if self.halted is halt else await self.until_halted()

    async def cancel_work(self) -> None:
        """Reaches steps that a method started and no longer waits for."""
        tasks = list(self._working)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    @property
    def _idle(self) -> bool:
        return self._waiting >= len(self._working)

    def _update(self) -> None:
        if self.paused and self._idle and not self._pause_recorded and not self.halted:
            self._pause_recorded = True
            self._record_status(StatusChanged(status="paused", cause="user"))
        self._changes.announce()
