"""What goes to a model and what comes back, as plain data."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, field_validator

# Chat-completions shape, kept whole: providers demand their own reasoning fields back unchanged.
Message: TypeAlias = dict[str, Any]
Tool: TypeAlias = dict[str, Any]
ApiName: TypeAlias = Literal["chat", "messages", "responses"]

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_MINUTES_A_DAY = 24 * 60
_DAY, _TIME = f"({'|'.join(WEEKDAYS)})[a-z]*", r"([01]?\d|2[0-4]):([0-5]\d)"
_PERIOD = re.compile(f"(?:{_DAY}(?: *- *{_DAY})?)? *(?:{_TIME} *- *{_TIME})?")


class Usage(BaseModel):
    """Tokens of one attempt. Cache figures are parts of `input`, and `reasoning` is part of `output`."""

    model_config = ConfigDict(frozen=True)

    input: int = 0
    output: int = 0
    cached: int = 0
    cache_written: int = 0
    cache_written_long: int = 0
    """The part of `cache_written` that is kept for longer, at a higher rate."""
    reasoning: int = 0
    estimated: bool = False
    usd: float | None = None
    """What the call cost, if the provider said so or charged other rates than the run's."""
    off_peak: bool = False
    model: str | None = None
    """The model that answered, if it was not the run's own."""

    @property
    def total(self) -> int:
        return self.input + self.output


class Rates(BaseModel):
    """Dollars per million tokens. An unset cache rate is the input rate."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached: float | None = Field(default=None, ge=0)
    cache_write: float | None = Field(default=None, ge=0)
    cache_write_long: float | None = Field(default=None, ge=0)
    """For the cache that lasts longer. Unset, it is twice the input rate, as at Anthropic."""


class Tier(Rates):
    """The rates of a whole call whose input is longer than `above` tokens."""

    above: int = Field(gt=0)


class OffPeak(Rates):
    hours: tuple[str, ...] = Field(min_length=1)
    """In UTC: `16:30-00:30`, `Mon-Fri 10:00-24:00` or `Sat-Sun`."""

    @field_validator("hours", mode="before")
    @classmethod
    def _one_or_several(cls, hours: object) -> object:
        return [hours] if isinstance(hours, str) else hours

    @field_validator("hours")
    @classmethod
    def _can_be_read(cls, hours: tuple[str, ...]) -> tuple[str, ...]:
        for period in hours:
            _read_period(period)
        return hours

    def covers(self, when: datetime) -> bool:
        when = when.astimezone(UTC)
        minute = when.hour * 60 + when.minute
        for days, start, length in map(_read_period, self.hours):
            # A period that runs past midnight belongs to the day on which it starts.
            day = (when.weekday() - (minute < start)) % 7
            if day in days and (minute - start) % _MINUTES_A_DAY < length:
                return True
        return False


class Price(Rates):
    tiers: tuple[Tier, ...] = ()
    off_peak: OffPeak | None = None

    def rates_for(self, usage: Usage) -> Rates:
        if passed := [tier for tier in self.tiers if usage.input > tier.above]:
            return max(passed, key=lambda tier: tier.above)
        return self.off_peak if self.off_peak and usage.off_peak else self

    def usd_for(self, usage: Usage) -> float:
        """What these tokens cost at this price, whatever the call says that it cost."""
        rates = self.rates_for(usage)
        read = min(usage.cached, usage.input)
        written = min(usage.cache_written, usage.input - read)
        written_long = min(usage.cache_written_long, written)
        per_million = (
            (usage.input - read - written) * rates.input
            + read * (rates.input if rates.cached is None else rates.cached)
            + (written - written_long) * (rates.input if rates.cache_write is None else rates.cache_write)
            + written_long * (2 * rates.input if rates.cache_write_long is None else rates.cache_write_long)
            + usage.output * rates.output
        )
        return per_million / 1e6


def _read_period(period: str) -> tuple[list[int], int, int]:
    """Its weekdays, its first minute of the day, and its length in minutes."""
    found = _PERIOD.fullmatch(period.strip().lower().replace("–", "-"))
    if not found or not found[0]:
        raise ValueError(f"write '{period}' like '16:30-00:30', 'Mon-Fri 10:00-24:00' or 'Sat-Sun'")
    first = WEEKDAYS.index(found[1] or "mon")
    last = WEEKDAYS.index(found[2] or found[1] or "sun")
    days = [(first + later) % 7 for later in range((last - first) % 7 + 1)]
    start, end = (int(found[hour] or 0) * 60 + int(found[hour + 1] or 0) for hour in (3, 5))
    return days, start % _MINUTES_A_DAY, (end - start) % _MINUTES_A_DAY or _MINUTES_A_DAY


class BackboneInfo(BaseModel):
    """What a run records about a model. Never a key."""

    model_config = ConfigDict(frozen=True)

    name: str
    model: str
    simulated: bool = False
    context_tokens: int = 262_144
    output_tokens: int = 65_536
    native_tools: bool = True
    compact: bool = False
    """A small model: it works as the compact agent, and methods give it short prompts."""
    sampling: dict[str, Any] = {}
    price: Price | None = None

    @property
    def reports_cost(self) -> bool:
        """The provider says what each call cost, so dollars are known even without a price."""
        return self.model.startswith("openrouter/")

    @property
    def priced(self) -> bool:
        return self.price is not None or self.reports_cost

    @property
    def caches(self) -> bool:
        """The provider charges less for input that it has seen before."""
        if self.price is None:
            return "claude" in self.model.lower()
        return self.price.cached is not None and self.price.cached < self.price.input


class ContextOverflow(Exception):
    """The request does not fit the model's context."""


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, Any] | None
    """None when the model's arguments are not a JSON object."""
    raw_arguments: str = ""


def text_of(message: Message) -> str:
    content = message.get("content")
    if isinstance(content, list):
        parts = (part for part in content if isinstance(part, dict))
        return "\n".join(str(part.get("text", f"<{part.get('type')}>")) for part in parts)
    return content if isinstance(content, str) else ""


def reasoning_of(message: Message) -> str:
    return str(message.get("reasoning_content") or "")


def tool_calls_of(message: Message) -> list[ToolCall]:
    calls = message.get("tool_calls")
    return [_tool_call(call) for call in calls if isinstance(call, dict)] if isinstance(calls, list) else []


def _tool_call(call: dict[str, Any]) -> ToolCall:
    function = call["function"] if isinstance(call.get("function"), dict) else {}
    given = function.get("arguments") or "{}"
    raw = given if isinstance(given, str) else json.dumps(given)
    try:
        parsed = json.loads(raw)
    except (ValueError, RecursionError):
        parsed = None
    arguments = parsed if isinstance(parsed, dict) else None
    return ToolCall(str(call.get("id") or ""), str(function.get("name") or ""), arguments, raw)
