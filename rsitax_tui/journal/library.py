"""The user's saved runs."""

import contextlib
import re
import secrets
from collections.abc import Sequence
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import recorded_runs, runs_folder, typed_path
from rsitax_tui.core.text import one_line
from rsitax_tui.journal.events import RunRenamed, RunStarted
from rsitax_tui.journal.layout import SUFFIX
from rsitax_tui.journal.lock import WriterLock
from rsitax_tui.journal.reader import Journal
from rsitax_tui.journal.writer import JournalWriter, Unwritable


def new_run_id() -> str:
    return secrets.token_hex(5)


def new_race_name() -> str:
    return f"race-{secrets.token_hex(3)}"


def is_made_up(name: str) -> bool:
    """Whether `new_race_name` gave it, so that it says nothing about a run."""
    return bool(re.fullmatch(r"race-[0-9a-f]{6}", name))


def library_path(run_id: str) -> Path:
    return runs_folder() / f"{run_id}{SUFFIX}"


def saved_runs(folder: Path | None = None) -> list[Path]:
    """Newest first."""
    paths = [path for path in (folder or runs_folder()).glob(f"*{SUFFIX}") if path.is_file()]
    return sorted(paths, key=lambda path: path.stat().st_mtime, reverse=True)


def find_run(reference: str) -> Path:
    """A run file's path, a saved run's name, or the id of a saved or recorded run or a unique start of it."""
    path = typed_path(reference)
    if path.is_file():
        return path.resolve()
    matches = _named(reference) or [
        run for run in saved_runs() if reference and run.stem.startswith(reference.lower())
    ]
    if reference and not matches:
        matches = [run for run in recorded_runs() if _stored_id(run).startswith(reference.lower())]
    if len(matches) > 1:
        raise InputError(f"'{reference}' fits several runs: {', '.join(run.stem for run in matches[:8])}.")
    if not matches:
        raise InputError(
            f"'{reference}' is neither a run file nor a saved run's id or name. See: rsitax-tui list"
        )
    return matches[0]


def _named(name: str) -> list[Path]:
    """Oldest first. A whole id is never taken for a name, so every run can be reached."""
    runs, wanted = saved_runs(), one_line(name).casefold()
    began: dict[Path, float] = {}
    if not wanted or any(run.stem == wanted for run in runs):
        return []
    for run in reversed(runs):
        # A damaged file must not hide the others.
        with contextlib.suppress(InputError):
            if one_line(Journal(run).name() or "").casefold() == wanted:
                began[run] = Journal(run).entries(limit=1)[0].at
    # The first run of a race is its baseline, so the order must not depend on which one ended first.
    return sorted(began, key=began.__getitem__)


def _stored_id(path: Path) -> str:
    """A recording's file is named for its method, not its id."""
    started = Journal(path).entries(limit=1)[0].event
    assert isinstance(started, RunStarted)
    return started.id


def find_runs(references: list[str]) -> list[Path]:
    """As `find_run`; a folder, such as a sweep's, stands for its runs, and so does a race's name."""
    paths: list[Path] = []
    for reference in references:
        folder = typed_path(reference)
        in_folder = sorted(saved_runs(folder.resolve())) if reference and folder.is_dir() else []
        paths += in_folder or ([] if folder.is_file() else _named(reference)) or [find_run(reference)]
    return list(dict.fromkeys(paths))


def shared_reference(paths: Sequence[Path]) -> str | None:
    """The one word that stands for all of these runs in a command: their race's name, or their folder."""
    folders = {path.parent for path in paths}
    if len(paths) < 2 or len(folders) > 1:
        return None
    if (folder := folders.pop()) != runs_folder().resolve():
        return str(folder)
    with contextlib.suppress(InputError):
        if (name := Journal(paths[0]).name()) and set(paths) <= {run.resolve() for run in find_runs([name])}:
            return name
    return None


def rename_run(path: Path, name: str | None) -> None:
    """Refuses a live run, since a run file has only one writer."""
    with contextlib.closing(JournalWriter.reopen(path)) as writer:
        try:
            writer.append(RunRenamed(name=name))
        except Unwritable as error:
            raise InputError(str(error)) from None


def delete_run(path: Path) -> None:
    """Refuses a live run."""
    try:
        lock = WriterLock(path)
        try:
            for suffix in ("", "-wal", "-shm"):
                path.with_name(path.name + suffix).unlink(missing_ok=True)
        finally:
            lock.release()
    except OSError as error:
        raise InputError(f"{path} cannot be deleted: {error.strerror}.") from None
