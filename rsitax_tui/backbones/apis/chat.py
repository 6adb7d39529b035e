"""OpenAI's Chat Completions, as other servers bend it."""

import json
import re
import time
from collections.abc import Iterator
from dataclasses import replace

import httpx

from rsitax_tui.backbones.apis.base import (
    ENDING_OF,
    Api,
    assistant,
    content_of,
    function_call,
    function_tool,
    tool_result,
)
from rsitax_tui.backbones.apis.stream import Stream, changed, events_in, extend, joined
from rsitax_tui.backbones.apis.usage import UsageFields
from rsitax_tui.backbones.protocol import (
    REASONING_FIELDS,
    Json,
    PartialReply,
    Request,
    at,
    objects_in,
    split_content,
)
from rsitax_tui.backbones.quirks import Quirks, cache_key
from rsitax_tui.core.chat import Message, Tool, Usage, reasoning_of, text_of

_COUNTS_OUTPUT = ("completion_tokens", "output_tokens", "total_tokens")
_HAS_USAGE, _HAS_CHOICE = re.compile(rb'"usage":\s*\{'), re.compile(rb'"choices":\s*\[\s*\{')


class ChatStream(Stream):
    last_event = b"data: [DONE]\n\n"

    def __init__(self, partial: PartialReply) -> None:
        super().__init__(partial)
        self._choice: Json = {}
        self._message: Json = {}
        self._calls: list[Json] = []
        self._details: list[Json] = []
        self._reasoning_field = REASONING_FIELDS[0]

    def asked_for(self, request: httpx.Request, *, with_usage: bool) -> httpx.Request:
        usage = {"stream_options": {"include_usage": True}} if with_usage else {}
        return changed(request, request.url, {"stream": True} | usage)

    def body(self) -> Json:
        message = joined(self._message) | {
            "content": "".join(self.partial.text),
            self._reasoning_field: "".join(self.partial.reasoning),
            "reasoning_details": [joined(detail) for detail in self._details],
            "tool_calls": [call | {"function": joined(call["function"])} for call in self._calls],
        }
        return self._body | {"choices": [self._choice | {"message": message}]}

    def as_passed_on(self, content: bytes, *, hide_usage: bool) -> bytes:
        """A client that asked for no usage may fail on the event that holds it, which has no choices."""
        content = super().as_passed_on(content, hide_usage=hide_usage)
        if not hide_usage:
            return content
        events = events_in(content)
        return b"".join(
            event for event in events if _HAS_CHOICE.search(event) or not _HAS_USAGE.search(event)
        )

    def _add(self, event: Json) -> None:
        for choice in objects_in(event.get("choices"))[:1]:
            # With several choices, the first stands for the reply.
            if not choice.get("index"):
                self._add_delta(choice.get("delta") or {})
                if choice.get("finish_reason"):
                    self._choice, self._ended = choice, True
            self._add_usage(choice.get("usage"), *_COUNTS_OUTPUT)
        self._add_usage(event.get("usage") or event.get("x_groq", {}).get("usage"), *_COUNTS_OUTPUT)
        self._add_usage(event.get("timings"), "predicted_n", key="timings")
        if tier := event.get("service_tier"):
            self._body["service_tier"] = tier

    def _add_delta(self, delta: Json) -> None:
        text, reasoning = split_content(delta.get("content"))
        # vLLM has sent the same reasoning under two names.
        if name := next((name for name in REASONING_FIELDS if delta.get(name)), None):
            self._reasoning_field, reasoning = name, str(delta[name])
        if text:
            self.partial.text.append(text)
        if reasoning:
            self.partial.reasoning.append(reasoning)
        if refusal := delta.get("refusal"):
            extend(self._message, "refusal", refusal)
        for detail in objects_in(delta.get("reasoning_details")):
            self._add_detail(detail)
        for call in objects_in(delta.get("tool_calls")):
            self._add_call(call)

    def _add_detail(self, piece: Json) -> None:
        """OpenRouter sends one block of reasoning in pieces, and its signature in the last."""
        last = self._details[-1] if self._details else None
        same = last and all(last.get(key) == piece.get(key) for key in ("type", "index"))
        if last is None or not same or last.get("signature") or "data" in piece:
            self._details.append(last := {})
        for key, value in piece.items():
            if key in ("text", "summary"):
                extend(last, key, value or "")
            elif value or key not in last:
                last[key] = value

    def _add_call(self, piece: Json) -> None:
        function = piece.get("function") or {}
        call = self._call_continued_by(piece, function)
        if call is None:
            self._calls.append(call := {"index": piece.get("index"), "function": {}})
        call |= {key: value for key, value in piece.items() if value and key not in call}
        if function.get("name"):
            call["function"].setdefault("name", function["name"])
        if arguments := function.get("arguments"):
            arguments = arguments if isinstance(arguments, str) else json.dumps(arguments)
            extend(call["function"], "arguments", arguments)
            self.partial.arguments.append(arguments)

    def _call_continued_by(self, piece: Json, function: Json) -> Json | None:
        """Servers leave out the index or the id, give every call index 0, or repeat the name."""
        index = piece.get("index")
        call = next((call for call in reversed(self._calls) if index in (None, call["index"])), None)
        if call is None or not function.get("name") or "name" not in call["function"]:
            return call
        if piece.get("id") and call.get("id"):
            return call if piece["id"] == call["id"] else None
        return call if index is not None and function["name"] == call["function"]["name"] else None


class Chat(Api):
    name, title, path = "chat", "Chat Completions", "/chat/completions"
    stream = ChatStream
    holds_chat_message = True
    keep_alive = b": keep-alive\n\n"
    # Those of OpenAI, OpenRouter, xAI, Groq and Alibaba.
    reaching_fields = (
        "web_search_options",
        "plugins",
        "search_parameters",
        "compound_custom",
        "enable_search",
    )
    translation_may_mend = ("bad_request",)
    usage_fields = UsageFields(
        input=("usage.prompt_tokens",),
        fresh_input=("usage.input_tokens", "timings.prompt_n"),  # Proxies for Claude, and llama.cpp.
        output=("usage.completion_tokens", "usage.output_tokens", "timings.predicted_n"),
        total=("usage.total_tokens",),
        cached=(
            "usage.prompt_tokens_details.cached_tokens",
            "usage.prompt_cache_hit_tokens",
            "usage.cached_tokens",
            "usage.cache_read_input_tokens",
            "timings.cache_n",
        ),
        cache_written=("usage.prompt_tokens_details.cache_write_tokens", "usage.cache_creation_input_tokens"),
        cache_written_long=(
            "usage.prompt_tokens_details.cache_write_tokens_details.ttl_12h_tokens",
            "usage.prompt_tokens_details.cache_creation_token_details.ephemeral_1h_input_tokens",
        ),
        reasoning=("usage.completion_tokens_details.reasoning_tokens", "usage.reasoning_tokens"),
    )

    def reason_in(self, reply: Json) -> object:
        if at(reply, "choices.0.message.refusal"):
            return "refusal"
        # OpenRouter calls some failures a stop, and gives the real word beside it.
        native = str(at(reply, "choices.0.native_finish_reason")).lower()
        return native if ENDING_OF.get(native) == "garbled" else at(reply, "choices.0.finish_reason")

    def messages(self, body: Json) -> list[Message]:
        return [_message(given) for given in objects_in(body["messages"])]

    def tools(self, body: Json) -> list[Tool]:
        functions = objects_in([tool.get("function") for tool in objects_in(body.get("tools"))])
        return [function_tool(f.get("name"), f.get("description"), f.get("parameters")) for f in functions]

    def translates(self, tool: Json) -> bool:
        return "function" in tool

    def agent_runs(self, tool: Json) -> bool:
        return tool.get("type") in (None, "function", "custom")

    def mended(self, body: Json, request: Request, quirks: Quirks) -> Json:
        body = dict(super().mended(body, request, quirks))
        if not quirks.ask_for_usage:
            body.pop("stream_options", None)
        elif body.get("stream") is True and not at(body, "stream_options.include_usage"):
            body["stream_options"] = {"include_usage": True}
        # An agent cannot tell which provider is behind the endpoint, so it may not ask for that one's cache.
        if quirks.needs_cache_key:
            body.setdefault("prompt_cache_key", cache_key(request))
        if request.original and b'"cache_control"' in request.original.content:
            quirks = replace(quirks, mark_cache=False)
        if quirks.change_messages:
            own = replace(request, messages=objects_in(body["messages"]))
            body["messages"] = quirks.messages_for(own, marks_in_parts=True)
        return body

    def message_in(self, reply: Json) -> Message | None:
        message = at(reply, "choices.0.message")
        return message if isinstance(message, dict) else None

    def reply(self, asked: Json, message: Message, finish_reason: str, usage: Usage, tag: str) -> Json:
        said = assistant(text_of(message), _calls(message), reasoning_of(message))
        return {
            "id": f"chatcmpl-{tag}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": asked.get("model"),
            "choices": [{"index": 0, "message": said, "finish_reason": finish_reason}],
            "usage": {
                "prompt_tokens": usage.input,
                "completion_tokens": usage.output,
                "total_tokens": usage.total,
                "prompt_tokens_details": {"cached_tokens": usage.cached},
                "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
            },
        }

    def events(self, asked: Json, reply: Json) -> Iterator[Json | str]:
        head = {name: reply.get(name) for name in ("id", "created", "model")}
        head["object"] = "chat.completion.chunk"
        choice = reply["choices"][0]
        delta = dict(choice["message"])
        if calls := objects_in(delta.get("tool_calls")):
            delta["tool_calls"] = [call | {"index": index} for index, call in enumerate(calls)]
        yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice.get("finish_reason")}]}
        if at(asked, "stream_options.include_usage"):
            yield head | {"choices": [], "usage": reply.get("usage")}
        yield "[DONE]"


API = Chat()


def _message(given: Json) -> Message:
    role = str(given.get("role"))
    if role == "tool":
        return tool_result(given.get("tool_call_id"), given.get("content"))
    if role == "assistant":
        return assistant(split_content(given.get("content"))[0], _calls(given), reasoning_of(given))
    return {"role": role, "content": content_of(given.get("content"))}


def _calls(message: Message) -> list[Json]:
    calls = ((call.get("id"), call.get("function")) for call in objects_in(message.get("tool_calls")))
    return [function_call(id, f.get("name"), f.get("arguments")) for id, f in calls if isinstance(f, dict)]
