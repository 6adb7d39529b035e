"""The one agent behind every role that uses tools. It works until it submits a form."""

import copy
import json
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any, Generic, NamedTuple

from pydantic import Field

from rsitax_tui.core.chat import ContextOverflow, Message, Tool, ToolCall
from rsitax_tui.core.figures import counted
from rsitax_tui.core.text import one_line
from rsitax_tui.methods.interface import Conversation, Lab, Parameters, Reply
from rsitax_tui.methods.toolkit.forms import FormT, JsonForm, Refused, json_objects, schema_of
from rsitax_tui.methods.toolkit.prompts import PromptBuilder, Prompts, drafts_within, input_room

SUBMIT = "submit"
_MOST_CALLS_IN_A_REPLY = 32

_DROPPED = "\n\n[Your oldest turns were dropped to fit the context. The files keep your changes.]"
_ECHOED_CHARACTERS = 2_000

_prompts = Prompts(__file__)


@dataclass(frozen=True)
class RoleTool:
    """A tool that a role can call."""

    name: str
    form: type[JsonForm]
    use: Callable[[Any], Awaitable[str]]
    """Takes the filled form. Raises Refused."""

    def declaration(self) -> Tool:
        parameters = copy.deepcopy(dict(schema_of(self.form)))
        function = {"name": self.name, "description": parameters.pop("description"), "parameters": parameters}
        return {"type": "function", "function": function}


class RoleParameters(Parameters):
    unusable_replies: int = Field(default=3, ge=1, description="Unusable replies in a row that end a role.")
    tool_output: int = Field(
        default=60_000, ge=200, description="Characters that a file tool returns at once."
    )


def page_characters(most: int, lab: Lab) -> int:
    """In a small context, a page takes about a quarter of the room for input."""
    return min(most, input_room(lab))


@dataclass
class Role(Generic[FormT]):
    """Runs once. `ending` then says why nothing was submitted."""

    conversation: Conversation
    prompt: PromptBuilder
    form: type[FormT]
    tools: Sequence[RoleTool]
    turns: int
    unusable_replies: int
    seconds: float = inf
    """The model's time that is left; it runs down."""
    check: Callable[[FormT], Awaitable[None] | None] = lambda _: None
    """Raises Refused to send a submission back."""

    ending: str = field(default="", init=False)
    remarks: list[str] = field(default_factory=list, init=False)
    """What it said beside its calls."""
    _submission: FormT | None = field(default=None, init=False)

    async def run(self, lab: Lab) -> FormT | None:
        tools = {tool.name: tool for tool in [*self.tools, RoleTool(SUBMIT, self.form, self._submit)]}
        dialogue = Dialogue(
            lab, self.conversation, self.prompt, [tool.declaration() for tool in tools.values()]
        )
        unusable = 0
        for turns_left in reversed(range(self.turns)):
            if (reply := await dialogue.ask()) is None:
                return self._end("could not fit its prompt in the model's context")
            self.seconds -= reply.seconds
            if self.seconds < 0:
                return self._end("ran out of time")
            if reply.text.strip() and not reply.cut_off:
                self.remarks.append(reply.text.strip())
            results, usable = await self._act(reply, tools)
            if self._submission is not None:
                return self._submission
            unusable = 0 if usable else unusable + 1
            if unusable == self.unusable_replies:
                replies = counted(unusable, "unusable reply", "unusable replies")
                last = ", the last of them cut off" if reply.cut_off else ""
                return self._end(f"gave {replies} in a row{last}")
            dialogue.answer(reply, results, _remark(reply, bool(results), turns_left))
        return self._end(f"used up its {counted(self.turns, 'turn')}")

    async def _act(self, reply: Reply, tools: dict[str, RoleTool]) -> tuple[list[tuple[ToolCall, str]], bool]:
        results, usable = [], False
        for call in [] if reply.cut_off else calls_in(reply)[:_MOST_CALLS_IN_A_REPLY]:
            try:
                if call.name not in tools:
                    raise Refused(f"there is no such tool. The tools are {', '.join(tools)}.")
                if call.arguments is None:
                    raise Refused("the arguments are not a JSON object.")
                form = tools[call.name].form.read(call.arguments)
                usable = usable or call.name != SUBMIT
                results.append((call, await tools[call.name].use(form)))
            except Refused as refusal:
                results.append((call, f"Error: {refusal}"))
            if self._submission is not None:
                break
        return results, usable

    async def _submit(self, submission: FormT) -> str:
        if checking := self.check(submission):
            await checking
        self._submission = submission
        return "Submitted."

    def _end(self, how: str) -> FormT | None:
        self.ending = how
        return None


def _remark(reply: Reply, called: bool, turns_left: int) -> str:
    remarks = []
    if reply.cut_off:
        remarks.append("Your reply was cut off, so none of it was carried out. Do less in one reply.")
    elif not called:
        remarks.append(
            f"Your reply held no tool call that could be read. Call a tool, or finish with `{SUBMIT}`."
        )
    if turns_left == 1:
        remarks.append(f"Your next turn is your last: call `{SUBMIT}` in it.")
    return " ".join(remarks)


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
    """A role's messages, in either tool protocol, kept within the model's context."""

    def __init__(
        self, lab: Lab, conversation: Conversation, draft: PromptBuilder, tools: Sequence[Tool]
    ) -> None:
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
