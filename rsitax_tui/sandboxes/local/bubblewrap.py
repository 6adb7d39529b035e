"""The bubblewrap sandbox: this machine's programs, read-only, around a private root folder."""

import os
import re
import resource
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.sandboxes.local import bwrap
from rsitax_tui.sandboxes.local.layout import SYSTEM_PATH, TOOLS, environment, system_program
from rsitax_tui.sandboxes.local.machine import SUPERVISOR, Plan
from rsitax_tui.sandboxes.paths import Paths
from rsitax_tui.sandboxes.protocol import MAX_PROCESSES, SandboxSpec

_SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store"]
# Not all of /etc, which holds the machine's own secrets.
_SETTINGS = ["/etc/alternatives", "/etc/ld.so.cache", "/etc/terminfo", "/etc/protocols", "/etc/services"]
_NETWORK = [
    "/etc/resolv.conf",
    "/etc/ssl/certs",
    "/etc/pki/tls/certs",
    "/etc/pki/ca-trust",
    "/etc/ca-certificates",
]
_OWN_SETTINGS = {
    "passwd": "root:x:0:0::/root:/bin/bash\nagent:x:1000:1000::/home/agent:/bin/bash\n",
    "group": "root:x:0:\nagent:x:1000:\n",
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
}
_SUPERVISOR_INSIDE = "/run/supervisor.py"


class Bubblewrap:
    name = "bubblewrap"

    def __init__(self) -> None:
        """Raises InputError unless bubblewrap works here."""
        self._isolation = bwrap.isolation()
        self._mounts = [*bwrap.mounts([*_SYSTEM, *_SETTINGS, *_NETWORK]), "--proc", "/proc", "--dev", "/dev"]
        if not (bash := system_program("bash")):
            raise InputError(f"The bubblewrap sandbox needs bash in one of {SYSTEM_PATH}. Install it there.")
        self._bash = bash
        self.has_git = system_program("git") is not None
        bwrap.probe([*self._isolation, *self._mounts, "--as-pid-1", str(bwrap.INTERPRETER), "-ISc", ""])

    def plan(self, root: Path, paths: Paths, spec: SandboxSpec) -> Plan:
        (root / "etc").mkdir(exist_ok=True)
        for name, content in _OWN_SETTINGS.items():
            (root / "etc" / name).write_text(content)
        command = [
            *self._isolation,
            *(["--share-net"] if spec.network else []),
            *("--bind", str(root), "/", *self._mounts, "--ro-bind", str(SUPERVISOR), _SUPERVISOR_INSIDE),
            # As process 1, nothing in the sandbox can kill the supervisor.
            *("--as-pid-1", str(bwrap.INTERPRETER), "-I", "-S", _SUPERVISOR_INSIDE),
        ]
        env = {**environment("", f"{TOOLS}:{SYSTEM_PATH}"), **spec.env}
        return Plan(command, paths, self._bash, env, _limits(spec))


def _limits(spec: SandboxSpec) -> dict[int, int]:
    limits = {resource.RLIMIT_CORE: 0}
    if spec.memory_mb:
        limits[resource.RLIMIT_DATA] = spec.memory_mb << 20
    # Older kernels count all of the user's processes, also those outside the sandbox.
    if [int(part) for part in re.findall(r"\d+", os.uname().release)[:2]] >= [5, 14]:
        limits[resource.RLIMIT_NPROC] = MAX_PROCESSES
    return limits
