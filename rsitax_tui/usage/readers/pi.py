"""pi's sessions. A session is a tree, and every branch of it was paid for."""

import html
import os
import re
from pathlib import Path

from msgspec import Raw, Struct

from rsitax_tui.core.folders import typed_path
from rsitax_tui.usage.items import Item, loaded_item, plain_path
from rsitax_tui.usage.log import Call, Context, Count, Log, size_of

NAME = "pi"
ROW_TYPES = ("session", "message", "compaction", "branch_summary", "usage")

_INSTRUCTIONS = re.compile(r'<project_instructions path="([^"]*)">(.*?)</project_instructions>', re.DOTALL)
_LISTED = re.compile(
    r"<skill>\s*<name>([^<]*)</name>.*?<location>(?:[^<]*?([^</\\]+)[/\\]SKILL\.md)?.*?</skill>", re.DOTALL
)
_INVOKED = re.compile(r'<skill name="([^"]+)"')


class _Cost(Struct, gc=False):
    total: float | None = None


class _Usage(Struct, gc=False, rename="camel"):
    input: Count = 0
    cache_read: Count = 0
    cache_write: Count = 0
    output: Count = 0
    cache_write1h: Count = 0
    reasoning: Count = 0
    cost: _Cost | None = None


class _Block(Struct, gc=False):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    arguments: Raw = Raw(b"{}")


class _Message(Struct, gc=False):
    role: str = ""
    provider: str = ""
    model: str = ""
    content: list[_Block] | str | None = None
    usage: _Usage | None = None
    sections: dict[str, str | None] | None = None


class _Row(Struct, gc=False):
    type: str = ""
    id: str | None = None
    timestamp: str | None = None
    cwd: str | None = None
    provider: str = ""
    model: str = ""
    message: _Message | None = None
    usage: _Usage | None = None


def places() -> list[Path]:
    home = typed_path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent")
    return [typed_path(os.environ.get("PI_CODING_AGENT_SESSION_DIR") or home / "sessions")]


def read(log: Log) -> None:
    log.agent = NAME
    _Reader(log).read()


class _Reader:
    def __init__(self, log: Log) -> None:
        self.log = log
        self.session = log.path.stem
        self.model = ""
        self.context = Context()
        self.invoked: tuple[Item, ...] = ()

    def read(self) -> None:
        for row in self.log.rows(_Row, ROW_TYPES):
            if row.type == "session":
                self.session = row.id or self.session
                self.log.projects[self.session] = plain_path(row.cwd or "")
            elif row.usage:
                self._add(row, row.usage, f"{row.provider}/{row.model}" if row.model else self.model)
            elif row.message:
                self._message(row, row.message)

    def _message(self, row: _Row, message: _Message) -> None:
        content = message.content
        blocks = content if isinstance(content, list) else [_Block("text", content or "")]
        if message.role == "assistant" and message.usage:
            self.model = f"{message.provider}/{message.model}" if message.model else self.model
            call = self._add(row, message.usage, self.model)
            call.held, call.opened, self.invoked = self.context.held, self.invoked, ()
            for block in blocks:
                call.said += len(block.text)
                if block.type == "toolCall":
                    self.log.add_use(call, f"{row.timestamp}/{block.id}", block.name, block.arguments)
        elif message.usage:
            # A tool, such as a sub-agent, does not say which model it used.
            self._add(row, message.usage, "")
        elif message.role == "user" and blocks and (found := _INVOKED.match(blocks[0].text)):
            self.invoked += (Item("skill", found[1]),)
        elif message.sections:
            for name, text in message.sections.items():
                self._section(name, text or "")

    def _add(self, row: _Row, usage: _Usage, model: str) -> Call:
        call = Call(
            time=self.log.time_of(row.timestamp),
            model=model.removeprefix("/"),
            input=usage.input,
            cached=usage.cache_read,
            cache_written=usage.cache_write,
            output=usage.output,
            cache_written_long=usage.cache_write1h,
            reasoning=usage.reasoning,
            usd=usage.cost.total if usage.cost else None,
            session=self.session,
        )
        # A fork copies its rows whole. An id alone is too short to be unique, and old rows have none.
        self.log.calls["", f"{row.id}/{row.timestamp}/{call.tokens}"] = call
        return call

    def _section(self, name: str, text: str) -> None:
        sizes: dict[Item | None, int] = {}
        if name == "skills":
            for entry in _LISTED.finditer(text):
                sizes[self.log.listed(html.unescape(entry[1]), entry[2])] = size_of(entry[0])
            sizes[None] = size_of(text) - sum(sizes.values())
        elif name == "project_context":
            for path, content in _INSTRUCTIONS.findall(text):
                sizes[loaded_item(plain_path(path), self.log.projects.get(self.session, ""))] = size_of(
                    content
                )
        self.context.hold(name, sizes)
