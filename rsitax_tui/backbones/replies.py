"""Turns a reply, in whichever shape a server sent it, into one kind of message and one count of tokens."""

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rsitax_tui.backbones.apis import APIS
from rsitax_tui.backbones.protocol import (
    REASONING_FIELDS,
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

SIGNED_FIELDS = ("reasoning_details", "thinking_blocks", "reasoning_items")
# Several times what the largest output limit allows.
MAX_CHARACTERS = 2_000_000
_MOST_TOKENS = 10**9

_REASONING_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
}
_ENDINGS = {
    "length": "length max_tokens max_output_tokens model_length model_context_window_exceeded repetition",
    "content_filter": "content_filter content_filtered refusal sensitive safety image_safety recitation "
    "language blocklist prohibited_content spii guardrail_intervened",
    "unavailable": "error error_limit abort aborted cancelled failed timeout network_error other load unload "
    "insufficient_system_resource engine_overloaded in_progress queued pause_turn",
    "garbled": "malformed_function_call malformed_tool_use malformed_model_output unexpected_tool_call",
}
_ENDING_OF = {reason: ending for ending, reasons in _ENDINGS.items() for reason in reasons.split()}
_REASON_PATHS = (
    "choices.0.finish_reason",
    "done_reason",  # Ollama
    "stop_reason",  # Anthropic
    "stopReason",  # Bedrock
    "finish_reason",  # Cohere
    "candidates.0.finishReason",  # Gemini
    "incomplete_details.reason",  # Responses
    "status",
)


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
    chat = exchange.body if exchange.is_chat else translated
    given = at(chat, "choices.0.message") or chat.get("message")
    if exchange.as_written and request.original:
        given = APIS[request.original.api].message_in(exchange.body)
    message, calls_as_text = normalised(given if isinstance(given, dict) else {}, request)
    usage = usage_in(exchange.body, lambda: estimate(request, message, exchange.partial))
    if usage and exchange.streamed and not exchange.whole and usage.usd is None:
        # What a broken stream reported is a running total, which may stop short of what arrived.
        output = max(usage.output, estimate(request, message, exchange.partial).output)
        usage = usage.model_copy(update={"output": output, "estimated": True})

    reason, ending = ending_of(exchange.body if exchange.url else translated)
    if exchange.as_written and reason == "pause_turn":
        ending = "stop"  # The agent asked for one of the provider's own tools, and knows how to go on.
    is_empty = not (message["content"] or message.keys() & {"tool_calls", "reasoning_content"})
    fault: tuple[Fault, str] | None = None
    if ending in ("unavailable", "garbled"):
        said = f"its reply ended with '{reason}'. {at(exchange.body, 'choices.0.error.message') or ''}"
        fault = "garbled" if ending == "garbled" else "unavailable", said
    elif ending == "stop" and not isinstance(given, dict):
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


def ending_of(body: Json) -> tuple[str, str]:
    """The provider's word for how the reply ended, and ours: a finish reason, or a kind of fault."""
    parts = (part for item in objects_in(body.get("output")) for part in objects_in(item.get("content")))
    is_refusal = any(part.get("type") == "refusal" for part in parts)
    if is_refusal or at(body, "promptFeedback.blockReason") or at(body, "choices.0.message.refusal"):
        return "refusal", "content_filter"
    if body.get("done") is False:
        return "not done", "unavailable"
    reason = str(next(filter(None, (at(body, path) for path in _REASON_PATHS)), "stop")).lower()
    # OpenRouter calls some failures a stop, and gives the real word beside it.
    native = str(at(body, "choices.0.native_finish_reason")).lower()
    reason = native if _ENDING_OF.get(native) == "garbled" else reason
    return reason, _ENDING_OF.get(reason, "stop")


def normalised(given: Json, request: Request) -> tuple[Message, bool]:
    """The message as everything after this expects it, and whether its tool calls were written as text."""
    text, reasoning = split_content(given.get("content") or given.get("refusal"))
    field = next((name for name in REASONING_FIELDS if given.get(name) and isinstance(given[name], str)), "")
    text, tagged = _split_tags(text)
    reasoning = "\n".join(filter(None, (given.get(field), reasoning, tagged)))
    calls = objects_in(given.get("tool_calls"))
    if not calls and isinstance(given.get("function_call"), dict):
        calls = [{"function": given["function_call"]}]
    offered = {str(at(tool, "function.name")): _text_arguments(tool) for tool in request.tools}
    written: list[Json] = []
    if offered and not calls:
        text, written = calls_in_text(text, offered, asked=request.tools_as_text)
    message: Message = {"role": "assistant", "content": text or (None if calls or written else "")}
    if calls or written:
        message["tool_calls"] = _tool_calls(calls or written, list(offered), len(request.messages))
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


def _tool_calls(calls: list[Json], offered: list[str], turn: int) -> list[Json]:
    tidy: dict[str, Json] = {}
    for number, call in enumerate(calls):
        function = call["function"] if isinstance(call.get("function"), dict) else call
        name = _tool_name(str(function.get("name") or ""), offered)
        arguments = _arguments(function.get("arguments"))
        call_id = str(call.get("id") or "")
        if not call_id or call_id in tidy:
            # Nine letters and digits are all that Mistral's models take.
            call_id = hashlib.sha256(ascii((turn, number, name, arguments)).encode()).hexdigest()[:9]
        signatures = {
            key: call[key] for key in ("extra_content", "provider_specific_fields") if call.get(key)
        }
        function = {"name": name, "arguments": arguments}
        tidy[call_id] = {"id": call_id, "type": "function", "function": function} | signatures
    return list(tidy.values())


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


def usage_in(body: Json, estimate: Callable[[], Usage], *, has_output: bool = True) -> Usage | None:
    """The provider's own figures. `estimate` fills in a missing half, and the result is then marked."""

    def count(*paths: str) -> int | None:
        """The first that is there, so that two names for one figure are never added."""
        return next((int(found) for path in paths if (found := _number(body, path)) is not None), None)

    def part(*paths: str) -> int:
        return max(count(path) or 0 for path in paths)

    given, output, total = count(*_INPUT), count(*_OUTPUT) if has_output else 0, count(*_TOTAL)
    cached, written, reasoning = part(*_CACHED), part(*_CACHE_WRITTEN), part(*_REASONING)
    if given is not None and count("usage.prompt_tokens", "usage.input_tokens_details.cached_tokens") is None:
        given += sum(part(path) for path in _CACHE_BESIDE_INPUT)
    if given is None and count("timings.prompt_n") is not None:
        given = part("timings.prompt_n") + part("timings.cache_n")
    if not given and total and output is not None:
        given = max(total - output, 0)
    if not (given or output or total):
        return None
    estimated = not given or (output is None and not total)
    given = given or min(max(estimate().input, cached + written), total or _MOST_TOKENS)
    if output is None and not total:
        output = max(estimate().output, reasoning)
    # Gemini and some others count reasoning beside the output, which their total shows.
    output = max(output or 0, (total or 0) - given) if has_output else 0
    if not total and not estimated and (reasoning > output or "usageMetadata" in body):
        output += reasoning
    cached = min(cached, given)
    return Usage(
        input=given,
        output=output,
        cached=cached,
        cache_written=min(written, given - cached),
        reasoning=min(reasoning, output),
        estimated=estimated,
        usd=_reported_usd(body),
    )


def _reported_usd(body: Json) -> float | None:
    if ticks := _number(body, "usage.cost_in_usd_ticks", most=10**15):  # xAI
        return ticks / 1e10
    cost = _number(body, "usage.cost")
    is_byok = at(body, "usage.is_byok")
    # With the user's own key at OpenRouter, `cost` is only OpenRouter's fee.
    if cost is not None and is_byok:
        return cost + (_number(body, "usage.cost_details.upstream_inference_cost") or 0)
    # Proxies write 0 for a price that they do not know. OpenRouter's 0 is a free model.
    return cost if cost or is_byok is False else None


def _number(body: Json, path: str, most: int = _MOST_TOKENS) -> float | None:
    found = at(body, path)
    is_number = isinstance(found, int | float) and not isinstance(found, bool)
    return float(found) if is_number and 0 <= found < most else None


_INPUT = (
    "usage.prompt_tokens",  # chat completions
    "usage.input_tokens",  # Responses, Anthropic
    "usage.inputTokens",  # Bedrock
    "usage.billed_units.input_tokens",  # Cohere
    "usageMetadata.promptTokenCount",  # Gemini
    "prompt_eval_count",  # Ollama
)
_OUTPUT = (
    "usage.completion_tokens",
    "usage.output_tokens",
    "usage.outputTokens",
    "usage.billed_units.output_tokens",
    "usageMetadata.candidatesTokenCount",
    "eval_count",
    "timings.predicted_n",  # llama.cpp
)
_TOTAL = ("usage.total_tokens", "usage.totalTokens", "usageMetadata.totalTokenCount")
_CACHE_BESIDE_INPUT = (
    "usage.cache_read_input_tokens",
    "usage.cache_creation_input_tokens",
    "usage.cacheReadInputTokens",
    "usage.cacheWriteInputTokens",
)
_CACHED = (
    "usage.prompt_tokens_details.cached_tokens",
    "usage.input_tokens_details.cached_tokens",
    "usage.prompt_cache_hit_tokens",
    "usage.cached_tokens",
    "usage.cache_read_input_tokens",
    "usage.cacheReadInputTokens",
    "usageMetadata.cachedContentTokenCount",
    "prompt_eval_cached_count",
    "timings.cache_n",
)
_CACHE_WRITTEN = (
    "usage.prompt_tokens_details.cache_write_tokens",
    "usage.input_tokens_details.cache_write_tokens",
    "usage.cache_creation_input_tokens",
    "usage.cacheWriteInputTokens",
)
_REASONING = (
    "usage.completion_tokens_details.reasoning_tokens",
    "usage.output_tokens_details.reasoning_tokens",
    "usage.output_tokens_details.thinking_tokens",
    "usage.reasoning_tokens",
    "usageMetadata.thoughtsTokenCount",
)
