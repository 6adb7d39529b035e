"""Reads the output of a shell: finds our markers in it, and keeps a bounded amount of the rest."""

import codecs
import re
import secrets
from collections.abc import Mapping

from rsitax_tui.core.errors import DiskFull, Outage

_LONGEST_WORD = 24
_FULL_DISK = ("no space left on device", "disk quota exceeded", "database or disk is full")


def mentions_full_disk(text: str) -> bool:
    lowered = text.lower()
    return any(words in lowered for words in _FULL_DISK)


def failure(message: str, otherwise: type[Exception] = Outage) -> Exception:
    """DiskFull, if the words of Docker or the system in `message` say so."""
    return DiskFull(message) if mentions_full_disk(message) else otherwise(message)


class Markers:
    def __init__(self) -> None:
        self.nonce = secrets.token_hex(8)
        self._start = f"\x1b]{self.nonce};".encode()
        self._marker = re.compile(re.escape(self._start) + rb"([a-z0-9 ]{1,%d})\x07" % _LONGEST_WORD)
        self._held = b""

    def printing(self, word: str) -> str:
        """The bash command that sends `word`, which may use variables."""
        return f"printf '\\033]%s;%s\\007' {self.nonce} \"{word}\""

    def split(self, data: bytes) -> list[bytes | str]:
        """Output (bytes) and words (str) in their order. What may be half a marker waits for the rest."""
        data, self._held = self._held + data, b""
        last = data.rfind(b"\x1b", -len(self._start) - _LONGEST_WORD)
        if (
            last >= 0
            and b"\x07" not in data[last:]
            and data.startswith(self._start[: len(data) - last], last)
        ):
            data, self._held = data[:last], data[last:]
        parts = self._marker.split(data) if self._start in data else [data]
        return [part.decode() if index % 2 else part for index, part in enumerate(parts) if part]


class CappedOutput:
    """Keeps the start and the end. The result does not depend on how the bytes were split up."""

    def __init__(self, limit: int, masks: Mapping[bytes, bytes]) -> None:
        self._half = limit // 2
        self._limit = limit
        self._masks = masks
        # Kept on both sides of the cut and dropped after masking, so that no half of a name is left.
        self._margin = max(map(len, masks), default=0)
        self._head = bytearray()
        self._tail = bytearray()
        self._size = 0

    def add(self, data: bytes) -> None:
        self._size += len(data)
        keep = self._limit - self._half + self._margin
        room = keep - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        if len(self._tail) > keep:
            del self._tail[: len(self._tail) - keep]

    def text(self) -> str:
        text, rest = self.text_so_far()
        return text + rest.decode(errors="replace")

    def text_so_far(self) -> tuple[str, bytes]:
        """The text, and the first bytes of a character whose end has yet to come."""
        if self._size == len(self._head) + len(self._tail):
            data = self._masked(self._head + self._tail)
        else:
            head, tail = self._masked(self._head), self._masked(self._tail)
            omitted = self._size - len(self._head) - len(self._tail) + 2 * self._margin
            notice = f"\n[... {omitted:,} bytes omitted ...]\n".encode()
            data = head[: max(0, len(head) - self._margin)] + notice + tail[self._margin :]
        text, used = codecs.utf_8_decode(data, "replace", False)
        return text, data[used:]

    def _masked(self, data: bytearray) -> bytes:
        for real, shown in self._masks.items():
            data = data.replace(real, shown)
        return bytes(data)
