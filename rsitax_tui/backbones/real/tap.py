"""Watches the HTTP exchange behind one call.

litellm retries by itself, fills in usage that no provider reported, and rewords errors differently on each
route. Every route ends in httpx, so that is where the truth is read.
"""

import contextlib
import json
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import httpx

# A refused or failed connection. litellm reports a failed TLS handshake as a bare ProtocolError.
_NEVER_SENT = (
    httpx.ConnectError,
    httpx.ConnectTimeout,
    httpx.PoolTimeout,
    httpx.ProxyError,
    httpx.InvalidURL,
)


@dataclass
class Exchange:
    withheld_key: str | None = field(repr=False)
    url: httpx.URL | None = None
    """None until a request is on its way."""
    response: httpx.Response | None = None
    error: Exception | None = None

    @property
    def never_sent(self) -> bool:
        if self.url and self.url.scheme not in ("http", "https"):
            return True
        return isinstance(self.error, _NEVER_SENT) or type(self.error) is httpx.ProtocolError

    @cached_property
    def body(self) -> dict[str, Any]:
        """The reply's JSON object, or an empty one. Read it only once the call has ended."""
        try:
            body = json.loads(self.response.content) if self.response else None
        except (ValueError, RecursionError):
            return {}
        # Google wraps some errors in a list.
        body = body[0] if isinstance(body, list) and body else body
        return body if isinstance(body, dict) else {}


class SecondAttempt(Exception):
    """litellm tried to send a request again, which only the gateway may do."""


_current: ContextVar[Exchange | None] = ContextVar("exchange", default=None)


@contextlib.contextmanager
def tapped(withheld_key: str | None) -> Iterator[Exchange]:
    exchange = Exchange(withheld_key)
    token = _current.set(exchange)
    try:
        yield exchange
    finally:
        _current.reset(token)


@cache
def install_tap() -> None:
    """Requests outside `tapped` pass through untouched."""
    send = httpx.AsyncClient.send

    async def tapped_send(
        client: httpx.AsyncClient, request: httpx.Request, **options: Any
    ) -> httpx.Response:
        exchange = _current.get()
        if exchange is None or request.method != "POST":
            return await send(client, request, **options)
        # Another address is no retry: some providers first trade their key for a token.
        if exchange.url == request.url:
            raise SecondAttempt
        exchange.url, exchange.response, exchange.error = request.url, None, None
        for name, value in list(request.headers.items()):
            if value.removeprefix("Bearer ").strip() == exchange.withheld_key:
                del request.headers[name]
        options["stream"] = False
        try:
            exchange.response = await send(client, request, **options)
        except Exception as error:
            exchange.error = error
            raise
        return exchange.response

    httpx.AsyncClient.send = tapped_send  # type: ignore[assignment,method-assign]
