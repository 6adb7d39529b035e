"""The host sandbox: a temporary folder and a clean environment. It isolates nothing."""

import os
import resource
import shutil
from dataclasses import replace
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.sandboxes.local.bwrap import INTERPRETER
from rsitax_tui.sandboxes.local.layout import SYSTEM_PATH, TOOLS, environment, system_program
from rsitax_tui.sandboxes.local.machine import SUPERVISOR, Plan
from rsitax_tui.sandboxes.owner import PROCESS_LABEL
from rsitax_tui.sandboxes.paths import Paths
from rsitax_tui.sandboxes.protocol import SandboxSpec


class Host:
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

    def plan(self, root: Path, paths: Paths, spec: SandboxSpec) -> Plan:
        paths = replace(paths, root=str(root))
        env = {
            **environment(str(root), f"{root}{TOOLS}:{self._search_path}"),
            "GIT_CEILING_DIRECTORIES": str(root),
            **{name: paths.real(value) for name, value in spec.env.items()},
            PROCESS_LABEL: str(root),
        }
        command = [str(INTERPRETER), "-I", "-S", str(SUPERVISOR)]
        return Plan(command, paths, self._bash, env, {resource.RLIMIT_CORE: 0})
