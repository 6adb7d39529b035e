"""Hosts a job's runs side by side, in the worker or in the foreground, and takes commands for them."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.engine.control import Halt, RunControl
from rsitax_tui.engine.failures import describe
from rsitax_tui.engine.jobs import Job
from rsitax_tui.engine.remote import Command
from rsitax_tui.engine.setup.budgets import announcement_for
from rsitax_tui.engine.setup.prepare import preparing
from rsitax_tui.engine.setup.prepared import PreparedRun
from rsitax_tui.engine.worker.process import interrupting_on_signals
from rsitax_tui.engine.worker.runner import JobShared, Runner
from rsitax_tui.journal.writer import Unwritable
from rsitax_tui.sandboxes.choosing import allow_many_open_files
from rsitax_tui.sandboxes.owner import Owner
from rsitax_tui.sandboxes.protocol import Progress

# Long enough for most replies in flight to arrive, and so be on the ledger exactly.
_STOP_GRACE_S = 10


@dataclass(frozen=True)
class HostedJob:
    paths: list[Path]
    """One for each order, in the job's order."""
    runners: Sequence[Runner]
    default_budget: str | None
    """A sentence on it, if any run has it."""

    async def run(self) -> dict[Path, Halt]:
        """How each run ended. One that had finished already is left out."""
        with interrupting_on_signals(self.interrupt):
            halts = await asyncio.gather(*(runner.run() for runner in self.runners))
        return {runner.path: halt for runner, halt in zip(self.runners, halts, strict=True)}

    def interrupt(self, reason: str) -> None:
        for runner in self.runners:
            runner.control.halt(Halt("interrupted", "signal", reason))


@contextlib.asynccontextmanager
async def hosting(
    job: Job, *, attended: bool, progress: Progress = lambda line: None, log: Path | None = None
) -> AsyncIterator[HostedJob]:
    """Raises InputError, with nothing spent or left behind, if any run cannot start.

    `attended` says that someone can be asked, so that a lasting fault pauses a run and does not end it.
    `log` is where this process's own output goes.
    """
    allow_many_open_files()
    async with contextlib.AsyncExitStack() as stack:
        prepared = await stack.enter_async_context(preparing(job, progress))
        ready = [run for run in prepared if isinstance(run, PreparedRun)]
        runners: list[Runner] = []
        shared = JobShared(job, attended)
        try:
            for run in ready:
                runners.append(Runner(run, shared))
            await stack.enter_async_context(taking_commands(runners, log))
        except (InputError, Unwritable, Outage, OSError) as error:
            for runner in runners:
                runner.discard_if_unspent()
            raise InputError(describe(error)) from None
        yield HostedJob([run.path for run in prepared], runners, announcement_for(ready))


@contextlib.asynccontextmanager
async def taking_commands(runners: Sequence[Runner], log: Path | None) -> AsyncIterator[None]:
    by_path = {runner.path: runner for runner in runners}

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, ValueError, KeyError):
            request = json.loads(await reader.readline())
            runner = by_path[Path(request["run"]).resolve()]
            answer: dict[str, object]
            if request["command"] == "watch":
                answer = runner.gateway.arriving_reply(request["step"])
            else:
                _obey(runner.control, request["command"], request["speed"])
                answer = {"paused": runner.control.paused, "speed": runner.control.speed}
            writer.write(json.dumps(answer).encode() + b"\n")

    owner = Owner()
    socket = str(owner.folder / "steer")
    server = await asyncio.start_unix_server(serve, socket)
    try:
        for runner in runners:
            runner.recorder.writer.lock.leave_note(socket=socket, log=str(log or ""))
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
