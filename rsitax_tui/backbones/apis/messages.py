"""Anthropic's Messages."""

import json
from collections.abc import Iterator

from rsitax_tui.backbones.apis.base import (
    Api,
    as_stream,
    assistant,
    content_of,
    function_call,
    function_tool,
    tool_result,
)
from rsitax_tui.backbones.protocol import Json, objects_in, split_content
from rsitax_tui.core.chat import Message, Tool, Usage, text_of, tool_calls_of

# Claude Code sends this as a block of its system prompt. It is no text for the model, and it varies.
_BILLING_BLOCK = "x-anthropic-billing-header:"
_STOP_REASONS = {"tool_calls": "tool_use", "length": "max_tokens", "content_filter": "refusal"}
_ERROR_TYPES = {401: "authentication_error", 404: "not_found_error", 413: "request_too_large"}


class Messages(Api):
    name, path = "messages", "/messages"
    keep_alive = as_stream([{"type": "ping"}])

    def messages(self, body: Json) -> list[Message]:
        messages: list[Message] = []
        for given in objects_in(body["messages"]):
            blocks = _blocks(given.get("content"))
            if given.get("role") == "assistant":
                messages.append(_said(blocks))
                continue
            results = [block for block in blocks if block.get("type") == "tool_result"]
            messages += [tool_result(block.get("tool_use_id"), block.get("content")) for block in results]
            if rest := [block for block in blocks if block.get("type") != "tool_result"]:
                messages.append({"role": "user", "content": content_of(rest)})
        system = [b for b in _blocks(body.get("system")) if not str(b.get("text")).startswith(_BILLING_BLOCK)]
        return messages and [{"role": "system", "content": content_of(system)}, *messages]

    def tools(self, body: Json) -> list[Tool]:
        """A tool without a schema is one of Anthropic's own, which no other provider has."""
        tools = (tool for tool in objects_in(body.get("tools")) if "input_schema" in tool)
        return [function_tool(t.get("name"), t.get("description"), t["input_schema"]) for t in tools]

    def message_in(self, reply: Json) -> Message | None:
        return _said(objects_in(reply["content"])) if isinstance(reply.get("content"), list) else None

    def reply(self, asked: Json, message: Message, finish_reason: str, usage: Usage, tag: str) -> Json:
        content: list[Json] = [{"type": "text", "text": text}] if (text := text_of(message)) else []
        content += [
            {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments or {}}
            for call in tool_calls_of(message)
        ]
        return {
            "id": f"msg_{tag}",
            "type": "message",
            "role": "assistant",
            "model": asked.get("model"),
            "content": content,
            "stop_reason": _STOP_REASONS.get(finish_reason, "end_turn"),
            "stop_sequence": None,
            "usage": {
                "input_tokens": usage.input - usage.cached - usage.cache_written,
                "cache_read_input_tokens": usage.cached,
                "cache_creation_input_tokens": usage.cache_written,
                "output_tokens": usage.output,
            },
        }

    def events(self, asked: Json, reply: Json) -> Iterator[Json | str]:
        usage = reply.get("usage") or {}
        opening: Json = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 0}}
        yield {"type": "message_start", "message": reply | opening}
        for index, block in enumerate(objects_in(reply["content"])):
            texts = [key for key in ("text", "thinking", "signature") if key in block]
            start = block | dict.fromkeys(texts, "")
            deltas = [{"type": f"{key}_delta", key: block[key]} for key in texts]
            if "input" in block:
                start["input"] = {}
                deltas.append({"type": "input_json_delta", "partial_json": json.dumps(block["input"])})
            yield {"type": "content_block_start", "index": index, "content_block": start}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        ending = {name: reply.get(name) for name in ("stop_reason", "stop_sequence")}
        yield {"type": "message_delta", "delta": ending, "usage": usage}
        yield {"type": "message_stop"}

    def error(self, status: int, text: str, *, overflow: bool = False) -> Json:
        # Agents know by these words that they must shorten their history.
        text = f"prompt is too long: {text}" if overflow else text
        kind = _ERROR_TYPES.get(status, "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": text}}


def _blocks(content: object) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else objects_in(content)


def _said(blocks: list[Json]) -> Message:
    text, reasoning = split_content(blocks)
    calls = (block for block in blocks if block.get("type") == "tool_use")
    return assistant(
        text, [function_call(c.get("id"), c.get("name"), c.get("input")) for c in calls], reasoning
    )
