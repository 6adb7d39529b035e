"""OpenAI's Responses."""

import time
from collections.abc import Iterator
from itertools import groupby

from rsitax_tui.backbones.apis.base import (
    Api,
    as_stream,
    assistant,
    content_of,
    function_call,
    function_tool,
    short_name,
    tool_result,
)
from rsitax_tui.backbones.apis.stream import Stream
from rsitax_tui.backbones.apis.usage import Charges, UsageFields
from rsitax_tui.backbones.protocol import Json, PartialReply, at, objects_in, split_content
from rsitax_tui.core.chat import Message, Tool, ToolCall, Usage, text_of, tool_calls_of

_CALLS = ("function_call", "custom_tool_call")
_RESULTS = ("function_call_output", "custom_tool_call_output")
_CUT_SHORT = {"length": "max_output_tokens", "content_filter": "content_filter"}
_BEFORE_DELTAS: dict[str, Json] = {"message": {"content": []}, "function_call": {"arguments": ""}}
# A custom tool takes free text. As a function, it takes that text as its one argument.
_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}
_FUNCTIONS = ("function", "custom", "namespace")
# OpenAI defines these, but the agent carries them out. A search for tools looks only among the agent's.
_AGENTS_TOOLS = ("local_shell", "apply_patch", "computer", "computer_use_preview", "tool_search")
_UNPRICED_CALLS = ("file_search_call", "code_interpreter_call", "image_generation_call")


class ResponsesStream(Stream):
    """The last event holds the whole reply."""

    def __init__(self, partial: PartialReply) -> None:
        super().__init__(partial)
        self._items: list[Json] = []

    def _add(self, event: Json) -> None:
        kind = event.get("type", "")
        if kind.endswith(".delta"):
            pieces = self.partial.arguments if "arguments" in kind else self.partial.text
            (self.partial.reasoning if "reasoning" in kind else pieces).append(str(event["delta"]))
        elif kind == "response.output_item.done":
            self._items.append(event["item"])
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            reply = {key: value for key, value in event["response"].items() if key != "error" or value}
            reply.setdefault("status", kind.removeprefix("response."))
            self._end_with(reply | {"output": reply.get("output") or self._items})


class Responses(Api):
    name, title, path = "responses", "Responses", "/responses"
    counting_path = "/responses/input_tokens"
    stream = ResponsesStream
    streams_overflow = True
    history_field, limit_field, text_part = "input", "max_output_tokens", "input_text"
    # A stored prompt can bring tools of its own.
    reaching_fields = ("prompt",)
    # A proxy may lack the route.
    translation_may_mend = ("unknown_model",)
    whole_reasons = ("completed",)
    usage_fields = UsageFields(
        input=("usage.input_tokens",),
        output=("usage.output_tokens",),
        total=("usage.total_tokens",),
        cached=("usage.input_tokens_details.cached_tokens",),
        cache_written=("usage.input_tokens_details.cache_write_tokens",),
        cache_written_long=("usage.input_tokens_details.cache_write_tokens_details.ttl_12h_tokens",),
        reasoning=("usage.output_tokens_details.reasoning_tokens",),
    )
    # A comment would not do, since Codex times the gaps between events.
    keep_alive = as_stream([{"type": "keepalive"}])

    def reason_in(self, reply: Json) -> object:
        parts = (part for item in objects_in(reply.get("output")) for part in objects_in(item.get("content")))
        if any(part.get("type") == "refusal" for part in parts):
            return "refusal"
        return at(reply, "incomplete_details.reason") or reply.get("status")

    def charges_in(self, reply: Json) -> Charges:
        items = objects_in(reply.get("output"))
        # Opening a page or looking within one is not charged.
        actions = [at(item, "action.type") for item in items if item.get("type") == "web_search_call"]
        return Charges(
            tier=str(reply.get("service_tier") or ""),
            searches=sum(action in (None, "search") for action in actions),
            other_tools=any(item.get("type") in _UNPRICED_CALLS for item in items),
        )

    def messages(self, body: Json) -> list[Message]:
        if body.get("background") or body.get("previous_response_id") or body.get("conversation"):
            raise ValueError(
                "A request must hold its whole history and wait for its reply, or it cannot be recorded. "
                "Leave out 'previous_response_id', 'conversation' and 'background'."
            )
        given = body["input"]
        items = [{"role": "user", "content": given}] if isinstance(given, str) else objects_in(given)
        messages: list[Message] = []
        for is_the_models, grouped in groupby(items, _is_the_models):
            group = list(grouped)
            messages += [_said(group)] if is_the_models else filter(None, map(_told, group))
        return messages and [{"role": "system", "content": content_of(body.get("instructions"))}, *messages]

    def tools(self, body: Json) -> list[Tool]:
        return [_as_function(name, tool) for name, tool in _offered(body).items()]

    def translates(self, tool: Json) -> bool:
        return tool.get("type") in _FUNCTIONS

    def agent_runs(self, tool: Json) -> bool:
        if tool.get("type") == "shell":
            return at(tool, "environment.type") in (None, "local")
        return tool.get("type") in (*_FUNCTIONS, *_AGENTS_TOOLS)

    def lost_in_translation(self, body: Json) -> set[str]:
        """Also the items and tools within the input that have no chat form."""
        items = objects_in(body["input"])
        unread = [item for item in items if not (_is_the_models(item) or _told(item) or "tools" in item)]
        tools = [
            tool for item in items for tool in objects_in(item.get("tools")) if not self.translates(tool)
        ]
        return super().lost_in_translation(body) | {short_name(each.get("type")) for each in unread + tools}

    def sampling_fields(self, sampling: Json) -> Json:
        fields = dict(sampling)
        if effort := fields.pop("reasoning_effort", None):
            fields["reasoning"] = {"effort": effort}
        return fields

    def message_in(self, reply: Json) -> Message | None:
        return _said(objects_in(reply["output"])) if isinstance(reply.get("output"), list) else None

    def reply(self, asked: Json, message: Message, finish_reason: str, usage: Usage, tag: str) -> Json:
        output: list[Json] = []
        if text := text_of(message):
            content = [{"type": "output_text", "text": text, "annotations": []}]
            output.append({"type": "message", "id": f"msg_{tag}", "role": "assistant", "content": content})
        offered = _offered(asked)
        for number, call in enumerate(tool_calls_of(message)):
            output.append({"id": f"fc_{tag}_{number}"} | _call_item(call, offered.get(call.name, {})))
        cut_short = _CUT_SHORT.get(finish_reason)
        status = "incomplete" if cut_short else "completed"
        return {
            "id": f"resp_{tag}",
            "object": "response",
            "created_at": int(time.time()),
            "model": asked.get("model"),
            "status": status,
            "incomplete_details": cut_short and {"reason": cut_short},
            "error": None,
            "output": [item | {"status": status} for item in output],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": usage.input,
                "output_tokens": usage.output,
                "total_tokens": usage.total,
                "input_tokens_details": {"cached_tokens": usage.cached},
                "output_tokens_details": {"reasoning_tokens": usage.reasoning},
            },
        }

    def events(self, asked: Json, reply: Json) -> Iterator[Json | str]:
        opening: Json = {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
        events: list[Json] = [{"type": "response.created", "response": reply | opening}]
        for index, item in enumerate(objects_in(reply["output"])):
            events += [event | {"output_index": index} for event in _item_events(item)]
        events.append({"type": f"response.{reply.get('status', 'completed')}", "response": reply})
        return (event | {"sequence_number": number} for number, event in enumerate(events))

    def error_event(self, error: Json) -> Json:
        # Codex sends a request again after any failure but those that it knows by their codes.
        details = error["error"] | {"code": error["error"]["code"] or "invalid_prompt"}
        failed = {"id": "resp_failed", "object": "response", "status": "failed", "output": []}
        return {"type": "response.failed", "sequence_number": 0, "response": failed | {"error": details}}


API = Responses()


def _is_the_models(item: Json) -> bool:
    return item.get("role") == "assistant" or item.get("type") in (*_CALLS, "reasoning")


def _said(items: list[Json]) -> Message:
    texts = (split_content(item.get("content"))[0] for item in items if item.get("role") == "assistant")
    thoughts = (
        split_content(item.get("summary") or item.get("content"))[0]
        for item in items
        if item.get("type") == "reasoning"
    )
    calls = [
        function_call(
            item.get("call_id"),
            _full_name(item),
            {"input": item.get("input")} if item["type"] == "custom_tool_call" else item.get("arguments"),
        )
        for item in items
        if item.get("type") in _CALLS
    ]
    return assistant("\n".join(filter(None, texts)), calls, "\n".join(filter(None, thoughts)))


def _told(item: Json) -> Message | None:
    if item.get("type") in _RESULTS:
        return tool_result(item.get("call_id"), item.get("output"))
    if item.get("content"):
        return {"role": str(item.get("role")), "content": content_of(item["content"])}
    return None


def _offered(body: Json) -> dict[str, Json]:
    """By the names that they have as plain functions. Tools may also be listed within the input."""
    listed = [tool for item in (body, *objects_in(body["input"])) for tool in objects_in(item.get("tools"))]
    listed += [
        tool | {"namespace": group.get("name")} for group in listed for tool in objects_in(group.get("tools"))
    ]
    return {_full_name(tool): tool for tool in listed if tool.get("type") in ("function", "custom")}


def _full_name(item: Json) -> str:
    namespace = item.get("namespace")
    return str(item.get("name")) if namespace in (None, "functions") else f"{namespace}__{item.get('name')}"


def _as_function(name: str, tool: Json) -> Tool:
    if tool["type"] == "function":
        return function_tool(name, tool.get("description"), tool.get("parameters"))
    description = f"{tool.get('description') or ''}\n\nGive the whole text as the argument `input`."
    if grammar := at(tool, "format.definition"):
        description += f" It must follow this grammar:\n{grammar}"
    return function_tool(name, description, _FREE_TEXT)


def _call_item(call: ToolCall, tool: Json) -> Json:
    item = {"call_id": call.id, "name": tool.get("name", call.name)}
    if tool.get("namespace"):
        item["namespace"] = tool["namespace"]
    if tool.get("type") != "custom":
        return item | {"type": "function_call", "arguments": call.raw_arguments}
    text = (call.arguments or {}).get("input")
    return item | {"type": "custom_tool_call", "input": text if isinstance(text, str) else call.raw_arguments}


def _item_events(item: Json) -> Iterator[Json]:
    about = {"item_id": item.get("id")}
    empty = _BEFORE_DELTAS.get(str(item.get("type")), {})
    yield {"type": "response.output_item.added", "item": item | empty}
    if item.get("type") == "function_call":
        arguments = item.get("arguments")
        yield about | {"type": "response.function_call_arguments.delta", "delta": arguments}
        yield about | {"type": "response.function_call_arguments.done", "arguments": arguments}
    for index, part in enumerate(objects_in(item.get("content")) if item.get("type") == "message" else ()):
        within, text = about | {"content_index": index}, part.get("text", "")
        yield within | {"type": "response.content_part.added", "part": part | {"text": ""}}
        yield within | {"type": "response.output_text.delta", "delta": text, "logprobs": []}
        yield within | {"type": "response.output_text.done", "text": text, "logprobs": []}
        yield within | {"type": "response.content_part.done", "part": part}
    yield {"type": "response.output_item.done", "item": item}
