"""Claude Code's logs. A reply has one row for each of its blocks, and each row repeats the usage so far."""

import json
import os
import re
from math import inf
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from rsitax_tui.core.folders import typed_path
from rsitax_tui.usage.items import Item, Touch, loaded_item, plain_path
from rsitax_tui.usage.log import Call, Context, Count, Log, list_entries, size_of

NAME = "Claude Code"

_OBSERVER = re.compile(r"claude-mem[-/]observer-sessions(?:/|$)")
_COMMAND = re.compile(r"<command-name>/?([^<\s]+)</command-name>")
_NO_INSTRUCTIONS = "The carrying of CLAUDE.md, in sessions whose log has no copy of it"


class _Cache(Struct, gc=False):
    ephemeral_1h_input_tokens: Count | None = 0


class _Usage(Struct, gc=False):
    input_tokens: Count | None = 0
    cache_read_input_tokens: Count | None = 0
    cache_creation_input_tokens: Count | None = 0
    output_tokens: Count | None = 0
    cache_creation: _Cache | None = None
    iterations: "list[_Usage] | None" = None
    speed: str | None = None
    inference_geo: str | None = None
    type: str = "message"
    model: str | None = None

    @property
    def counts(self) -> tuple[int, int, int, int]:
        return (
            self.input_tokens or 0,
            self.cache_read_input_tokens or 0,
            self.cache_creation_input_tokens or 0,
            self.output_tokens or 0,
        )


class _Block(Struct, gc=False):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: Raw = Raw(b"{}")


class _Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: list[_Block] | str | None = None
    stop_reason: str | None = None
    usage: _Usage | None = None


class _Progress(Struct, gc=False):
    message: "_Row | str | None" = None


class _Attachment(Struct, gc=False, rename="camel"):
    type: str = ""
    path: str | None = None
    content: Raw = Raw(b'""')
    files: Raw = Raw(b"[]")
    memories: Raw = Raw(b"[]")
    names: Raw = Raw(b"[]")
    is_initial: bool = False


class _File(Struct):
    path: str = ""
    content: str = ""


class _Row(Struct, gc=False, rename="camel"):
    type: str = ""
    subtype: str | None = None
    uuid: str | None = None
    timestamp: str | None = None
    cwd: str | None = None
    session_id: str | None = None
    is_sidechain: bool = False
    source_tool: str | None = msgspec.field(default=None, name="sourceToolUseID")
    message: _Message | None = None
    attachment: _Attachment | None = None
    data: _Progress | None = None


def places() -> list[Path]:
    homes = os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude,~/.config/claude"
    return [typed_path(home.strip()) / "projects" for home in homes.split(",")]


def read(log: Log) -> None:
    log.agent, log.hides_reflection_until = NAME, inf
    log.not_recorded |= {"Claude Code's background memory", _NO_INSTRUCTIONS}
    _Reader(log).read()


class _Reader:
    def __init__(self, log: Log) -> None:
        self.log = log
        self.session = log.path.stem
        self.project = ""
        self.observes = bool(_OBSERVER.search(log.path.as_posix()))
        # Older versions keep a sub-agent's rows among those of its parent.
        self.contexts = {False: Context(), True: Context()}
        self.commands: tuple[Item, ...] = ()
        self.uses: set[tuple[str, str]] = set()

    def read(self) -> None:
        for row in self.log.rows(_Row, ("assistant",)):
            if not self.project and row.cwd:
                # Later rows follow the agent's shell into other folders.
                self.project = plain_path(row.cwd)
                self.observes |= bool(_OBSERVER.search(self.project))
            if row.type == "assistant":
                self._reply(row, row, self.contexts[row.is_sidechain])
            elif row.type == "user":
                self._prompt(row)
            elif row.data:
                if isinstance(inner := row.data.message, _Row) and inner.type == "assistant":
                    self._reply(inner, row, None)
            elif row.attachment:
                try:
                    self._attachment(row.attachment, self.contexts[row.is_sidechain])
                except (msgspec.DecodeError, UnicodeDecodeError):
                    self.log.unreadable_lines += 1
            elif row.subtype == "compact_boundary":
                self.contexts[row.is_sidechain] = Context()

    def _reply(self, row: _Row, outer: _Row, context: Context | None) -> None:
        message = row.message
        if not message or not (usage := message.usage) or message.model == "<synthetic>":
            return
        name = message.id or row.uuid or f"{self.log.path}:{len(self.log.calls)}"
        if (call := self.log.calls.get(("", name))) is None:
            self.session = outer.session_id or self.session
            self.log.projects.setdefault(self.session, self.project)
            call = self.log.calls["", name] = Call(
                time=self.log.time_of(row.timestamp),
                model=message.model or "",
                final=False,
                background=self.observes,
                session=self.session,
                held=context.held if context else None,
                opened=self.commands,
            )
            self.commands = ()
        if (usage.output_tokens or 0) >= call.output:
            _count(call, usage)
        call.final |= message.stop_reason is not None
        if usage.iterations and len(usage.iterations) > 1:
            self._iterations(name, call, usage, usage.iterations)
        if isinstance(message.content, list):
            for block in message.content:
                self._block(name, call, block)

    def _iterations(self, name: str, call: Call, usage: _Usage, iterations: list[_Usage]) -> None:
        """The top level is the reply that was kept, or else the sum of the model's own turns."""
        if usage.counts == iterations[-1].counts:
            omitted = iterations[:-1]
        else:
            omitted = [iteration for iteration in iterations if iteration.type != "message"]
        for number, iteration in enumerate(omitted):
            extra = Call(call.time, iteration.model or call.model, session=call.session)
            extra.background = call.background
            _count(extra, iteration)
            self.log.calls["", f"{name}/{number}"] = extra

    def _block(self, name: str, call: Call, block: _Block) -> None:
        if block.type != "tool_use":
            call.said += len(block.text)
        elif (name, block.id) not in self.uses:
            self.uses.add((name, block.id))
            use = f"{name}/{block.id}"
            if block.name == "Skill":
                self.log.add_touch(call, use, block.input, Touch({}, _invoked(block.input), also_works=True))
            else:
                self.log.add_use(call, use, block.name, block.input)

    def _prompt(self, row: _Row) -> None:
        if row.source_tool or not row.message or not (content := row.message.content):
            return
        text = content if isinstance(content, str) else content[0].text
        if text.startswith("<command-") and (found := _COMMAND.search(text)):
            self.commands += (Item("command", found[1]),)

    def _attachment(self, attachment: _Attachment, context: Context) -> None:
        files = []
        if attachment.type == "skill_listing":
            names = set(msgspec.json.decode(attachment.names, type=list[str]))
            entries = list_entries(msgspec.json.decode(attachment.content, type=str), names)
            # A later list only adds to the first.
            source = "skills" if attachment.is_initial else tuple(entries)
            context.hold(source, {self.log.listed(name): size_of(text) for name, text in entries.items()})
        elif attachment.type == "instructions":
            files = msgspec.json.decode(attachment.files, type=list[_File])
            self.log.not_recorded.discard(_NO_INSTRUCTIONS)
        elif attachment.type == "relevant_memories":
            files = msgspec.json.decode(attachment.memories, type=list[_File])
        elif attachment.type == "nested_memory":
            files = [msgspec.json.decode(attachment.content, type=_File)]
        for file in files:
            item = loaded_item(plain_path(file.path or attachment.path or ""), self.project)
            context.hold(item, {item: size_of(file.content)})


def _count(call: Call, usage: _Usage) -> None:
    call.input, call.cached, call.cache_written, call.output = usage.counts
    if usage.speed == "fast":
        call.tier = "fast"
    if usage.inference_geo and usage.inference_geo not in ("global", "not_available"):
        call.region = usage.inference_geo
    if usage.cache_creation:
        call.cache_written_long = usage.cache_creation.ephemeral_1h_input_tokens or 0


def _invoked(arguments: Raw) -> list[Item]:
    given = json.loads(bytes(arguments).decode(errors="replace"))
    name = given.get("skill") or given.get("command") if isinstance(given, dict) else None
    return [Item("skill", name.removeprefix("/"))] if isinstance(name, str) else []
