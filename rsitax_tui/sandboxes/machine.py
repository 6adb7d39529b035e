"""The little that a kind of sandbox has to offer. Commands, files and the terminal are built on it."""

import asyncio
from collections.abc import Mapping
from typing import Protocol

from rsitax_tui.sandboxes.archive import Entry
from rsitax_tui.sandboxes.paths import Paths

READ_BYTES = 1 << 18

SCRIPT_START = "exec 2>/dev/null; echo 1000 >/proc/self/oom_score_adj"
"""When memory runs out, Linux then kills what the task started, and not what keeps the sandbox alive."""


class Channel:
    """The input and output of one process in a sandbox."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.WriteTransport) -> None:
        self._reader = reader
        self._writer = writer

    async def read(self) -> bytes:
        """Nothing once the process, or the way to it, is gone."""
        try:
            return await self._reader.read(READ_BYTES)
        except OSError:
            return b""

    def write(self, data: bytes) -> None:
        """Never waits, so a program that does not read cannot hang its caller."""
        if not self._writer.is_closing():
            self._writer.write(data)

    def close(self) -> None:
        if not self._writer.is_closing():
            self._writer.abort()


class Machine(Protocol):
    @property
    def paths(self) -> Paths: ...

    @property
    def image_digest(self) -> str | None: ...

    def account(self, user: str | None) -> str:
        """Who `user` really is here; equal for two names of one account."""

    async def connect(self, script: str, *, account: str, tty: bool, env: Mapping[str, str]) -> Channel:
        """Starts a bash script. If it cannot start, its channel simply ends."""

    async def check(self) -> None:
        """Raises Outage if the sandbox is gone; asked whenever a channel ends unexpectedly."""

    async def unpack(self, entries: list[Entry], folder: str) -> bool:
        """Unpacks from outside, for a sandbox whose own `tar` will not. False if that fails too."""

    async def close(self) -> None: ...
