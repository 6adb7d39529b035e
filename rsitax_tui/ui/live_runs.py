"""Following several run files at once, and reading each again only when it changes."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.journal.lock import is_live
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.loading import Follower
from rsitax_tui.ledger.run import Run


class RunWatcher:
    def __init__(self, prepare: Callable[[Run], None] = lambda run: None) -> None:
        """`prepare` is called in the thread that reads a run, for slow work that drawing it would need."""
        self._prepare = prepare
        self._followers: dict[Path, Follower] = {}
        self._stamps: dict[Path, object] = {}

    async def look(self, path: Path) -> Run | InputError | None:
        """The run, or what is wrong with its file. None if nothing has changed since the last look."""
        follower = self._followers.get(path)
        try:
            if follower and follower.run.active:
                return follower.run if follower.poll() else None
            # A run that had ended may have been resumed, replaced or deleted since.
            if self._stamps.get(path) == (stamp := _stamp(path)):
                return None
            self._stamps[path] = stamp
            self._followers[path] = follower = await asyncio.to_thread(self._read, path)
        except InputError as error:
            self.release(path)
            return error
        except asyncio.CancelledError:
            self.forget(path)
            raise
        return follower.run

    def _read(self, path: Path) -> Follower:
        follower = Follower(Journal(path))
        self._prepare(follower.run)
        return follower

    def run(self, path: Path) -> Run | None:
        return follower.run if (follower := self._followers.get(path)) else None

    def follower(self, path: Path) -> Follower:
        return self._followers[path]

    def keep_only(self, path: Path) -> None:
        for other in self._stamps.keys() - {path}:
            self.forget(other)

    def release(self, path: Path) -> None:
        """Frees the run's memory. It is read again only when its file changes."""
        self._followers.pop(path, None)

    def forget(self, path: Path) -> None:
        self.release(path)
        self._stamps.pop(path, None)


def _stamp(path: Path) -> object:
    """A live run's newest events are in its write-ahead log."""
    stamps: list[object] = [is_live(path)]
    for file in (path, path.with_name(path.name + "-wal")):
        try:
            status = file.stat()
        except OSError:
            break
        stamps += [status.st_mtime_ns, status.st_size]
    return stamps
