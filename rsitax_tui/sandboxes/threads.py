"""Slow work: kept off the event loop, and done once however many callers wait for it."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Hashable
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

from rsitax_tui.sandboxes.protocol import Progress

T = TypeVar("T")


async def in_thread(call: Callable[[], T]) -> T:
    """Unlike the loop's own pool, a long pull here holds up neither other calls nor the exit."""
    return await asyncio.wrap_future(start_thread(call))


def start_thread(call: Callable[[], T]) -> Future[T]:
    """The process may end without waiting for it."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future


class SharedWork(Generic[T]):
    """Every waiter gets the progress and the result. The work is cancelled with its last waiter."""

    def __init__(self) -> None:
        self._running: dict[Hashable, tuple[asyncio.Task[T], list[Progress]]] = {}

    async def join(
        self, key: Hashable, work: Callable[[Progress], Coroutine[Any, Any, T]], progress: Progress
    ) -> T:
        if key not in self._running:
            listeners: list[Progress] = []

            def tell_all(line: str) -> None:
                for listener in listeners:
                    listener(line)

            self._running[key] = asyncio.create_task(work(tell_all)), listeners
        task, listeners = self._running[key]
        listeners.append(progress)
        try:
            return await asyncio.shield(task)
        finally:
            listeners.remove(progress)
            if not listeners:
                del self._running[key]
                task.cancel()
                await asyncio.gather(task, return_exceptions=True)
