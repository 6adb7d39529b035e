"""Keeps two processes from downloading to the same place."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rsitax_tui.sandboxes.protocol import Progress


@contextmanager
def sole_download(target: Path, progress: Progress) -> Iterator[None]:
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.with_name(f".{target.name}.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress(f"waiting for another download of {target.name}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
