"""What each API must say for itself, and the parts of chat messages that all of them build."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from rsitax_tui.backbones.apis.stream import Stream
from rsitax_tui.backbones.apis.usage import Charges, UsageFields
from rsitax_tui.backbones.protocol import LIMIT_FIELDS, Fault, Json, Original, Request, objects_in
from rsitax_tui.backbones.quirks import Quirks
from rsitax_tui.core.chat import ApiName, Message, Tool, Usage, text_of

# Translation carries these over, or they make no difference to the reply.
_CARRIED_FIELDS = (
    *LIMIT_FIELDS,
    *("model", "messages", "input", "system", "instructions", "tools", "temperature", "stop"),
    *("stop_sequences", "stream", "stream_options", "store", "include", "user", "metadata"),
    *("client_metadata", "cache_control", "prompt_cache_key", "safety_identifier"),
)
_DEFAULT_SETTINGS = {"tool_choice": ("auto", {"type": "auto"}), "parallel_tool_calls": (True,), "n": (1,)}
# These are read into chat messages, though not as content.
_STRUCTURE_PARTS = ("tool_use", "tool_result", "thinking", "redacted_thinking", "reasoning")
_LONGEST_NAME = 40
# json.dumps would build one for each call in the history.
_ENCODER = json.JSONEncoder(ensure_ascii=False)

_ENDINGS = {
    "length": "length max_tokens max_output_tokens model_length model_context_window_exceeded repetition",
    "content_filter": "content_filter content_filtered refusal sensitive safety image_safety recitation "
    "language blocklist prohibited_content spii guardrail_intervened",
    "unavailable": "error error_limit abort aborted cancelled failed timeout network_error other load unload "
    "insufficient_system_resource engine_overloaded in_progress queued pause_turn",
    "garbled": "malformed_function_call malformed_tool_use malformed_model_output unexpected_tool_call",
}
ENDING_OF = {reason: ending for ending, reasons in _ENDINGS.items() for reason in reasons.split()}
_SOUNDS_CUT_SHORT = re.compile("length|limit|max|exceed|deadline|incomplete|truncat|interrupt")


class Format(ABC):
    """How a provider's replies are read in one API."""

    path: str
    """How the address of a request ends."""
    stream: type[Stream] | None = None
    usage_fields: UsageFields
    holds_chat_message = False
    """Its replies need no translation by litellm."""
    whole_reasons: tuple[str, ...] = ()
    """Its words for a reply that the model finished. Empty if each server has words of its own."""

    def is_at(self, path: str) -> bool:
        return path.rstrip("/").endswith(self.path)

    @abstractmethod
    def reason_in(self, reply: Json) -> object:
        """The provider's word for how the reply ended, if it gave one."""

    def ending_of(self, reply: Json) -> tuple[str, str]:
        """The provider's word for how the reply ended, and ours: a finish reason, or a kind of fault.

        A word that is not known here means that the reply was cut short, wherever the API lists the others.
        """
        reason = str(self.reason_in(reply) or "stop").lower()
        if reason in ENDING_OF:
            return reason, ENDING_OF[reason]
        if self.whole_reasons:
            return reason, "stop" if reason in ("stop", *self.whole_reasons) else "length"
        return reason, "length" if _SOUNDS_CUT_SHORT.search(reason) else "stop"

    def message_in(self, reply: Json) -> Message | None:
        """A provider's reply as a chat message, if it can be read without litellm."""
        return None

    def usage_in(self, reply: Json, estimate: Callable[[], Usage]) -> Usage | None:
        return self.usage_fields.read(reply, estimate)

    def charges_in(self, reply: Json) -> Charges:
        return Charges(tier=str(reply.get("service_tier") or ""))


class Api(Format):
    """An API in which an outside agent may speak too."""

    name: ApiName
    title: str
    key_header = "authorization"
    counting_path: str | None = None
    """How the address ends at which an agent asks for the size of a request."""
    history_field = "messages"
    limit_field = "max_tokens"
    text_part = "text"
    reaching_fields: tuple[str, ...]
    """The fields beside `tools` with which a request has the provider run or fetch something."""
    translation_may_mend: tuple[Fault, ...] = ()
    """Faults which suggest that a server does not speak this API as the agent does."""
    keep_alive: bytes
    """What a stream may carry before the reply begins."""
    streams_overflow = False
    """Agents that ask for a stream know of a full context only from an event."""

    def original(
        self, path: str, query: Mapping[str, str], headers: Mapping[str, str], content: bytes
    ) -> Original:
        """Reads an agent's HTTP request, whose address may hold settings too. Raises ValueError."""
        body = json.loads(content.decode())
        if not isinstance(body, dict):
            raise ValueError("It is no JSON object.")
        return Original(self.name, body, headers, content, beta=query.get("beta") == "true")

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
    def translates(self, tool: Json) -> bool:
        """Whether a tool of a request can be offered as a plain function."""

    @abstractmethod
    def agent_runs(self, tool: Json) -> bool:
        """Whether a tool of a request is known to stay with the agent. The provider may run any other."""

    def lost_in_translation(self, body: Json) -> set[str]:
        """The names of the settings, tools and kinds of content that `request` does not carry over."""
        settings = (
            name
            for name, value in body.items()
            if name not in _CARRIED_FIELDS and value not in (None, [], {}, *_DEFAULT_SETTINGS.get(name, ()))
        )
        tools = (tool.get("type") for tool in objects_in(body.get("tools")) if not self.translates(tool))
        parts = (
            part.get("type")
            for part in _parts_in(body[self.history_field])
            if part.get("type") not in _STRUCTURE_PARTS and _part(part) == left_out(part)
        )
        marks = ("is_error" for part in _parts_in(body[self.history_field]) if part.get("is_error"))
        return {short_name(name) for name in (*settings, *tools, *parts, *marks)}

    def sampling_fields(self, sampling: Json) -> Json:
        """A preset's settings as fields of a request that is passed on."""
        return sampling

    def mended(self, body: Json, request: Request, quirks: Quirks) -> Json:
        """A request that is passed on, with the changes that its server is known to need."""
        if body.get("stream") is not True or quirks.stream:
            return body
        return {name: value for name, value in body.items() if name != "stream_options"} | {"stream": False}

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
    return left_out(part)


def left_out(part: Json) -> Json:
    return {"type": "text", "text": f"[{short_name(part.get('type'))} left out]"}


def short_name(given: object) -> str:
    return str(given)[:_LONGEST_NAME]


def _parts_in(items: object) -> Iterator[Json]:
    """The parts of each item's content, and those of the tool results among them."""
    for item in objects_in(items):
        parts = objects_in(item.get("content")) + objects_in(item.get("output"))
        yield from parts
        yield from _parts_in([part for part in parts if part.get("type") == "tool_result"])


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
