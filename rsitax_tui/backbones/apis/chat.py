"""OpenAI's Chat Completions."""

import time
from collections.abc import Iterator

from rsitax_tui.backbones.apis.base import (
    Api,
    assistant,
    content_of,
    function_call,
    function_tool,
    tool_result,
)
from rsitax_tui.backbones.protocol import Json, at, objects_in, split_content
from rsitax_tui.core.chat import Message, Tool, Usage, reasoning_of, text_of


class Chat(Api):
    name, path = "chat", "/chat/completions"
    keep_alive = b": keep-alive\n\n"

    def messages(self, body: Json) -> list[Message]:
        return [_message(given) for given in objects_in(body["messages"])]

    def tools(self, body: Json) -> list[Tool]:
        functions = objects_in([tool.get("function") for tool in objects_in(body.get("tools"))])
        return [function_tool(f.get("name"), f.get("description"), f.get("parameters")) for f in functions]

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
