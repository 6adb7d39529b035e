"""Appends to a run file."""

import contextlib
import hashlib
import os
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.place import Place
from rsitax_tui.core.state import State
from rsitax_tui.journal.events import Detail, Entry, Event, StateRef, TextId
from rsitax_tui.journal.layout import MAX_TEXT_BYTES, SCHEMA, compact_json, deflated, encode_event, storable
from rsitax_tui.journal.lock import WriterLock, log_of

_SINGLE_FILE_ATTEMPTS = 40
# zlib looks back no further than 32 KiB.
_LEAST_BASE_BYTES, _MOST_BASE_BYTES = 96, 32_000
_BASES_KEPT, _SAMPLE_BYTES = 16, 12


class Unwritable(Exception):
    """The run file can take no more, as on a full disk."""


def make_single_file(database: sqlite3.Connection) -> None:
    """Moves the write-ahead log into the file, and closes it."""
    with contextlib.closing(database):
        for _ in range(_SINGLE_FILE_ATTEMPTS):
            try:
                database.execute("PRAGMA journal_mode = DELETE")
                return
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                    raise
                time.sleep(0.025)  # A reader is in the middle of a query.
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")


class JournalWriter:
    """Texts are committed with the next event, and each event before `append` returns."""

    def __init__(self, path: Path, database: sqlite3.Connection, lock: WriterLock) -> None:
        self.path = path
        self.lock = lock
        self._database = database
        self._last_words: str | None = None
        self._closed = False
        self._bases: deque[tuple[TextId, bytes]] = deque(maxlen=_BASES_KEPT)

    @classmethod
    def reopen(cls, path: Path) -> "JournalWriter":
        with _as_input_error(path):
            if not os.access(path, os.W_OK):
                raise PermissionError("the file is read-only")
            lock = WriterLock(path)
            try:
                return cls(path, _connect_live(path), lock)
            except BaseException:
                lock.release(keep_note=True)
                raise

    @classmethod
    def create(cls, path: Path, fill: Callable[["JournalWriter"], object]) -> "JournalWriter":
        """The file appears only once `fill` has written its start, so a kill never leaves half a run."""
        with _as_input_error(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            lock = WriterLock(path)
            draft = path.with_name(path.name + "-new")
            try:
                refuse_to_overwrite(path)
                # A log left by a deleted run of the same name would be replayed into this one.
                _remove_beside(path, "-new", "-wal", "-shm")
                with contextlib.closing(sqlite3.connect(draft)) as database:
                    database.executescript(f"PRAGMA journal_mode = OFF; BEGIN; {SCHEMA} COMMIT;")
                    fill(cls(draft, database, lock))
                draft.rename(path)
                return cls(path, _connect_live(path), lock)
            except BaseException:
                draft.unlink(missing_ok=True)
                lock.release()
                raise

    def append(self, event: Event, *, place: Place | None = None, key: str | None = None) -> Entry | None:
        """None if an event with this key is already stored."""
        at = round(time.time(), 3)
        step = event.step if isinstance(event, Detail) else None
        row = (at, type(event).__name__, step, place, key, encode_event(event))
        with self._writing():
            cursor = self._database.execute(
                "INSERT OR IGNORE INTO events (at, kind, step, place, key, body) VALUES (?, ?, ?, ?, ?, ?)",
                row,
            )
            self._database.commit()
        return Entry(cursor.lastrowid, at, event) if cursor.rowcount and cursor.lastrowid else None

    def put_text(self, text: str) -> TextId:
        data = storable(text)
        if len(data) >= MAX_TEXT_BYTES:
            raise ValueError(f"a text is past the limit of {MAX_TEXT_BYTES:,} bytes")
        digest = hashlib.blake2b(data, digest_size=12).digest()
        with self._writing():
            if row := self._database.execute("SELECT id FROM texts WHERE digest = ?", (digest,)).fetchone():
                return int(row[0])
            worth_matching = _LEAST_BASE_BYTES <= len(data) <= _MOST_BASE_BYTES
            base, repeated = self._base_of(data) if worth_matching else (None, b"")
            insert = "INSERT INTO texts SELECT NULL, ?, coalesce(max(seq), 0), ?, ? FROM events"
            stored = self._database.execute(insert, (digest, base, deflated(data, repeated))).lastrowid or 0
        if worth_matching and base is None:
            self._bases.appendleft((stored, data))
        return stored

    def _base_of(self, data: bytes) -> tuple[TextId | None, bytes]:
        """A recent text that this one repeats, as the next request does a reply and a command's output."""
        samples = [data[len(data) * part // 6 :][:_SAMPLE_BYTES] for part in range(1, 6)]
        for base, earlier in self._bases:
            if sum(sample in earlier for sample in samples) > len(samples) / 2:
                return base, earlier
        return None, b""

    def put_json(self, value: object) -> TextId:
        return self.put_text(compact_json(value))

    def put_state(self, state: State) -> StateRef:
        files = {path: self.put_text(text) for path, text in state.items()}
        return StateRef(digest=state.digest, files=self.put_json(files))

    def inherit(self, parent: Path, place: Place) -> None:
        """Copies what `parent` holds up to `place`, with the same numbering."""
        source = sqlite3.connect(f"{parent.as_uri()}?mode=ro", uri=True)
        with self._writing(), contextlib.closing(source):
            shared = "place <= :place OR step IN (SELECT seq FROM events WHERE place <= :place)"
            events = source.execute(f"SELECT * FROM events WHERE {shared}", {"place": place})
            self._database.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", events)
            last = self._database.execute("SELECT max(seq) FROM events").fetchone()
            texts = source.execute("SELECT * FROM texts WHERE after < ?", last)
            self._database.executemany("INSERT INTO texts VALUES (?, ?, ?, ?, ?)", texts)

    def checkpoint(self) -> None:
        with self._writing():
            self._database.commit()
            self._database.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        with contextlib.suppress(sqlite3.Error):
            self._database.rollback()
        with contextlib.suppress(sqlite3.Error, OSError):
            if not self.path.exists():
                # It was renamed. SQLite would leave the log behind under the old name, with events in it.
                self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                if not log_of(self.path).stat().st_size:
                    _remove_beside(self.path, "-wal", "-shm")
        with contextlib.suppress(sqlite3.Error):
            make_single_file(self._database)
        if self._last_words:
            self.lock.leave_note(last_words=self._last_words)
        self.lock.release(keep_note=self._last_words is not None)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        # A failed write may have lost texts that later events would name, so it is the last.
        if self._last_words:
            raise Unwritable(self._last_words)
        if self._closed:
            raise Unwritable("The run has ended.")
        try:
            yield
        except sqlite3.OperationalError as error:
            self._last_words = f"The run file could not be written ({error}). Free some space, then resume."
            raise Unwritable(self._last_words) from None


def refuse_to_overwrite(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} exists, and is never overwritten. Choose another --out, or resume it.")


def _remove_beside(path: Path, *suffixes: str) -> None:
    for suffix in suffixes:
        path.with_name(path.name + suffix).unlink(missing_ok=True)


def _connect_live(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path)
    database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
    # Reading creates the log, by which readers know to look for new rows.
    database.execute("SELECT max(seq) FROM events").fetchall()
    return database


@contextlib.contextmanager
def _as_input_error(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError, Unwritable) as error:
        raise InputError(f"{path} cannot be written: {getattr(error, 'strerror', None) or error}.") from None
