"""Hosts a job's runs side by side, in the worker or in the foreground, and takes commands for them."""

import asyncio
import contextlib
import json
import resource
import signal
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from rsitax_tui.backbones.tokens import warm_up
from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.engine.control import ChangeSignal, Halt, RunControl
from rsitax_tui.engine.gateway.budget import Budget
from rsitax_tui.engine.jobs import Job
from rsitax_tui.engine.remote import Command
from rsitax_tui.engine.setup.prepare import AlreadyFinished, Preparation, PreparedRun
from rsitax_tui.engine.setup.resources import ResourceCache
from rsitax_tui.engine.worker.runner import JobShared, Runner
from rsitax_tui.journal.events import Spend
from rsitax_tui.journal.writer import Unwritable
from rsitax_tui.sandboxes.owner import Owner
from rsitax_tui.sandboxes.protocol import Progress
from rsitax_tui.sandboxes.threads import in_thread

_SIGNALS = {
    signal.SIGINT: "Interrupted by Ctrl-C.",
    signal.SIGTERM: "Ended by SIGTERM.",
    signal.SIGHUP: "Its terminal was closed.",
}
_DEAF_AFTER_S = 1.0
_OPEN_FILES = 10_240


@dataclass(frozen=True)
class HostedJob:
    paths: list[Path]
    """One for each order, in the job's order."""
    runners: Sequence[Runner]

    async def run(self) -> dict[Path, Halt]:
        """How each run ended. One that had finished already is left out."""
        with self._halting_on_signals():
            halts = await asyncio.gather(*(runner.run() for runner in self.runners))
        return {runner.path: halt for runner, halt in zip(self.runners, halts, strict=True)}

    def interrupt(self, reason: str) -> None:
        for runner in self.runners:
            runner.control.halt(Halt("interrupted", "signal", reason))

    @contextlib.contextmanager
    def _halting_on_signals(self) -> Iterator[None]:
        loop = asyncio.get_running_loop()
        # Under nohup a closed terminal is meant to be ignored.
        taken = [n for n in _SIGNALS if n != signal.SIGHUP or signal.getsignal(n) is not signal.SIG_IGN]
        unheard_since: list[float] = []

        def heard(number: signal.Signals) -> None:
            unheard_since.clear()
            self.interrupt(_SIGNALS[number])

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


@contextlib.asynccontextmanager
async def hosting(
    job: Job, *, attended: bool, progress: Progress = lambda line: None
) -> AsyncIterator[HostedJob]:
    """Raises InputError, with nothing spent or left behind, if any run cannot start.

    `attended` says that someone can be asked, so that trouble pauses a run and does not end it.
    """
    _allow_many_open_files()
    async with contextlib.AsyncExitStack() as stack:
        cache = ResourceCache(progress)
        stack.push_async_callback(cache.close)
        preparation = Preparation(job, cache, stack.enter_context(contextlib.ExitStack()))
        tokenizer = asyncio.create_task(in_thread(warm_up))
        stack.callback(tokenizer.cancel)
        prepared = [await preparation.of(order) for order in job.runs]
        await tokenizer
        runners: list[Runner] = []
        shared = _shared(job, attended, prepared, runners)
        try:
            for ready in prepared:
                if isinstance(ready, PreparedRun):
                    runners.append(Runner(ready, shared))
            await stack.enter_async_context(taking_commands(runners))
        except (InputError, Unwritable, Outage) as error:
            for runner in runners:
                runner.discard_if_unspent()
            raise InputError(str(error)) from None
        yield HostedJob([run.path for run in prepared], runners)


def _shared(
    job: Job, attended: bool, prepared: Sequence[PreparedRun | AlreadyFinished], runners: Sequence[Runner]
) -> JobShared:
    before = sum((run.spend for run in prepared if isinstance(run, AlreadyFinished)), Spend())
    budget = Budget(
        lambda: sum((runner.recorder.history.own_spend for runner in runners), before),
        job.max_tokens,
        job.max_usd,
        whose="The shared" if len(prepared) > 1 else "The run's",
    )
    slots = [asyncio.Semaphore(job.parallel)] if job.parallel else []
    return JobShared(
        job, attended, budget, ChangeSignal(), slots, asyncio.Semaphore(job.parallel or len(prepared))
    )


def _allow_many_open_files() -> None:
    """Each run and each sandbox holds several, and macOS starts a process with room for 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


# Long enough for most replies in flight to arrive, and so be on the ledger exactly.
_STOP_GRACE_S = 10


@contextlib.asynccontextmanager
async def taking_commands(runners: Sequence[Runner]) -> AsyncIterator[None]:
    controls = {runner.path: runner.control for runner in runners}

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, ValueError, KeyError):
            request = json.loads(await reader.readline())
            control = controls[Path(request["run"]).resolve()]
            _obey(control, request["command"], request["speed"])
            writer.write(json.dumps({"paused": control.paused, "speed": control.speed}).encode() + b"\n")

    owner = Owner()
    socket = str(owner.folder / "steer")
    server = await asyncio.start_unix_server(serve, socket)
    try:
        for runner in runners:
            runner.recorder.writer.lock.leave_note(socket=socket)
        yield
    finally:
        server.close()
        owner.release()


def _obey(control: RunControl, command: Command, speed: float | None) -> None:
    match command:
        case "pause":
            control.pause()
        case "play":
            control.play()
        case "step":
            control.step()
        case "speed":
            control.speed = speed
        case "stop":
            control.halt(Halt("stopped", "user", "Stopped by the user.", _STOP_GRACE_S))
