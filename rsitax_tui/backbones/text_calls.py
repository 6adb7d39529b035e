"""Reads tool calls that arrive as text, from a server whose parser does not match its model.

It also writes tools and calls as text, for an outside agent whose model has no function calling.
"""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from rsitax_tui.core.chat import Message, Tool, text_of, tool_calls_of

# What stands before a call's JSON: Qwen and Hermes, Mistral, LM Studio, Llama, and Granite.
_BEFORE_JSON = re.compile(
    r"<tool_call>|\[TOOL_CALLS\]|\[TOOL_REQUEST\]|<\|python_tag\|>|<\|tool_call\|>|\A\s*(?:```(?:json)?\s*)?(?=[{\[])"
)
_FENCE = re.compile(r"^```json\s*(?=[{\[])", re.MULTILINE)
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
_TOOLS_IN_WORDS = """You have these tools:
<tools>
{tools}
</tools>

To use one, write a JSON object with its name and arguments between these tags, and wait for the result:
<tool_call>
{{"name": "the tool's name", "arguments": {{"an argument": "its value"}}}}
</tool_call>"""


def with_tools_as_text(messages: Sequence[Message], tools: Sequence[Tool]) -> list[Message]:
    """In the form that most open models are trained on, and that `calls_in_text` reads."""
    listed = "\n".join(json.dumps(tool["function"], ensure_ascii=False) for tool in tools)
    system = [text_of(message) for message in messages if message["role"] == "system"]
    written = [{"role": "system", "content": "\n\n".join([*system, _TOOLS_IN_WORDS.format(tools=listed)])}]
    others = (message for message in messages if message["role"] != "system")
    for role, group in groupby(others, lambda message: message["role"]):
        if role == "tool":
            results = (f"<tool_response>\n{text_of(message)}\n</tool_response>" for message in group)
            written.append({"role": "user", "content": "\n".join(results)})
        else:
            written += map(_with_calls_as_text, group)
    return written


def _with_calls_as_text(message: Message) -> Message:
    if not (calls := tool_calls_of(message)):
        return message
    objects = ({"name": call.name, "arguments": call.arguments or {}} for call in calls)
    tagged = (f"<tool_call>\n{json.dumps(call, ensure_ascii=False)}\n</tool_call>" for call in objects)
    return {"role": "assistant", "content": "\n".join([text_of(message), *tagged]).strip()}


def calls_in_text(
    text: str, offered: dict[str, set[str]], *, asked: bool = False
) -> tuple[str, list[dict[str, Any]]]:
    """The text before the first call, and the calls.

    Only a call of an offered tool counts. Each of those comes with the names of its arguments that are text.
    A model that was `asked` for calls as text may also put one in a JSON block after a sentence.
    """
    found = list(_json_calls(_BEFORE_JSON, text)) or list(_named_calls(text, offered))
    if asked and not found:
        found = list(_json_calls(_FENCE, text))
    calls = [(start, call) for start, call in found if call["name"] in offered]
    if not calls:
        return text, []
    return _WRAPPER.sub("", text[: calls[0][0]]).strip(), [call for _, call in calls]


def _json_calls(before: re.Pattern[str], text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for mark, rest in _sections(before, text):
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
