"""A node, a sandbox and a terminal as the user's machine sees them."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.core.text import one_line
from rsitax_tui.sandboxes.archive import ArchiveEntry, file_entries, reading_task_files
from rsitax_tui.sandboxes.protocol import (
    Completed,
    Progress,
    ProtocolFactory,
    SandboxSpec,
    Terminal,
    TerminalOutput,
)
from rsitax_tui.sandboxes.ray.node import NodeActor
from rsitax_tui.sandboxes.threads import in_thread

_CLOSE_TIMEOUT_S = 90


class RemoteNode:
    def __init__(self, node_id: str, host: str) -> None:
        self.host = host
        self.lost = False
        placement = NodeAffinitySchedulingStrategy(node_id, soft=False)
        # Each sandbox reserves its own share, so the actor needs none.
        self._actor = ray.remote(NodeActor).options(num_cpus=0, scheduling_strategy=placement).remote()

    async def call(self, method: str, *arguments: object, **options: object) -> Any:
        reference = getattr(self._actor, method).remote(*arguments, **options)
        try:
            return await reference
        except asyncio.CancelledError:
            ray.cancel(reference)
            raise
        except RayError as error:
            cause = error.cause if isinstance(error, RayTaskError) else None
            if isinstance(cause, InputError | Outage | OSError | ValueError):
                raise cause from None
            self.lost = self.lost or cause is None
            last_line = one_line(str(error).strip().splitlines()[-1])[:200]
            raise Outage(f"The Ray node {self.host} was lost, or failed: {last_line}") from None

    async def result_of(self, key: str, progress: Progress) -> Any:
        while not (answer := await self.call("follow", key))[0]:
            if answer[1]:
                progress(answer[1])
        return answer[1]

    async def call_ignoring_loss(self, method: str, *arguments: object) -> None:
        """Never raises: what a lost node held is gone with it."""
        with suppress(Outage, TimeoutError):
            await asyncio.wait_for(self.call(method, *arguments), _CLOSE_TIMEOUT_S)

    async def close(self) -> None:
        if not self.lost:
            await self.call_ignoring_loss("close")
        ray.kill(self._actor)


class RemoteSandbox:
    workdir: str
    image_digest: str | None

    def __init__(self, node: RemoteNode, key: str, on_close: Callable[[], None]) -> None:
        self._node = node
        self._key = key
        self._on_close = on_close
        self._root = ""
        self._beginning: asyncio.Task[None] | None = None
        self._closing: asyncio.Task[None] | None = None

    async def start(self, spec: SandboxSpec, files: list[ArchiveEntry] | None, progress: Progress) -> None:
        self._beginning = asyncio.create_task(self._node.call("begin_start", self._key, spec, files))
        await asyncio.shield(self._beginning)
        self.workdir, self.image_digest, self._root = await self._node.result_of(self._key, progress)

    def locate(self, path: str) -> str:
        return self._root + path

    async def open_terminal(self, user: str | None = None) -> Terminal:
        return _RemoteTerminal(
            self._node, self._key, *await self._node.call("open_terminal", self._key, user)
        )

    async def run(
        self,
        command: str,
        *,
        timeout_s: float | None,
        user: str | None = None,
        env: Mapping[str, str] | None = None,
        max_output_bytes: int = 1_000_000,
    ) -> Completed:
        options = {"timeout_s": timeout_s, "user": user, "max_output_bytes": max_output_bytes}
        completed: Completed = await self._use("run", command, env=dict(env or {}), **options)
        return completed

    async def upload(
        self, files: Mapping[str, bytes | Path], folder: str, *, read_only: bool = False
    ) -> None:
        with reading_task_files():
            entries = await in_thread(
                lambda: [entry.loaded() for entry in file_entries(files, read_only=read_only)]
            )
        await self._use("put", entries, folder)

    async def download(self, path: str, max_bytes: int) -> bytes | None:
        content: bytes | None = await self._use("download", path, max_bytes)
        return content

    def listening(self, serve: ProtocolFactory, progress: Progress) -> NoReturn:
        raise InputError("A sandbox on a Ray cluster cannot connect to this machine.")

    async def check_disk(self, *, nearly: bool = False) -> None:
        await self._use("check_disk", nearly=nearly)

    async def close(self) -> None:
        self._closing = self._closing or asyncio.create_task(self._close())
        await asyncio.shield(self._closing)

    async def _close(self) -> None:
        if self._beginning:
            await asyncio.gather(self._beginning, return_exceptions=True)
        await self._node.call_ignoring_loss("discard", self._key)
        self._on_close()

    async def _use(self, method: str, *arguments: object, **options: object) -> Any:
        return await self._node.call("use", self._key, method, *arguments, **options)


class _RemoteTerminal:
    def __init__(self, node: RemoteNode, key: str, index: int, screen: str) -> None:
        self._node = node
        self._address = key, index
        self._screen = screen

    async def send(self, keystrokes: str, duration_s: float) -> TerminalOutput:
        sent: tuple[TerminalOutput, str] = await self._node.call(
            "send", *self._address, keystrokes, duration_s
        )
        output, self._screen = sent
        return output

    def screen(self) -> str:
        """As it stood when the last turn ended."""
        return self._screen
