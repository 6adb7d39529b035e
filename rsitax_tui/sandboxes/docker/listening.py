"""A port on a container's own loopback address, whose connections reach this process.

A helper container shares only the task's network, and relays over its standard streams. So the task needs
neither a network nor Python, nothing listens on this machine, and the agent cannot kill the relay.
"""

import asyncio
import inspect
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from rsitax_tui.core.errors import Outage
from rsitax_tui.core.text import one_line
from rsitax_tui.sandboxes.docker import relay
from rsitax_tui.sandboxes.docker.container import Container
from rsitax_tui.sandboxes.docker.images import Image
from rsitax_tui.sandboxes.docker.jail import ContainerProcess
from rsitax_tui.sandboxes.protocol import ProtocolFactory

_MEMORY_MB = 512
_START_TIMEOUT_S = 60


@asynccontextmanager
async def listening_in(
    task: Container, helper: Container, python: Image, serve: ProtocolFactory
) -> AsyncIterator[int]:
    """Raises Outage at the end if the relay did not last, since the agent was then cut off."""
    arguments = ["-I", "-S", "-c", inspect.getsource(relay)]
    process = await ContainerProcess.start(
        helper, python, arguments, f"container:{task.name}", {"Memory": _MEMORY_MB << 20}
    )

    async def connect() -> relay.Streams:
        ours, theirs = socket.socketpair()
        await asyncio.get_running_loop().connect_accepted_socket(serve, theirs)
        return await asyncio.open_connection(sock=ours)

    def lost() -> Outage:
        said = one_line(process.stderr_tail())[-300:]
        return Outage(f"The container that connects the agent to its model has stopped. {said}".strip())

    try:
        try:
            port = int.from_bytes(await asyncio.wait_for(process.stdout.readexactly(2), _START_TIMEOUT_S))
        except (EOFError, TimeoutError):
            raise lost() from None
        delivering = asyncio.create_task(relay.Relay(process.write).deliver(process.stdout, connect))
        try:
            yield port
            if delivering.done() or process.output_ended:
                raise lost()
        finally:
            delivering.cancel()
            await asyncio.gather(delivering, return_exceptions=True)
    finally:
        process.kill()
        with suppress(Outage):
            await process.wait()
