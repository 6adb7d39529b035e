"""Turns a reply, in whichever shape a server sent it, into one kind of message and one count of tokens."""

import json
import re
from dataclasses import dataclass
from typing import Any

from rsitax_tui.backbones.apis import APIS
from rsitax_tui.backbones.history import PORTABLE_ID, PROVIDERS_ID, ids_in, new_id
from rsitax_tui.backbones.protocol import (
    REASONING_FIELDS,
    SIGNED_FIELDS,
    Fault,
    Json,
    PartialReply,
    Request,
    at,
    objects_in,
    split_content,
)
from rsitax_tui.backbones.text_calls import calls_in_text
from rsitax_tui.backbones.tokens import count_messages, count_text
from rsitax_tui.backbones.transport import Exchange
from rsitax_tui.core.chat import Message, Tool, Usage

# Several times what the largest output limit allows.
MAX_CHARACTERS = 2_000_000

_REASONING_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
}


@dataclass(frozen=True)
class Reply:
    message: Message
    finish_reason: str
    usage: Usage | None
    calls_as_text: bool
    fault: tuple[Fault, str] | None
    """An outage can come with status 200, and must not pass for the model's own answer."""


def read_reply(exchange: Exchange, parsed: Any, request: Request) -> Reply:
    """`parsed` is litellm's translation into the chat format, where the provider has another."""
    translated = {} if parsed is None else parsed.model_dump(warnings=False)
    api, chat = exchange.format, APIS["chat"]
    given = chat.message_in(translated) if exchange.needs_litellm else api.message_in(exchange.body)
    message, calls_as_text = normalised(given or {}, request, as_written=exchange.as_written)
    usage = api.usage_in(exchange.body, lambda: estimate(request, message, exchange.partial))
    if usage and exchange.events and not exchange.events.usage_is_final and usage.usd is None:
        # It is a running total, which stops short of what arrived.
        output = max(usage.output, estimate(request, message, exchange.partial).output)
        usage = usage.model_copy(update={"output": output, "estimated": True})

    reason, ending = api.ending_of(exchange.body) if exchange.url else chat.ending_of(translated)
    if exchange.as_written and reason == "pause_turn":
        ending = "stop"  # The agent asked for one of the provider's own tools, and knows how to go on.
    is_empty = not (message["content"] or message.keys() & {"tool_calls", "reasoning_content"})
    fault: tuple[Fault, str] | None = None
    if ending in ("unavailable", "garbled"):
        said = f"its reply ended with '{reason}'. {at(exchange.body, 'choices.0.error.message') or ''}"
        fault = "garbled" if ending == "garbled" else "unavailable", said
    elif ending == "stop" and given is None:
        cause = str(exchange.error or "").partition("Traceback")[0]
        fault = "unavailable" if "choices" in exchange.body else "lost", f"its reply held no message. {cause}"
    elif reason in ("tool_calls", "tool_use") and "tool_calls" not in message:
        fault = "garbled", "it announced a tool call and sent none"
    elif ending == "stop" and is_empty and not (usage and usage.output and not usage.estimated):
        fault = "unavailable", "its reply was empty"

    if shorter := _cut_to_size(message):
        message, ending = shorter, "length"
    ending = "tool_calls" if ending == "stop" and "tool_calls" in message else ending
    return Reply(message, ending, usage, calls_as_text, fault)


def estimate(request: Request, message: Message, partial: PartialReply) -> Usage:
    output = count_text(partial.joined()) or count_messages([message])
    return Usage(input=count_messages(request.messages, request.tools), output=output, estimated=True)


def normalised(given: Json, request: Request, *, as_written: bool = False) -> tuple[Message, bool]:
    """The message as everything after this expects it, and whether it has tool calls written as text.

    With `as_written` an agent gets the provider's own reply, so the text stays as that agent sees it.
    """
    text, reasoning = split_content(given.get("content") or given.get("refusal"))
    field = next((name for name in REASONING_FIELDS if given.get(name) and isinstance(given[name], str)), "")
    text, tagged = (text, "") if as_written else _split_tags(text)
    reasoning = "\n".join(filter(None, (given.get(field), reasoning, tagged)))
    calls = objects_in(given.get("tool_calls"))
    if not calls and isinstance(given.get("function_call"), dict):
        calls = [{"function": given["function_call"]}]
    offered = {str(at(tool, "function.name")): _text_arguments(tool) for tool in request.tools}
    written: list[Json] = []
    if offered and not calls:
        rest, written = calls_in_text(text, offered, asked=request.tools_as_text)
        if not as_written:
            text, calls = rest, written
    message: Message = {"role": "assistant", "content": text or (None if calls else "")}
    if calls:
        message["tool_calls"] = _tool_calls(calls, list(offered), request, as_written=as_written)
    if reasoning:
        message["reasoning_content"] = reasoning
        if field == "reasoning":
            message["reasoning_field"] = field
    message |= {name: given[name] for name in (*SIGNED_FIELDS, "extra_content") if given.get(name)}
    if isinstance(extras := given.get("provider_specific_fields"), dict) and any(extras.values()):
        message["provider_specific_fields"] = {name: value for name, value in extras.items() if value}
    return message, bool(written)


def _cut_to_size(message: Message) -> Message | None:
    """The start of a reply that is too large to keep, or None if it is not."""
    if len(json.dumps(message, ensure_ascii=False)) <= 4 * MAX_CHARACTERS:
        return None
    cut = {key: (message.get(key) or "")[:MAX_CHARACTERS] for key in ("content", "reasoning_content")}
    return {"role": "assistant", "content": ""} | {key: text for key, text in cut.items() if text}


def _split_tags(text: str) -> tuple[str, str]:
    """The answer, and the reasoning that a server without a reasoning parser has left before it."""
    start = text.lstrip()
    for opening, closing in _REASONING_TAGS.items():
        if start.startswith(opening):
            reasoning, _, answer = start.removeprefix(opening).partition(closing)
            return answer.lstrip(), reasoning.strip()
    # Many chat templates write the opening tag themselves, so the reply has only the closing one.
    for opening, closing in _REASONING_TAGS.items():
        reasoning, found, answer = text.partition(closing)
        if found and opening not in reasoning and not _is_quoted(reasoning, answer):
            return answer.lstrip(), reasoning.strip()
    return text, ""


def _is_quoted(before: str, after: str) -> bool:
    """A tag between these is something that the reply speaks of, or part of a command."""
    line_before, line_after = before.rpartition("\n")[2], after.partition("\n")[0]
    if not line_before.strip() and not line_after.strip():
        return False
    in_a_block = before.count("```") % 2 == 1
    return in_a_block or (before[-1:] == after[:1] and after[:1] in ("`", "'", '"') and after[:3] != "```")


def _text_arguments(tool: Tool) -> set[str]:
    arguments = at(tool, "function.parameters.properties")
    return (
        {name for name in arguments if at(arguments[name], "type") == "string"}
        if isinstance(arguments, dict)
        else set()
    )


def _tool_calls(calls: list[Json], offered: list[str], request: Request, *, as_written: bool) -> list[Json]:
    """Each with an id that no other call of the conversation has, unless the agent gets the provider's."""
    tidy: list[Json] = []
    taken = set() if as_written else ids_in(request.messages)
    for number, call in enumerate(calls):
        function = call["function"] if isinstance(call.get("function"), dict) else call
        name = _tool_name(str(function.get("name") or ""), offered)
        arguments = _arguments(function.get("arguments"))
        own = {key: call[key] for key in ("extra_content", "provider_specific_fields") if call.get(key)}
        call_id = str(call.get("id") or "")
        if call_id and request.original and not as_written and not PORTABLE_ID.fullmatch(call_id):
            own[PROVIDERS_ID], call_id = call_id, ""
        if not call_id or call_id in taken:
            call_id = new_id(taken, len(request.messages), number, name, arguments)
        taken.add(call_id)
        tidy.append(
            {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}} | own
        )
    return tidy


def _tool_name(given: str, offered: list[str]) -> str:
    """Names arrive as `functions.name:0`, `name<|channel|>commentary` or in another letter case."""
    if given in offered:
        return given
    bare = re.sub(r":\d+$", "", given.partition("<|")[0].strip()).rpartition(".")[2]
    return next((name for name in offered if name.lower() == bare.lower()), given)


def _arguments(given: object) -> str:
    if not isinstance(given, str):
        return json.dumps(given or {}, ensure_ascii=False)
    if given.startswith('"{'):
        try:
            return str(json.loads(given))  # Encoded twice.
        except ValueError:
            return given
    return "{}" if given.strip() in ("", "null") else given
