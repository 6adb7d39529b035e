"""Finds the logs, hands each to its reader, and keeps one copy of every call."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec
import zstandard

from rsitax_tui.core.errors import InputError
from rsitax_tui.usage.log import Call, Key, Log
from rsitax_tui.usage.readers import claude_code, codex, hermes, pi

_ENDINGS = (".jsonl", ".jsonl.zst")
_FIRST_ROWS = 5


class _Typed(msgspec.Struct):
    type: str = ""


@dataclass(frozen=True)
class Source:
    """What stays of a log once its calls are taken."""

    path: Path
    agent: str
    not_recorded: frozenset[str]
    hides_reflection: bool


class Session(NamedTuple):
    project: str
    last: float


@dataclass
class Collection:
    calls: dict[Key, tuple[Call, Source]] = field(default_factory=dict)
    sessions: dict[str, Session] = field(default_factory=dict)
    parents: dict[str, str] = field(default_factory=dict)
    counted_elsewhere: set[Key] = field(default_factory=set)
    skill_folders: set[tuple[str, str]] = field(default_factory=set)
    unreadable_lines: int = 0
    unreadable_files: list[Path] = field(default_factory=list)

    def add(self, log: Log) -> None:
        source = Source(log.path, log.agent, frozenset(log.not_recorded), log.hides_reflection)
        latest: dict[str, float] = {}
        for key, call in log.calls.items():
            if call.tokens or call.opened or call.written:
                self._keep(key, call, source)
                latest[call.session] = max(call.time, latest.get(call.session, 0))
        for name, last in latest.items():
            project = log.projects.get(name, "")
            known = self.sessions.get(name, Session(project, last))
            # A sub-agent may start in a folder below its session's.
            project = min(known.project or project, project or known.project, key=len)
            self.sessions[name] = Session(project, max(last, known.last))
        self.parents |= log.parents
        self.counted_elsewhere |= log.counted_elsewhere
        self.skill_folders |= log.skill_folders
        self.unreadable_lines += log.unreadable_lines

    def _keep(self, key: Key, call: Call, source: Source) -> None:
        known = self.calls.get(key)
        if known is None or _completeness(call) > _completeness(known[0]):
            self.calls[key] = (call, source)

    def drop_replays(self) -> None:
        """A thread may start by repeating the calls of those that it came from, under new times."""
        known = self.calls.keys() | self.counted_elsewhere if self.parents else set()
        for thread, name in [key for key in self.calls if key[0] in self.parents]:
            ancestors = self._ancestors(thread)
            if any((ancestor, name) in known for ancestor in ancestors):
                del self.calls[thread, name]
            elif ancestors and ancestors[-1] not in self.sessions:
                # The first thread's log is gone, and several others may repeat it.
                self._keep((ancestors[-1], name), *self.calls.pop((thread, name)))

    def _ancestors(self, thread: str) -> list[str]:
        line = [thread]
        while (parent := self.parents.get(line[-1])) and parent not in line:
            line.append(parent)
        return line[1:]


def _completeness(call: Call) -> tuple[float, ...]:
    """A copy may have been made while the reply was arriving. Of equal ones, the earliest is the original."""
    return call.output, call.tokens, call.said, -call.time, call.held is not None, len(call.opened)


def usual_places() -> list[Path]:
    return [place for reader in (claude_code, codex, pi, hermes) for place in reader.places()]


def collect(paths: Sequence[Path], progress: Callable[[int, int], object] | None = None) -> Collection:
    """With no paths, reads the agents' usual places."""
    for path in paths:
        if not os.path.exists(path):  # noqa: PTH110
            raise InputError(f"{path} does not exist. Name a log, or a folder of logs.")
    collection = Collection()
    files = list(_files(paths or usual_places(), collection.unreadable_files))
    for done, path in enumerate(files):
        if progress:
            progress(done, len(files))
        log = Log(path)
        if not read_into(log):
            collection.unreadable_files.append(path)
        collection.add(log)
    collection.drop_replays()
    return collection


def read_into(log: Log) -> bool:
    """False if the file could not be read to its end. What came before that stands."""
    try:
        _reader_of(log.path)(log)
    except (OSError, sqlite3.Error, zstandard.ZstdError):
        return False
    return True


def _reader_of(path: Path) -> Callable[[Log], None]:
    """By what the file holds, since a copy may have any name."""
    with path.open("rb") as file:
        if file.read(15) == b"SQLite format 3":
            return hermes.read
    for row in islice(Log(path).rows(_Typed, ()), _FIRST_ROWS):
        if row.type in codex.ROW_TYPES:
            return codex.read
        if row.type in ("session", "message"):
            return pi.read
    return claude_code.read


def _files(places: Sequence[Path], unreadable: list[Path]) -> Iterator[Path]:
    """Each file once, however many ways lead to it."""
    seen: set[str] = set()

    def is_new(path: str | Path) -> bool:
        real = os.path.realpath(path)
        new = real not in seen
        seen.add(real)
        return new

    for place in filter(os.path.exists, places):
        if place.is_file():
            yield from filter(is_new, [place])
            continue
        walk = os.walk(place, onerror=lambda error: unreadable.append(Path(error.filename)), followlinks=True)
        for folder, folders, names in walk:
            folders[:] = sorted(name for name in folders if is_new(Path(folder, name)))
            logs = (Path(folder, name) for name in sorted(names) if _is_log(name))
            yield from (log for log in logs if os.path.isfile(log) and is_new(log))  # noqa: PTH113


def _is_log(name: str) -> bool:
    return name.endswith(_ENDINGS) or name == hermes.DATABASE
