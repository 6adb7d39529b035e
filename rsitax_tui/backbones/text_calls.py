"""Reads tool calls that arrive as text, from a server whose parser does not match its model."""

import json
import re
from collections.abc import Iterator
from typing import Any

# What stands before a call's JSON: Qwen and Hermes, Mistral, LM Studio, Llama, and Granite.
_BEFORE_JSON = re.compile(
    r"<tool_call>|\[TOOL_CALLS\]|\[TOOL_REQUEST\]|<\|python_tag\|>|<\|tool_call\|>|\A\s*(?:```(?:json)?\s*)?(?=[{\[])"
)
# What names a call whose arguments follow: Qwen Coder and Llama, DeepSeek and MiniMax, GLM, and Mistral.
_NAMED = re.compile(
    r"<function=([\w.-]+)>|<[^<>\s]{0,20}\s?invoke name=\"([\w.-]+)\">|<tool_call>\s*([\w.-]+)\s*(?=<)"
    r"|\[TOOL_CALLS\]\s*([\w.-]+)(?:\[ARGS\])?"
)
_ARGUMENT = re.compile(
    r"<parameter=([\w-]+)>|<[^<>\s]{0,20}\s?parameter name=\"([\w-]+)\"[^<>]{0,40}>"
    r"|<arg_key>([\w-]+)</arg_key>\s*<arg_value>"
)
_ARGUMENT_END = re.compile(r"</[^<>\s]{0,20}\s?parameter>|</arg_value>")
_WRAPPER = re.compile(r"<[^<>]{0,30}(?:tool_call|calls)>\s*$")


def calls_in_text(text: str, offered: dict[str, set[str]]) -> tuple[str, list[dict[str, Any]]]:
    """The text before the first call, and the calls.

    Only a call of an offered tool counts. Each of those comes with the names of its arguments that are text.
    """
    found = list(_json_calls(text)) or list(_named_calls(text, offered))
    calls = [(start, call) for start, call in found if call["name"] in offered]
    if not calls:
        return text, []
    return _WRAPPER.sub("", text[: calls[0][0]]).strip(), [call for _, call in calls]


def _json_calls(text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for mark, rest in _sections(_BEFORE_JSON, text):
        value = _leading_json(rest)
        for call in value if isinstance(value, list) else [value]:
            if isinstance(call, dict) and isinstance(call.get("name"), str):
                arguments = call.get("arguments", call.get("parameters"))
                yield mark.start(), {"name": call["name"], "arguments": arguments}


def _named_calls(text: str, offered: dict[str, set[str]]) -> Iterator[tuple[int, dict[str, Any]]]:
    for mark, rest in _sections(_NAMED, text):
        name = mark[mark.lastindex or 0]
        if rest.lstrip().startswith("{"):
            # Broken JSON goes on as it is, so that the agent can tell the model.
            arguments = _leading_json(rest)
            yield mark.start(), {"name": name, "arguments": rest if arguments is None else arguments}
            continue
        arguments = {}
        for opening, after in _sections(_ARGUMENT, rest):
            key = opening[opening.lastindex or 0]
            value = _ARGUMENT_END.split(after, maxsplit=1)[0].removeprefix("\n").removesuffix("\n")
            parsed = None if key in offered.get(name, ()) else _leading_json(value)
            arguments[key] = value if parsed is None else parsed
        yield mark.start(), {"name": name, "arguments": arguments}


def _sections(pattern: re.Pattern[str], text: str) -> Iterator[tuple[re.Match[str], str]]:
    """Each match, with the text from there to the next."""
    marks = list(pattern.finditer(text))
    ends = [mark.start() for mark in marks[1:]] + [len(text)]
    return ((mark, text[mark.end() : end]) for mark, end in zip(marks, ends, strict=False))


def _leading_json(text: str) -> Any:
    try:
        return json.JSONDecoder(strict=False).raw_decode(text.lstrip())[0]
    except (ValueError, RecursionError):
        return None
