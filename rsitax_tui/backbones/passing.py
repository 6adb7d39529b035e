"""Sends an outside agent's request to a provider that speaks the same API, as the agent wrote it."""

import json
from dataclasses import dataclass, field, replace

import httpx

from rsitax_tui.backbones.apis import APIS, api_at
from rsitax_tui.backbones.apis.base import LIMIT_FIELDS
from rsitax_tui.backbones.catalog import provider_of
from rsitax_tui.backbones.endpoints import Endpoint, table_entry
from rsitax_tui.backbones.protocol import Json, Original, OriginalReply, Request, at, objects_in
from rsitax_tui.backbones.quirks import Quirks
from rsitax_tui.backbones.streaming import with_fields
from rsitax_tui.backbones.transport import Exchange

# litellm reaches these through our transport, with a key that neither expires nor signs the body.
PASSING_PROVIDERS = (
    "anthropic",
    "deepseek",
    "groq",
    "hosted_vllm",
    "lm_studio",
    "mistral",
    "openai",
    "openrouter",
    "together_ai",
    "xai",
)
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
# With these, another model would answer, or the same one at another price.
_DROPPED_FIELDS = ("fallbacks", "models", "service_tier", "speed")
_SAMPLING_FIELDS = ("temperature", "top_p", "reasoning_effort", "reasoning", "thinking")
_PROVIDERS_TOOLS = (
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "image_generation_call",
    "mcp_call",
)
_LEAST_THINKING_TOKENS = 1024


@dataclass(frozen=True)
class Route:
    """Where and how litellm would send a request to this model."""

    url: httpx.URL
    headers: dict[str, str] = field(repr=False)
    body: Json


def routes_like(sample: httpx.Request, endpoint: Endpoint) -> dict[str, Route]:
    """By API, from a request that litellm wrote and that was never sent."""
    if not (api := api_at(sample.url.path)):
        return {}
    headers = {name: value for name, value in sample.headers.items() if name != "content-length"}
    route = Route(sample.url, headers, json.loads(sample.content))
    routes: dict[str, Route] = {api.name: route}
    # OpenAI's own models speak both. Servers that only imitate OpenAI seldom speak all of Responses.
    model = endpoint.info.model
    if api.name == "chat" and provider_of(model) == "openai" and table_entry(model):
        url = route.url.copy_with(path=route.url.path.removesuffix(api.path) + APIS["responses"].path)
        body = {name: value for name, value in route.body.items() if name not in LIMIT_FIELDS}
        if effort := body.pop("reasoning_effort", None):
            body["reasoning"] = {"effort": effort}
        routes["responses"] = replace(route, url=url, body=body)
    return routes


def passed_on(route: Route, request: Request, endpoint: Endpoint, quirks: Quirks) -> httpx.Request:
    original = request.original
    assert original
    body = {name: value for name, value in original.body.items() if name not in _DROPPED_FIELDS}
    body["model"] = route.body.get("model")
    if not any(name in body for name in _SAMPLING_FIELDS):
        body |= {name: route.body[name] for name in _SAMPLING_FIELDS if name in route.body}
    _limit_output(body, route, request, endpoint)
    if original.streams and not quirks.stream:
        body.pop("stream_options", None)
        body["stream"] = False
    elif _lacks_usage(original) and quirks.ask_for_usage:
        body["stream_options"] = {"include_usage": True}
    own = {name: value for name, value in original.headers.items() if name.startswith(_AGENTS_HEADERS)}
    return httpx.Request(
        "POST",
        route.url.copy_add_param("beta", "true") if original.beta else route.url,
        headers=route.headers | {name: value for name, value in own.items() if value.isascii()},
        content=_written(body, original),
    )


def original_reply(original: Original, exchange: Exchange) -> OriginalReply | None:
    """None where the agent would get a last event, with the usage, that it did not ask for."""
    if exchange.streamed and _lacks_usage(original):
        return None
    body = {} if exchange.streamed and exchange.is_chat else exchange.body
    return OriginalReply(bytes(exchange.content), exchange.streamed, body)


def unpriced_part(reply: Json) -> str | None:
    """What the provider will charge for, beyond the tokens that it reported at their usual rates."""
    tools, kinds = (
        at(reply, "usage.server_tool_use"),
        (item.get("type") for item in objects_in(reply.get("output"))),
    )
    if (isinstance(tools, dict) and any(tools.values())) or any(kind in _PROVIDERS_TOOLS for kind in kinds):
        return "a tool that the provider runs, such as a web search, which also reaches past the sandbox"
    if at(reply, "usage.cache_creation.ephemeral_1h_input_tokens"):
        return "a cache that lasts an hour, whose writes cost more"
    if len(objects_in(at(reply, "usage.iterations"))) > 1:
        return "further model calls that the provider makes, such as a summary"
    return None


def _written(body: Json, original: Original) -> bytes:
    """The agent's own bytes, unless a field has changed."""
    if any(name not in body or body[name] != value for name, value in original.body.items()):
        return json.dumps(body).encode()
    return with_fields(original.content, {name: body[name] for name in body if name not in original.body})


def _lacks_usage(original: Original) -> bool:
    return (
        original.api == "chat" and original.streams and not at(original.body, "stream_options.include_usage")
    )


def _limit_output(body: Json, route: Route, request: Request, endpoint: Endpoint) -> None:
    """Lowers the limit to what the model, or what is left of the rollout's allowance, permits."""
    limit, most = request.max_output_tokens, endpoint.info.output_tokens
    # Budgets set aside only this much for a request without a limit, and the model could write far more.
    limit = min(limit or most, most) if endpoint.limits_known else limit
    if limit is None:
        return
    name = next((name for given in (body, route.body) for name in LIMIT_FIELDS if given.get(name)), None)
    body[name or ("max_output_tokens" if "input" in body else "max_tokens")] = limit
    # Anthropic wants room for an answer after the thinking.
    if isinstance(budget := at(body, "thinking.budget_tokens"), int) and budget >= limit:
        fits = limit > _LEAST_THINKING_TOKENS
        body["thinking"] = body["thinking"] | {"budget_tokens": limit - 1} if fits else {"type": "disabled"}
