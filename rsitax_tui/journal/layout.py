"""The run file's tables, and how events and texts are encoded in them."""

import json
import zlib
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.secrets import redact
from rsitax_tui.journal import events
from rsitax_tui.journal.events import Detail, Event

SUFFIX = ".rsitax"
APPLICATION_ID = int.from_bytes(b"RSIT")
FORMAT_VERSION = 1
MAX_TEXT_BYTES = 64 * 1024 * 1024

# `step` is set for details only. `place` orders the outline along the stream, so that a fork can
# take its start, and a text's `after` is the event before it, so that the fork takes no later ones.
# `key` makes an event that a resumed run comes across again be stored once.
# A text with a `base` is compressed with that earlier text, which has none itself, as zlib's dictionary.
SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE events (
    seq INTEGER PRIMARY KEY, at REAL NOT NULL, kind TEXT NOT NULL,
    step INTEGER, place INTEGER, key TEXT, body TEXT NOT NULL
);
CREATE INDEX events_by_step ON events (step);
CREATE UNIQUE INDEX events_by_key ON events (key) WHERE key IS NOT NULL;
CREATE TABLE texts (
    id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, after INTEGER, base INTEGER, body BLOB NOT NULL
);
"""

_KINDS: dict[str, type[Event]] = {
    name: kind for name, kind in vars(events).items() if isinstance(kind, type) and issubclass(kind, Event)
}


def check_header(path: Path, application_id: int, version: int) -> None:
    if application_id != APPLICATION_ID:
        raise InputError(f"{path} is not an rsitax-tui run file.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has run format {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade rsitax-tui to open it."
        )


def compact_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def storable(text: str) -> bytes:
    """Everything stored passes through here, so no secret and no broken character gets in."""
    return redact(text).encode(errors="replace")


def encode_event(event: Event) -> str:
    # Details are most of a file, so their defaults are left out.
    return storable(compact_json(event.model_dump(exclude_defaults=isinstance(event, Detail)))).decode()


def decode_event(kind: str, body: str) -> Event:
    return _KINDS[kind].model_validate_json(body)


def deflated(data: bytes, base: bytes = b"") -> bytes:
    deflater = zlib.compressobj(zdict=base)
    return deflater.compress(data) + deflater.flush()


def inflated(body: bytes, base: bytes = b"") -> bytes:
    inflater = zlib.decompressobj(zdict=base)
    data = inflater.decompress(body, MAX_TEXT_BYTES)
    if not inflater.eof:
        raise ValueError("a text is cut short, or too long")
    return data
