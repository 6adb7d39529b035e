"""Finds the logs, hands each to its reader, and keeps one copy of every call."""

import gc
import os
import sqlite3
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from signal import SIG_IGN, SIGINT, signal
from typing import NamedTuple, TypeAlias

import msgspec
import zstandard

from rsitax_tui.core.errors import InputError
from rsitax_tui.usage.log import Call, Key, Log
from rsitax_tui.usage.readers import claude_code, codex, hermes, pi

_ENDINGS = (".jsonl", ".jsonl.zst")
_FIRST_ROWS = 5
_MOST_PROCESSES = 4
LEAST_SHARE_BYTES = 32 << 20

Progress: TypeAlias = Callable[[int, int], object]


class _Typed(msgspec.Struct):
    type: str = ""


@dataclass(frozen=True, eq=False)
class Source:
    """What stays of a log once its calls are taken."""

    path: Path
    agent: str
    not_recorded: frozenset[str]
    hides_reflection_until: float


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

    @classmethod
    def of(cls, log: Log) -> "Collection":
        source = Source(log.path, log.agent, frozenset(log.not_recorded), log.hides_reflection_until)
        calls, latest = {}, dict[str, float]()
        for key, call in log.calls.items():
            if call.tokens or call.opened or call.written:
                calls[key] = (call, source)
                latest[call.session] = max(call.time, latest.get(call.session, 0))
        sessions = {name: Session(log.projects.get(name, ""), last) for name, last in latest.items()}
        return cls(
            calls, sessions, log.parents, log.counted_elsewhere, log.skill_folders, log.unreadable_lines
        )

    def add(self, other: "Collection") -> None:
        for key, (call, source) in other.calls.items():
            self._keep(key, call, source)
        for name, session in other.sessions.items():
            known = self.sessions.get(name, session)
            # A sub-agent may start in a folder below its session's.
            project = min(filter(None, (known.project, session.project)), key=len, default="")
            self.sessions[name] = Session(project, max(session.last, known.last))
        self.parents |= other.parents
        self.counted_elsewhere |= other.counted_elsewhere
        self.skill_folders |= other.skill_folders
        self.unreadable_lines += other.unreadable_lines
        self.unreadable_files += other.unreadable_files

    def _keep(self, key: Key, call: Call, source: Source) -> None:
        known = self.calls.get(key)
        if known is None or (call != known[0] and _completeness(call) > _completeness(known[0])):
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

    def drop_older_sums(self) -> None:
        """Copies of a database share a session's sums out differently, so only the fullest counts."""
        sums = {key: pair for key, pair in self.calls.items() if pair[0].averaged}
        totals: Counter[tuple[str, Source]] = Counter()
        for call, source in sums.values():
            totals[call.session, source] += call.tokens
        fullest = dict(copy for copy, _ in reversed(totals.most_common()))
        for key, (call, source) in sums.items():
            if source is not fullest[call.session]:
                del self.calls[key]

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


def collect(paths: Sequence[Path], progress: Progress | None = None) -> Collection:
    """With no paths, reads the agents' usual places."""
    for path in paths:
        if not os.path.exists(path):  # noqa: PTH110
            raise InputError(f"{path} does not exist. Name a log, or a folder of logs.")
    unreadable: list[Path] = []
    files = dict(_files(paths or usual_places(), unreadable))
    # Reading makes no cycles, and looking for them would take a sixth of its time.
    gc.disable()
    try:
        collection = _read_shares(_shares(files), progress)
    finally:
        gc.enable()
    collection.unreadable_files += unreadable
    collection.drop_replays()
    collection.drop_older_sums()
    return collection


def _read_shares(shares: list[list[Path]], progress: Progress | None) -> Collection:
    own, *others = shares
    if not others:
        return _read_files(own, progress)
    # Only a forked process starts soon enough to help. Ctrl+C is for this one, which ends the others.
    with get_context("fork").Pool(len(others), signal, (SIGINT, SIG_IGN)) as pool:
        parts = pool.imap(_read_files, others)
        collection = _read_files(own, progress)
        for part in parts:
            collection.add(part)
    return collection


def _shares(files: dict[Path, int]) -> list[list[Path]]:
    """The files in order, in parts of about one size: one for each process."""
    total = sum(files.values())
    can_fork = sys.platform == "linux" and threading.active_count() == 1
    count = min(len(os.sched_getaffinity(0)), _MOST_PROCESSES, total // LEAST_SHARE_BYTES) if can_fork else 1
    shares: list[list[Path]] = [[] for _ in range(max(count, 1))]
    before = 0
    for path, size in files.items():
        shares[before * len(shares) // (total + 1)].append(path)
        before += size
    return shares


def _read_files(files: list[Path], progress: Progress | None = None) -> Collection:
    collection = Collection()
    for done, log in enumerate(map(Log, files), start=1):
        if not read_into(log):
            collection.unreadable_files.append(log.path)
        collection.add(Collection.of(log))
        if progress:
            progress(done, len(files))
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


def _files(places: Sequence[Path], unreadable: list[Path]) -> Iterator[tuple[Path, int]]:
    """Each log with its size, once, however many links lead to it."""
    seen: set[tuple[int, int]] = set()
    waiting = [place for place in reversed(places) if os.path.exists(place)]  # noqa: PTH110
    while waiting:
        path = waiting.pop()
        try:
            status = path.stat()
            if (status.st_dev, status.st_ino) in seen:
                continue
            seen.add((status.st_dev, status.st_ino))
            if path.is_dir():
                with os.scandir(path) as entries:
                    names = [entry.name for entry in entries if _is_log(entry.name) or entry.is_dir()]
                waiting += (path / name for name in sorted(names, reverse=True))
            elif path.is_file():
                yield path, status.st_size
        except OSError:
            unreadable.append(path)


def _is_log(name: str) -> bool:
    return name.endswith(_ENDINGS) or name == hermes.DATABASE
