"""The simulated model and its embedder. Each answer is a function of the request alone."""

import math
import re
import zlib
from collections.abc import Mapping
from pathlib import Path

from rsitax_tui.backbones.protocol import Completion, Embedding, ProviderError, Request
from rsitax_tui.backbones.simulated import agent, odds
from rsitax_tui.backbones.simulated.roles import (
    RoleRequest,
    SimulatedReply,
    SimulatedRole,
    submit,
    tools_called,
)
from rsitax_tui.backbones.simulated.scripts import ScriptLibrary, lessons_of
from rsitax_tui.backbones.simulated.uptake import take_up
from rsitax_tui.backbones.tokens import count_messages, count_text, truncate
from rsitax_tui.core.chat import BackboneInfo, Usage, text_of
from rsitax_tui.core.spec import SIMULATED, ToolProtocol

_DIMENSIONS = 512
# Shorter words are mostly grammar.
_WORD = re.compile(r"[^\W\d_]{3,}")

_AGENT_ROLES: dict[str, SimulatedRole] = {"agent": agent.solve, "summary": agent.summarise}
_MAX_SUBMISSIONS = 3


class SimulatedBackbone:
    def __init__(
        self,
        scripts: Mapping[str, Path | None],
        roles: Mapping[str, SimulatedRole],
        tool_protocol: ToolProtocol = "auto",
    ) -> None:
        """`scripts` has each task's simulation.toml, and `roles` the methods' roles by stage.

        Raises InputError if a script is missing or wrong.
        """
        self.info = BackboneInfo(
            name=SIMULATED,
            model=SIMULATED,
            simulated=True,
            native_tools=tool_protocol != "text",
        )
        self._scripts = ScriptLibrary(scripts)
        self._roles = roles

    def other_model(self, name: str) -> None:
        """It plays every model."""

    async def complete(self, request: Request) -> Completion:
        input_tokens = count_messages(request.messages, request.tools)
        if input_tokens > self.info.context_tokens:
            raise ProviderError("context_overflow", "The request does not fit the simulated model's context.")
        message = _answer(RoleRequest(request, self._scripts), self._roles).message(request)
        finish_reason = "tool_calls" if "tool_calls" in message else "stop"
        allowance = request.max_output_tokens or self.info.output_tokens
        if count_messages([message]) > allowance:
            room = max(allowance - count_messages([{}]), 0)
            message, finish_reason = (
                {"role": "assistant", "content": truncate(text_of(message), room)},
                "length",
            )
        return Completion(message, finish_reason, Usage(input=input_tokens, output=count_messages([message])))


class SimulatedEmbedder:
    """Hashes a text's words, so that texts with words in common lie close."""

    def __init__(self) -> None:
        self.info = BackboneInfo(name=SIMULATED, model=f"{SIMULATED}-embedding", simulated=True)

    async def embed(self, text: str) -> Embedding:
        places = {
            zlib.crc32(word.encode(errors="replace")) % _DIMENSIONS for word in _WORD.findall(text.lower())
        }
        weight = round(1 / math.sqrt(len(places) or 1), 6)
        vector = [weight if place in places else 0.0 for place in range(_DIMENSIONS)]
        return Embedding(vector, Usage(input=count_text(text)))


def _answer(asked: RoleRequest, method_roles: Mapping[str, SimulatedRole]) -> SimulatedReply:
    roles = _AGENT_ROLES if asked.request.task else method_roles
    reply = roles.get(asked.request.role, _list_lessons)(asked)
    return _with_slips(asked, reply) if any(call.tool == "submit" for call in reply.calls) else reply


def _list_lessons(asked: RoleRequest) -> SimulatedReply:
    """For a role that it does not know. Lessons that it is shown again stay, so that a list can grow."""
    uptake = take_up(asked, lessons_of(asked.scripts.routes_taken(asked.shown)))
    kept = [lesson for lesson in asked.scripts.quoted(asked.shown) if lesson not in uptake.contradicted]
    lines = dict.fromkeys(f"- {lesson.advice}" for lesson in [*kept, *uptake.lessons])
    return SimulatedReply("\n".join(lines) or "I see no lesson in what I was shown.")


def _with_slips(asked: RoleRequest, reply: SimulatedReply) -> SimulatedReply:
    """Now and then a role submits in the wrong form, as real models do."""
    submissions = asked.times_called("submit")
    # An edit that was made and then sent back would only be made twice.
    if submissions >= _MAX_SUBMISSIONS or asked.times_called("edit_file"):
        return SimulatedReply("I cannot put it in the form that is asked for.")
    if asked.replies and not tools_called(asked.replies[-1]):
        return SimulatedReply(reply.text) if asked.random.happens("slips", odds.SLIPS_AGAIN) else reply
    if not submissions and asked.random.happens("slips", odds.SLIPS):
        return [SimulatedReply(reply.text), submit(reply.text)][asked.random.pick("slip", 2)]
    return reply
