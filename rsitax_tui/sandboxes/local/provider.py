"""Starts bubblewrap and host sandboxes."""

import posixpath
import tempfile
from pathlib import Path

from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.sandboxes.local.bubblewrap import Bubblewrap
from rsitax_tui.sandboxes.local.host import Host
from rsitax_tui.sandboxes.local.layout import lay_out
from rsitax_tui.sandboxes.local.machine import LocalMachine, Plan
from rsitax_tui.sandboxes.owner import Owner, remove_tree
from rsitax_tui.sandboxes.paths import Paths
from rsitax_tui.sandboxes.protocol import Progress, SandboxSpec
from rsitax_tui.sandboxes.sandbox import OpenSandboxes, ShellSandbox
from rsitax_tui.sandboxes.threads import in_thread

_DEFAULT_WORKDIR = "/app"


class LocalProvider:
    def __init__(self, kind: Bubblewrap | Host) -> None:
        self.name = kind.name
        self._kind = kind
        self._owner = Owner()
        self._open = OpenSandboxes()

    async def start(self, spec: SandboxSpec, progress: Progress) -> ShellSandbox:
        try:
            root, plan = await in_thread(lambda: self._prepare(spec))
            # On the loop's own thread: bubblewrap dies with the thread that started it.
            machine = LocalMachine(root, plan)
        except OSError as error:
            raise Outage(f"Could not set up a {self.name} sandbox: {error}") from None
        async with self._open.starting(machine) as sandbox:
            await machine.check()
        return sandbox

    async def has_gpus(self) -> bool:
        return False

    async def has_image(self, image: str) -> bool:
        return False

    async def load_image(self, archive: Path, progress: Progress) -> None:
        raise InputError(f"The {self.name} sandbox cannot run images. Use --sandbox docker.")

    async def close(self) -> None:
        await self._open.close()
        await in_thread(self._owner.release)

    def _prepare(self, spec: SandboxSpec) -> tuple[Path, Plan]:
        workdir = posixpath.normpath(posixpath.join("/", spec.workdir or _DEFAULT_WORKDIR))
        root = Path(tempfile.mkdtemp(prefix="", dir=self._owner.folder))
        try:
            plan = self._kind.plan(root, Paths(workdir), spec)
            lay_out(root, workdir, spec.portable_files)
        except OSError:
            remove_tree(root)
            raise
        return root, plan
