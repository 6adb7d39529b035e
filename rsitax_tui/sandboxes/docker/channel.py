"""A container process's input and output, over one connection to the engine."""

from rsitax_tui.sandboxes.docker.engine import Connection
from rsitax_tui.sandboxes.machine import Channel

STDERR = 2
_FIRST_BYTES = 200


class TerminalChannel(Channel):
    def __init__(self, connection: Connection) -> None:
        # A writer closes its connection when it is collected.
        reader, self.input = connection
        super().__init__(reader, self.input.transport)
        self.first_bytes = b""
        """Where the engine says why a process did not start."""

    async def read(self) -> bytes:
        data = await self._read()
        self.first_bytes += data[: _FIRST_BYTES - len(self.first_bytes)]
        return data

    async def _read(self) -> bytes:
        return await super().read()


class FramedChannel(TerminalChannel):
    """Without a PTY, the engine sends both output streams in frames."""

    async def read_frame(self) -> tuple[int, bytes]:
        """The stream's number and its bytes, which are empty only at the end."""
        try:
            while True:
                header = await self._reader.readexactly(8)
                if size := int.from_bytes(header[4:]):
                    return header[0], await self._reader.readexactly(size)
        except (OSError, EOFError):
            return 0, b""

    async def _read(self) -> bytes:
        return (await self.read_frame())[1]
