"""A role's messages, in either tool protocol, kept within the model's context."""

import json
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from rsitax_tui.core.chat import ContextOverflow, Message, Tool, ToolCall
from rsitax_tui.core.text import one_line
from rsitax_tui.methods.interface import Conversation, Lab, Reply
from rsitax_tui.methods.toolkit.fitting import Draft, drafts_within, input_room
from rsitax_tui.methods.toolkit.forms import json_objects
from rsitax_tui.methods.toolkit.prompts import Prompts

_DROPPED = "\n\n[Your oldest turns were dropped to fit the context. The files keep your changes.]"
_ECHOED_CHARACTERS = 2_000

_prompts = Prompts(__file__)


class _Exchange(NamedTuple):
    messages: list[Message]
    tokens: int


def calls_in(reply: Reply) -> list[ToolCall]:
    """Native calls, or else those written as JSON in the text."""
    if reply.tool_calls:
        return reply.tool_calls
    calls = []
    for found in json_objects(reply.text):
        if isinstance(name := found.get("tool", "arguments" in found and found.get("name")), str):
            arguments = found.get("arguments", found)
            calls.append(ToolCall("", name, arguments if isinstance(arguments, dict) else None))
    return calls


class Dialogue:
    def __init__(self, lab: Lab, conversation: Conversation, draft: Draft, tools: Sequence[Tool]) -> None:
        self._lab = lab
        self._conversation = conversation
        self._draft = draft
        self._tools = tools
        self._opening: str | None = None
        self._room = 0
        self._begin()

    async def ask(self) -> Reply | None:
        """None when even the shortest opening does not fit."""
        while self._opening is not None:
            while self._exchanges and self._size() > self._room:
                self._exchanges.popleft()
                self._dropped = True
            opening = {"role": "user", "content": self._opening + (_DROPPED if self._dropped else "")}
            history = [opening, *(message for exchange in self._exchanges for message in exchange.messages)]
            try:
                reply = await self._conversation.ask(history, tools=self._tools if self._native else ())
            except ContextOverflow:
                self._room = self._size() * 3 // 4
                if not self._exchanges:
                    self._take_shorter_opening()
                continue
            if self._native == self._lab.native_tools:
                return reply
            self._begin()
        return None

    def answer(self, reply: Reply, results: Sequence[tuple[ToolCall, str]], remark: str = "") -> None:
        # Providers reject a history with a broken or unanswered call, so those go back as plain text.
        whole = len(results) == len(reply.tool_calls) > 0
        if self._native and whole and all(map(self._is_sound, reply.tool_calls)):
            answers = [{"role": "tool", "tool_call_id": call.id, "content": text} for call, text in results]
            messages = [reply.message, *answers, *([{"role": "user", "content": remark}] if remark else [])]
        else:
            blocks = [f'<result tool="{one_line(call.name)}">\n{text}\n</result>' for call, text in results]
            told = "\n\n".join([*blocks, remark]).strip()
            messages = [_as_text(reply), {"role": "user", "content": told}]
        self._exchanges.append(_Exchange(messages, self._lab.count_tokens(json.dumps(messages))))

    def _is_sound(self, call: ToolCall) -> bool:
        known = any(call.name == tool["function"]["name"] for tool in self._tools)
        return known and bool(call.id) and call.arguments is not None

    def _begin(self) -> None:
        self._native = self._lab.native_tools
        self._exchanges: deque[_Exchange] = deque()
        self._dropped = False
        listed = "\n".join(json.dumps(tool["function"]) for tool in self._tools)
        self._protocol = "" if self._native else "\n\n" + _prompts("text_protocol", tools=listed)
        self._room = input_room(self._lab)
        self._tool_tokens = self._lab.count_tokens(listed)
        # The rest is left for the role's own turns.
        self._openings = drafts_within((self._room - self._tool_tokens) * 2 // 3, self._draft, self._lab)
        self._take_shorter_opening()

    def _take_shorter_opening(self) -> None:
        prompt = next(self._openings, None)
        self._opening = None if prompt is None else prompt + self._protocol
        self._opening_tokens = self._tool_tokens + self._lab.count_tokens(prompt or "")

    def _size(self) -> int:
        return self._opening_tokens + sum(exchange.tokens for exchange in self._exchanges)


def _as_text(reply: Reply) -> Message:
    calls = [f"[{call.name}: {call.raw_arguments[:_ECHOED_CHARACTERS]}]" for call in reply.tool_calls]
    said = reply.text[:_ECHOED_CHARACTERS] if reply.cut_off else reply.text
    content = "\n".join([said, *calls]).strip() or "[empty reply]"
    if content == reply.text.strip() and not calls:
        return reply.message
    reasoning = {key: reply.message[key] for key in ("reasoning_content",) if key in reply.message}
    return {"role": "assistant", "content": content, **reasoning}
