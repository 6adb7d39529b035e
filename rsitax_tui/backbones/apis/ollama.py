"""Ollama's own chat API, whose requests litellm writes."""

import httpx

from rsitax_tui.backbones.apis.base import Format
from rsitax_tui.backbones.apis.chat import ChatStream
from rsitax_tui.backbones.apis.usage import UsageFields
from rsitax_tui.backbones.protocol import Json
from rsitax_tui.core.chat import Message


class OllamaStream(ChatStream):
    def asked_for(self, request: httpx.Request, *, with_usage: bool) -> httpx.Request:
        return super().asked_for(request, with_usage=False)

    def body(self) -> Json:
        return self._body | {"message": super().body()["choices"][0]["message"]}

    def _add(self, event: Json) -> None:
        self._add_delta(event.get("message") or {})
        if event.get("done"):
            self._end_with(event)

    def _call_continued_by(self, piece: Json, function: Json) -> None:
        """Each call arrives whole."""


class Ollama(Format):
    path = "/api/chat"
    stream = OllamaStream
    holds_chat_message = True
    usage_fields = UsageFields(
        input=("prompt_eval_count",), output=("eval_count",), cached=("prompt_eval_cached_count",)
    )

    def reason_in(self, reply: Json) -> object:
        return "in_progress" if reply.get("done") is False else reply.get("done_reason")

    def message_in(self, reply: Json) -> Message | None:
        message = reply.get("message")
        return message if isinstance(message, dict) else None
