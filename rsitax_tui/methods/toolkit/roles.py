"""The one agent behind every role that uses tools. It works until it submits a form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Generic

from pydantic import Field

from rsitax_tui.core.chat import ToolCall
from rsitax_tui.core.figures import counted
from rsitax_tui.methods.interface import Conversation, Lab, Parameters, Reply
from rsitax_tui.methods.toolkit.dialogue import Dialogue, calls_in
from rsitax_tui.methods.toolkit.fitting import Draft, input_room
from rsitax_tui.methods.toolkit.forms import FormT, Refused
from rsitax_tui.methods.toolkit.tools import RoleTool

SUBMIT = "submit"
_MOST_CALLS_IN_A_REPLY = 32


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
    prompt: Draft
    form: type[FormT]
    tools: Sequence[RoleTool]
    turns: int
    unusable_replies: int
    seconds: float = inf
    """The model's time that is left; it runs down."""
    check: Callable[[FormT], None] = lambda _: None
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
            self.remarks += filter(None, [reply.text.strip()])
            results, usable = await self._act(reply, tools)
            if self._submission is not None:
                return self._submission
            unusable = 0 if usable else unusable + 1
            if unusable == self.unusable_replies:
                return self._end(f"gave {counted(unusable, 'unusable reply', 'unusable replies')} in a row")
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
        self.check(submission)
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
