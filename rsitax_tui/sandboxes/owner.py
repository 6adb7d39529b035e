"""Who a container or a temporary folder belongs to, and whether that process still lives.

Each provider has a private folder with a lock that dies with its process. A thing is an orphan only
if its owner's folder is here, is this user's, and is unlocked. That is never so for another user's or
another machine's, whatever their process ids and host names.
"""

import fcntl
import os
import re
import signal
import subprocess
import tempfile
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from rsitax_tui.core.errors import Outage

PROCESS_LABEL = "RSITAX_SANDBOX"
"""The variable, set to its sandbox's folder, that marks a process of the host sandbox."""

_PREFIX = "rsitax-owner-"


class Owner:
    def __init__(self, engine: str = "") -> None:
        """`engine` is the Docker endpoint that will hold its containers."""
        try:
            self.folder = Path(
                tempfile.mkdtemp(prefix=f"{_PREFIX}{os.urandom(4).hex()}", dir=_temporary_folder())
            )
            lock = os.open(self.folder / "new", os.O_WRONLY | os.O_CREAT, 0o600)
            fcntl.flock(lock, fcntl.LOCK_EX)
            os.write(lock, engine.encode())
            # Only now can `remove_orphans` find it, so it is never seen unlocked.
            (self.folder / "new").rename(self.folder / "lock")
        except OSError as error:
            raise Outage(
                f"Cannot make a temporary folder: {error}. Free some space, or set TMPDIR."
            ) from None
        self.name = self.folder.name
        self.release = weakref.finalize(self, _release, self.folder, lock, os.getpid(), bool(engine))

    def forget_engine(self) -> None:
        """Says that no container of this owner is left, so that its folder need not be kept."""
        remove_tree(self.folder)


def remove_orphans(engine: str = "", remove_containers: Callable[[str], bool] = lambda owner: False) -> None:
    """Removes what dead owners left. One that used another engine waits for a provider of that engine."""
    for path in _temporary_folder().glob(f"{_PREFIX}*/lock"):
        with suppress(OSError):
            if path.parent.lstat().st_uid != os.getuid() or path.parent.is_symlink():
                continue
            with path.open() as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                used = lock.read()
                if not used:
                    kill_labelled(path.parent)
                if not used or (used == engine and remove_containers(path.parent.name)):
                    remove_tree(path.parent)


def kill_labelled(folder: Path) -> None:
    """For host processes that outlived their supervisor too. Finds nothing where there is no /proc."""
    label = re.compile(b"(?:^|\0)" + re.escape(f"{PROCESS_LABEL}={folder}".encode()) + b"[/\0]")
    for environ in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if label.search(environ.read_bytes()):
                os.kill(int(environ.parent.name), signal.SIGKILL)


def remove_tree(folder: Path) -> None:
    """Also removes what an agent made unreadable, or nested deeper than Python can follow."""
    script = 'rm -rf "$0" || { chmod -R u+rwx "$0"; rm -rf "$0"; }'
    with suppress(OSError):
        subprocess.run(
            ["/bin/sh", "-c", script, folder], stdin=subprocess.DEVNULL, capture_output=True, env={}
        )


def _release(folder: Path, lock: int, pid: int, may_have_containers: bool) -> None:
    if pid == os.getpid() and not may_have_containers:
        remove_tree(folder)
    os.close(lock)


def _temporary_folder() -> Path:
    folder = Path(tempfile.gettempdir()).resolve()
    # The host sandbox puts this path into commands as they were typed, where it cannot be quoted,
    # and the path of a socket below it must stay short.
    return folder if re.fullmatch(r"[\w/.+-]{1,48}", str(folder), re.ASCII) else Path("/tmp").resolve()
