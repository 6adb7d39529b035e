"""Carries the HTTP request that litellm has written, and reads the provider's own reply.

litellm retries by itself, fills in usage that no provider reported, rewords errors, and spends about half a
millisecond on each piece of a stream. So it is given this transport. The transport asks for a stream where it
knows how, and puts the pieces together into the JSON that an unstreamed call would have brought.
"""

import asyncio
import contextlib
import json
import re
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import httpx
from httpx_sse import EventSource

from rsitax_tui.backbones.apis import format_at
from rsitax_tui.backbones.apis.base import Format
from rsitax_tui.backbones.apis.stream import Stream
from rsitax_tui.backbones.protocol import PartialReply

MAX_REPLY_BYTES = 256 * 2**20
_KEPT_TEXT_BYTES = 8000
# A reply that is read to its end leaves its connection free for the next, but some servers never end one.
_WAIT_AFTER_LAST_EVENT_S = 0.5
# Some servers fail outside any event: with bare JSON, or in a field of older llama.cpp's own.
_FAILURE_OUTSIDE_EVENTS = re.compile(rb'^(?:error:|(?=\{\s*"error"))(.+)', re.MULTILINE)
# A refused or failed connection. litellm reports a failed TLS handshake as a bare ProtocolError.
_NEVER_SENT = (
    httpx.ConnectError,
    httpx.ConnectTimeout,
    httpx.PoolTimeout,
    httpx.ProxyError,
    httpx.InvalidURL,
    httpx.UnsupportedProtocol,
)


@dataclass
class Exchange:
    """One request and what came of it."""

    withheld_key: str | None = field(repr=False)
    stream: bool = False
    ask_for_usage: bool = True
    partial: PartialReply = field(default_factory=PartialReply)
    as_written: bool = False
    """An outside agent's request, which is sent as it is."""

    url: httpx.URL | None = None
    """None until a request is on its way."""
    status: int = 0
    headers: Mapping[str, str] = field(default_factory=dict)
    body: dict[str, Any] = field(default_factory=dict)
    text: str = ""
    """The start of a reply that is no JSON object."""
    content: bytearray = field(default_factory=bytearray)
    events: Stream | None = None
    """None unless the reply came as a stream."""
    whole: bool = False
    error: Exception | None = None

    @property
    def never_sent(self) -> bool:
        if self.url and self.url.scheme not in ("http", "https"):
            return True
        failed = isinstance(self.error, _NEVER_SENT) or type(self.error) is httpx.ProtocolError
        return failed and not self.status

    @property
    def format(self) -> Format:
        return format_at(self.url.path if self.url else "")

    @property
    def needs_litellm(self) -> bool:
        """Only litellm can turn the reply into a chat message."""
        return not (self.as_written or self.format.holds_chat_message)


class ExchangeEnded(BaseException):
    """Ends litellm's call as a cancellation would, so that it neither retries nor prices and logs a reply."""


current_exchange: ContextVar[Exchange | None] = ContextVar("exchange", default=None)


class Transport(httpx.AsyncBaseTransport):
    def __init__(self, network: httpx.AsyncClient) -> None:
        self._network = network
        # A redirect would take the key, and the request, to an address that the user did not choose.
        network.follow_redirects = False

    async def aclose(self) -> None:
        await self._network.aclose()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        exchange = current_exchange.get()
        if exchange is None or request.method != "POST":
            response = await self._network.send(request)
            return _handed_back(response, response.content)
        # Only the gateway may send a request again. Some providers first trade their key at another address.
        if exchange.url == request.url:
            raise ExchangeEnded
        exchange.url, exchange.status, exchange.body, exchange.whole = request.url, 0, {}, False
        for name, value in list(request.headers.items()):
            if value.removeprefix("Bearer ").strip() == exchange.withheld_key:
                del request.headers[name]
        # A signature, such as Amazon's, covers the body, which then cannot be changed.
        is_signed = "signature" in request.headers.get("authorization", "").lower()
        reader = exchange.format.stream if exchange.stream and not is_signed else None
        stream = reader(exchange.partial) if reader else None
        try:
            if stream and not exchange.as_written:
                request = stream.asked_for(request, with_usage=exchange.ask_for_usage)
            response = await self._network.send(request, stream=True)
            try:
                await _read(response, exchange, stream)
            finally:
                await response.aclose()
        except Exception as error:
            exchange.error = error
            raise ExchangeEnded from None
        has_failed = not exchange.whole or exchange.status >= 300 or exchange.body.get("error")
        if has_failed or not exchange.needs_litellm:
            raise ExchangeEnded
        content = json.dumps(exchange.body).encode() if exchange.events else bytes(exchange.content)
        return _handed_back(response, content)


async def _read(response: httpx.Response, exchange: Exchange, stream: Stream | None) -> None:
    """Fills in the exchange as far as the reply goes."""
    exchange.status, exchange.headers = response.status_code, response.headers
    exchange.content.clear()
    kind = response.headers.get("content-type", "")
    async with contextlib.aclosing(_pieces(response, exchange.content)) as pieces:
        # Some servers answer at once although they were asked for a stream.
        if stream and response.is_success and ("event-stream" in kind or "ndjson" in kind):
            exchange.events = stream
            events = _json_lines(pieces) if "ndjson" in kind else _server_sent(pieces, exchange.content)
            await _read_stream(events, exchange, stream)
            return
        async for _ in pieces:
            pass
    exchange.body = _json_object(exchange.content)
    exchange.whole = bool(exchange.body)
    exchange.text = "" if exchange.body else exchange.content[:_KEPT_TEXT_BYTES].decode(errors="replace")


async def _read_stream(
    events: AsyncGenerator[tuple[str, str], None], exchange: Exchange, stream: Stream
) -> None:
    try:
        async with contextlib.aclosing(events), asyncio.timeout(None) as deadline:
            async for data, name in events:
                stream.read(data, name)
                if stream.closed and deadline.when() is None:
                    deadline.reschedule(asyncio.get_running_loop().time() + _WAIT_AFTER_LAST_EVENT_S)
    except Exception:
        if not (stream.closed or stream.whole):
            raise
    finally:
        if not stream.whole and (failure := _FAILURE_OUTSIDE_EVENTS.search(exchange.content)):
            stream.read(failure[1].decode(errors="replace"), "error")
        exchange.body, exchange.whole = stream.body(), stream.whole


async def _pieces(response: httpx.Response, content: bytearray) -> AsyncGenerator[bytes, None]:
    """The reply as it arrives, which is also added to `content`."""
    async for piece in response.aiter_bytes():
        if len(content) > MAX_REPLY_BYTES:
            raise ValueError(f"the reply is larger than {MAX_REPLY_BYTES // 2**20} MiB")
        content += piece
        yield piece


async def _server_sent(
    pieces: AsyncIterator[bytes], content: bytearray
) -> AsyncGenerator[tuple[str, str], None]:
    """The data and the name of each event."""

    async def terminated() -> AsyncIterator[bytes]:
        async for piece in pieces:
            yield piece
        # The standard drops a last event that lacks its blank line, but this one is plainly whole.
        if content.removesuffix(b"\n").removesuffix(b"\r").endswith((b"}", b"[DONE]")):
            content.extend(b"\n\n")
            yield b"\n\n"

    # The standard's encoding: UTF-8 whatever the header says, with a byte order mark ignored.
    reply = httpx.Response(
        200, headers={"content-type": "text/event-stream"}, content=terminated(), default_encoding="utf-8-sig"
    )
    async with contextlib.aclosing(EventSource(reply).aiter_sse()) as events:
        async for event in events:
            yield event.data, event.event


async def _json_lines(pieces: AsyncIterator[bytes]) -> AsyncGenerator[tuple[str, str], None]:
    """Ollama sends each event as a line of JSON."""
    unread = bytearray()
    async for piece in pieces:
        unread += piece
        if b"\n" in piece:
            *lines, unread = unread.split(b"\n")
            for line in lines:
                yield line.decode(errors="replace"), "message"
    yield unread.decode(errors="replace"), "message"


def _json_object(content: bytearray) -> dict[str, Any]:
    try:
        body = json.loads(content.decode(errors="replace"))
    except (ValueError, RecursionError):
        return {}
    # Google wraps some errors in a list.
    body = body[0] if isinstance(body, list) and body else body
    return body if isinstance(body, dict) else {}


def _handed_back(response: httpx.Response, content: bytes) -> httpx.Response:
    """The content has been decoded, so the headers that describe its encoding no longer hold."""
    kind = response.headers.get("content-type", "").replace("text/event-stream", "application/json")
    return httpx.Response(response.status_code, headers={"content-type": kind}, content=content)
