"""What a reader takes from one log: counts and names, and none of its text."""

import io
import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import IO, Annotated, NamedTuple, TypeAlias, TypeVar

import msgspec
import zstandard

from rsitax_tui.usage.items import Item, Touch, touch_of

Row = TypeVar("Row")
Count: TypeAlias = Annotated[int, msgspec.Meta(ge=0, le=10**15)]
Key: TypeAlias = tuple[str, str]
"""The same for every copy of a call: the thread within which it is unique, if any, and its id."""
Sizes: TypeAlias = Mapping[Item | None, int]
"""In bytes. None stands for the words around a list of skills."""

YEAR_3000 = 32_503_680_000
_BUFFER_BYTES = 1 << 18
_LISTED_NAME = re.compile(r"\s*- (.+?)(?:: |:?$)")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, eq=False)
class Held:
    """The learnt text that a request held."""

    sizes: tuple[tuple[Item | None, int], ...]
    total: int


class Written(NamedTuple):
    item: Item
    characters: int
    use: str
    """Which tool call of the log it was."""


class Call(msgspec.Struct, gc=False):
    """The four counts of tokens do not overlap."""

    time: float = 0
    model: str = ""
    input: int = 0
    cached: int = 0
    cache_written: int = 0
    output: int = 0
    cache_written_long: int = 0
    reasoning: int = 0
    requests: int = 1
    usd: float | None = None
    """What the agent took it to cost."""
    tier: str = ""
    region: str = ""
    """These two are empty where the usual rates hold."""
    final: bool = True
    """If not, the output is a lower bound."""
    averaged: bool = False
    """The log has only a sum, of which this is an even share."""
    background: bool = False
    session: str = ""
    held: Held | None = None
    said: int = 0
    """The characters of its reply and tool calls."""
    works: bool = False
    written: tuple[Written, ...] = ()
    opened: tuple[Item, ...] = ()

    @property
    def tokens(self) -> int:
        return self.input + self.cached + self.cache_written + self.output

    def add(self, other: "Call") -> None:
        self.input += other.input
        self.cached += other.cached
        self.cache_written += other.cache_written
        self.cache_written_long += other.cache_written_long
        self.output += other.output
        self.reasoning += other.reasoning
        self.requests += other.requests


class Context:
    """The learnt text in one conversation, as it changes. Each source replaces what it said before."""

    def __init__(self) -> None:
        self._sources: dict[object, Sizes] = {}
        self.held: Held | None = None

    def hold(self, source: object, sizes: Sizes) -> None:
        self._sources[source] = sizes
        merged = {item: size for each in self._sources.values() for item, size in each.items()}
        self.held = _shared(tuple(merged.items()))


@lru_cache(maxsize=256)
def _shared(sizes: tuple[tuple[Item | None, int], ...]) -> Held:
    return Held(sizes, sum(size for _, size in sizes))


@dataclass
class Log:
    path: Path
    wanted: str | None = None
    """The one tool call whose arguments are kept, in `found`."""
    found: bytes | None = None
    agent: str = ""
    calls: dict[Key, Call] = field(default_factory=dict)
    projects: dict[str, str] = field(default_factory=dict)
    """Each session's folder."""
    parents: dict[str, str] = field(default_factory=dict)
    """The thread whose calls a thread may repeat."""
    counted_elsewhere: set[Key] = field(default_factory=set)
    """Other keys of calls that are in `calls`."""
    skill_folders: set[tuple[str, str]] = field(default_factory=set)
    """A listed skill's folder, and its name."""
    not_recorded: set[str] = field(default_factory=set)
    hides_reflection_until: float = 0
    """Before this time, the agent may have reflected without a record."""
    unreadable_lines: int = 0
    _time: float = 0

    def rows(self, shape: type[Row], needed: Collection[str]) -> Iterator[Row]:
        """A row of another shape is unreadable only if its type is `needed`."""
        decoder = msgspec.json.Decoder(shape, strict=False)
        with open_log(self.path) as lines:
            for line in lines:
                try:
                    yield decoder.decode(line)
                except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                    yield from self._mended(line, decoder, needed)

    def _mended(
        self, line: bytes, decoder: msgspec.json.Decoder[Row], needed: Collection[str]
    ) -> Iterator[Row]:
        """Real logs have two rows on one line, and half of a character where JavaScript cut a text."""
        text = line.decode("utf-8-sig", errors="replace").strip()
        while text:
            row = None
            try:
                row, end = json.JSONDecoder().raw_decode(text)
                text = text[end:].lstrip()
                whole = _SURROGATE.sub("?", json.dumps(row, ensure_ascii=False))
                yield decoder.decode(whole)
            except (ValueError, msgspec.DecodeError, RecursionError):
                self.unreadable_lines += not isinstance(row, dict) or str(row.get("type")) in needed
                return

    def time_of(self, stamp: str | None) -> float:
        """A row with no time of its own has that of the row before it, or else the file's."""
        try:
            time = datetime.fromisoformat(stamp or "").timestamp()
        except (ValueError, OverflowError):
            time = 0
        self._time = time if 0 < time < YEAR_3000 else self._time or self.path.stat().st_mtime
        return self._time

    def add_use(self, call: Call, use: str, tool: str, arguments: bytes | msgspec.Raw) -> None:
        touch = touch_of(tool, arguments, self.projects.get(call.session, ""))
        self.add_touch(call, use, arguments, touch)

    def add_touch(self, call: Call, use: str, arguments: bytes | msgspec.Raw, touch: Touch | None) -> None:
        call.said += len(arguments)
        if touch is None:
            call.works = True
            return
        call.works |= touch.also_works
        call.written += tuple(Written(item, size, use) for item, size in touch.written.items())
        call.opened += tuple(touch.opened)
        if use == self.wanted:
            self.found = bytes(arguments)

    def listed(self, name: str, folder: str | None = None) -> Item:
        """A plugin's skill is listed as `plugin:folder`."""
        self.skill_folders.add((folder or name.rpartition(":")[2], name))
        return Item("skill", name)


def open_log(path: Path) -> IO[bytes]:
    if path.suffix == ".zst":
        unpacked = zstandard.ZstdDecompressor().stream_reader(path.open("rb"), read_across_frames=True)
        return io.BufferedReader(unpacked, _BUFFER_BYTES)
    return path.open("rb", _BUFFER_BYTES)


def size_of(text: str) -> int:
    return len(text.encode(errors="replace"))


def list_entries(text: str, names: Collection[str] = ()) -> dict[str, str]:
    """The entries of a list of `- name: description`. With `names`, other lines belong to a description."""
    entries: dict[str, str] = {}
    name = None
    for line in text.split("\n"):
        if (found := _LISTED_NAME.match(line)) and (found[1] in names if names else " " not in found[1]):
            name = found[1]
        elif not names:
            continue
        if name:
            entries[name] = f"{entries.get(name, '')}{line}\n"
    return entries
