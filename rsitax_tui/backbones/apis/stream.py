"""Puts the events of a streamed reply together into the JSON that an unstreamed call would have brought."""

import json
import re
from abc import ABC, abstractmethod
from typing import Any

import httpx

from rsitax_tui.backbones.protocol import Json, PartialReply

_AFTER_EVENT = re.compile(rb"(?<=\n\n)|(?<=\r\r)|(?<=\n\r\n)")


class Stream(ABC):
    last_event = b""
    """The event with which the API closes a stream, if it carries nothing of the reply."""

    def __init__(self, partial: PartialReply) -> None:
        self.partial = partial
        self.closed = False
        """The API's last event has come, so nothing more is worth waiting for."""
        self._body: Json = {}
        self._ended = False
        self._damaged = False
        self._counted_pieces: int | None = None

    @property
    def whole(self) -> bool:
        return self._ended and not self._damaged

    @property
    def usage_is_final(self) -> bool:
        """Nothing was written after the provider's last count of the output."""
        return self.whole and self._counted_pieces == self._pieces()

    def asked_for(self, request: httpx.Request, *, with_usage: bool) -> httpx.Request:
        """The same request, asking for a stream."""
        return changed(request, request.url, {"stream": True})

    def read(self, data: str, name: str = "message") -> None:
        """Takes one event. Data that is no JSON object, such as the time in a ping, is no part of a reply."""
        data = data.strip()
        if data == "[DONE]":
            self.closed = True
            self._ended |= "usage" in self._body
        elif data.startswith("{") and name != "ping":
            self._read_object(data, name)
        elif name == "error":
            self._body["error"] = {"message": data}

    def body(self) -> Json:
        return self._body

    def as_passed_on(self, content: bytes, *, hide_usage: bool) -> bytes:
        """The provider's own bytes of a whole reply, with the last event if the stream broke before it."""
        if self.closed or not self.last_event:
            return content
        return b"".join(events_in(content)[:-1]) + self.last_event

    @abstractmethod
    def _add(self, event: Json) -> None: ...

    def _read_object(self, data: str, name: str) -> None:
        try:
            event = json.loads(data)
            if name == "error" or event.get("error") or event.get("type") == "error":
                self._body["error"] = event.get("error") or event
            self._add(event)
        except json.JSONDecodeError as error:
            if error.msg == "Extra data" and "\n" in data:
                # Some servers leave out the blank line between events.
                for line in data.split("\n"):
                    self.read(line)
            else:
                self._damaged = True
        except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
            # A piece of the reply is missing. Reading goes on, since the usage comes last.
            self._damaged = True

    def _add_usage(self, usage: Json | None, *output_fields: str, key: str = "usage") -> None:
        """Figures are running totals, so the last one stands and none is added."""
        if usage:
            known = self._body.get(key, {})
            self._body[key] = usage | known | {name: value for name, value in usage.items() if value}
            if any(usage.get(name) is not None for name in output_fields):
                self._counted_pieces = self._pieces()

    def _end_with(self, reply: Json) -> None:
        """Takes a last event that holds the usage."""
        self._body |= reply
        self._ended = self.closed = True
        self._counted_pieces = self._pieces()

    def _pieces(self) -> int:
        return len(self.partial.reasoning) + len(self.partial.text) + len(self.partial.arguments)


def events_in(content: bytes) -> list[bytes]:
    """The bytes of each server-sent event, and last whatever follows the last whole one."""
    return _AFTER_EVENT.split(content)


class _Pieces(list[str]):
    """A text that is still growing. Adding to a string instead would copy it each time."""


def extend(target: Json, key: str, piece: Any) -> None:
    if not isinstance(piece, str):
        raise TypeError(piece)
    if not isinstance(target.get(key), _Pieces):
        target[key] = _Pieces([str(target.get(key) or "")])
    target[key].append(piece)


def joined(target: Json) -> Json:
    return {key: "".join(value) if isinstance(value, _Pieces) else value for key, value in target.items()}


def changed(request: httpx.Request, url: httpx.URL, fields: Json) -> httpx.Request:
    headers = {name: value for name, value in request.headers.items() if name != "content-length"}
    if b'"stream' in request.content:
        content = json.dumps(json.loads(request.content) | fields).encode()
    else:
        content = with_fields(request.content, fields)
    return httpx.Request("POST", url, headers=headers, content=content, extensions=request.extensions)


def with_fields(content: bytes, fields: Json) -> bytes:
    """Adds to a JSON object that lacks them. A long history takes milliseconds to parse and write again."""
    if not fields:
        return content
    return content.rstrip().removesuffix(b"}") + b"," + json.dumps(fields).encode().removeprefix(b"{")
