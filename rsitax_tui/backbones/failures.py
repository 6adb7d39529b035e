"""Tells what kind of failure a provider's status and wording stand for, and puts it in a sentence."""

import json
import math
import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from rsitax_tui.backbones.catalog import key_variable
from rsitax_tui.backbones.endpoints import Endpoint
from rsitax_tui.backbones.protocol import Fault, ProviderError
from rsitax_tui.backbones.transport import Exchange
from rsitax_tui.core.secrets import REDACTED, pasted_keys, redact
from rsitax_tui.core.text import one_line

_READ_CHARACTERS, _SHOWN_CHARACTERS = 4000, 600
_SHORTEST_KEY = 8

_SENTENCES: dict[Fault, str] = {
    "rate_limit": "{name} is rate limited: {said}",
    "unavailable": "{name} is unavailable: {said}",
    "lost": "The reply of {name} was lost: {said}",
    "garbled": "The provider could not read the reply of {name}: {said}",
    "adjusted": "The request to {name} is sent again in another form, because the server said: {said}",
    "quota": "The quota for {name} is used up: {said} Add credit or raise the limit with the provider.",
    "auth": "The provider of {name} did not accept the key: {said} Check {key}.",
    "unknown_model": "The provider does not know {name}: {said} Check the model's id, and --api-base if set.",
    "context_overflow": "The request does not fit the context of {name}: {said}",
    "tools_unsupported": "{name} has no function calling: {said} Use --tool-protocol text.",
    "content_refused": "The provider of {name} refused the request: {said}",
    "bad_request": "The provider of {name} rejected the request: {said}",
}
_REDIRECTED = (
    "The server of {name} at {place} redirects to {target}. No key is sent after a redirect. "
    "If you trust that address, give it as --api-base."
)


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_OVERFLOW = _any_of(
    r"context.?(length|window|limit).?exceeded",
    r"exceed\w* .{0,40}context.?(length|window|size|limit)",
    r"(maximum|max|model's) (context|prompt|model|input|sequence) (length|size|window)",
    r"(longer|greater|larger) than .{0,30}context",
    r"(prompt|input)( is)? too long",
    r"input token count.{0,40}exceeds",
    r"input (length|tokens).{0,40}(exceed|should be)",
    r"too many (input )?tokens",
    r"exceeded model token limit",
    r"reduce the length of (the|your) (messages|prompt|input)",
    r"max_new_tokens.{0,5} must be <=",
    r"request_too_large|string_above_max_length",
    r"tokens to keep.{0,60}context|context (size has been exceeded|overflow)|n_keep.{0,20}n_ctx",
)
_NO_TOOLS = _any_of(
    r"(not|n't) support.{0,30}(tools|tool.?(use|call|choice)|function.?call)",
    r"(tools|tool.?(use|call\w*)|function.?calling).{0,3} (is |are )?(not |un)(supported|enabled)",
    r"no endpoints found that support tool",
    r"enable-auto-tool-choice",
    r"tools param requires --jinja",
    r"(unsupported|unrecognized|unknown) (parameter|request argument|field)[^.]{0,15}\btools\b",
)
_NO_IMAGES = _any_of(r"image.?input", r"not support.{0,20}(image|vision|multimodal)", r"not a multimodal")
_REFUSED = _any_of(
    r"content.?(filter|policy|management|moderation|exists.risk)",
    r"(was|been) flagged",
    r"requires moderation",
    r"invalid_prompt|cyber_policy|data_inspection_failed|prohibited_content",
    r"usage polic(y|ies)|policy.?violation|guardrail",
)
_GARBLED = _any_of(
    r"tool_use_failed|output_parse_failed|failed_generation",
    r"(error parsing|failed to parse|invalid diff).{0,40}(tool.?call|input at pos)",
    r"unexpected tokens remaining in message header",
    r"model produced invalid (content|sequence)",
)
# Waiting a little never helps: the limit is for the day, or this one request is larger than it.
_LONG_LIMIT = _any_of(r"per.?(day|month)", r"(daily|monthly) (\w+ )?(limit|quota)", r"request too large for")
_SHORT_LIMIT = _any_of(r"per.?min", r"\b[rt]pm\b")
_QUOTA = _any_of(
    r"insufficient.?(quota|balance|credit|funds)",
    r"exceeded your current quota",
    r"credit balance|out of credits|more credits|available credits",
    r"billing.?(hard.?limit|not.?active)",
    r"(usage|spend(ing)?|key) (limit|cap)",
    r"budget.{0,12}exceeded",
)
_AUTH = _any_of(r"api.?key", r"authenticat|credentials")
_NO_MODEL = _any_of(
    r"model.{0,100}(not.found|not exist)",
    r"(invalid|unknown|not a valid|no such|unsupported) model",
)
_NAMED_STATUSES = {
    "rate_limit_exceeded": 429,
    "rate_limit_error": 429,
    "insufficient_quota": 429,
    "authentication_error": 401,
    "invalid_request_error": 400,
}

_WAIT_IN_WORDS = re.compile(r'(?:try again in |retry in |retryDelay": ")((?:[\d.]{1,12}(?:ms|[hms])){1,3})')
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def failure_in(endpoint: Endpoint, exchange: Exchange) -> ProviderError | None:
    """Why the exchange brought no whole reply, if it did not."""
    assert exchange.url
    place = exchange.url.netloc.decode()
    if 300 <= exchange.status < 400:
        target = one_line(redact(exchange.headers.get("location", "another address").partition("?")[0]))
        name, target = endpoint.info.name, target[:_SHOWN_CHARACTERS]
        return ProviderError("unknown_model", _REDIRECTED.format(name=name, place=place, target=target))
    if exchange.status >= 300 or exchange.body.get("error"):
        return _refusal(endpoint, exchange)
    if exchange.whole:
        return None
    if exchange.never_sent:
        said = f"no connection to {place} ({exchange.error}). Check the address and the network"
        return provider_error(endpoint, "unavailable", said)
    if isinstance(exchange.error, TimeoutError):
        said = f"{place} had not sent it all after {endpoint.timeout_s:g} s (the setting reply_timeout_s)"
    elif exchange.error:
        said = f"the connection to {place} broke ({exchange.error!r})"
    elif "html" in exchange.headers.get("content-type", ""):
        return provider_error(endpoint, "unavailable", "it answered with a web page. Check --api-base")
    else:
        said = "its stream ended early" if exchange.events else "it was not whole JSON"
    return provider_error(endpoint, "lost", said)


def failure_of_litellm(endpoint: Endpoint, raised: Exception) -> ProviderError:
    """litellm turned the call down itself, or sent it by a route that we do not see."""
    if isinstance(raised, TimeoutError):
        return provider_error(endpoint, "lost", f"none came in {endpoint.timeout_s:g} s")
    said = str(raised).partition("Traceback")[0][:_READ_CHARACTERS]
    status = getattr(raised, "status_code", None)
    return provider_error(endpoint, classify(status if isinstance(status, int) else 400, said), said)


def provider_error(endpoint: Endpoint, fault: Fault, said: str, wait_s: float | None = None) -> ProviderError:
    if endpoint.key and len(endpoint.key) >= _SHORTEST_KEY:
        said = said.replace(endpoint.key, REDACTED)
    said = one_line(redact(said))[:_SHOWN_CHARACTERS].rstrip(". ") + "."
    key = key_variable(endpoint.info.model) or "the provider's key variable"
    if endpoint.key and endpoint.key in pasted_keys().values():
        key = "the key that you pasted. To paste another, stop the run and resume it"
    return ProviderError(fault, _SENTENCES[fault].format(name=endpoint.info.name, said=said, key=key), wait_s)


def words_of(exchange: Exchange) -> str:
    """All that the server said of a failure, with its codes."""
    error = exchange.body.get("error") or exchange.body
    return (json.dumps(error, ensure_ascii=False) if error else exchange.text)[:_READ_CHARACTERS]


def _refusal(endpoint: Endpoint, exchange: Exchange) -> ProviderError:
    words, error = words_of(exchange), exchange.body.get("error") or exchange.body
    details = error if isinstance(error, dict) else {"message": error}
    status = exchange.status if exchange.status >= 300 else _status_named_in(details)
    wait_s = retry_after_s(exchange.headers, words)
    # OpenRouter's 402 comes with a Retry-After when only the requests in flight are too many.
    fault = "rate_limit" if status == 402 and "in_flight" in words else classify(status, words)
    said = str(details.get("message") or words or "no reason was given")[:_READ_CHARACTERS]
    # OpenRouter's own message is only "Provider returned error".
    if isinstance(metadata := details.get("metadata"), dict) and metadata.get("raw"):
        said = f"{said}: {str(metadata['raw'])[:_READ_CHARACTERS]}"
    refusal = provider_error(endpoint, fault, f"{said} (HTTP {status})", wait_s)
    refusal.status = status
    return refusal


def _status_named_in(error: dict[str, Any]) -> int:
    """A failure inside a 200 has its real status among its details, or is the server's own."""
    for name in (str(error.get(key)) for key in ("code", "status_code", "type")):
        if re.fullmatch(r"[45]\d\d", name):
            return int(name)
        if name in _NAMED_STATUSES:
            return _NAMED_STATUSES[name]
    return 500


def classify(status: int, words: str) -> Fault:
    if status == 401:
        return "auth"
    if status == 402 or (status in (413, 429) and _LONG_LIMIT.search(words)):
        return "quota"
    if status == 429:
        return "quota" if _QUOTA.search(words) and not _SHORT_LIMIT.search(words) else "rate_limit"
    # First, because the model's own words are quoted in it, and could match anything below.
    if _GARBLED.search(words):
        return "garbled"
    if status == 413 or _OVERFLOW.search(words):
        return "context_overflow"
    if _NO_TOOLS.search(words):
        return "tools_unsupported"
    if _NO_IMAGES.search(words):
        return "bad_request"
    if _REFUSED.search(words):
        return "content_refused"
    if status >= 500 or status in (408, 409, 421, 423, 424, 425, 498, 499):
        return "unavailable"
    if _QUOTA.search(words):
        return "quota"
    if status in (403, 407) or _AUTH.search(words):
        return "auth"
    return "unknown_model" if status in (404, 405) or _NO_MODEL.search(words) else "bad_request"


def retry_after_s(headers: Mapping[str, str], words: str) -> float | None:
    header = headers.get("retry-after", "")
    if (milliseconds := _number(headers.get("retry-after-ms", ""))) is not None:
        return milliseconds / 1000
    if (seconds := _number(header)) is not None:
        return seconds
    if (date := parsedate_tz(header)) and date[0] <= 9999:
        return max(mktime_tz(date) - time.time(), 0)
    if wait := _WAIT_IN_WORDS.search(words):
        parts = re.findall(r"([\d.]+)(ms|[hms])", wait[1])
        return sum((_number(amount) or 0) * _SECONDS[unit] for amount, unit in parts)
    return None


def _number(text: str) -> float | None:
    try:
        return max(float(text), 0) if math.isfinite(float(text)) else None
    except ValueError:
        return None
