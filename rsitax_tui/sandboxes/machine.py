"""What each kind of sandbox must offer. Commands, files and the terminal are built on this."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol

from rsitax_tui.sandboxes.archive import ArchiveEntry
from rsitax_tui.sandboxes.protocol import Progress, ProtocolFactory

SHOWN_ROOT = "/sandbox"
_SHOWN_ROOT = re.compile(rf"(?<![\w./~}})-]){SHOWN_ROOT}(?![\w.-])")

READ_BYTES = 1 << 18

GIT_NAME, GIT_EMAIL = "Agent", "agent@sandbox.invalid"

SCRIPT_START = "exec 2>/dev/null; echo 1000 >/proc/self/oom_score_adj"
"""When memory runs out, Linux then kills what the task started, and not what keeps the sandbox alive."""


@dataclass(frozen=True)
class Paths:
    workdir: str
    root: str | None = None
    """The temporary folder that stands in for `/` on the host. Everyone else knows it as SHOWN_ROOT."""

    def locate(self, path: str) -> str:
        return SHOWN_ROOT + path if self.root else path

    def real(self, text: str) -> str:
        """A command or path as the sandbox's processes must get it."""
        root = self.root
        return _SHOWN_ROOT.sub(lambda _: root, text) if root else text

    @property
    def masks(self) -> dict[bytes, bytes]:
        """What to replace in output."""
        return {self.root.encode(): SHOWN_ROOT.encode()} if self.root else {}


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

    @property
    def how_to_free_space(self) -> str:
        """A sentence for the user whose disk is full."""

    def account(self, user: str | None) -> str:
        """Who `user` really is here; equal for two names of one account."""

    async def connect(self, script: str, *, account: str, tty: bool, env: Mapping[str, str]) -> Channel:
        """Starts a bash script. If it cannot start, its channel simply ends."""

    def listening(self, serve: ProtocolFactory, progress: Progress) -> AbstractAsyncContextManager[int]: ...

    async def check(self) -> None:
        """Raises Outage if the sandbox is gone; asked whenever a channel ends unexpectedly."""

    async def unpack(self, entries: list[ArchiveEntry], folder: str) -> bool:
        """Unpacks from outside, for a sandbox whose own `tar` will not. False if that fails too."""

    async def close(self) -> None: ...
