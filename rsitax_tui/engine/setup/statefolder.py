"""Reads what `--state` names: one file, or a folder that was exported or written by hand."""

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.state import MAX_STATE_BYTES, MAX_STATE_FILES, State
from rsitax_tui.core.userfiles import LEFT_BY_OTHER_PROGRAMS, read_text


def read_state(given: Path, method: str, patterns: Sequence[str]) -> State:
    """Refuses a file that fits none of `patterns`, since the method would silently ignore it."""
    if not given.exists():
        raise InputError(
            f"{given}: no such file or folder. To get a run's state: rsitax-tui export RUN --state DIR"
        )
    folder, paths = (given, _files_below(given)) if given.is_dir() else (given.parent, iter([given]))
    files: dict[str, str] = {}
    size = 0
    for path in paths:
        name = path.relative_to(folder).as_posix()
        if not any(fnmatchcase(name, pattern) for pattern in patterns):
            holds = f"holds only {', '.join(patterns)}" if patterns else "is empty"
            raise InputError(
                f"{path} would not be used: the state of {method} {holds}. "
                "To give the agent a file as it is, use the method fixed."
            )
        files[name] = read_text(path, MAX_STATE_BYTES)
        size += len(files[name])
        if size > MAX_STATE_BYTES or len(files) > MAX_STATE_FILES:
            break
    try:
        return State(files)
    except ValueError as error:
        raise InputError(f"{given}: {error}.") from None


def _files_below(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}.")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = filter(_is_the_users, folders)
        for name in [*folders, *filter(_is_the_users, names)]:
            path = Path(parent, name)
            # A state from someone else must not be able to put this user's own files into a prompt.
            if path.is_symlink():
                raise InputError(f"{path} is a link. A state holds only plain files.")
            if not path.is_dir():
                yield path


def _is_the_users(name: str) -> bool:
    return not any(fnmatchcase(name, pattern) for pattern in LEFT_BY_OTHER_PROGRAMS)
