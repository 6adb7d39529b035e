"""How the requests of one conversation are stored and counted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rsitax_tui.backbones.protocol import Request
from rsitax_tui.backbones.tokens import count_messages
from rsitax_tui.core.chat import Message, Tool
from rsitax_tui.journal.events import TextId
from rsitax_tui.journal.writer import JournalWriter


@dataclass(frozen=True)
class _Sent:
    call: int
    messages: Sequence[Message]
    tools: Sequence[Tool]
    tokens: int
    """Of its messages and tools, by our count."""


class RequestLog:
    """Stores each request as its difference from the one before, so that a run file grows linearly.

    There is one per rollout or conversation. Messages must not be changed after they are sent.
    """

    def __init__(self, writer: JournalWriter) -> None:
        self._writer = writer
        # By purpose, so that a side call does not break the run of turns around it.
        self._last: dict[str, _Sent] = {}
        self._options: tuple[dict[str, Any], TextId | None] = {}, None

    def estimate(self, request: Request) -> int:
        """Its input tokens. Of a request that goes on from the last, only what is new is counted."""
        last = self._last.get(request.role)
        if not last or last.tools != list(request.tools):
            return count_messages(request.messages, request.tools)
        keep = _shared_start(last.messages, request.messages)
        return last.tokens - count_messages(last.messages[keep:]) + count_messages(request.messages[keep:])

    def reference(self, request: Request) -> dict[str, Any]:
        """The fields of a CallStarted that name what is sent."""
        last = self._last.get(request.role) or self._last.get("agent")
        keep = _shared_start(last.messages if last else (), request.messages)
        options = options_of(request)
        # An outside agent's tools are long, and comparing them is quicker than writing them out.
        if options and options != self._options[0]:
            self._options = options, self._writer.put_json(options)
        return {
            "base": last.call if last and keep else None,
            "keep": keep,
            "add": tuple(map(self._writer.put_json, request.messages[keep:])),
            "options": self._options[1] if options else None,
            "api": request.original and request.original.api,
        }

    def is_continued_by(self, request: Request, skip: int = 0) -> bool:
        """Whether it repeats a conversation's last request, apart from the first `skip` messages."""
        earlier = (sent.messages[skip:] for sent in self._last.values())
        return any(_shared_start(old, request.messages[skip:]) == len(old) for old in earlier)

    def sent(self, request: Request, call: int, tokens: int) -> None:
        self._last[request.role] = _Sent(call, list(request.messages), list(request.tools), tokens)


def _shared_start(old: Sequence[Message], new: Sequence[Message]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((n for n, (a, b) in pairs if a is not b and a != b), min(len(old), len(new)))


def options_of(request: Request) -> dict[str, Any]:
    options = {
        "tools": list(request.tools) or None,
        "temperature": request.temperature,
        "max_tokens": request.max_output_tokens,
        "stop": list(request.stop) or None,
        # The name by which an outside agent knows its model changes what the agent sends.
        "model": request.original and request.original.body.get("model"),
    }
    return {name: value for name, value in options.items() if value is not None}
