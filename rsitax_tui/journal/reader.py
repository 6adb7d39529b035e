"""Reads a run file, live or saved."""

import contextlib
import json
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rsitax_tui.core.chat import Message
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import typed_path
from rsitax_tui.core.place import Place
from rsitax_tui.core.state import State
from rsitax_tui.core.text import one_line
from rsitax_tui.journal.events import CallStarted, Entry, RunStarted, StateRef, StepId, TextId
from rsitax_tui.journal.layout import check_header, decode_event, inflated
from rsitax_tui.journal.lock import RunIsLive, WriterLock, is_live, lacks_its_log, log_of, read_note
from rsitax_tui.journal.writer import make_single_file

LOG_MISSING = (
    "This run file was copied or moved without the -wal file beside it, so it may lack its last events, "
    "and what they cost."
)
LATEST = 2**62


class Journal:
    """Holds no connection between reads, so it needs no closing and any thread may use it.

    Every method raises InputError for a file that is damaged, foreign or too new.
    """

    def __init__(self, path: Path) -> None:
        self.path = typed_path(path).resolve()
        self._log = log_of(self.path)
        self._unchanged = True
        if not self.path.is_file():
            raise InputError(f"{path}: no such run file.")
        with self._connection(without_log=True) as database:
            header = [database.execute(f"PRAGMA {name}").fetchone()[0] for name in _HEADER]
        check_header(self.path, *header)
        first = self._entries("step IS NULL ORDER BY seq LIMIT 1")
        if not first or not isinstance(first[0].event, RunStarted):
            raise InputError(f"{self.path} is damaged: it does not say how the run started.")
        self._settle()

    @property
    def live(self) -> bool:
        """A process is writing it now. Ask before reading, or a run that just finished looks killed."""
        return is_live(self.path)

    @property
    def last_words(self) -> str | None:
        """Why the writer ended, when it could not store that, as on a full disk."""
        note = read_note(self.path)
        with contextlib.suppress(KeyError, OSError):
            if note["log"] and Path(note["log"]).stat().st_size:
                return f"Its process ended without warning. What it printed is in {note['log']}"
        return note.get("last_words") or (LOG_MISSING if lacks_its_log(self.path) else None)

    def check(self) -> None:
        """Reads the whole file, so as to find any damage."""
        with self._connection() as database:
            if (verdict := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise ValueError(one_line(verdict))
            for kind, body in database.execute("SELECT kind, body FROM events"):
                decode_event(kind, body)
            for (text,) in database.execute("SELECT id FROM texts"):
                _text(database, text)

    def name(self) -> str | None:
        """What the user calls the run, read without folding it."""
        query = """
            SELECT coalesce(json_extract(body, '$.name'), json_extract(body, '$.spec.name')) FROM events
            WHERE step IS NULL AND kind IN ('RunStarted', 'RunForked', 'RunRenamed')
            ORDER BY seq DESC LIMIT 1
        """
        with self._connection() as database:
            (name,) = database.execute(query).fetchone()
        return None if name is None else str(name)

    def outline(self, after: int = 0) -> list[Entry]:
        """Every event but the details, from sequence number `after` + 1."""
        return self._entries("step IS NULL AND seq > ? ORDER BY seq", after)

    def details(self, step: StepId, after: int = 0, until: int = LATEST) -> list[Entry]:
        return self._entries("step = ? AND seq > ? AND seq <= ? ORDER BY seq", step, after, until)

    def entries(self, after: int = 0, limit: int = LATEST) -> list[Entry]:
        """Outline and details alike, to follow or replay a run."""
        return self._entries("seq > ? ORDER BY seq LIMIT ?", after, limit)

    def places(self, after: int = 0) -> dict[int, Place]:
        """Where each outline event that has a place stands along the stream, by sequence number."""
        query = "SELECT seq, place FROM events WHERE step IS NULL AND seq > ? AND place IS NOT NULL"
        with self._connection() as database:
            return {seq: Place(place) for seq, place in database.execute(query, (after,))}

    def last_seq(self) -> int:
        with self._connection() as database:
            return int(database.execute("SELECT max(seq) FROM events").fetchone()[0])

    def text(self, text: TextId) -> str:
        return self.texts([text])[text]

    def texts(self, texts: Iterable[TextId]) -> dict[TextId, str]:
        """Much faster than one `text` after another."""
        with self._connection() as database:
            return {text: _text(database, text) for text in set(texts)}

    def message(self, text: TextId) -> Message:
        with self._connection() as database:
            return dict(json.loads(_text(database, text)))

    def state(self, state: StateRef) -> State:
        with self._connection() as database:
            files = dict(json.loads(_text(database, state.files)))
            return State({path: _text(database, text) for path, text in files.items()})

    def request(self, call: int) -> dict[str, Any]:
        """What the CallStarted with this sequence number sent: `messages`, and any `tools` and overrides."""
        with self._connection() as database:
            lineage = [_call(database, call)]
            while (base := lineage[-1].base) is not None:
                if base >= call:
                    raise ValueError("a call builds on a later one")
                lineage.append(_call(database, call := base))
            messages: list[TextId] = []
            for started in reversed(lineage):
                messages[started.keep :] = started.add
            options = json.loads(_text(database, lineage[0].options)) if lineage[0].options else {}
            return {"messages": [json.loads(_text(database, text)) for text in messages], **options}

    def _entries(self, where: str, *values: int) -> list[Entry]:
        with self._connection() as database:
            rows = database.execute(f"SELECT seq, at, kind, body FROM events WHERE {where}", values)
            return [Entry(seq, float(at), decode_event(kind, body)) for seq, at, kind, body in rows]

    @contextlib.contextmanager
    def _connection(self, *, without_log: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            # With no log there is no writer, and `immutable` then creates no file beside the run.
            mode = "mode=ro&immutable=1" if without_log or not self._log.exists() else "mode=ro"
            with contextlib.closing(sqlite3.connect(f"{self.path.as_uri()}?{mode}", uri=True)) as database:
                if without_log:
                    # A checkpoint under way, or killed, leaves the file shorter than its header says.
                    database.execute("PRAGMA writable_schema = ON")
                yield database
        except (sqlite3.Error, zlib.error, ValueError, KeyError, TypeError) as error:
            code = getattr(error, "sqlite_errorname", "")
            if code == "SQLITE_NOTADB":
                raise InputError(f"{self.path} is not an rsitax-tui run file.") from None
            if not self.path.exists():
                raise InputError(f"{self.path} was moved or deleted while it was in use.") from None
            if code.startswith(("SQLITE_CANTOPEN", "SQLITE_IOERR", "SQLITE_BUSY", "SQLITE_READONLY")):
                raise InputError(f"{self.path} cannot be read: {error}.") from None
            cause = str(error).partition("\n")[0]
            done = "It was left unchanged." if self._unchanged else "Its -wal file has been folded into it."
            raise InputError(f"{self.path} is damaged ({cause}). {done}") from None

    def _settle(self) -> None:
        """Folds a killed writer's log into the file, so that a copy of the file alone is whole."""
        if self._log.exists() and os.access(self.path, os.W_OK):
            with contextlib.suppress(RunIsLive, OSError, sqlite3.Error):
                lock = WriterLock(self.path, patience_s=0)
                try:
                    self._unchanged = False
                    make_single_file(sqlite3.connect(self.path))
                finally:
                    lock.release(keep_note=self.last_words is not None)


_HEADER = ("application_id", "user_version")


def _text(database: sqlite3.Connection, text: TextId) -> str:
    query = "SELECT t.body, b.body FROM texts t LEFT JOIN texts b ON b.id = t.base WHERE t.id = ?"
    if not (row := database.execute(query, (text,)).fetchone()):
        raise ValueError(f"text {text} is missing")
    return inflated(row[0], inflated(row[1]) if row[1] else b"").decode()


def _call(database: sqlite3.Connection, seq: int) -> CallStarted:
    (body,) = database.execute("SELECT body FROM events WHERE seq = ?", (seq,)).fetchone()
    return CallStarted.model_validate_json(body)
