"""What a harness may ask of its host, one JSON object to a line."""

from typing import Annotated, Literal, TypeAlias

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic_core import from_json

from rsitax_tui.core.chat import Message, Tool

MAX_MESSAGES = 20_000
MAX_TOOLS = 128
MAX_STOPS = 4

_ROLES = ("system", "user", "assistant", "tool")
# Media can name a URL, and fetching it would be a way out of the jail.
_MEDIA_FIELDS = {"images", "audio"}


class Misbehaved(Exception):
    """The harness broke the protocol or a limit. The message says how."""


def _text_message(message: Message) -> Message:
    content, calls = message.get("content"), message.get("tool_calls") or []
    if message.get("role") not in _ROLES:
        raise ValueError(f"a message's role is one of {', '.join(_ROLES)}")
    is_text = all(map(_is_text, content)) if isinstance(content, list) else isinstance(content, str | None)
    if not is_text or _MEDIA_FIELDS & message.keys():
        raise ValueError("a message holds only text")
    if not isinstance(calls, list) or not all(map(_names_a_function, calls)):
        raise ValueError("a message's tool_calls is a list of function calls")
    return message


def _is_text(part: object) -> bool:
    return isinstance(part, dict) and part.get("type") == "text" and isinstance(part.get("text"), str)


def _names_a_function(value: object) -> bool:
    return isinstance(value, dict) and isinstance(value.get("function"), dict)


def _function_tool(tool: Tool) -> Tool:
    """Any other kind runs at the provider, where it could reach the web."""
    if tool.get("type") != "function" or not _names_a_function(tool):
        raise ValueError("a tool is a function")
    return {"type": "function", "function": tool["function"]}


class _Request(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid")


class WithMessages(_Request):
    keep: int = Field(ge=0, le=MAX_MESSAGES)
    """How many messages of the last answered turn come first."""
    add: list[Annotated[Message, AfterValidator(_text_message)]] = Field(
        max_length=MAX_MESSAGES, fail_fast=True
    )


class Complete(WithMessages):
    op: Literal["complete"]
    tools: list[Annotated[Tool, AfterValidator(_function_tool)]] = Field(max_length=MAX_TOOLS, fail_fast=True)
    purpose: str = Field(min_length=1)
    stop: list[Annotated[str, Field(min_length=1, max_length=100)]] = Field(default=[], max_length=MAX_STOPS)
    max_tokens: int | None = Field(default=None, gt=0)


class TooLong(_Request):
    """Stands for a request that no context could hold."""

    op: Literal["too_long"]


class Count(WithMessages):
    op: Literal["count"]


class Send(_Request):
    op: Literal["send"]
    keystrokes: str
    duration: float = Field(ge=0, allow_inf_nan=False)


class Screen(_Request):
    op: Literal["screen"]


class ReadImage(_Request):
    op: Literal["image"]
    path: str
    instruction: str


class End(_Request):
    op: Literal["end"]
    how: Literal["completed", "gave_up", "crashed"]
    detail: str = Field(max_length=4000)


Asked: TypeAlias = Complete | TooLong | Count | Send | Screen | ReadImage
_LINES: TypeAdapter[Asked | End] = TypeAdapter(Annotated[Asked | End, Field(discriminator="op")])


def parse_line(line: bytes) -> Asked | End:
    try:
        # This parser bounds nesting, so nothing downstream runs out of stack.
        return _LINES.validate_python(from_json(line, allow_inf_nan=False))
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        cause = f"{'.'.join(map(str, problem['loc']))}: {problem['msg'].removeprefix('Value error, ')}"
        raise Misbehaved(f"The harness sent a malformed request ({cause.lstrip(': ')[:200]}).") from None
    except ValueError:
        raise Misbehaved("The harness sent a line that is not JSON.") from None
