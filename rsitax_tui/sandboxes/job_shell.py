"""A bash that stays open in a sandbox and runs one job after another.

A job then costs a fork, where a `docker exec` would cost about 80 ms.
"""

import asyncio
import shlex
from collections.abc import Callable
from contextlib import suppress

from rsitax_tui.sandboxes.machine import SCRIPT_START, Channel
from rsitax_tui.sandboxes.output import Markers

SCRIPT = f'{SCRIPT_START}; while IFS= read -r -d "" job; do eval "$job"; done'

COULD_NOT_RUN = 126
KILLED = 137
_KILL_WAIT_S = 5
_FREE_WAIT_S = 0.2


class JobShellLost(Exception):
    """The shell was killed, or the sandbox is gone."""

    def __init__(self, *, started: bool) -> None:
        self.started = started


class JobShell:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._markers = Markers()
        self._sink: Callable[[bytes], None] | None = None
        self._group: int | None = None
        self._started = False
        self._lost = False
        self._unwanted = False
        self._exit_code: int | None = COULD_NOT_RUN
        self._done = asyncio.Event()
        self._free = asyncio.Event()
        self._free.set()
        self._listener = asyncio.create_task(self._listen())

    async def is_free(self) -> bool:
        """False while what the last job left running could still write into the next one's output."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_FREE_WAIT_S):
                await self._free.wait()
        return self._free.is_set() and not self._lost

    async def run(self, job: str, sink: Callable[[bytes], None], timeout_s: float | None) -> int | None:
        """Runs bash code in a process group of its own. None if it ran out of time and was killed."""
        say = self._markers.printing
        # The exit code goes through the same `cat` as the output, so it comes after all of it.
        watched = f"set -m; ({job}) 2>&1 & {say('group $!')}; wait $!; {say('exit $?')}"
        script = f"(trap {shlex.quote(say('free'))} EXIT; ({watched}) | command -p cat) </dev/null &"
        return await self._perform(script, b"", sink, timeout_s)

    async def feed(
        self, job: str, data: bytes, sink: Callable[[bytes], None], timeout_s: float
    ) -> int | None:
        """Runs bash code with `data` as its input."""
        say = self._markers.printing
        # All of the data is read whatever the job does, so that none is taken for the next job.
        source = f"command -p head -c {len(data)} || kill -9 $$"
        drained = f"({job}) 2>&1; code=$?; command -p cat >/dev/null || kill -9 $$; exit $code"
        script = f"({source}) | ({drained}); {say('exit $?')}; {say('free')}"
        return await self._perform(script, data, sink, timeout_s)

    def close(self) -> None:
        self._listener.cancel()
        self._end()

    async def _perform(
        self, script: str, data: bytes, sink: Callable[[bytes], None], timeout_s: float | None
    ) -> int | None:
        if self._lost:
            raise JobShellLost(started=False)
        self._sink, self._group, self._exit_code = sink, None, COULD_NOT_RUN
        self._started = self._unwanted = False
        self._done.clear()
        self._free.clear()
        self._write(f"{self._markers.printing('started')}; {script}")
        self._channel.write(data)
        try:
            async with asyncio.timeout(timeout_s):
                await self._done.wait()
        except TimeoutError:
            self._kill()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._done.wait(), _KILL_WAIT_S)
            return None
        except asyncio.CancelledError:
            self._kill()
            raise
        finally:
            self._sink = None
        if self._exit_code is None:
            raise JobShellLost(started=self._started)
        return self._exit_code

    def _write(self, script: str) -> None:
        self._channel.write(script.replace("\0", "").encode(errors="replace") + b"\0")

    def _kill(self) -> None:
        self._unwanted = True
        if self._group:
            self._write(f"kill -9 -- -{self._group}")

    async def _listen(self) -> None:
        while data := await self._channel.read():
            for part in self._markers.split(data):
                if isinstance(part, str):
                    self._hear(*part.partition(" ")[::2])
                elif self._sink and self._started and not self._done.is_set():
                    self._sink(part)
            await asyncio.sleep(0 if self._sink else 0.001)
        self._end()

    def _hear(self, word: str, number: str) -> None:
        if word == "started":
            self._started = True
        elif word == "group" and number.isdigit() and int(number) > 1:
            self._group = int(number)
            if self._unwanted:
                self._kill()
        elif word == "exit" and number.isdigit():
            self._exit_code = int(number)
            self._done.set()
        elif word == "free":
            self._done.set()
            self._free.set()

    def _end(self) -> None:
        self._channel.close()
        self._lost = True
        if not self._done.is_set():
            self._exit_code = None
        self._done.set()
        self._free.set()
