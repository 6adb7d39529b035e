"""What a process that hosts runs needs from the system: signals and a clock."""

import asyncio
import contextlib
import signal
import time
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, TypeVar

T = TypeVar("T")

_SIGNALS = {
    signal.SIGINT: "Interrupted by Ctrl-C.",
    signal.SIGTERM: "Ended by SIGTERM.",
    signal.SIGHUP: "Its terminal was closed.",
}
_DEAF_AFTER_S = 1.0
_TICK_S = 0.5


class _SuspendableLoop(asyncio.SelectorEventLoop):
    """Its clock stands still while the process is suspended, so Ctrl-Z uses up no task's time."""

    def __init__(self) -> None:
        self.suspended_s, self._last_seen = 0.0, time.monotonic()
        super().__init__()
        self._tick()

    def time(self) -> float:
        self._last_seen = time.monotonic()
        return self._last_seen - self.suspended_s

    def continued(self, *_: object) -> None:
        now = time.monotonic()
        self.suspended_s, self._last_seen = self.suspended_s + now - self._last_seen, now

    def _tick(self) -> None:
        """A process is not told when it is stopped, so it has to know when it last ran."""
        self.call_later(_TICK_S, self._tick)


def run_loop(main: Coroutine[Any, Any, T]) -> T:
    loop = _SuspendableLoop()
    before = signal.signal(signal.SIGCONT, loop.continued)
    try:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.run(main)
    finally:
        signal.signal(signal.SIGCONT, before)


@contextlib.contextmanager
def interrupting_on_signals(interrupt: Callable[[str], None]) -> Iterator[None]:
    loop = asyncio.get_running_loop()
    # Under nohup a closed terminal is meant to be ignored.
    taken = [n for n in _SIGNALS if n != signal.SIGHUP or signal.getsignal(n) is not signal.SIG_IGN]
    unheard_since: list[float] = []

    def heard(number: signal.Signals) -> None:
        unheard_since.clear()
        interrupt(_SIGNALS[number])

    def insist(number: int, frame: object) -> None:
        """A method that blocks the loop hears nothing, so a later signal ends the process."""
        unheard_since.append(time.monotonic())
        if unheard_since[-1] - unheard_since[0] > _DEAF_AFTER_S:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    for number in taken:
        loop.add_signal_handler(number, heard, number)
        # The loop learns of a signal through a file descriptor, so this takes nothing from it.
        signal.signal(number, insist)
        signal.siginterrupt(number, False)
    try:
        yield
    finally:
        for number in taken:
            loop.remove_signal_handler(number)
