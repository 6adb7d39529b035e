"""The changes to a request that particular servers need. The run file keeps the request without them."""

import json
import pickle
import re
from dataclasses import dataclass, replace

from rsitax_tui.backbones.protocol import Request, at
from rsitax_tui.backbones.replies import SIGNED_FIELDS
from rsitax_tui.core.chat import Message

_MISTRAL_MODELS = re.compile(r"(mis|mix|pix|devs|codes|magis|minis)tral", re.IGNORECASE)
_REJECTED = r"not (supported|permitted|allowed|available|accepted)|unsupported|unknown|unrecogni[sz]ed|extra"


@dataclass(frozen=True)
class Quirks:
    """They start from what the model's id tells, and grow from what its server rejects."""

    stream: bool
    ask_for_usage: bool
    mark_cache: bool
    reply_after_tools: bool
    send_reasoning: bool = True
    rejected_signatures: frozenset[str] = frozenset()

    @classmethod
    def of(cls, model: str, *, stream: bool) -> "Quirks":
        return cls(
            stream=stream,
            # Mistral rejects the option, and reports usage unasked.
            ask_for_usage=not model.startswith(("mistral/", "codestral/")),
            mark_cache="claude" in model.lower() or model.startswith("anthropic/"),
            reply_after_tools=bool(_MISTRAL_MODELS.search(model)),
        )

    def messages_for(self, request: Request) -> list[Message]:
        # litellm edits what it is given, and the caller's messages must stay as they were recorded.
        messages: list[Message] = []
        for message in pickle.loads(pickle.dumps(list(request.messages))):
            role = message.get("role")
            if role == "assistant":
                self._set_reasoning(message)
            elif (
                role == "user" and self.reply_after_tools and messages and messages[-1].get("role") == "tool"
            ):
                messages.append({"role": "assistant", "content": "OK."})
            messages.append(message)
        # Writing to Claude's cache costs extra, which a single question would never earn back.
        goes_on = request.role == "agent" or request.tools or len(messages) > 2
        if self.mark_cache and goes_on and messages:
            for message in (
                messages[-1],
                *(first for first in messages[:1] if first.get("role") == "system"),
            ):
                _mark_for_cache(message)
        return messages

    def after_rejection(self, request: Request, words: str) -> "Quirks":
        """What the next attempt should do differently; these same quirks if nothing would help."""

        def says(*patterns: str) -> bool:
            return all(re.search(pattern, words, re.IGNORECASE) for pattern in patterns)

        if says(r"role .{0,2}user.{0,2} after role .{0,2}tool|roles must alternate"):
            return replace(self, reply_after_tools=True)
        if says(r"signature|encrypted.content", r"invalid|not valid|corrupt|could not be"):
            # All of them go, since each is bound to those before it. Later ones are then valid again.
            signatures = {_signature(message) for message in request.messages} - {""}
            return replace(self, rejected_signatures=self.rejected_signatures | signatures)
        if says(r"messages", r"reasoning(_content)?\b", _REJECTED):
            return replace(self, send_reasoning=False)
        if says(r"cache_control"):
            return replace(self, mark_cache=False)
        if says(r"stream_options|include_usage") and self.ask_for_usage:
            return replace(self, ask_for_usage=False)
        if says(r"\bstream(ing)?\b", rf"{_REJECTED}|cannot|not support|verified|must be"):
            return replace(self, stream=False)
        return self

    def _set_reasoning(self, message: Message) -> None:
        """Reasoning goes back in the field in which it came."""
        field = message.pop("reasoning_field", None)
        # Older run files hold OpenRouter's signed reasoning one level down.
        if at(message, "provider_specific_fields.reasoning_details"):
            message["reasoning_details"] = message["provider_specific_fields"].pop("reasoning_details")
        is_rejected = bool(self.rejected_signatures) and _signature(message) in self.rejected_signatures
        if is_rejected or not self.send_reasoning:
            for name in ("reasoning_content", "provider_specific_fields", *SIGNED_FIELDS):
                message.pop(name, None)
        elif field == "reasoning" and "reasoning_content" in message:
            message["reasoning"] = message.pop("reasoning_content")


def _signature(message: Message) -> str:
    """Stands for a message's signed reasoning. Empty if it has none."""
    signed = [message[name] for name in SIGNED_FIELDS if message.get(name)]
    return str(hash(json.dumps(signed))) if signed else ""


def _mark_for_cache(message: Message) -> None:
    content = message.get("content")
    part = content[-1] if isinstance(content, list) and content and isinstance(content[-1], dict) else message
    part["cache_control"] = {"type": "ephemeral"}
