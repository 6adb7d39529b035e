"""The HTTP side of the metering endpoint. It binds no address: a sandbox hands it connections."""

import asyncio
import contextlib
import json
import logging
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TypeAlias

from aiohttp import web

from rsitax_tui.backbones.apis import APIS, api_at
from rsitax_tui.backbones.apis.base import Api, as_stream
from rsitax_tui.backbones.protocol import Json, Original, Request
from rsitax_tui.backbones.tokens import count_messages
from rsitax_tui.core.chat import BackboneInfo, text_of
from rsitax_tui.engine.gateway.calls import Answered

MAX_REQUEST_BYTES = 32 * 2**20
MAX_OPEN_REQUESTS = 32
# Until the first one, a failure can still be told by the status, which agents understand best.
KEEP_ALIVE_S = 10.0
# No tokenizer packs prose or code this tightly, so a longer request need not be counted to be refused.
_MOST_CHARACTERS_A_TOKEN = 12
_KEY_HEADERS = {"api-key", *(api.key_header for api in APIS.values())}
_STREAM_HEADERS = {"Content-Type": "text/event-stream", "Cache-Control": "no-cache"}
_SHOWN_CHARACTERS = 200

# aiohttp would print a traceback for each request that is not HTTP.
_SILENT = logging.Logger(__name__, logging.CRITICAL + 1)


@dataclass(frozen=True)
class Refused:
    status: int
    text: str
    overflow: bool = False


Asking: TypeAlias = Callable[[Request], AbstractContextManager["asyncio.Future[Answered | Refused]"]]
"""Starts a call. The block lasts while the agent listens, and ends without error once it has its reply."""


class EndpointServer:
    def __init__(self, model: BackboneInfo, asking: Asking, on_refusal: Callable[[str], None]) -> None:
        """`on_refusal` hears why a request for an answer was turned away. Only a POST is one."""
        self.token = f"rsitax-{secrets.token_hex(24)}"
        self.last_refusal = ""
        """Why it last turned a request away by itself, which may explain an agent that made no call."""
        self._model, self._asking, self._on_refusal = model, asking, on_refusal
        self._room = asyncio.Semaphore(MAX_OPEN_REQUESTS)
        self._open = False

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[Callable[[], asyncio.Protocol]]:
        app = web.Application(client_max_size=MAX_REQUEST_BYTES)
        app.router.add_route("*", "/{path:.*}", self._handle)
        runner = web.AppRunner(
            app, handler_cancellation=True, shutdown_timeout=0.01, access_log=None, logger=_SILENT
        )
        await runner.setup()
        assert runner.server
        self._open = True
        try:
            yield runner.server
        finally:
            self._open = False
            await runner.cleanup()

    async def _handle(self, http: web.Request) -> web.StreamResponse:
        path = http.path.rstrip("/")
        counted = next((a for a in APIS.values() if a.counting_path and path.endswith(a.counting_path)), None)
        api = counted or api_at(path)
        speaks = api or APIS["messages" if "anthropic-version" in http.headers else "chat"]
        if path.lower().endswith("generatecontent"):
            return self._refuse(
                http, speaks, 404, "Gemini's API cannot be metered, so Gemini CLI is not supported."
            )
        if not self._has_token(http):
            text = "The request does not carry this rollout's token as its API key."
            return self._refuse(http, speaks, 401, text)
        if http.method == "GET" and "models" in path.split("/"):
            return web.json_response(self._listing() if path.endswith("/models") else self._entry())
        if http.method != "POST" or not api:
            served = ", ".join(f"/v1{known.path}" for known in APIS.values())
            text = f"{http.method} {path[:_SHOWN_CHARACTERS]} cannot be metered. These can: POST {served}."
            return self._refuse(http, speaks, 404, text)
        async with self._room:
            try:
                request = api.request(original := await _read(http, api))
            except web.HTTPRequestEntityTooLarge:
                text = f"A request may have {MAX_REQUEST_BYTES // 2**20} MiB at most."
                return self._refuse(http, api, 413, text)
            except (ValueError, RecursionError, web.RequestPayloadError) as error:
                return self._refuse(http, api, 400, f"The request cannot be read. {error}")
            room = self._model.context_tokens
            most = _MOST_CHARACTERS_A_TOKEN * room
            if len(original.content) > most and sum(len(text_of(m)) for m in request.messages) > most:
                return self._refuse(http, api, 400, f"The context holds {room:,} tokens.", overflow=True)
            if counted:
                return web.json_response({"input_tokens": count_messages(request.messages, request.tools)})
            return await self._answer(http, api, request)

    async def _answer(self, http: web.Request, api: Api, request: Request) -> web.StreamResponse:
        """The reply is sent only when it is whole and on the ledger, so the agent never sees a retry."""
        original = request.original
        assert original
        stream = web.StreamResponse(headers=_STREAM_HEADERS)
        with self._asking(request) as answer:
            while not (await asyncio.wait([answer], timeout=KEEP_ALIVE_S))[0]:
                if original.streams:
                    await stream.prepare(http)
                    await stream.write(api.keep_alive)
            result = answer.result()
            if isinstance(result, Answered):
                content = _written(api, original, result)
            else:
                error = api.error(result.status, result.text, overflow=result.overflow)
                if not (stream.prepared or (original.streams and result.overflow and api.streams_overflow)):
                    return web.json_response(error, status=result.status)
                content = as_stream([api.error_event(error)])
            if not original.streams:
                return web.Response(body=content, content_type="application/json")
            await stream.prepare(http)
            await stream.write_eof(content)
            return stream

    def _has_token(self, http: web.Request) -> bool:
        given = (http.headers.get(name, "") for name in _KEY_HEADERS)
        keys = (value.rpartition(" ")[2].encode(errors="replace") for value in given)
        return self._open and any(secrets.compare_digest(key, self.token.encode()) for key in keys)

    def _refuse(
        self, http: web.Request, api: Api, status: int, text: str, *, overflow: bool = False
    ) -> web.Response:
        self.last_refusal = text
        # The model's context is a limit of the agent's own.
        if http.method == "POST" and not overflow:
            self._on_refusal(text)
        return web.json_response(api.error(status, text, overflow=overflow), status=status)

    def _entry(self) -> Json:
        """With the fields of both OpenAI's and Anthropic's lists."""
        name = self._model.model.rpartition("/")[2]
        openai = {"object": "model", "created": 0, "owned_by": "rsitax-tui"}
        anthropic = {"type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"}
        return {"id": name, **openai, **anthropic}

    def _listing(self) -> Json:
        return {"object": "list", "data": [self._entry()], "has_more": False}


async def _read(http: web.Request, api: Api) -> Original:
    headers = {name.lower(): ",".join(http.headers.getall(name)) for name in http.headers}
    return api.original(http.path, http.query, headers, await http.read())


def _written(api: Api, asked: Original, answered: Answered) -> bytes:
    original = answered.original
    if original and original.streamed == asked.streams:
        return original.content
    reply = (original and original.body) or api.reply(
        asked.body, answered.message, answered.finish_reason, answered.usage, secrets.token_hex(12)
    )
    return as_stream(api.events(asked.body, reply)) if asked.streams else json.dumps(reply).encode()
