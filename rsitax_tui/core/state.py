"""The deployed state: an immutable tree of text files."""

import base64
import contextlib
import hashlib
import json
from collections.abc import Iterator, Mapping
from functools import cached_property

MAX_STATE_BYTES = 32 * 1024 * 1024
MAX_STATE_FILES = 20_000
_MAX_NAME_BYTES = 255

HARNESS_FILE = "harness.py"
EACH_CHAIN = "{chain}"
"""In `--state`, it stands for a chain's name. A state read that way has a folder of this name."""
_BINARY = "\0base64:"


def as_text(content: bytes) -> str:
    """Any file as a state holds it. One that is not text, such as a skill's picture, is encoded."""
    try:
        if b"\0" not in content:
            return content.decode()
    except UnicodeDecodeError:
        pass
    return _BINARY + base64.b64encode(content).decode()


def as_bytes(text: str) -> bytes:
    if is_binary(text):
        with contextlib.suppress(ValueError):
            return base64.b64decode(text.removeprefix(_BINARY))
    return text.encode(errors="replace")


def is_program(path: str, content: bytes) -> bool:
    """Whether a skill's file is to be executable. A state keeps no modes, and Windows has none to keep."""
    return content.startswith((b"#!", b"\x7fELF")) or not {"scripts", "bin"}.isdisjoint(path.split("/")[:-1])


def is_binary(text: str) -> bool:
    return text.startswith(_BINARY)


class State(Mapping[str, str]):
    """Relative paths and their text. Raises ValueError for a path that could leave its folder."""

    def __init__(self, files: Mapping[str, str] | None = None) -> None:
        self._files = dict(sorted((files or {}).items()))
        for path in self._files:
            self._check(path)
        size = sum(len(text.encode(errors="replace")) for text in self._files.values())
        if size > MAX_STATE_BYTES or len(self._files) > MAX_STATE_FILES:
            raise ValueError(f"a state holds at most {MAX_STATE_FILES:,} files and {MAX_STATE_BYTES:,} bytes")

    def _check(self, path: str) -> None:
        parts = path.split("/")
        plain = path.isprintable() and "\\" not in path
        if not plain or any(
            part in ("", ".", "..") or len(part.encode()) > _MAX_NAME_BYTES for part in parts
        ):
            raise ValueError(f"{path!r} is not a plain relative path")
        if any("/".join(parts[:depth]) in self._files for depth in range(1, len(parts))):
            raise ValueError(f"{path!r} lies inside another file")

    def __getitem__(self, path: str) -> str:
        return self._files[path]

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)

    def __repr__(self) -> str:
        return f"State({list(self._files)})"

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self._files).encode()).hexdigest()[:16]

    def with_files(self, files: Mapping[str, str]) -> "State":
        return State({**self._files, **files})

    @property
    def differs_by_chain(self) -> bool:
        return any(path.startswith(f"{EACH_CHAIN}/") for path in self._files)

    def for_chain(self, chain: str) -> "State":
        """The files that this chain starts with: its own, where each chain was given some, or else all."""
        if not self.differs_by_chain:
            return self
        folder = f"{EACH_CHAIN}/{chain}/"
        return State({path.removeprefix(folder): self[path] for path in self if path.startswith(folder)})
