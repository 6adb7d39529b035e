"""Signals from a shell, sent within its output under a nonce that other output cannot hold by chance."""

import re
import secrets

_LONGEST_WORD = 24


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
