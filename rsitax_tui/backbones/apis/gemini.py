"""Google's Gemini, whose requests litellm writes."""

import json

import httpx

from rsitax_tui.backbones.apis.base import Format
from rsitax_tui.backbones.apis.stream import Stream, changed, extend, joined
from rsitax_tui.backbones.apis.usage import UsageFields
from rsitax_tui.backbones.protocol import Json, PartialReply, at, objects_in


class GeminiStream(Stream):
    def __init__(self, partial: PartialReply) -> None:
        super().__init__(partial)
        self._candidate: Json = {}
        self._parts: list[Json] = []

    def asked_for(self, request: httpx.Request, *, with_usage: bool) -> httpx.Request:
        url = httpx.URL(str(request.url).replace(":generateContent", ":streamGenerateContent"))
        return changed(request, url.copy_add_param("alt", "sse"), {})

    def body(self) -> Json:
        content = {"role": "model", "parts": [joined(part) for part in self._parts]}
        return self._body | {"candidates": [self._candidate | {"content": content}]}

    def _add(self, event: Json) -> None:
        usage = event.pop("usageMetadata", None)
        self._body |= event
        self._ended |= bool(event.get("promptFeedback", {}).get("blockReason"))
        for candidate in objects_in(event.get("candidates"))[:1]:
            self._candidate |= candidate
            self._ended |= bool(candidate.get("finishReason"))
            for part in objects_in(candidate.get("content", {}).get("parts")):
                self._add_part(part)
        self._add_usage(usage, "totalTokenCount", "candidatesTokenCount", key="usageMetadata")
        self.closed |= self._ended and bool(usage)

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
        extend(last, "text", text)
        if text:
            (self.partial.reasoning if part.get("thought") else self.partial.text).append(text)


class Gemini(Format):
    path = ":generateContent"
    stream = GeminiStream
    whole_reasons = ("stop",)
    usage_fields = UsageFields(
        input=("usageMetadata.promptTokenCount",),
        answer=("usageMetadata.candidatesTokenCount",),
        total=("usageMetadata.totalTokenCount",),
        cached=("usageMetadata.cachedContentTokenCount",),
        reasoning=("usageMetadata.thoughtsTokenCount",),
    )

    def reason_in(self, reply: Json) -> object:
        return (
            "refusal" if at(reply, "promptFeedback.blockReason") else at(reply, "candidates.0.finishReason")
        )
