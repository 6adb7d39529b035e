"""Sends an outside agent's request to a provider that speaks the same API, as the agent wrote it."""

import json

import httpx

from rsitax_tui.backbones.apis import APIS
from rsitax_tui.backbones.apis.stream import with_fields
from rsitax_tui.backbones.endpoints import Endpoint
from rsitax_tui.backbones.offline import kept_offline
from rsitax_tui.backbones.protocol import LIMIT_FIELDS, Fault, Json, Original, OriginalReply, Request, at
from rsitax_tui.backbones.quirks import Quirks
from rsitax_tui.backbones.routes import Route, routes_to
from rsitax_tui.backbones.transport import Exchange

# They switch features on, or keep a conversation on the server that has it cached. None chooses who pays.
_AGENTS_HEADERS = (
    "anthropic-beta",
    "anthropic-version",
    "openai-beta",
    "originator",
    "session-id",
    "session_id",
    "user-agent",
    "x-app",
    "x-claude-code-",
    "x-codex-",
    "x-openai-",
    "x-session-",
)
# With these, a call would cost what no budget has set aside for it.
_DROPPED_FIELDS = ("fallbacks", "models", "service_tier", "speed")
_SAMPLING_FIELDS = ("temperature", "top_p", "reasoning_effort", "reasoning", "thinking", "output_config")
_LEAST_THINKING_TOKENS = 1024


class Passing:
    """Decides whether an agent's requests are passed on to a model, and writes those that are.

    The first answer settles it for good, since a change would make the later tasks another experiment.
    Requests without tools are settled apart, so that a call for a title does not decide for the turns.
    """

    def __init__(self, endpoint: Endpoint, sampling: Json) -> None:
        """`sampling` holds the preset's settings, in the provider's own form."""
        self._endpoint = endpoint
        self._routes = routes_to(endpoint)
        self._sampling = {name: value for name, value in sampling.items() if name in _SAMPLING_FIELDS}
        self._translated: set[str] = set()
        self._settled: set[str] = set()

    def takes(self, request: Request) -> bool:
        if not request.original or request.original.api not in self._routes or request.tools_as_text:
            return False
        return request.kind not in self._translated if request.passed is None else request.passed

    def was_answered(self, request: Request, *, passed: bool) -> None:
        if request.original and (kind := request.kind) not in self._settled:
            self._settled.add(kind)
            (self._translated.discard if passed else self._translated.add)(kind)

    def tries_translation_after(self, request: Request, fault: Fault, *, passed: bool) -> bool:
        """Takes note of a failure, and says whether the request should be sent again, translated."""
        if not request.original or fault not in APIS[request.original.api].translation_may_mend:
            return False
        if request.passed is not None:
            return False
        kind = request.kind
        if kind not in self._settled:
            # If the translation is rejected too, the API was not the cause.
            (self._translated.add if passed else self._translated.discard)(kind)
        return passed and kind in self._translated

    def written(self, request: Request, quirks: Quirks) -> tuple[httpx.Request, set[str]]:
        """The request to send, and the names of what it lost."""
        original = request.original
        assert original
        api, route = APIS[original.api], self._routes[original.api]
        body, withheld = kept_offline(api, original.body) if request.offline else (original.body, set())
        withheld |= {name for name in _DROPPED_FIELDS if body.get(name)}
        body = {name: value for name, value in body.items() if name not in _DROPPED_FIELDS}
        body["model"] = route.model
        if not any(name in body for name in _SAMPLING_FIELDS):
            body |= api.sampling_fields(self._sampling)
        self._limit_output(body, route, request)
        own = {name: value for name, value in original.headers.items() if name.startswith(_AGENTS_HEADERS)}
        passed = httpx.Request(
            "POST",
            route.url.copy_add_param("beta", "true") if original.beta else route.url,
            headers=route.headers | {name: value for name, value in own.items() if value.isascii()},
            content=_content(api.mended(body, request, quirks), original),
        )
        return passed, withheld

    def _limit_output(self, body: Json, route: Route, request: Request) -> None:
        """Lowers the limit to what the model, or what is left of the rollout's allowance, permits."""
        limit, most = request.max_output_tokens, self._endpoint.info.output_tokens
        # Budgets set aside only this much for a request without a limit, and the model could write far more.
        limit = min(limit or most, most) if self._endpoint.limits_known else limit
        if limit is None:
            return
        body[next((name for name in LIMIT_FIELDS if body.get(name)), route.limit_field)] = limit
        # Anthropic wants room for an answer after the thinking.
        if isinstance(budget := at(body, "thinking.budget_tokens"), int) and budget >= limit:
            fits = limit > _LEAST_THINKING_TOKENS
            body["thinking"] = (
                body["thinking"] | {"budget_tokens": limit - 1} if fits else {"type": "disabled"}
            )


def original_reply(original: Original, exchange: Exchange) -> OriginalReply:
    content = bytes(exchange.content)
    if not exchange.events:
        return OriginalReply(content, False, exchange.body)
    content = exchange.events.as_passed_on(
        content, hide_usage=not at(original.body, "stream_options.include_usage")
    )
    # A chat stream is put together only as far as the ledger needs it.
    return OriginalReply(content, True, {} if exchange.format.holds_chat_message else exchange.body)


def _content(body: Json, original: Original) -> bytes:
    """The agent's own bytes, unless a field has changed."""
    if any(name not in body or body[name] != value for name, value in original.body.items()):
        return json.dumps(body).encode()
    return with_fields(original.content, {name: body[name] for name in body if name not in original.body})
