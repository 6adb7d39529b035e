"""Anthropic's Messages."""

import json
from collections.abc import Callable, Iterator

from rsitax_tui.backbones.apis.base import (
    Api,
    as_stream,
    assistant,
    content_of,
    function_call,
    function_tool,
    tool_result,
)
from rsitax_tui.backbones.apis.stream import Stream, extend, joined
from rsitax_tui.backbones.apis.usage import Charges, UsageFields, number_at
from rsitax_tui.backbones.protocol import Json, PartialReply, at, objects_in, split_content
from rsitax_tui.core.chat import Message, Tool, Usage, text_of, tool_calls_of

# Claude Code sends this as a block of its system prompt. It is no text for the model, and it varies.
_BILLING_BLOCK = "x-anthropic-billing-header:"
_STOP_REASONS = {"tool_calls": "tool_use", "length": "max_tokens", "content_filter": "refusal"}
_ERROR_TYPES = {401: "authentication_error", 404: "not_found_error", 413: "request_too_large"}
# Anthropic defines these, but the agent carries them out. A search for tools looks only among the agent's.
_AGENTS_TOOLS = ("custom", "bash_", "text_editor_", "computer_", "memory_", "tool_search_tool_")
_PRICED_OR_FREE_TOOLS = ("web_search_requests", "web_fetch_requests", "tool_search_requests")
_COUNTS = ("input", "output", "cached", "cache_written", "cache_written_long")


class MessagesStream(Stream):
    last_event = as_stream([{"type": "message_stop"}])

    def __init__(self, partial: PartialReply) -> None:
        super().__init__(partial)
        self._blocks: dict[int, Json] = {}

    def body(self) -> Json:
        blocks = [joined(block) for block in self._blocks.values()]
        for block in blocks:
            if arguments := block.pop("partial_json", ""):
                try:
                    block["input"] = json.loads(arguments)
                except (ValueError, RecursionError):
                    # The output limit cut it off. With any other ending, the reply is not whole.
                    self._damaged |= self._body.get("stop_reason") == "tool_use"
        return self._body | {"content": blocks}

    def _add(self, event: Json) -> None:
        kind = event.get("type")
        if kind == "message_start":
            self._body |= event["message"]
        elif kind == "content_block_start":
            self._blocks[event["index"]] = event["content_block"]
        elif kind == "content_block_delta":
            partial = self.partial
            shown = {"text": partial.text, "thinking": partial.reasoning, "partial_json": partial.arguments}
            for key in (*shown, "signature"):
                if piece := event["delta"].get(key):
                    extend(self._blocks[event["index"]], key, piece)
                    shown.get(key, []).append(piece)
        elif kind == "message_delta":
            self._body |= event["delta"]
            self._add_usage(event.get("usage"), "output_tokens")
            self._ended = bool(self._body.get("stop_reason"))
        elif kind == "message_stop":
            self.closed = True


class Messages(Api):
    name, title, path = "messages", "Messages", "/messages"
    key_header, counting_path = "x-api-key", "/messages/count_tokens"
    stream = MessagesStream
    keep_alive = as_stream([{"type": "ping"}])
    reaching_fields = ("mcp_servers", "container")
    whole_reasons = ("end_turn", "tool_use", "stop_sequence", "compaction")
    usage_fields = UsageFields(
        fresh_input=("usage.input_tokens",),
        output=("usage.output_tokens",),
        cached=("usage.cache_read_input_tokens",),
        cache_written=("usage.cache_creation_input_tokens",),
        cache_written_long=("usage.cache_creation.ephemeral_1h_input_tokens",),
        reasoning=("usage.output_tokens_details.thinking_tokens",),
    )

    def reason_in(self, reply: Json) -> object:
        return reply.get("stop_reason")

    def usage_in(self, reply: Json, estimate: Callable[[], Usage]) -> Usage | None:
        """The figures at the top leave out the provider's own summaries and its calls to an advisor."""
        usage = super().usage_in(reply, estimate)
        if not (calls := self._calls_behind(reply)):
            return usage
        totals = {name: sum(getattr(call, name) for call in calls) for name in _COUNTS}
        return (usage or Usage()).model_copy(update=totals)

    def charges_in(self, reply: Json) -> Charges:
        tools = at(reply, "usage.server_tool_use")
        used = [name for name, count in tools.items() if count] if isinstance(tools, dict) else []
        return Charges(
            tier="fast" if at(reply, "usage.speed") == "fast" else "",
            region=str(at(reply, "usage.inference_geo") or ""),
            searches=int(number_at(reply, "usage.server_tool_use.web_search_requests") or 0),
            other_tools=any(name not in _PRICED_OR_FREE_TOOLS for name in used),
            calls=self._calls_behind(reply),
        )

    def _calls_behind(self, reply: Json) -> tuple[Usage, ...]:
        """Empty for the usual reply, which is one call."""
        iterations = objects_in(at(reply, "usage.iterations"))
        if [iteration.get("type", "message") for iteration in iterations] == ["message"]:
            return ()
        return tuple(
            usage.model_copy(update={"model": str(iteration.get("model") or "") or None})
            for iteration in iterations
            if (usage := self.usage_fields.read({"usage": iteration}, Usage))
        )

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
        tools = filter(self.translates, objects_in(body.get("tools")))
        return [function_tool(t.get("name"), t.get("description"), t["input_schema"]) for t in tools]

    def translates(self, tool: Json) -> bool:
        """A tool without a schema is one of Anthropic's own, which no other provider has."""
        return "input_schema" in tool

    def agent_runs(self, tool: Json) -> bool:
        return str(tool.get("type") or "custom").startswith(_AGENTS_TOOLS)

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


API = Messages()


def _blocks(content: object) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else objects_in(content)


def _said(blocks: list[Json]) -> Message:
    text, reasoning = split_content(blocks)
    calls = (block for block in blocks if block.get("type") == "tool_use")
    return assistant(
        text, [function_call(c.get("id"), c.get("name"), c.get("input")) for c in calls], reasoning
    )
