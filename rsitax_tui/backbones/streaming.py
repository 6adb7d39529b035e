"""Asks for a reply as a stream, and puts its events together again, in each format that is known here."""

import json
from typing import Any

import httpx

from rsitax_tui.backbones.protocol import REASONING_FIELDS, Json, PartialReply, objects_in, split_content


class Stream:
    def __init__(self, partial: PartialReply) -> None:
        self.partial = partial
        self._body: Json = {}
        self._ended = False
        self._damaged = False

    @property
    def whole(self) -> bool:
        return self._ended and not self._damaged

    def asked_for(self, request: httpx.Request, *, with_usage: bool) -> httpx.Request:
        return _changed(request, request.url, {"stream": True})

    def read_line(self, line: bytes | bytearray) -> None:
        """Takes server-sent events, and Ollama's bare lines of JSON."""
        text = line.decode(errors="replace").strip()
        # Older llama.cpp servers send a failure in a field of their own.
        name, _, data = ("data", "", text) if text.startswith("{") else text.partition(":")
        if name not in ("data", "error") or not (data := data.strip()):
            return
        if data == "[DONE]":
            self._ended |= "usage" in self._body
            return
        try:
            event = json.loads(data)
            if name == "error" or event.get("error") or event.get("type") == "error":
                self._body["error"] = event.get("error") or event
            self._add(event)
        except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
            # A piece of the reply is missing. Reading goes on, since the usage comes last.
            self._damaged = True

    def body(self) -> Json:
        return self._body

    def _add(self, event: Json) -> None:
        raise NotImplementedError

    def _add_usage(self, usage: Json | None, key: str = "usage") -> None:
        """Figures are running totals, so the last one stands and none is added."""
        if usage:
            known = self._body.get(key, {})
            self._body[key] = usage | known | {name: value for name, value in usage.items() if value}


class ChatStream(Stream):
    """OpenAI's chat completions, as other servers bend it."""

    def __init__(self, partial: PartialReply) -> None:
        super().__init__(partial)
        self._choice: Json = {}
        self._message: Json = {}
        self._calls: list[Json] = []
        self._details: list[Json] = []
        self._reasoning_field = REASONING_FIELDS[0]

    def asked_for(self, request: httpx.Request, *, with_usage: bool) -> httpx.Request:
        usage = {"stream_options": {"include_usage": True}} if with_usage else {}
        return _changed(request, request.url, {"stream": True} | usage)

    def body(self) -> Json:
        message = _joined(self._message) | {
            "content": "".join(self.partial.text),
            self._reasoning_field: "".join(self.partial.reasoning),
            "reasoning_details": [_joined(detail) for detail in self._details],
            "tool_calls": [call | {"function": _joined(call["function"])} for call in self._calls],
        }
        return self._body | {"choices": [self._choice | {"message": message}]}

    def _add(self, event: Json) -> None:
        self._add_usage(event.get("usage") or event.get("x_groq", {}).get("usage"))
        self._add_usage(event.get("timings"), "timings")
        for choice in objects_in(event.get("choices"))[:1]:
            self._add_usage(choice.get("usage"))
            self._add_delta(choice.get("delta") or {})
            if choice.get("finish_reason"):
                self._choice, self._ended = choice, True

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
            _extend(self._message, "refusal", refusal)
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
                _extend(last, key, value or "")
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
            _extend(call["function"], "arguments", arguments)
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


class OllamaStream(ChatStream):
    def asked_for(self, request: httpx.Request, *, with_usage: bool) -> httpx.Request:
        return super().asked_for(request, with_usage=False)

    def body(self) -> Json:
        return self._body | {"message": super().body()["choices"][0]["message"]}

    def _add(self, event: Json) -> None:
        self._add_delta(event.get("message") or {})
        if event.get("done"):
            self._body, self._ended = self._body | event, True

    def _call_continued_by(self, piece: Json, function: Json) -> None:
        """Each call arrives whole."""


class ResponsesStream(Stream):
    """OpenAI's Responses. The last event holds the whole reply."""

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
            self._body |= reply | {"output": reply.get("output") or self._items}
            self._ended = True


class AnthropicStream(Stream):
    def __init__(self, partial: PartialReply) -> None:
        super().__init__(partial)
        self._blocks: dict[int, Json] = {}

    def body(self) -> Json:
        blocks = [_joined(block) for block in self._blocks.values()]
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
                    _extend(self._blocks[event["index"]], key, piece)
                    shown.get(key, []).append(piece)
        elif kind == "message_delta":
            self._body |= event["delta"]
            self._add_usage(event.get("usage"))
            self._ended = bool(self._body.get("stop_reason"))


class GeminiStream(Stream):
    def __init__(self, partial: PartialReply) -> None:
        super().__init__(partial)
        self._candidate: Json = {}
        self._parts: list[Json] = []

    def asked_for(self, request: httpx.Request, *, with_usage: bool) -> httpx.Request:
        url = httpx.URL(str(request.url).replace(":generateContent", ":streamGenerateContent"))
        return _changed(request, url.copy_add_param("alt", "sse"), {})

    def body(self) -> Json:
        content = {"role": "model", "parts": [_joined(part) for part in self._parts]}
        return self._body | {"candidates": [self._candidate | {"content": content}]}

    def _add(self, event: Json) -> None:
        self._add_usage(event.pop("usageMetadata", None), "usageMetadata")
        self._body |= event
        self._ended |= bool(event.get("promptFeedback", {}).get("blockReason"))
        for candidate in objects_in(event.get("candidates"))[:1]:
            self._candidate |= candidate
            self._ended |= bool(candidate.get("finishReason"))
            for part in objects_in(candidate.get("content", {}).get("parts")):
                self._add_part(part)

    def _add_part(self, part: Json) -> None:
        if "text" not in part:
            self._parts.append(part)
            self.partial.arguments.append(json.dumps(part.get("functionCall", {}).get("args", {})))
            return
        last = self._parts[-1] if self._parts else {}
        if "text" not in last or last.get("thought") != part.get("thought"):
            self._parts.append(last := {})
        text = part.pop("text")
        last |= part
        _extend(last, "text", text)
        (self.partial.reasoning if part.get("thought") else self.partial.text).append(text)


_STREAMS = {
    "/chat/completions": ChatStream,
    "/api/chat": OllamaStream,
    "/responses": ResponsesStream,
    "/v1/messages": AnthropicStream,
    ":generateContent": GeminiStream,
}


def stream_for(url: httpx.URL, partial: PartialReply) -> Stream | None:
    return next((kind(partial) for ending, kind in _STREAMS.items() if url.path.endswith(ending)), None)


class _Pieces(list[str]):
    """A text that is still growing. Adding to a string instead would copy it each time."""


def _extend(target: Json, key: str, piece: Any) -> None:
    if not isinstance(piece, str):
        raise TypeError(piece)
    if not isinstance(target.get(key), _Pieces):
        target[key] = _Pieces([str(target.get(key) or "")])
    target[key].append(piece)


def _joined(target: Json) -> Json:
    return {key: "".join(value) if isinstance(value, _Pieces) else value for key, value in target.items()}


def _changed(request: httpx.Request, url: httpx.URL, fields: Json) -> httpx.Request:
    headers = {name: value for name, value in request.headers.items() if name != "content-length"}
    if b'"stream' in request.content:
        content = json.dumps(json.loads(request.content) | fields).encode()
    else:
        content = with_fields(request.content, fields)
    return httpx.Request("POST", url, headers=headers, content=content, extensions=request.extensions)


def with_fields(content: bytes, fields: Json) -> bytes:
    """Adds to a JSON object that lacks them. A long history takes milliseconds to parse and write again."""
    if not fields:
        return content
    return content.rstrip().removesuffix(b"}") + b"," + json.dumps(fields).encode().removeprefix(b"{")
