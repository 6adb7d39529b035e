"""One writer per run: a lock beside the run file, which dies with its process.

It is a file of its own because closing any descriptor of a database drops SQLite's locks on it.
A run file that is renamed leaves that lock behind, so SQLite's own lock on the file is asked as well.
"""

import contextlib
import fcntl
import json
import os
import sqlite3
import time
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import is_recording
from rsitax_tui.core.secrets import redact

# Written in full at the start, so that it can be overwritten when the disk is full.
_NOTE_BYTES = 2048
_PATIENCE_S, _PROBE_S = 1.0, 0.02
# From the header of SQLite's file format.
_KEEPS_A_LOG_AT, _KEEPS_A_LOG = 18, b"\2\2"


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
        if _is_written_under_another_name(run):
            self.release()
            raise RunIsLive(run)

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
        pass
    return _is_written_under_another_name(run)


def log_of(run: Path) -> Path:
    """SQLite's write-ahead log, which holds a live or killed run's newest events."""
    return run.with_name(run.name + "-wal")


def _is_written_under_another_name(run: Path) -> bool:
    if log_of(run).exists():
        return False
    try:
        uri = f"{run.resolve().as_uri()}?mode=rw"
        with contextlib.closing(sqlite3.connect(uri, uri=True, timeout=_PROBE_S)) as database:
            # In this mode even a read needs a file that keeps a log all to itself.
            database.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA user_version;")
    except sqlite3.Error as error:
        return error.sqlite_errorname == "SQLITE_BUSY"
    return False


def lacks_its_log(run: Path) -> bool:
    """The file was copied or moved, alone, while a run was writing it or after a kill."""
    if log_of(run).exists() or is_live(run):
        return False
    try:
        with run.open("rb") as file:
            return file.read(len(_KEEPS_A_LOG) + _KEEPS_A_LOG_AT).endswith(_KEEPS_A_LOG)
    except OSError:
        return False


def read_note(run: Path) -> dict[str, str]:
    """What the writer left: its `socket`, the `log` of its output, or unstored `last_words`."""
    try:
        return dict(json.loads(_lock_path(run).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
