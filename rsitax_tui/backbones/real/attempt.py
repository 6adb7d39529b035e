"""One attempt at a provider, and the ProviderError for each way in which it can fail."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import httpx

from rsitax_tui.backbones.endpoints import Endpoint
from rsitax_tui.backbones.protocol import Fault, ProviderError
from rsitax_tui.backbones.providers import key_variable
from rsitax_tui.backbones.real.faults import classify, failure_in, retry_after_s
from rsitax_tui.backbones.real.tap import Exchange, tapped
from rsitax_tui.backbones.real.usage import reported_usage
from rsitax_tui.core.secrets import REDACTED, redact
from rsitax_tui.core.text import one_line

CONNECT_TIMEOUT_S = 20.0
_SHOWN_CHARACTERS = 600
_SHORTEST_KEY = 8

_SENTENCES: dict[Fault, str] = {
    "rate_limit": "{name} is rate limited: {said}",
    "unavailable": "{name} is unavailable: {said}",
    "lost": "The reply of {name} was lost: {said}",
    "quota": "The quota for {name} is used up: {said} Add credit or raise the limit with the provider.",
    "auth": "The provider of {name} did not accept the key: {said} Check {key}.",
    "unknown_model": "The provider does not know {name}: {said} Check the model's id, and --api-base if set.",
    "context_overflow": "The request does not fit the context of {name}: {said}",
    "tools_unsupported": "{name} has no function calling: {said} Use --tool-protocol text.",
    "content_refused": "The provider of {name} refused the request: {said}",
    "bad_request": "The provider of {name} rejected the request: {said}",
}


async def attempt(
    endpoint: Endpoint, call: Callable[..., Awaitable[Any]], options: dict[str, Any]
) -> tuple[dict[str, Any], Any]:
    """The provider's JSON, and litellm's reading of it, which is None if it could make nothing of it."""
    parsed, raised = None, None
    with tapped(endpoint.foreign_key) as exchange:
        try:
            # httpx's own limit is on silence, which a trickling reply never reaches.
            async with asyncio.timeout(endpoint.timeout_s):
                parsed = await call(
                    model=endpoint.info.model,
                    api_base=endpoint.api_base,
                    api_key=endpoint.key,
                    timeout=httpx.Timeout(2 * endpoint.timeout_s, connect=CONNECT_TIMEOUT_S),
                    num_retries=0,
                    max_retries=0,
                    **options,
                )
        except Exception as error:
            raised = error
    if exchange.response is None and raised:
        raise _unanswered(endpoint, exchange, raised)
    if exchange.response is not None:
        _raise_for_reply(endpoint, exchange.response, exchange.body, understood=parsed is not None)
    return exchange.body, parsed


def provider_error(endpoint: Endpoint, fault: Fault, said: str, wait_s: float | None = None) -> ProviderError:
    if endpoint.key and len(endpoint.key) >= _SHORTEST_KEY:
        said = said.replace(endpoint.key, REDACTED)
    said = one_line(redact(said))[:_SHOWN_CHARACTERS].rstrip(". ") + "."
    key = key_variable(endpoint.info.model) or "the provider's key variable"
    return ProviderError(fault, _SENTENCES[fault].format(name=endpoint.info.name, said=said, key=key), wait_s)


def _unanswered(endpoint: Endpoint, exchange: Exchange, raised: Exception) -> ProviderError:
    if exchange.url is None:
        # litellm itself turned the call down, so trying again would change nothing.
        said = str(raised).partition("Traceback")[0][:_SHOWN_CHARACTERS]
        return provider_error(endpoint, classify(400, said), said)
    place = exchange.url.netloc.decode()
    if exchange.never_sent:
        said = (
            f"no connection to {place} ({exchange.error or 'timed out'}). Check the address and the network"
        )
        return provider_error(endpoint, "unavailable", said)
    if exchange.error is None:
        said = f"{place} sent none in {endpoint.timeout_s:g} s (the setting reply_timeout_s)"
        return provider_error(endpoint, "lost", said)
    return provider_error(endpoint, "lost", f"the connection to {place} broke ({exchange.error!r})")


def _raise_for_reply(
    endpoint: Endpoint, response: httpx.Response, body: dict[str, Any], *, understood: bool
) -> None:
    status = response.status_code
    if failure := failure_in(status, body, "" if body else response.text):
        fault = classify(*failure)
        if status == 400 and understood:
            return  # OpenAI's way to say that the output limit was reached.
        said = f"{_message_in(body) or failure[1] or response.reason_phrase} (HTTP {failure[0]})"
        error = provider_error(endpoint, fault, said, retry_after_s(response.headers, failure[1]))
        error.billed = reported_usage(body)
        raise error
    if not body and "html" in response.headers.get("content-type", ""):
        raise provider_error(endpoint, "unavailable", "it answered with a web page. Check --api-base")
    if not body:
        raise provider_error(endpoint, "lost", "it was not whole JSON")


def _message_in(body: dict[str, Any]) -> str:
    error = body.get("error", body)
    return str((error.get("message") if isinstance(error, dict) else error) or "")
