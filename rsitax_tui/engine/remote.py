"""Starting a worker process and steering its runs. Light to import, since the interface does."""

import asyncio
import json
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from rsitax_tui.core.errors import InputError
from rsitax_tui.engine.jobs import Job
from rsitax_tui.journal.lock import read_note

Command: TypeAlias = Literal["pause", "play", "step", "stop", "speed", "look"]
"""`play` also retries after a backbone or sandbox error. `look` changes nothing."""

_REPLY_TIMEOUT_S = 10


@dataclass(frozen=True)
class Steering:
    paused: bool
    """Asked to pause. The journal says `paused` once the calls in flight have ended."""
    speed: float | None


async def launch(job: Job, progress: Callable[[str], None] = lambda line: None) -> list[Path]:
    """Starts a worker that outlives this process, and returns its run files once they exist.

    Raises InputError, with nothing spent or left behind, if any run cannot start.
    """
    worker = _spawn()
    assert worker.stdin and worker.stdout
    loop = asyncio.get_running_loop()
    replies = asyncio.StreamReader(limit=2**24)
    pipe, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(replies), worker.stdout)
    try:
        with worker.stdin:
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
    raise InputError("The worker process ended before the run started. Try the same run with --headless.")


def _spawn() -> subprocess.Popen[bytes]:
    # Not asyncio's own subprocess, which is killed when its loop closes.
    worker = subprocess.Popen(
        [sys.executable, "-P", "-m", "rsitax_tui.engine.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    threading.Thread(target=worker.wait, daemon=True).start()
    return worker


async def steer(run: Path, command: Command, speed: float | None = None) -> Steering | None:
    """Sends one command to a live run. None if no worker answers for it."""
    socket = read_note(run).get("socket")
    if socket is None:
        return None
    try:
        async with asyncio.timeout(_REPLY_TIMEOUT_S):
            reader, writer = await asyncio.open_unix_connection(socket)
            try:
                writer.write(
                    json.dumps({"run": str(run), "command": command, "speed": speed}).encode() + b"\n"
                )
                return Steering(**json.loads(await reader.readline()))
            finally:
                writer.close()
    except (OSError, ValueError):
        return None
