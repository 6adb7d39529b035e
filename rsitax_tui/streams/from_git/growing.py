"""The folder that `from-git` fills. It is a whole stream after each task, and only ever gains tasks."""

import fcntl
import json
import os
import re
import shutil
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path

from pydantic import BaseModel, ValidationError

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted
from rsitax_tui.core.text import one_line
from rsitax_tui.core.userfiles import read_toml, validated
from rsitax_tui.streams.from_git.options import FromGitOptions
from rsitax_tui.streams.from_git.repository import Commit, Repository
from rsitax_tui.streams.git import GitFailed
from rsitax_tui.streams.manifest import MANIFEST, Manifest

RECORD = "from-git.json"

_SLUG_LENGTH = 32


class MadeTask(BaseModel):
    path: str
    change: str
    """A digest that stays the same when the commit is rebased."""


class Record(BaseModel):
    """What earlier runs of the command did. Tasks and reasons are by commit."""

    settings: dict[str, object]
    tasks: dict[str, MadeTask] = {}
    dropped: dict[str, str] = {}


def read_record(folder: Path) -> Record | None:
    try:
        return Record.model_validate_json((folder / RECORD).read_bytes())
    except (OSError, ValidationError):
        return None


class GrowingStream:
    def __init__(
        self, folder: Path, repository: Repository, options: FromGitOptions, notes: Sequence[str]
    ) -> None:
        self.folder, self._notes = folder, notes
        self._name, self._history = one_line(repository.name) or "repository", options.history
        self._repository, self._ancestors = repository, cache(partial(_ancestors, repository))
        self.trials = folder / ".trials"
        """Holds the commits that are being tried."""
        self.record = Record(settings=options.task_settings)
        self.paths: list[str] = []
        """The tasks that it lists. One that the user took out of the list stays out."""

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Keeps others out meanwhile. If no task was made, no folder is left."""
        was_there = self.folder.exists()
        if was_there and not self.folder.is_dir():
            raise self._in_use()
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = os.open(self.folder, os.O_RDONLY)
        try:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"Another from-git is adding to {self.folder}. Let it end first.") from None
            self._read()
            shutil.rmtree(self.trials, ignore_errors=True)
            self.trials.mkdir()
            try:
                yield
            finally:
                shutil.rmtree(self.trials, ignore_errors=True)
                if not was_there:
                    with suppress(OSError):
                        self.folder.rmdir()
        finally:
            os.close(lock)

    def has_task(self, commit_id: str) -> bool:
        return commit_id in self.record.tasks and self.record.tasks[commit_id].path in self.paths

    def add(self, commit: Commit, folder: Path) -> None:
        path = f"tasks/{commit.id[:8]}-{_slug(commit.subject)}".rstrip("-")
        self.record.dropped.pop(commit.id, None)
        # The record comes first and the task's entry last, so a kill in between only has it tried again.
        self._write(RECORD, self.record.model_dump_json(indent=1))
        (self.folder / "tasks").mkdir(exist_ok=True)
        shutil.rmtree(self.folder / path, ignore_errors=True)
        folder.rename(self.folder / path)
        self.record.tasks[commit.id] = MadeTask(path=path, change=self._repository.change_digest(commit))
        order = {task.path: self._ancestors(its) for its, task in self.record.tasks.items()}
        self.paths = [each for each in self.paths if each != path]
        later = (number for number, each in enumerate(self.paths) if order.get(each, 0) > order[path])
        self.paths.insert(next(later, len(self.paths)), path)
        self._write(MANIFEST, self._manifest())
        self._write(RECORD, self.record.model_dump_json(indent=1))

    def drop(self, commit: Commit, reason: str) -> None:
        self.record.dropped[commit.id] = reason.encode(errors="replace").decode()
        if self.paths:
            self._write(RECORD, self.record.model_dump_json(indent=1))

    def _read(self) -> None:
        earlier = read_record(self.folder)
        if not earlier:
            if any(path != self.trials for path in self.folder.iterdir()):
                raise self._in_use()
            return
        if differing := [
            name for name, value in self.record.settings.items() if earlier.settings.get(name) != value
        ]:
            flags = ", ".join(f"--{name.replace('_', '-')}" for name in differing)
            raise InputError(
                f"The tasks in {self.folder} were made with another {flags}. "
                "Give the same options, or choose another --out."
            )
        if earlier.tasks and not any(map(self._ancestors, earlier.tasks)):
            raise InputError(f"The tasks in {self.folder} are of another history. Choose another --out.")
        self.record = earlier
        if (file := self.folder / MANIFEST).exists():
            chains = validated(Manifest, read_toml(file), file).chain
            # Runs know their chain by its name, so it stays when the repository's folder is renamed.
            self._name = chains[0].name
            self.paths = [path for chain in chains for path in chain.tasks if (self.folder / path).exists()]

    def _in_use(self) -> InputError:
        return InputError(f"{self.folder} exists and is not an empty folder. Choose another --out.")

    def _manifest(self) -> str:
        description = f"{counted(len(self.paths), 'commit')} from the history of {self._name}."
        listed = "".join(f"    {_quoted(path)},\n" for path in self.paths)
        return (
            f"name = {_quoted(self._name)}\ndescription = {_quoted(description)}\n"
            f"chain_history = {json.dumps(self._history)}\nordered = true\n"
            f"notes = [{', '.join(map(_quoted, self._notes))}]\n\n"
            f"[[chain]]\nname = {_quoted(self._name)}\ntasks = [\n{listed}]\n"
        )

    def _write(self, name: str, text: str) -> None:
        (self.trials / name).write_text(text, encoding="utf-8")
        (self.trials / name).replace(self.folder / name)


def _ancestors(repository: Repository, commit_id: str) -> int:
    """Counted anew in each run, since a shallow clone may have been deepened."""
    try:
        return repository.ancestors(commit_id)
    except GitFailed:
        return 0  # The commit was rebased, and git has since forgotten it.


def _slug(subject: str) -> str:
    plain = unicodedata.normalize("NFKD", subject).encode("ascii", "ignore").decode().lower()
    words = "-".join(re.findall(r"[a-z0-9]+", plain))
    return f"{words}-"[: _SLUG_LENGTH + 1].rpartition("-")[0]


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
