"""Stores each request as its difference from the one before, so that a run file grows linearly."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rsitax_tui.backbones.protocol import Request
from rsitax_tui.core.chat import Message
from rsitax_tui.journal.writer import JournalWriter


@dataclass(frozen=True)
class _Sent:
    call: int
    messages: Sequence[Message]


class RequestLog:
    """One per rollout or conversation. Messages must not be changed after they are sent."""

    def __init__(self, writer: JournalWriter) -> None:
        self._writer = writer
        # By purpose, so that a side call does not break the run of turns around it.
        self._last: dict[str, _Sent] = {}

    def reference(self, request: Request) -> dict[str, Any]:
        """The fields of a CallStarted that name what is sent."""
        last = self._last.get(request.role) or self._last.get("agent")
        keep = 0
        for old, new in zip(last.messages if last else (), request.messages, strict=False):
            if old is not new and old != new:
                break
            keep += 1
        options = options_of(request)
        return {
            "base": last.call if last and keep else None,
            "keep": keep,
            "add": tuple(map(self._writer.put_json, request.messages[keep:])),
            "options": self._writer.put_json(options) if options else None,
        }

    def sent(self, request: Request, call: int) -> None:
        self._last[request.role] = _Sent(call, list(request.messages))


def options_of(request: Request) -> dict[str, Any]:
    options = {
        "tools": list(request.tools) or None,
        "temperature": request.temperature,
        "max_tokens": request.max_output_tokens,
        "stop": list(request.stop) or None,
    }
    return {name: value for name, value in options.items() if value is not None}
