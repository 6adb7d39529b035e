"""One writer per run: a lock beside the run file, which dies with its process.

It is a file of its own because closing any descriptor of a database drops SQLite's locks on it.
"""

import contextlib
import fcntl
import json
import os
import time
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import is_recording
from rsitax_tui.core.secrets import redact

# Written in full at the start, so that it can be overwritten when the disk is full.
_NOTE_BYTES = 2048
_PATIENCE_S = 1.0


def _lock_path(run: Path) -> Path:
    return run.with_name(run.name + "-lock")


class RunIsLive(InputError):
    def __init__(self, run: Path) -> None:
        super().__init__(f"{run} is being written by another process. Watch it with: rsitax-tui open {run}")


class WriterLock:
    def __init__(self, run: Path, *, patience_s: float = _PATIENCE_S) -> None:
        # Whatever writes, resumes or deletes a run takes this lock first.
        if is_recording(run):
            raise InputError(
                f"{run.name} is a recording that ships with rsitax-tui, so it is never changed or deleted. "
                "Fork it, or work on a copy of the file."
            )
        self._path = _lock_path(run)
        give_up = time.monotonic() + patience_s
        while not self._acquire():
            # A reader holds the lock for an instant to see whether the run is live.
            if time.monotonic() >= give_up:
                raise RunIsLive(run)
            time.sleep(0.01)

    def _acquire(self) -> bool:
        self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o644)
        with contextlib.suppress(BlockingIOError, FileNotFoundError):
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last holder may have removed the file that we opened.
            if os.path.samestat(os.fstat(self._descriptor), self._path.stat()):
                return True
        os.close(self._descriptor)
        return False

    def leave_note(self, **note: str) -> None:
        text = json.dumps({name: redact(value)[:300] for name, value in note.items()})
        with contextlib.suppress(OSError):
            os.pwrite(self._descriptor, text.encode().ljust(_NOTE_BYTES), 0)

    def release(self, *, keep_note: bool = False) -> None:
        if not keep_note:
            self._path.unlink(missing_ok=True)
        os.close(self._descriptor)


def is_live(run: Path) -> bool:
    try:
        with _lock_path(run).open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        return False
    return False


def read_note(run: Path) -> dict[str, str]:
    """What the writer left: its `socket` while it lives, or `last_words` that it could not store."""
    try:
        return dict(json.loads(_lock_path(run).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
