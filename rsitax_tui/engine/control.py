"""The worker's end of `remote.steer`: a socket in a folder that only its user can open."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from rsitax_tui.engine.remote import Command
from rsitax_tui.engine.runner import Runner
from rsitax_tui.engine.steering import Halt, Steering
from rsitax_tui.sandboxes.owner import Owner

# Long enough for most replies in flight to arrive, and so be on the ledger exactly.
_STOP_GRACE_S = 10


@contextlib.asynccontextmanager
async def taking_commands(runners: Sequence[Runner]) -> AsyncIterator[None]:
    steerings = {runner.path: runner.steering for runner in runners}

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, ValueError, KeyError):
            request = json.loads(await reader.readline())
            steering = steerings[Path(request["run"]).resolve()]
            _obey(steering, request["command"], request["speed"])
            writer.write(json.dumps({"paused": steering.paused, "speed": steering.speed}).encode() + b"\n")

    owner = Owner()
    socket = str(owner.folder / "steer")
    server = await asyncio.start_unix_server(serve, socket)
    try:
        for runner in runners:
            runner.record.writer.lock.leave_note(socket=socket)
        yield
    finally:
        server.close()
        owner.release()


def _obey(steering: Steering, command: Command, speed: float | None) -> None:
    match command:
        case "pause":
            steering.pause()
        case "play":
            steering.play()
        case "step":
            steering.step()
        case "speed":
            steering.speed = speed
        case "stop":
            steering.halt(Halt("stopped", "user", "Stopped by the user.", _STOP_GRACE_S))
