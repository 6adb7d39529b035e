"""A container process's input and output, over one connection to the engine."""

from rsitax_tui.sandboxes.docker.engine import Connection
from rsitax_tui.sandboxes.machine import Channel

STDERR = 2


class TerminalChannel(Channel):
    def __init__(self, connection: Connection) -> None:
        # A writer closes its connection when it is collected.
        reader, self.input = connection
        super().__init__(reader, self.input.transport)


class FramedChannel(TerminalChannel):
    """Without a PTY, the engine sends both output streams in frames."""

    async def read(self) -> bytes:
        return (await self.read_frame())[1]

    async def read_frame(self) -> tuple[int, bytes]:
        """The stream's number and its bytes, which are empty only at the end."""
        try:
            while True:
                header = await self._reader.readexactly(8)
                if size := int.from_bytes(header[4:]):
                    return header[0], await self._reader.readexactly(size)
        except (OSError, EOFError):
            return 0, b""
