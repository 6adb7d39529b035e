"""The actor that holds one node's sandboxes. They share its process, its pulls and its builds."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from rsitax_tui import __version__
from rsitax_tui.core.errors import Outage
from rsitax_tui.core.spec import SandboxChoice
from rsitax_tui.sandboxes.archive import ArchiveEntry, digest, write_folder
from rsitax_tui.sandboxes.choosing import open_here
from rsitax_tui.sandboxes.owner import Owner
from rsitax_tui.sandboxes.protocol import Progress, SandboxSpec, Terminal, TerminalOutput
from rsitax_tui.sandboxes.sandbox import MachineProvider, ShellSandbox
from rsitax_tui.sandboxes.threads import in_thread

_PROGRESS_INTERVAL_S = 1.0


class NodeActor:
    _provider: MachineProvider

    def __init__(self) -> None:
        self._owner = Owner()
        self._jobs: dict[str, asyncio.Task[Any]] = {}
        self._progress: dict[str, str] = {}
        self._sandboxes: dict[str, ShellSandbox] = {}
        self._terminals: dict[str, list[Terminal]] = {}
        self._folders: dict[str, asyncio.Task[Path]] = {}

    async def open(self, choice: SandboxChoice, simulated: bool, portable: bool) -> tuple[str, str]:
        """This node's version of the package, and its kind of sandbox."""
        self._provider = await open_here(choice, simulated=simulated, portable=portable)
        return __version__, self._provider.name

    async def ask(self, method: str, *arguments: object) -> object:
        return await getattr(self._provider, method)(*arguments)

    async def begin_start(self, key: str, spec: SandboxSpec, files: list[ArchiveEntry] | None) -> None:
        """`files` are the task's folder: its build context for Docker, else its working directory."""

        async def start(progress: Progress) -> tuple[str, str | None, str]:
            folder = None if files is None else await self._folder_of(files)
            here = replace(spec, build_context=folder, portable_files=folder)
            self._sandboxes[key] = sandbox = await self._provider.start(here, progress)
            self._terminals[key] = []
            return sandbox.workdir, sandbox.image_digest, sandbox.locate("")

        self._begin(key, start)

    async def receive(self, key: str, chunk: bytes) -> None:
        def append() -> None:
            with (self._owner.folder / key).open("ab") as archive:
                archive.write(chunk)

        try:
            await in_thread(append)
        except OSError as error:
            raise Outage(f"A node could not store an image: {error}") from None

    async def begin_load(self, key: str) -> None:
        self._begin(key, lambda progress: self._provider.load_image(self._owner.folder / key, progress))

    async def follow(self, key: str) -> tuple[bool, Any]:
        """True and the job's result, or after a while False and its latest line of progress."""
        job = self._jobs[key]
        await asyncio.wait([job], timeout=_PROGRESS_INTERVAL_S)
        return (True, job.result()) if job.done() else (False, self._progress.pop(key, None))

    async def use(self, key: str, method: str, *arguments: object, **options: object) -> object:
        return await getattr(self._sandbox(key), method)(*arguments, **options)

    async def open_terminal(self, key: str, user: str | None) -> tuple[int, str]:
        sandbox, terminals = self._sandbox(key), self._terminals[key]
        terminals.append(terminal := await sandbox.open_terminal(user))
        return len(terminals) - 1, terminal.screen()

    async def send(self, key: str, index: int, keys: str, duration_s: float) -> tuple[TerminalOutput, str]:
        self._sandbox(key)
        terminal = self._terminals[key][index]
        return await terminal.send(keys, duration_s), terminal.screen()

    async def discard(self, key: str) -> None:
        if job := self._jobs.pop(key, None):
            job.cancel()
            await asyncio.gather(job, return_exceptions=True)
        self._progress.pop(key, None)
        self._terminals.pop(key, None)
        (self._owner.folder / key).unlink(missing_ok=True)
        if sandbox := self._sandboxes.pop(key, None):
            await sandbox.close()

    async def close(self) -> None:
        await asyncio.gather(*map(self.discard, list(self._jobs)))
        if hasattr(self, "_provider"):
            await self._provider.close()
        await in_thread(self._owner.release)

    def _begin(self, key: str, work: Callable[[Progress], Coroutine[Any, Any, object]]) -> None:
        self._jobs[key] = asyncio.create_task(work(lambda line: self._progress.update({key: line})))

    def _sandbox(self, key: str) -> ShellSandbox:
        if key not in self._sandboxes:
            raise Outage("The sandbox was closed.")
        return self._sandboxes[key]

    async def _folder_of(self, files: list[ArchiveEntry]) -> Path:
        name = await in_thread(lambda: digest(files))

        def write() -> Path:
            folder = Path(mkdtemp(dir=self._owner.folder))
            write_folder(files, folder)
            return folder

        if name not in self._folders:
            self._folders[name] = asyncio.create_task(in_thread(write))
        try:
            return await asyncio.shield(self._folders[name])
        except OSError as error:
            self._folders.pop(name, None)
            raise Outage(f"A node could not store the task's files: {error}") from None
