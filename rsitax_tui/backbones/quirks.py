"""The changes to a request that particular servers need. The run file keeps the request without them."""

import hashlib
import json
import pickle
import re
from dataclasses import dataclass, replace

from rsitax_tui.backbones.history import PORTABLE_ID
from rsitax_tui.backbones.protocol import REASONING_FIELDS, SIGNED_FIELDS, Request, at
from rsitax_tui.core.chat import Message, text_of

_MISTRAL_MODELS = re.compile(r"(mis|mix|pix|devs|codes|magis|minis)tral", re.IGNORECASE)
_MISTRAL_ID = re.compile(r"[A-Za-z0-9]{9}")
_REJECTED = r"not (supported|permitted|allowed|available|accepted)|unsupported|unknown|unrecogni[sz]ed|extra"


@dataclass(frozen=True)
class Quirks:
    """They start from what the model's id tells, and grow from what its server rejects."""

    stream: bool
    ask_for_usage: bool
    mark_cache: bool
    reply_after_tools: bool
    needs_cache_key: bool
    id_form: re.Pattern[str]
    send_reasoning: bool = True
    send_temperature: bool = True
    rejected_signatures: frozenset[str] = frozenset()

    @classmethod
    def of(cls, model: str, *, stream: bool) -> "Quirks":
        return cls(
            stream=stream,
            # Mistral rejects the option, and reports usage unasked.
            ask_for_usage=not model.startswith(("mistral/", "codestral/")),
            mark_cache="claude" in model.lower() or model.startswith("anthropic/"),
            reply_after_tools=bool(_MISTRAL_MODELS.search(model)),
            needs_cache_key=model.startswith("mistral/"),
            id_form=_MISTRAL_ID if _MISTRAL_MODELS.search(model) else PORTABLE_ID,
        )

    @property
    def change_messages(self) -> bool:
        drops_reasoning = not self.send_reasoning or bool(self.rejected_signatures)
        return self.mark_cache or self.reply_after_tools or drops_reasoning

    def messages_for(self, request: Request, *, marks_in_parts: bool = False) -> list[Message]:
        """A mark for the cache counts only within a part. litellm moves it there, or `marks_in_parts`."""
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
                *(first for first in messages[:1] if first.get("role") in ("system", "developer")),
            ):
                _mark_for_cache(message, in_part=marks_in_parts)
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
        if says(r"temperature", rf"{_REJECTED}|deprecated|not support") and request.temperature is not None:
            return replace(self, send_temperature=False)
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
            for name in (*REASONING_FIELDS, "provider_specific_fields", *SIGNED_FIELDS):
                message.pop(name, None)
        elif field == "reasoning" and "reasoning_content" in message:
            message["reasoning"] = message.pop("reasoning_content")


def cache_key(request: Request) -> str:
    """Mistral looks in its cache by a key that the turns of one conversation share."""
    opening = next((text_of(m) for m in request.messages if m.get("role") == "user"), "")
    return hashlib.sha256(ascii(opening).encode()).hexdigest()[:32]


def _signature(message: Message) -> str:
    """Stands for a message's signed reasoning. Empty if it has none."""
    signed = [message[name] for name in SIGNED_FIELDS if message.get(name)]
    return str(hash(json.dumps(signed))) if signed else ""


def _mark_for_cache(message: Message, *, in_part: bool) -> None:
    content = message.get("content")
    if in_part and content and isinstance(content, str):
        content = message["content"] = [{"type": "text", "text": content}]
    part = content[-1] if isinstance(content, list) and content and isinstance(content[-1], dict) else message
    part["cache_control"] = {"type": "ephemeral"}
