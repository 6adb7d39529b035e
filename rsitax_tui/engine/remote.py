"""Starting a worker process and steering its runs. Light to import, since the interface does."""

import asyncio
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import data_folder
from rsitax_tui.core.secrets import pasted_keys
from rsitax_tui.journal.lock import read_note

if TYPE_CHECKING:
    from rsitax_tui.engine.jobs import Job

Command: TypeAlias = Literal["pause", "play", "step", "stop", "speed", "look"]
"""`play` also retries after a backbone or sandbox error. `look` changes nothing."""

_REPLY_TIMEOUT_S = 10


@dataclass(frozen=True)
class Steering:
    paused: bool
    """Asked to pause. The journal says `paused` once the calls in flight have ended."""
    speed: float | None


@dataclass(frozen=True)
class ArrivingReply:
    """The latest part of each kind of text in a reply that is still being streamed."""

    call: int
    reasoning: str
    text: str
    arguments: str


class _Worker:
    def __init__(self, *, spare: bool) -> None:
        self.surroundings = _surroundings()
        folder = data_folder() / "logs"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            output, self.log = tempfile.mkstemp(".log", time.strftime("%Y%m%d-%H%M%S-worker-"), folder)
        except OSError:
            output, self.log = os.open(os.devnull, os.O_WRONLY), ""
        # Not asyncio's own subprocess, which is killed when its loop closes.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "rsitax_tui.engine.worker", self.log, "spare" if spare else "now"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=output,
            start_new_session=True,
        )
        os.close(output)
        threading.Thread(target=self.process.wait, daemon=True).start()


def _surroundings() -> object:
    """What a worker inherits, such as keys."""
    return dict(os.environ), Path().stat().st_ino


_spares: list[_Worker] = []


def start_spare_worker() -> None:
    """Has a worker import litellm while the user is still choosing. Unused, it ends with this process."""
    if not _spares:
        _spares.append(_Worker(spare=True))


def _take_worker() -> _Worker:
    if _spares:
        spare = _spares.pop()
        if spare.process.poll() is None and spare.surroundings == _surroundings():
            return spare
        for pipe in filter(None, (spare.process.stdin, spare.process.stdout)):
            pipe.close()
    return _Worker(spare=False)


async def launch(job: "Job", progress: Callable[[str], None] = lambda line: None) -> list[Path]:
    """Starts a worker that outlives this process, and returns its run files once they exist.

    Raises InputError, with nothing spent or left behind, if any run cannot start.
    """
    taken = _take_worker()
    worker = taken.process
    assert worker.stdin and worker.stdout
    loop = asyncio.get_running_loop()
    replies = asyncio.StreamReader(limit=2**24)
    pipe, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(replies), worker.stdout)
    try:
        with contextlib.suppress(BrokenPipeError), worker.stdin:
            # A pipe leaves the keys in no file, argument or environment, and a spare worker gets them too.
            worker.stdin.write(json.dumps(pasted_keys()).encode() + b"\n")
            worker.stdin.write(job.model_dump_json().encode())
        async for line in replies:
            reply = json.loads(line)
            if "paths" in reply:
                return [Path(path) for path in reply["paths"]]
            if "error" in reply:
                raise InputError(reply["error"])
            progress(reply["progress"])
    except asyncio.CancelledError:
        worker.terminate()
        raise
    finally:
        pipe.close()
    hint = f"Its log is {taken.log}" if taken.log else "Try the same run with --headless."
    raise InputError(f"The worker process ended before the run started. {hint}")


async def steer(run: Path, command: Command, speed: float | None = None) -> Steering | None:
    """Sends one command to a live run. None if no worker answers for it."""
    answer = await _ask(run, {"command": command, "speed": speed})
    return Steering(**answer) if answer else None


async def arriving_reply(run: Path, step: int) -> ArrivingReply | None:
    """None unless a live run has a part of a reply for that step."""
    answer = await _ask(run, {"command": "watch", "speed": None, "step": step})
    return ArrivingReply(**answer) if answer else None


async def _ask(run: Path, request: dict[str, object]) -> dict[str, Any] | None:
    socket = read_note(run).get("socket")
    if socket is None:
        return None
    try:
        async with asyncio.timeout(_REPLY_TIMEOUT_S):
            reader, writer = await asyncio.open_unix_connection(socket)
            try:
                writer.write(json.dumps({"run": str(run), **request}).encode() + b"\n")
                return dict(json.loads(await reader.read()))
            finally:
                writer.close()
    except (OSError, ValueError):
        return None
