"""Carries many connections over one pair of streams.

The engine imports it, and a helper container runs it, so it uses only the standard library.
"""

import asyncio
import struct
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]

HEADER = struct.Struct("!Ii")
"""A connection's number, and then OPENED, CLOSED or how many bytes follow."""
OPENED, CLOSED = -1, 0
_READ_BYTES = 1 << 18


class Relay:
    def __init__(self, send: Callable[[bytes], object]) -> None:
        self._send = send
        self._writers: dict[int, asyncio.StreamWriter] = {}
        self._forwarding: set[asyncio.Task[None]] = set()

    def add(self, number: int, streams: Streams) -> None:
        self._writers[number] = streams[1]
        task = asyncio.create_task(self._forward(number, streams[0]))
        self._forwarding.add(task)
        task.add_done_callback(self._forwarding.discard)

    async def deliver(
        self, source: asyncio.StreamReader, connect: Callable[[], Awaitable[Streams]] | None = None
    ) -> None:
        """Until `source` ends. `connect` answers each connection that the other side opens."""
        try:
            with suppress(EOFError):
                while True:
                    number, size = HEADER.unpack(await source.readexactly(HEADER.size))
                    if size == OPENED and connect:
                        self.add(number, await connect())
                    elif size == CLOSED:
                        self._close(number)
                    else:
                        await self._write(number, await source.readexactly(size))
        finally:
            for number in list(self._writers):
                self._close(number)

    async def _write(self, number: int, data: bytes) -> None:
        if (writer := self._writers.get(number)) and not writer.is_closing():
            writer.write(data)
            with suppress(OSError):
                await writer.drain()

    async def _forward(self, number: int, reader: asyncio.StreamReader) -> None:
        with suppress(OSError):
            while data := await reader.read(_READ_BYTES):
                self._send(HEADER.pack(number, len(data)) + data)
        self._send(HEADER.pack(number, CLOSED))
        self._close(number)

    def _close(self, number: int) -> None:
        if writer := self._writers.pop(number, None):
            writer.close()


async def main() -> None:
    """Listens on the loopback address, says on which port, and ends with its standard input."""
    loop, source, numbers = asyncio.get_running_loop(), asyncio.StreamReader(), count()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(source), sys.stdin)
    output, _ = await loop.connect_write_pipe(asyncio.Protocol, sys.stdout)
    relay = Relay(output.write)

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        output.write(HEADER.pack(number := next(numbers), OPENED))
        relay.add(number, (reader, writer))

    server = await asyncio.start_server(accept, "127.0.0.1", 0)
    output.write(server.sockets[0].getsockname()[1].to_bytes(2))
    await relay.deliver(source)


if __name__ == "__main__":
    asyncio.run(main())
