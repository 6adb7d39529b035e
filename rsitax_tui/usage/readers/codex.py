"""Codex's rollouts. A call's items come first, and its usage after them, in one form or in two."""

import os
import re
from math import inf
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct

from rsitax_tui.core.folders import typed_path
from rsitax_tui.usage.items import Item, loaded_item, plain_path
from rsitax_tui.usage.log import Call, Context, Count, Key, Log, list_entries, size_of

NAME = "Codex"
ROW_TYPES = ("session_meta", "turn_context", "response_item", "event_msg", "token_usage_record")

_INSTRUCTIONS = re.compile(r"# AGENTS\.md instructions(?: for (.+))?")
_SKILL_LIST = re.compile(r"^### Available skills\n(.*?)(?=^#|\Z)", re.DOTALL | re.MULTILINE)
_SKILL_FOLDER = re.compile(r"[/\\]([^/\\]+)[/\\]SKILL\.md\)")
_INVOKED = re.compile(r"<skill>\s*<name>([^<]+)</name>")
_MEMORY = re.compile(r"MEMORY_SUMMARY BEGINS(.*?)(?:MEMORY_SUMMARY ENDS|\Z)", re.DOTALL)


class _Usage(Struct, frozen=True, gc=False):
    """The input includes what was cached, and the output includes reasoning."""

    input_tokens: Count = 0
    cached_input_tokens: Count = 0
    cache_write_input_tokens: Count = 0
    output_tokens: Count = 0
    reasoning_output_tokens: Count = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class _Info(Struct, gc=False):
    total_token_usage: _Usage = _Usage()
    last_token_usage: _Usage = _Usage()


class _Part(Struct, gc=False):
    text: str = ""


class _Payload(Struct, gc=False):
    type: str = ""
    id: str | None = None
    cwd: str | None = None
    model: str | None = None
    forked_from_id: str | None = None
    history_base: Any = None
    source: Any = None
    role: str | None = None
    content: list[_Part] | str | None = None
    name: str | None = None
    call_id: str | None = None
    arguments: Any = None
    input: Raw = Raw(b"{}")
    action: Raw = Raw(b"{}")
    info: _Info | None = None
    usage: _Usage | None = None
    turn_id: str | None = None
    response_id: str | None = None


class _Row(Struct, gc=False):
    type: str = ""
    timestamp: str | None = None
    payload: _Payload | None = None


def places() -> list[Path]:
    home = typed_path(os.environ.get("CODEX_HOME") or "~/.codex")
    return [home / "sessions", home / "archived_sessions"]


def read(log: Log) -> None:
    log.agent, log.hides_reflection_until = NAME, inf
    log.not_recorded.add("Codex's background memory")
    _Reader(log).read()


class _Reader:
    def __init__(self, log: Log) -> None:
        self.log = log
        self.thread = log.path.name
        self.model = ""
        self.context = Context()
        self.call = Call(session=self.thread)
        self.total: _Usage | None = None
        self.recorded: _Usage | None = None
        """Of the last record, until an event repeats it."""
        self.uses = 0

    def read(self) -> None:
        for row in self.log.rows(_Row, ROW_TYPES):
            if not (payload := row.payload):
                continue
            if row.type == "response_item":
                self._item(payload)
            elif payload.type == "token_count" and payload.info:
                self._event(row, payload.info)
            elif row.type == "token_usage_record" and payload.usage:
                self.recorded = payload.usage
                name = f"{payload.turn_id}/{payload.response_id or row.timestamp}"
                self._end_call(("", name), row, payload.usage)
            elif row.type == "turn_context":
                self.model = payload.model or self.model
            elif row.type == "session_meta" and not self.log.projects:
                # A fork's second such row is a copy of its parent's.
                self._start(payload)

    def _start(self, meta: _Payload) -> None:
        self.thread = self.call.session = meta.id or self.thread
        self.log.projects[self.thread] = plain_path(meta.cwd or "")
        if meta.history_base:
            self.log.not_recorded.add("The carrying of what a fork of Codex's took over from its parent")
        spawner = meta.source
        for name in ("subagent", "thread_spawn", "parent_thread_id"):
            spawner = spawner.get(name) if isinstance(spawner, dict) else None
        if parent := meta.forked_from_id or spawner:
            self.log.parents[self.thread] = str(parent)

    def _event(self, row: _Row, info: _Info) -> None:
        """Events repeat, and have no id. A call is known by its counts and the thread's total after it."""
        total, last, before = info.total_token_usage, info.last_token_usage, self.total
        self.total = total
        if total == before or not last.tokens:
            return
        key = (self.thread, f"{total.tokens}/{last.input_tokens}/{last.output_tokens}")
        if last == self.recorded:
            self.log.counted_elsewhere.add(key)
        else:
            self._end_call(key, row, last)
            if before and total.tokens - before.tokens > last.tokens:
                self.log.not_recorded.add("Calls that moved a total of Codex's, but have no row of their own")
        self.recorded = None

    def _end_call(self, key: Key, row: _Row, usage: _Usage) -> None:
        call, self.call = self.call, Call(session=self.thread)
        call.time, call.model, call.held = self.log.time_of(row.timestamp), self.model, self.context.held
        call.cached, call.cache_written = usage.cached_input_tokens, usage.cache_write_input_tokens
        call.input = max(usage.input_tokens - call.cached - call.cache_written, 0)
        call.output, call.reasoning = usage.output_tokens, usage.reasoning_output_tokens
        self.log.calls.setdefault(key, call)

    def _item(self, item: _Payload) -> None:
        if item.type.endswith("_call"):
            self.uses += 1
            if item.type == "function_call":
                given = item.arguments
                arguments = given.encode() if isinstance(given, str) else msgspec.json.encode(given)
            else:
                arguments = bytes(item.input if item.type == "custom_tool_call" else item.action)
            self.log.add_use(self.call, f"{self.uses}/{item.call_id}", item.name or "", arguments)
        elif item.type == "message" and isinstance(item.content, list):
            if item.role == "assistant":
                self.call.said += sum(len(part.text) for part in item.content)
                return
            # A fork may repeat its parent's tool calls without their usage. They are not the next call's.
            self.call = Call(session=self.thread, opened=self.call.opened)
            for part in item.content:
                self._told(part.text, item.role)

    def _told(self, text: str, role: str | None) -> None:
        if found := _INVOKED.match(text):
            self.call.opened += (Item("skill", found[1]),)
        elif text.startswith("<skills_instructions>"):
            skills = self._skills(text)
            self.context.hold("skills", {**skills, None: size_of(text) - sum(skills.values())})
        elif found := _INSTRUCTIONS.match(text):
            # Older versions list the skills here too.
            skills = self._skills(text)
            folder = plain_path(found[1] or self.log.projects.get(self.thread, ""))
            rest = size_of(text) - sum(skills.values())
            self.context.hold("instructions", {**skills, loaded_item("AGENTS.md", folder): rest})
        elif role == "developer" and (found := _MEMORY.search(text)):
            self.context.hold("memory", {Item("memory", "memory_summary.md"): size_of(found[1])})

    def _skills(self, text: str) -> dict[Item | None, int]:
        sizes: dict[Item | None, int] = {}
        for name, entry in list_entries("".join(_SKILL_LIST.findall(text))).items():
            folder = _SKILL_FOLDER.search(entry)
            sizes[self.log.listed(name, folder[1] if folder else None)] = size_of(entry)
        return sizes
