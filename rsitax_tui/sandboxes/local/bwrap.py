"""The parts of a bubblewrap command that the sandbox and the jail share."""

import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from rsitax_tui.core import folders
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.text import one_line

INTERPRETER = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
"""This Python, outside any virtual environment."""

_PROBE_TIMEOUT_S = 20


def isolation() -> list[str]:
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


def mounts(system: Sequence[str]) -> list[str]:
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
