"""Sandboxes for one run: the next is prepared while the model thinks, and old ones close out of the way."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Coroutine, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rsitax_tui.sandboxes.protocol import Progress, Provider, Sandbox, Terminal
from rsitax_tui.streams.protocol import Task


@dataclass(frozen=True)
class TaskSandbox:
    sandbox: Sandbox
    terminal: Terminal
    network: bool


class _PendingSandbox:
    """A sandbox on its way. Until a rollout claims it, only its latest line of progress is kept."""

    def __init__(self, task: Task, provider: Provider, mounts: Mapping[str, Path]) -> None:
        self._listener: Progress | None = None
        self._latest: str | None = None
        self._sandbox: Sandbox | None = None
        self.ready = asyncio.create_task(self._prepare(task, provider, mounts))

    def listen(self, progress: Progress) -> None:
        self._listener = progress
        if self._latest and not self.ready.done():
            progress(self._latest)

    async def dispose(self) -> None:
        self.ready.cancel()
        await asyncio.gather(self.ready, return_exceptions=True)
        if self._sandbox:
            await self._sandbox.close()

    def _progress(self, line: str) -> None:
        self._latest = line
        if self._listener:
            self._listener(line)

    async def _prepare(self, task: Task, provider: Provider, mounts: Mapping[str, Path]) -> TaskSandbox:
        self._sandbox = await task.start(provider, self._progress, mounts)
        terminal = await self._sandbox.open_terminal(task.agent_user)
        return TaskSandbox(self._sandbox, terminal, task.network)


class SandboxPool:
    def __init__(self, provider: Provider, mounts: Mapping[str, Path], *, works_ahead: bool) -> None:
        """`mounts` are for the agent, so a sandbox that only grades does not get them."""
        self.provider = provider
        self._mounts = mounts
        self._works_ahead = works_ahead
        self._ahead: dict[int, _PendingSandbox] = {}
        self._closing: set[asyncio.Task[None]] = set()

    def prepare(self, task: Task) -> None:
        if self._works_ahead and not self._ahead:
            self._ahead[id(task)] = _PendingSandbox(task, self.provider, self._mounts)

    @contextlib.asynccontextmanager
    async def task_sandbox(self, task: Task, progress: Progress) -> AsyncIterator[TaskSandbox]:
        order = self._ahead.pop(id(task), None) or _PendingSandbox(task, self.provider, self._mounts)
        try:
            order.listen(progress)
            yield await order.ready
        finally:
            self._in_background(order.dispose())

    async def close(self) -> None:
        while self._ahead:
            self._in_background(self._ahead.popitem()[1].dispose())
        await asyncio.gather(*self._closing)

    def _in_background(self, closing: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(closing)
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)
