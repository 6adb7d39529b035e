"""Starts bubblewrap and host sandboxes."""

import os
import posixpath
import resource
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.sandboxes.local.bubblewrap import Bubblewrap
from rsitax_tui.sandboxes.local.machine import (
    INTERPRETER,
    SUPERVISOR,
    SYSTEM_PATH,
    TOOLS,
    LaunchPlan,
    LocalMachine,
    environment,
    lay_out,
    system_program,
)
from rsitax_tui.sandboxes.machine import Paths
from rsitax_tui.sandboxes.output import failure
from rsitax_tui.sandboxes.owner import PROCESS_LABEL, Owner, remove_tree
from rsitax_tui.sandboxes.protocol import Progress, SandboxSpec
from rsitax_tui.sandboxes.sandbox import OpenSandboxes, ShellSandbox
from rsitax_tui.sandboxes.threads import in_thread

_DEFAULT_WORKDIR = "/app"


class Host:
    """A temporary folder and a clean environment. It isolates nothing."""

    name = "host"

    def __init__(self) -> None:
        bash, git = (system_program(name) or shutil.which(name) for name in ("bash", "git"))
        if not bash:
            raise InputError(
                "The host sandbox needs bash, and there is none on PATH. Install it, or use Docker."
            )
        self._bash = bash
        self.has_git = git is not None
        folders = [*SYSTEM_PATH.split(":"), *(str(Path(found).parent) for found in (bash, git) if found)]
        self._search_path = os.pathsep.join(dict.fromkeys(folders))

    def plan(self, root: Path, paths: Paths, spec: SandboxSpec) -> LaunchPlan:
        paths = replace(paths, root=str(root))
        env = {
            **environment(str(root), f"{root}{TOOLS}:{self._search_path}"),
            "GIT_CEILING_DIRECTORIES": str(root),
            **{name: paths.real(value) for name, value in spec.env.items()},
            PROCESS_LABEL: str(root),
        }
        command = [str(INTERPRETER), "-I", "-S", str(SUPERVISOR)]
        return LaunchPlan(command, paths, self._bash, env, {resource.RLIMIT_CORE: 0})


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
            raise failure(
                f"Could not set up a {self.name} sandbox in {self._owner.folder.parent}: {error}"
            ) from None
        async with self._open.starting(machine) as sandbox:
            await machine.check()
        return sandbox

    async def has_gpus(self) -> bool:
        return False

    async def departures(self) -> list[str]:
        return []

    async def has_image(self, image: str) -> bool:
        return False

    def discard_image(self, build_context: Path) -> None:
        """It builds none."""

    async def load_image(self, archive: Path, progress: Progress) -> None:
        raise InputError(f"The {self.name} sandbox cannot run images. Use --sandbox docker.")

    async def close(self) -> None:
        await self._open.close()
        await in_thread(self._owner.release)

    def _prepare(self, spec: SandboxSpec) -> tuple[Path, LaunchPlan]:
        workdir = posixpath.normpath(posixpath.join("/", spec.workdir or _DEFAULT_WORKDIR))
        root = Path(tempfile.mkdtemp(prefix="", dir=self._owner.folder))
        try:
            plan = self._kind.plan(root, Paths(workdir), spec)
            lay_out(root, workdir, spec.portable_files)
        except OSError:
            remove_tree(root)
            raise
        return root, plan
