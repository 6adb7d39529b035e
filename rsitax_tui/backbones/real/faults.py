"""Tells what kind of failure a provider's status and wording stand for."""

import json
import math
import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from rsitax_tui.backbones.protocol import Fault

_READ_CHARACTERS = 4000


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
    r"usage polic(y|ies)",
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
_NAMED_STATUSES = {"rate_limit_exceeded": 429, "server_error": 500}

_WAIT_IN_WORDS = re.compile(r'(?:try again in |retry in |retryDelay": ")((?:[\d.]{1,12}(?:ms|[hms])){1,3})')
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def failure_in(status: int, body: dict[str, Any], text: str) -> tuple[int, str] | None:
    """The status and the words of a failure, which some providers send inside a 200."""
    error = body.get("error")
    words = (json.dumps(error or body, ensure_ascii=False) if body else text)[:_READ_CHARACTERS]
    if status >= 300:
        return status, words
    if not error or body.get("choices"):
        return None
    code = str(error.get("code")) if isinstance(error, dict) else ""
    return int(code) if re.fullmatch(r"[45]\d\d", code) else _NAMED_STATUSES.get(code, 500), words


def classify(status: int, words: str) -> Fault:
    if status == 401:
        return "auth"
    if status == 402 or (status in (413, 429) and _LONG_LIMIT.search(words)):
        return "quota"
    if status == 429:
        return "quota" if _QUOTA.search(words) and not _SHORT_LIMIT.search(words) else "rate_limit"
    if status == 413 or _OVERFLOW.search(words):
        return "context_overflow"
    if _NO_TOOLS.search(words):
        return "tools_unsupported"
    if _NO_IMAGES.search(words):
        return "bad_request"
    if _REFUSED.search(words):
        return "content_refused"
    if status >= 500 or status in (408, 409, 425, 498, 499):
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
