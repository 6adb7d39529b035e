"""Running synchronous code that needs the lab."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any, Protocol, TypeVar

T = TypeVar("T")


class Wait(Protocol):
    def __call__(self, work: Callable[[], Awaitable[T]], /) -> T:
        """Blocks until the task that started the thread has done `work`."""


class _Stopped(BaseException):
    """Not an Exception, which `gepa` would catch and carry on after."""


async def in_thread(function: Callable[[Wait], T]) -> T:
    """The waiting is done in the caller's task, so errors and cancellation reach it as they do any method.

    However this ends, the thread has ended too.
    """
    loop = asyncio.get_running_loop()
    asked: asyncio.Queue[Callable[[], Awaitable[Any]] | None] = asyncio.Queue()
    answers: SimpleQueue[Any] = SimpleQueue()

    def wait(work: Callable[[], Awaitable[Any]]) -> Any:
        loop.call_soon_threadsafe(asked.put_nowait, work)
        if isinstance(answer := answers.get(), _Stopped):
            raise answer
        return answer

    with ThreadPoolExecutor(1, thread_name_prefix="gepa") as pool:
        running = pool.submit(function, wait)
        try:
            running.add_done_callback(lambda _: loop.call_soon_threadsafe(asked.put_nowait, None))
            while work := await asked.get():
                answers.put(await work())
        finally:
            answers.put(_Stopped())
    return running.result()
