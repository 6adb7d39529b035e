"""Carries the HTTP request that litellm has written, and reads the provider's own reply.

litellm retries by itself, fills in usage that no provider reported, rewords errors, and spends about half a
millisecond on each piece of a stream. So it is given this transport. The transport asks for a stream where it
knows how, and puts the pieces together into the JSON that an unstreamed call would have brought.
"""

import json
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import httpx

from rsitax_tui.backbones.protocol import PartialReply
from rsitax_tui.backbones.streaming import Stream, stream_for

MAX_REPLY_BYTES = 256 * 2**20
_KEPT_TEXT_BYTES = 8000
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
    """An outside agent's request: it is sent as it is, and the reply is kept in `content`."""
    unsent: list[httpx.Request] | None = None
    """If this is a list, the request goes there and nowhere else."""

    url: httpx.URL | None = None
    """None until a request is on its way."""
    status: int = 0
    headers: Mapping[str, str] = field(default_factory=dict)
    body: dict[str, Any] = field(default_factory=dict)
    text: str = ""
    """The start of a reply that is no JSON object."""
    content: bytearray = field(default_factory=bytearray)
    streamed: bool = False
    whole: bool = False
    error: Exception | None = None

    @property
    def never_sent(self) -> bool:
        if self.url and self.url.scheme not in ("http", "https"):
            return True
        failed = isinstance(self.error, _NEVER_SENT) or type(self.error) is httpx.ProtocolError
        return failed and not self.status

    @property
    def is_chat(self) -> bool:
        """The reply holds a chat message already, so litellm has nothing to translate."""
        return bool(self.url and self.url.path.endswith(("/chat/completions", "/api/chat")))


class ExchangeEnded(BaseException):
    """Ends litellm's call as a cancellation would, so that it neither retries nor prices and logs a reply."""


current_exchange: ContextVar[Exchange | None] = ContextVar("exchange", default=None)


class Transport(httpx.AsyncBaseTransport):
    def __init__(self, network: httpx.AsyncClient) -> None:
        self._network = network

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
        if exchange.unsent is not None:
            exchange.unsent.append(request)
            raise ExchangeEnded
        # A signature, such as Amazon's, covers the body, which then cannot be changed.
        is_signed = "signature" in request.headers.get("authorization", "").lower()
        stream = stream_for(request.url, exchange.partial) if exchange.stream and not is_signed else None
        try:
            if stream and not exchange.as_written:
                request = stream.asked_for(request, with_usage=exchange.ask_for_usage)
            response = await self._network.send(request, stream=True)
            try:
                content = await _read(response, exchange, stream)
            finally:
                await response.aclose()
        except Exception as error:
            exchange.error = error
            raise ExchangeEnded from None
        needs_litellm = not (exchange.is_chat or exchange.as_written)
        if not needs_litellm or not exchange.whole or exchange.status >= 300 or exchange.body.get("error"):
            raise ExchangeEnded
        return _handed_back(response, content)


async def _read(response: httpx.Response, exchange: Exchange, stream: Stream | None) -> bytes:
    """Fills in the exchange as far as the reply goes, and returns the reply as unstreamed JSON."""
    exchange.status, exchange.headers = response.status_code, response.headers
    kind = response.headers.get("content-type", "")
    # Some servers answer at once although they were asked for a stream.
    if not (response.is_success and ("event-stream" in kind or "ndjson" in kind)):
        stream = None
    exchange.streamed = stream is not None
    unread = bytearray()
    try:
        async for piece in response.aiter_bytes():
            if response.num_bytes_downloaded > MAX_REPLY_BYTES or len(unread) > MAX_REPLY_BYTES:
                raise ValueError(f"the reply is larger than {MAX_REPLY_BYTES // 2**20} MiB")
            unread += piece
            if exchange.as_written:
                exchange.content += piece
            if stream and b"\n" in piece:
                *lines, unread = unread.split(b"\n")
                for line in lines:
                    stream.read_line(line)
        if stream:
            stream.read_line(unread)
    finally:
        if stream:
            exchange.body, exchange.whole = stream.body(), stream.whole
    if stream:
        return b"" if exchange.is_chat else json.dumps(exchange.body).encode()
    exchange.body = _json_object(unread)
    exchange.whole = bool(exchange.body)
    exchange.text = "" if exchange.body else unread[:_KEPT_TEXT_BYTES].decode(errors="replace")
    return bytes(unread)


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
