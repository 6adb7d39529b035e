"""A port on a container's own loopback address, whose connections reach this process.

A helper container shares only the task's network, and relays over its standard streams. So the task needs
neither a network nor Python, nothing listens on this machine, and the agent cannot kill the relay.
"""

import asyncio
import inspect
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from rsitax_tui.core.errors import Outage
from rsitax_tui.core.text import one_line
from rsitax_tui.sandboxes.docker import relay
from rsitax_tui.sandboxes.docker.container import Container
from rsitax_tui.sandboxes.docker.engine import STDERR, FramedChannel
from rsitax_tui.sandboxes.docker.images import Image
from rsitax_tui.sandboxes.protocol import ProtocolFactory

_MEMORY_MB = 512
_START_TIMEOUT_S = 60


@asynccontextmanager
async def listening_in(
    task: Container, helper: Container, python: Image, serve: ProtocolFactory
) -> AsyncIterator[int]:
    """Raises Outage at the end if the relay did not last, since the agent was then cut off."""
    arguments = ["-I", "-S", "-c", inspect.getsource(relay)]
    network, limits = f"container:{task.name}", {"Memory": _MEMORY_MB << 20}
    output, errors = asyncio.StreamReader(), bytearray()
    working: list[asyncio.Task[None]] = []

    async def connect() -> relay.Streams:
        ours, theirs = socket.socketpair()
        await asyncio.get_running_loop().connect_accepted_socket(serve, theirs)
        return await asyncio.open_connection(sock=ours)

    def lost() -> Outage:
        said = one_line(errors.decode(errors="replace"))[-300:]
        return Outage(f"The container that connects the agent to its model has stopped. {said}".strip())

    try:
        channel = await helper.start_python(python.id, arguments, network, limits)
        working.append(asyncio.create_task(_split(channel, output, errors)))
        try:
            port = int.from_bytes(await asyncio.wait_for(output.readexactly(2), _START_TIMEOUT_S))
        except (EOFError, TimeoutError):
            raise lost() from None
        working.append(asyncio.create_task(relay.Relay(channel.write).deliver(output, connect)))
        yield port
        if any(each.done() for each in working):
            raise lost()
    finally:
        for each in working:
            each.cancel()
        await asyncio.gather(*working, return_exceptions=True)
        await helper.remove()


async def _split(channel: FramedChannel, output: asyncio.StreamReader, errors: bytearray) -> None:
    while (frame := await channel.read_frame())[1]:
        (errors.extend if frame[0] == STDERR else output.feed_data)(frame[1])
        await asyncio.sleep(0)
    output.feed_eof()
