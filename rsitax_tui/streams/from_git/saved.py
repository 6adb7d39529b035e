"""Where `from-git` puts a stream without `--out`, and where `run` finds it again.

It is outside the repository, whose own tests and agents would otherwise find the tasks' copies of it.
"""

import hashlib
import shlex
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import data_folder
from rsitax_tui.streams.from_git.growing import read_record
from rsitax_tui.streams.from_git.options import FromGitOptions
from rsitax_tui.streams.manifest import MANIFEST


def newest_stream(repository: Path) -> Path | None:
    """Raises InputError if it was made with the defaults of an earlier release, which gave answers away."""
    newest = next((folder for folder in _numbered(repository) if (folder / MANIFEST).is_file()), None)
    is_older = newest and any(newest.glob("tasks/*")) and not read_record(newest)
    if newest and is_older and not any(newest.glob("tasks/*/tests/counted.awk")):
        raise InputError(
            f"An earlier release made the tasks of {repository.name}, so they may be online, quote each "
            "other's grades and pass work whose tests did not run. Make them again with 'rsitax-tui streams "
            f"from-git {shlex.quote(str(repository))}', or use them as they are with "
            f"--stream {shlex.quote(str(newest))}."
        )
    return newest


def stream_to_add_to(repository: Path, options: FromGitOptions) -> Path:
    """The newest if it was made with the same options, and otherwise a new one."""
    for newest in _numbered(repository)[:1]:
        if (record := read_record(newest)) and record.settings == options.task_settings:
            return newest
    return next_stream(repository)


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
