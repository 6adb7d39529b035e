"""Output of any size, held in flat memory."""

import codecs
from collections.abc import Mapping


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
