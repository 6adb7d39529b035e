"""Where `from-git` puts a stream without `--out`, and where `run` finds it again.

It is outside the repository, whose own tests and agents would otherwise find the tasks' copies of it.
"""

import hashlib
from pathlib import Path

from rsitax_tui.core.folders import data_folder
from rsitax_tui.streams.manifest import MANIFEST


def newest_stream(repository: Path) -> Path | None:
    return next((folder for folder in _numbered(repository) if (folder / MANIFEST).is_file()), None)


def next_stream(repository: Path) -> Path:
    """Earlier ones stay, since their runs need them to resume."""
    numbers = (int(folder.name) for folder in _numbered(repository))
    return _home_of(repository) / str(next(numbers, 0) + 1)


def _numbered(repository: Path) -> list[Path]:
    folders = (folder for folder in _home_of(repository).glob("*") if folder.name.isdecimal())
    return sorted(folders, key=lambda folder: -int(folder.name))


def _home_of(repository: Path) -> Path:
    real = repository.resolve()
    return data_folder() / "streams" / f"{real.name}-{hashlib.sha256(bytes(real)).hexdigest()[:6]}"
