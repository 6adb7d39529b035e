"""The bubblewrap sandbox: this machine's programs, read-only, around a private root folder."""

import os
import re
import resource
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from rsitax_tui.core import folders
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.text import one_line
from rsitax_tui.sandboxes.local.machine import (
    INTERPRETER,
    SUPERVISOR,
    SYSTEM_PATH,
    TOOLS,
    LaunchPlan,
    environment,
    system_program,
)
from rsitax_tui.sandboxes.machine import Paths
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

# The limit counts memory that is only reserved, and the runtime of a mounted agent reserves over 6 GB.
_AGENT_RESERVES_MB = 8192
_PROBE_TIMEOUT_S = 20


class Bubblewrap:
    name = "bubblewrap"

    def __init__(self) -> None:
        """Raises InputError unless bubblewrap works here."""
        self._isolation = isolation_options()
        self._mounts = [*mount_options([*_SYSTEM, *_SETTINGS, *_NETWORK]), "--proc", "/proc", "--dev", "/dev"]
        if not (bash := system_program("bash")):
            raise InputError(f"The bubblewrap sandbox needs bash in one of {SYSTEM_PATH}. Install it there.")
        self._bash = bash
        self.has_git = system_program("git") is not None
        probe([*self._isolation, *self._mounts, "--as-pid-1", str(INTERPRETER), "-ISc", ""])

    def plan(self, root: Path, paths: Paths, spec: SandboxSpec) -> LaunchPlan:
        (root / "etc").mkdir(exist_ok=True)
        for name, content in _OWN_SETTINGS.items():
            (root / "etc" / name).write_text(content)
        command = [
            *self._isolation,
            *(["--share-net"] if spec.network else []),
            *("--bind", str(root), "/", *self._mounts, "--ro-bind", str(SUPERVISOR), _SUPERVISOR_INSIDE),
            *(word for inside, path in spec.mounts.items() for word in ("--ro-bind", str(path), inside)),
            # As process 1, nothing in the sandbox can kill the supervisor.
            *("--as-pid-1", str(INTERPRETER), "-I", "-S", _SUPERVISOR_INSIDE),
        ]
        env = {**environment("", f"{TOOLS}:{SYSTEM_PATH}"), **spec.env}
        return LaunchPlan(command, paths, self._bash, env, _limits(spec))


def _limits(spec: SandboxSpec) -> dict[int, int]:
    limits = {resource.RLIMIT_CORE: 0}
    if spec.memory_mb:
        limits[resource.RLIMIT_DATA] = (spec.memory_mb + (_AGENT_RESERVES_MB if spec.mounts else 0)) << 20
    # Older kernels count all of the user's processes, also those outside the sandbox.
    if [int(part) for part in re.findall(r"\d+", os.uname().release)[:2]] >= [5, 14]:
        limits[resource.RLIMIT_NPROC] = MAX_PROCESSES
    return limits


def isolation_options() -> list[str]:
    program = shutil.which("bwrap")
    if sys.platform != "linux":
        raise InputError("bubblewrap runs only on Linux. Use Docker here.")
    if not program:
        raise InputError(
            "bubblewrap is not installed: no `bwrap` on PATH. Try `sudo apt install bubblewrap`."
        )
    return [
        *(program, "--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"),
        *("--hostname", "sandbox", "--die-with-parent", "--new-session"),
    ]


def mount_options(system: Sequence[str]) -> list[str]:
    """Shows these system paths and the interpreter, read-only, and hides what is the user's within them."""
    arguments: list[str] = []
    shown: list[Path] = []
    library = Path(sysconfig.get_path("stdlib")).resolve().parent
    for path in [*map(Path, system), library, INTERPRETER]:
        if any(path.is_relative_to(folder) for folder in shown) or not path.exists():
            continue
        if path.is_symlink() and path.parent == Path("/"):
            arguments += ["--symlink", str(path.readlink()), str(path)]
        else:
            arguments += ["--ro-bind", str(path), str(path)]
            shown.append(path)
    hidden: list[Path] = []
    for path in sorted(_private_folders(library)):
        within = any(folder in path.parents for folder in shown)
        needed = library.is_relative_to(path) or INTERPRETER.is_relative_to(path)
        if within and not needed and path.is_dir() and not any(folder in path.parents for folder in hidden):
            arguments += ["--tmpfs", str(path), "--remount-ro", str(path)]
            hidden.append(path)
    return arguments


def probe(command: Sequence[str], pass_fds: Sequence[int] = ()) -> None:
    """Raises InputError unless this bubblewrap command succeeds."""
    try:
        tried = subprocess.run(
            command, input=b"", capture_output=True, env={}, timeout=_PROBE_TIMEOUT_S, pass_fds=pass_fds
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        cause = "it does not answer" if isinstance(error, subprocess.TimeoutExpired) else str(error)
    else:
        if tried.returncode == 0:
            return
        cause = one_line(tried.stderr.decode(errors="replace"))[-300:]
    raise InputError(
        f"bubblewrap ({command[0]}) cannot start a sandbox here: {cause}. It needs unprivileged user "
        "namespaces, which containers and Ubuntu's AppArmor rules often forbid. Allow them, or use Docker."
    )


def _private_folders(library: Path) -> set[Path]:
    packages = [
        path
        for parent in (library, Path("/usr/lib"), Path("/usr/lib64"), Path("/usr/local/lib"))
        for path in parent.glob("python*/*-packages")
    ]
    ours = [folders.bundled_folder("streams").parent, Path(folders.__file__).parent.parent, Path(sys.prefix)]
    users = [Path.home(), folders.settings_folder(), folders.data_folder(), folders.cache_folder()]
    return {path.resolve() for path in [*packages, *ours, *users, Path("/usr/src"), Path("/usr/local/src")]}
