"""What goes to a model and what comes back, as plain data."""

import json
from dataclasses import dataclass
from typing import Any, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

# Chat-completions shape, kept whole: providers demand their own reasoning fields back unchanged.
Message: TypeAlias = dict[str, Any]
Tool: TypeAlias = dict[str, Any]


class Usage(BaseModel):
    """Tokens of one attempt. Cache figures are parts of `input`, and `reasoning` is part of `output`."""

    model_config = ConfigDict(frozen=True)

    input: int = 0
    output: int = 0
    cached: int = 0
    cache_written: int = 0
    reasoning: int = 0
    estimated: bool = False

    @property
    def total(self) -> int:
        return self.input + self.output


class Price(BaseModel):
    """Dollars per million tokens. An unset cache rate is the input rate."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached: float | None = Field(default=None, ge=0)
    cache_write: float | None = Field(default=None, ge=0)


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
