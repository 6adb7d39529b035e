"""Commands, files and terminals, done the same way in every kind of sandbox."""

import asyncio
import posixpath
import re
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from shlex import quote
from typing import Protocol

from rsitax_tui.core.errors import DiskFull, Outage
from rsitax_tui.core.text import one_line
from rsitax_tui.sandboxes import job_shell
from rsitax_tui.sandboxes.archive import ArchiveEntry, as_tar, file_entries, reading_task_files
from rsitax_tui.sandboxes.job_shell import COULD_NOT_RUN, KILLED, JobShell, JobShellLost
from rsitax_tui.sandboxes.machine import Machine
from rsitax_tui.sandboxes.output import CappedOutput, failure, mentions_full_disk
from rsitax_tui.sandboxes.protocol import (
    Completed,
    Progress,
    ProtocolFactory,
    Provider,
    SandboxDamaged,
    SandboxSpec,
    Terminal,
)
from rsitax_tui.sandboxes.terminal.session import ShellTerminal
from rsitax_tui.sandboxes.threads import in_thread

_COPY_TIMEOUT_S = 300
_DISK_CHECK_TIMEOUT_S = 10
_FULL_BELOW_KB = 1024
# A program that runs out of room often removes what it wrote, so the disk no longer looks quite full.
_NEARLY_FULL_BELOW_KB = 1024 * 1024
_DF_LINE = re.compile(r" [1-9]\d* +\d+ +(-?\d+) +\d+% /")
"""Size, used, available and capacity. A file system that reports a size of 0 says nothing about room."""

_Job = Callable[[JobShell], Awaitable[int | None]]


class ShellSandbox:
    def __init__(self, machine: Machine, on_close: Callable[["ShellSandbox"], None]) -> None:
        self._machine = machine
        self._on_close = on_close
        self._paths = machine.paths
        self._idle: defaultdict[str, list[JobShell]] = defaultdict(list)
        self._opened: list[JobShell | ShellTerminal] = []
        self._closing: asyncio.Task[None] | None = None
        self.workdir = self.locate(self._paths.workdir)
        self.image_digest = machine.image_digest

    def locate(self, path: str) -> str:
        return self._paths.locate(path)

    async def set_up(self, job: str) -> None:
        """Runs bash code as root, which must succeed."""
        output = CappedOutput(1000, self._paths.masks)
        if await self._run_job("root", lambda shell: shell.run(job, output.add, _COPY_TIMEOUT_S)) != 0:
            raise failure(f"Could not set up the sandbox: {one_line(output.text())}")

    async def open_terminal(self, user: str | None = None) -> Terminal:
        terminal = ShellTerminal(self._machine, self._machine.account(user), self._confirm_full_disk)
        self._opened.append(terminal)
        await terminal.open()
        # Now, before any tokens are spent on a rollout that could not be scored.
        await self.check_disk()
        return terminal

    async def run(
        self,
        command: str,
        *,
        timeout_s: float | None,
        user: str | None = None,
        env: Mapping[str, str] | None = None,
        max_output_bytes: int = 1_000_000,
    ) -> Completed:
        real = self._paths.real
        exports = "".join(f"export {quote(f'{name}={real(value)}')}; " for name, value in (env or {}).items())
        job = (
            f'cd {quote(real(self.workdir))} || exit; {exports}exec -a bash "$BASH" -c {quote(real(command))}'
        )
        output = CappedOutput(max_output_bytes, self._paths.masks)
        code = await self._run_job(user, lambda shell: shell.run(job, output.add, timeout_s))
        text = output.text()
        if mentions_full_disk(text):
            await self._confirm_full_disk()
        return Completed(code, text)

    async def upload(
        self, files: Mapping[str, bytes | Path], folder: str, *, read_only: bool = False
    ) -> None:
        with reading_task_files():
            entries = file_entries(files, read_only=read_only)
        await self.put(entries, folder)

    async def put(self, entries: list[ArchiveEntry], folder: str) -> None:
        with reading_task_files():
            archive = await in_thread(lambda: as_tar(entries))
        target = self._real_path(folder)
        job = "unset TAR_OPTIONS; command -p mkdir -p {0} && command -p tar -xpof - -C {0}".format(
            quote(target)
        )
        output = CappedOutput(1000, self._paths.masks)
        code = await self._run_job(
            "root", lambda shell: shell.feed(job, archive, output.add, _COPY_TIMEOUT_S)
        )
        if code != 0 and not await self._machine.unpack(entries, target):
            problem = f"Could not copy files to {folder} in the sandbox: {one_line(output.text())}"
            if code is None or mentions_full_disk(problem):
                raise failure(problem)
            await self.check_disk()
            raise SandboxDamaged(problem)

    async def download(self, path: str, max_bytes: int) -> bytes | None:
        # Read by a process inside, so that no link can lead out of the sandbox.
        source = quote(self._real_path(path))
        job = f"[ -f {source} ] && command -p head -c {max_bytes + 1} {source} 2>/dev/null"
        content = bytearray()

        def keep(data: bytes) -> None:
            content.extend(data[: max_bytes + 1 - len(content)])

        if await self._run_job("root", lambda shell: shell.run(job, keep, _COPY_TIMEOUT_S)) != 0:
            return None
        if len(content) > max_bytes:
            raise ValueError(f"{path} is larger than {max_bytes:,} bytes.")
        return bytes(content)

    def listening(self, serve: ProtocolFactory, progress: Progress) -> AbstractAsyncContextManager[int]:
        return self._machine.listening(serve, progress)

    async def check_disk(self, *, nearly: bool = False) -> None:
        await self._require_room(_NEARLY_FULL_BELOW_KB if nearly else _FULL_BELOW_KB)

    async def close(self) -> None:
        self._closing = self._closing or asyncio.create_task(self._close())
        await asyncio.shield(self._closing)

    async def _close(self) -> None:
        for opened in self._opened:
            opened.close()
        await self._machine.close()
        self._on_close(self)

    async def _confirm_full_disk(self) -> None:
        """A message about a full disk proves nothing by itself, since a task may be about that."""
        await self._require_room(_NEARLY_FULL_BELOW_KB)

    async def _require_room(self, kilobytes: int) -> None:
        logs = quote(self._real_path(self.locate("/logs")))
        # The write finds what `df` does not show: a quota, or a disk that can hold no more files.
        job = (
            f"export LC_ALL=C; command -p df -Pk {quote(self._real_path('.'))} {logs}; "
            f"echo > {logs}/.room; command -p rm -f {logs}/.room"
        )
        output = CappedOutput(4000, self._paths.masks)
        await self._run_job("root", lambda shell: shell.run(job, output.add, _DISK_CHECK_TIMEOUT_S))
        free = [int(available) for available in _DF_LINE.findall(output.text())]
        if mentions_full_disk(output.text()) or any(available < kilobytes for available in free):
            raise DiskFull(f"The sandbox's disk is full. {self._machine.how_to_free_space}")

    def _real_path(self, path: str) -> str:
        return self._paths.real(posixpath.join(self.workdir, path))

    async def _run_job(self, user: str | None, job: _Job) -> int | None:
        if self._closing:
            raise Outage("The sandbox was closed.")
        account = self._machine.account(user)
        idle = self._idle[account]
        while True:
            used_before = bool(idle)
            chosen = idle.pop() if used_before else await self._open_job_shell(account)
            if used_before and not await chosen.is_free():
                continue
            try:
                code = await job(chosen)
            except JobShellLost as lost:
                await self._machine.check()
                if used_before and not lost.started:
                    continue
                return KILLED if lost.started else COULD_NOT_RUN
            if code is None or code >= COULD_NOT_RUN:
                # A sandbox that is going down kills its processes one by one.
                await self._machine.check()
            idle.append(chosen)
            return code

    async def _open_job_shell(self, account: str) -> JobShell:
        opened = JobShell(await self._machine.connect(job_shell.SCRIPT, account=account, tty=False, env={}))
        self._opened.append(opened)
        return opened


class MachineProvider(Provider, Protocol):
    async def start(self, spec: SandboxSpec, progress: Progress) -> ShellSandbox: ...


class OpenSandboxes:
    """Those of one provider, so that closing it leaves none."""

    def __init__(self) -> None:
        self._open: set[ShellSandbox] = set()

    @asynccontextmanager
    async def starting(self, machine: Machine) -> AsyncIterator[ShellSandbox]:
        """Closes the sandbox if its start fails or is cancelled."""
        sandbox = ShellSandbox(machine, self._open.discard)
        self._open.add(sandbox)
        try:
            yield sandbox
        except BaseException:
            await sandbox.close()
            raise

    async def close(self) -> None:
        await asyncio.gather(*(sandbox.close() for sandbox in list(self._open)))
