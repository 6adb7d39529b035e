"""What each API must say for itself, and the parts of chat messages that all of them build."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any

from rsitax_tui.backbones.protocol import Json, Original, Request
from rsitax_tui.core.chat import ApiName, Message, Tool, Usage, text_of

LIMIT_FIELDS = ("max_completion_tokens", "max_output_tokens", "max_tokens")
_LONGEST_NAME = 40
# json.dumps would build one for each call in the history.
_ENCODER = json.JSONEncoder(ensure_ascii=False)


class Api(ABC):
    name: ApiName
    path: str
    history_field = "messages"
    keep_alive: bytes
    """What a stream may carry before the reply begins."""

    def request(self, original: Original) -> Request:
        """What is recorded, and what litellm is given if the backbone speaks another API.

        Raises ValueError. Marks for the cache are left out, since they move with every turn.
        """
        body = original.body
        if not isinstance(body.get(self.history_field), list | str) or not (messages := self.messages(body)):
            raise ValueError(f"The request has no '{self.history_field}'.")
        limit = next((body[name] for name in LIMIT_FIELDS if body.get(name)), None)
        temperature, stop = body.get("temperature"), body.get("stop") or body.get("stop_sequences")
        return Request(
            _with_one_system_message(messages),
            self.tools(body),
            temperature=temperature if isinstance(temperature, int | float) else None,
            max_output_tokens=limit if isinstance(limit, int) and limit > 0 else None,
            stop=[text for text in (stop if isinstance(stop, list) else [stop]) if isinstance(text, str)],
            original=original,
        )

    @abstractmethod
    def messages(self, body: Json) -> list[Message]: ...

    @abstractmethod
    def tools(self, body: Json) -> list[Tool]: ...

    @abstractmethod
    def message_in(self, reply: Json) -> Message | None:
        """A provider's reply as a chat message."""

    @abstractmethod
    def reply(self, asked: Json, message: Message, finish_reason: str, usage: Usage, tag: str) -> Json:
        """A chat message as this API's reply. `tag` makes its ids unique."""

    @abstractmethod
    def events(self, asked: Json, reply: Json) -> Iterator[Json | str]:
        """A whole reply as a stream."""

    def error(self, status: int, text: str, *, overflow: bool = False) -> Json:
        code = "context_length_exceeded" if overflow else "invalid_api_key" if status == 401 else None
        text = f"The input exceeds the context window of this model. {text}" if overflow else text
        return {"error": {"message": text, "type": "invalid_request_error", "param": None, "code": code}}

    def error_event(self, error: Json) -> Json:
        return error


def as_stream(events: Iterable[Json | str]) -> bytes:
    def written(event: Json | str) -> str:
        if isinstance(event, str):
            return f"data: {event}\n\n"
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {json.dumps(event)}\n\n"

    return "".join(map(written, events)).encode()


def content_of(given: object) -> str | list[Json]:
    """Plain text unless it holds an image, so that a message reads the same however it is split."""
    if not isinstance(given, list):
        return given if isinstance(given, str) else ""
    if len(given) == 1 and isinstance(given[0], dict) and isinstance(text := given[0].get("text"), str):
        return text
    parts = [_part(part if isinstance(part, dict) else {"text": str(part)}) for part in given]
    return parts if any("image_url" in part for part in parts) else text_of({"content": parts})


def _part(part: Json) -> Json:
    if isinstance(text := part.get("text", part.get("refusal")), str):
        return {"type": "text", "text": text}
    if part.get("type") == "tool_reference":
        return {"type": "text", "text": f"The tool {part.get('tool_name')} can be called now."}
    url, source = part.get("image_url"), part.get("source")
    if isinstance(url, dict):
        url = url.get("url")
    elif part.get("type") == "image" and isinstance(source, dict):
        url = source.get("url") or f"data:{source.get('media_type')};base64,{source.get('data')}"
    # litellm would fetch any other address itself, from outside the sandbox.
    if isinstance(url, str) and url.startswith("data:"):
        return {"type": "image_url", "image_url": {"url": url}}
    return {"type": "text", "text": f"[{str(part.get('type'))[:_LONGEST_NAME]} left out]"}


def function_tool(name: object, description: object, parameters: object) -> Tool:
    schema = parameters if isinstance(parameters, dict) else {"type": "object", "properties": {}}
    function = {"name": str(name), "description": str(description or ""), "parameters": schema}
    return {"type": "function", "function": function}


def function_call(call_id: object, name: object, arguments: Any) -> Json:
    written = arguments if isinstance(arguments, str) else _ENCODER.encode(arguments or {})
    return {"id": str(call_id), "type": "function", "function": {"name": str(name), "arguments": written}}


def assistant(text: str, calls: list[Json], reasoning: str = "") -> Message:
    message: Message = {"role": "assistant", "content": text or (None if calls else "")}
    if calls:
        message["tool_calls"] = calls
    if reasoning:
        message["reasoning_content"] = reasoning
    return message


def tool_result(call_id: object, given: object) -> Message:
    return {"role": "tool", "tool_call_id": str(call_id), "content": content_of(given)}


def _with_one_system_message(messages: list[Message]) -> list[Message]:
    """Many chat templates take one, at the start. Nor do they take an image as a tool's result."""
    count = next(
        (n for n, m in enumerate(messages) if m["role"] not in ("system", "developer")), len(messages)
    )
    system = "\n\n".join(filter(None, map(text_of, messages[:count])))
    tidy: list[Message] = [{"role": "system", "content": system}] if system else []
    images: list[Json] = []
    for message in messages[count:]:
        if images and message["role"] != "tool":
            tidy.append({"role": "user", "content": images})
            images = []
        if message["role"] == "tool" and isinstance(message["content"], list):
            images += [part for part in message["content"] if "image_url" in part]
            message = message | {"content": text_of(message)}
        tidy.append(message if message["role"] in ("assistant", "tool") else message | {"role": "user"})
    return [*tidy, {"role": "user", "content": images}] if images else tidy
