"""Hermes Agent's database. It keeps sums for each session, so a single reply gets an even share of them."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import date
from math import inf
from pathlib import Path
from typing import Annotated, Any, TypeAlias, TypedDict

import msgspec

from rsitax_tui.core.chat import ToolCall, tool_calls_of
from rsitax_tui.core.folders import typed_path
from rsitax_tui.usage.items import Item, Touch, loaded_item, plain_path
from rsitax_tui.usage.log import YEAR_3000, Call, Context, Count, Held, Log, list_entries, size_of

NAME = "Hermes"
DATABASE = "state.db"

Record: TypeAlias = dict[str, Any]
_Time: TypeAlias = Annotated[float, msgspec.Meta(gt=0, lt=YEAR_3000)]

_REFLECTION = ("background_review", "curator")
_COLUMNS = {
    "input": "input_tokens",
    "cached": "cache_read_tokens",
    "cache_written": "cache_write_tokens",
    "output": "output_tokens",
    "reasoning": "reasoning_tokens",
}
_SKILL_LIST = re.compile(r"<available_skills>(.*?)</available_skills>", re.DOTALL)
_MEMORY = re.compile(r"^(MEMORY|USER) [^\n]*?(\d[\d,]*)/[\d,]+ chars\]$", re.MULTILINE)
_INSTRUCTIONS = re.compile(
    r"^# Project Context\n.*?^## (\S+)\n(.*?)(?=^═|^Conversation started: |\Z)", re.DOTALL | re.MULTILINE
)
_INVOKED = re.compile(r'\[\w+: The user has invoked the "([^"]+)" skill')


class _Cells(TypedDict, total=False):
    """The columns that are computed with. SQLite lets any cell hold anything."""

    started_at: _Time
    timestamp: _Time
    last_seen: _Time | None
    input_tokens: Count | None
    cache_read_tokens: Count | None
    cache_write_tokens: Count | None
    output_tokens: Count | None
    reasoning_tokens: Count | None
    api_call_count: Count | None
    actual_cost_usd: float | None
    estimated_cost_usd: float | None
    model: str | None
    cwd: str | None
    git_repo_root: str | None
    system_prompt: str | None
    prompt: str | None
    tool_calls: str | None


def places() -> list[Path]:
    home = typed_path(os.environ.get("HERMES_HOME") or "~/.hermes")
    return [home / DATABASE, *home.glob(f"profiles/*/{DATABASE}")]


def read(log: Log) -> None:
    log.agent = NAME
    with closing(sqlite3.connect(_address(log), uri=True)) as database:
        database.row_factory = sqlite3.Row
        database.text_factory = lambda text: text.decode(errors="replace")
        # One transaction, so that the sums and their parts are of the same moment.
        database.execute("BEGIN")
        reader = _Reader(log, database)
        for session in reader.select("sessions", "ORDER BY started_at, id"):
            reader.read_session(session)
    if reader.first_review == inf:
        log.not_recorded.add("Hermes's background review, which older versions do not record")
    elif any(call.time < reader.first_review for call in log.calls.values()):
        log.not_recorded.add(
            f"Any background review of Hermes's before {date.fromtimestamp(reader.first_review)}"
        )
    log.hides_reflection_until = reader.first_review


def _address(log: Log) -> str:
    """A plain read-only connection would create or change the files beside the database."""
    path = log.path.resolve()
    newest = Path(f"{path}-wal")
    if newest.exists() and Path(f"{path}-shm").exists():
        return f"{path.as_uri()}?mode=ro&readonly_shm=1"
    if newest.exists() and newest.stat().st_size:
        log.not_recorded.add("Hermes's newest calls, which are in a -wal file that lacks its -shm file")
    return f"{path.as_uri()}?immutable=1"


class _Reader:
    def __init__(self, log: Log, database: sqlite3.Connection) -> None:
        self.log = log
        self.database = database
        self.tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
        self.seen: set[int] = set()
        self.origins: dict[str, str] = {}
        """The session that each goes back to, through its parents."""
        self.first_review = inf

    def select(self, table: str, clause: str, *values: object, columns: str = "*") -> Iterator[Record]:
        """Nothing, if this version has no such table."""
        if table not in self.tables:
            return
        for row in map(dict, self.database.execute(f"SELECT {columns} FROM {table} {clause}", values)):
            try:
                msgspec.convert(row, _Cells)
            except msgspec.ValidationError:
                self.log.unreadable_lines += 1
            else:
                yield row

    def read_session(self, session: Record) -> None:
        name, parent = session["id"], session.get("parent_session_id") or ""
        self.origins[name] = self.origins.get(parent, parent or name)
        # A sub-agent and a branch name no folder.
        inherited = self.log.projects.get(parent, "")
        self.log.projects[name] = plain_path(session.get("git_repo_root") or session.get("cwd") or inherited)
        own: list[Call] = []
        beside: list[Call] = []
        for row in self.select("session_model_usage", "WHERE session_id = ?", name):
            (own if row.get("task") in (None, "", "main") else beside).append(_sum(row, session))
            if row.get("task") == "background_review":
                self.first_review = min(self.first_review, session["started_at"])
        # The session's sums leave out the calls beside it, and hold some that no row by model has.
        rest = _sum(session, session)
        for part in own:
            _take(rest, part)
        own.append(rest)
        held = self._held(session)
        for part in own:
            part.held = held
        replies = list(self._replies(name))
        _share_out(max(own, key=lambda part: part.tokens), replies)
        for number, call in enumerate((*own, *beside, *replies)):
            self.log.calls[str(self.log.path), f"{name}/{number}"] = call

    def _replies(self, session: str) -> Iterator[Call]:
        columns = "role, timestamp, tool_calls, substr(content, 1, 200) AS start, length(content) AS length"
        clause = "WHERE session_id = ? AND role IN ('user', 'assistant') ORDER BY id"
        invoked: tuple[Item, ...] = ()
        for row in self.select("messages", clause, session, columns=columns):
            # Compaction and branching copy messages. Unrelated sessions may make the same tool call.
            mark = hash((self.origins[session], row["tool_calls"] or (row["timestamp"], row["start"])))
            if mark in self.seen:
                continue
            self.seen.add(mark)
            if row["role"] == "user":
                invoked += tuple(Item("skill", name) for name in _INVOKED.findall(str(row["start"])))
                continue
            call = Call(row["timestamp"], session=session, said=row["length"] or 0, opened=invoked)
            invoked = ()
            try:
                uses = tool_calls_of({"tool_calls": msgspec.json.decode(row["tool_calls"] or "[]")})
            except msgspec.DecodeError:
                self.log.unreadable_lines += 1
                uses = []
            for use in uses:
                self._use(call, use)
            yield call

    def _use(self, call: Call, use: ToolCall) -> None:
        name, raw = f"{call.session}/{call.time}/{use.id}", use.raw_arguments.encode(errors="replace")
        given = use.arguments or {}
        if use.name == "memory":
            memory = Item("memory", "USER.md" if given.get("target") == "user" else "MEMORY.md")
            self.log.add_touch(call, name, raw, Touch({memory: len(raw)}, []))
        elif use.name == "skill_manage" and (skills := _skills_named(given)):
            self.log.add_touch(call, name, raw, Touch(dict.fromkeys(skills, len(raw) // len(skills)), []))
        elif use.name == "skill_view" and (skills := _skills_named(given)):
            self.log.add_touch(call, name, raw, Touch({}, skills))
        else:
            self.log.add_use(call, name, use.name, raw)

    def _held(self, session: Record) -> Held | None:
        stored = self.select("system_prompts", "WHERE hash = ?", session.get("system_prompt_hash"))
        if not (prompt := session.get("system_prompt") or next(stored, {}).get("prompt")):
            return None
        entries = list_entries("".join(_SKILL_LIST.findall(prompt)))
        sizes: dict[Item | None, int] = {
            self.log.listed(name): size_of(text) for name, text in entries.items()
        }
        for name, size in _MEMORY.findall(prompt):
            sizes[Item("memory", f"{name}.md")] = int(size.replace(",", ""))
        for name, text in _INSTRUCTIONS.findall(prompt):
            sizes[loaded_item(name, self.log.projects[session["id"]])] = size_of(text)
        context = Context()
        context.hold("prompt", sizes)
        return context.held


def _skills_named(arguments: Record) -> list[Item]:
    """Newer versions send a list of operations, each with its skill's name."""
    operations = arguments.get("operations")
    parts = [arguments, *operations] if isinstance(operations, list) else [arguments]
    names = (str(part["name"]) for part in parts if isinstance(part, dict) and part.get("name"))
    return list(dict.fromkeys(Item("skill", name.rpartition("/")[2]) for name in names))


def _sum(row: Record, session: Record) -> Call:
    provider, model = row.get("billing_provider"), row.get("model") or ""
    counts: Record = {name: row.get(column) or 0 for name, column in _COLUMNS.items()}
    return Call(
        time=row.get("last_seen") or session["started_at"],
        model=f"{provider}/{model}" if provider else model,
        requests=row.get("api_call_count") or 0,
        usd=row.get("actual_cost_usd") or row.get("estimated_cost_usd"),
        averaged=True,
        background=row.get("task") in _REFLECTION or session.get("source") in _REFLECTION,
        session=session["id"],
        **counts,
    )


def _take(whole: Call, part: Call) -> None:
    for name in (*_COLUMNS, "requests"):
        setattr(whole, name, max(getattr(whole, name) - getattr(part, name), 0))
    if whole.usd and part.usd:
        whole.usd = max(whole.usd - part.usd, 0)


def _share_out(whole: Call, replies: list[Call]) -> None:
    """Moves tokens from `whole` to the replies, so that each has a date and a purpose. The sum stays."""
    whole.requests = whole.requests or len(replies)
    for index, reply in enumerate(replies):
        shares = max(whole.requests, len(replies) - index)
        for name in _COLUMNS:
            setattr(reply, name, getattr(whole, name) // shares)
        reply.usd = whole.usd and whole.usd / shares
        reply.requests = min(whole.requests, 1)
        reply.model, reply.held, reply.background = whole.model, whole.held, whole.background
        reply.averaged = True
        _take(whole, reply)
