"""The simulated model and its embedder. Each answer is a function of the request alone."""

import math
import re
import zlib
from collections.abc import Mapping
from pathlib import Path

from rsitax_tui.backbones.protocol import Completion, Embedding, ProviderError, Request
from rsitax_tui.backbones.simulated import agent, forms, harness_edits, odds, writing
from rsitax_tui.backbones.simulated.roles import (
    RoleRequest,
    SimulatedCall,
    SimulatedReply,
    SimulatedRole,
    tools_called,
)
from rsitax_tui.backbones.simulated.scripts import ScriptLibrary
from rsitax_tui.backbones.tokens import count_messages, count_text, truncate
from rsitax_tui.core.chat import BackboneInfo, Usage, text_of
from rsitax_tui.core.spec import SIMULATED, ToolProtocol

_DIMENSIONS = 512
# Shorter words are mostly grammar.
_WORD = re.compile(r"[^\W\d_]{3,}")

_AGENT_ROLES: dict[str, SimulatedRole] = {"agent": agent.solve, "summary": agent.summarise}
STAGE_ROLES: dict[str, SimulatedRole] = {
    "skill_proposal": forms.report,
    "proposal_analysis": forms.report,
    "analyst": forms.report,
    "digester": forms.report,
    "proposal_edit": harness_edits.edit_harness,
    "proposer": harness_edits.edit_harness,
    "repair": harness_edits.edit_harness,
    "critic": harness_edits.criticise,
    "proposal_other": writing.sum_up,
    "judgment": writing.judge,
    "note_update": writing.update_note,
    "reflective_mutation": writing.update_fenced_note,
    "extraction": writing.extract_memory,
    "playbook_reflection": writing.reflect,
    "playbook_curation": writing.curate,
    "skill_materialization": writing.write_skill,
}
_MAX_SUBMISSIONS = 3


class SimulatedBackbone:
    def __init__(self, scripts: Mapping[str, Path | None], tool_protocol: ToolProtocol = "auto") -> None:
        """`scripts` has each task's simulation.toml. Raises InputError if one is missing or wrong."""
        self.info = BackboneInfo(
            name=SIMULATED,
            model=SIMULATED,
            simulated=True,
            native_tools=tool_protocol != "text",
        )
        self._scripts = ScriptLibrary(scripts)

    def other_model(self, name: str) -> None:
        """It plays every model."""

    async def complete(self, request: Request) -> Completion:
        input_tokens = count_messages(request.messages, request.tools)
        if input_tokens > self.info.context_tokens:
            raise ProviderError("context_overflow", "The request does not fit the simulated model's context.")
        message = _answer(RoleRequest(request, self._scripts)).message(request)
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


def _answer(asked: RoleRequest) -> SimulatedReply:
    roles = _AGENT_ROLES if asked.request.task else STAGE_ROLES
    reply = roles.get(asked.request.role, writing.list_lessons)(asked)
    return _with_slips(asked, reply) if any(call.tool == "submit" for call in reply.calls) else reply


def _with_slips(asked: RoleRequest, reply: SimulatedReply) -> SimulatedReply:
    """Now and then a role submits in the wrong form, as real models do."""
    submissions = asked.times_called("submit")
    # An edit that was made and then sent back would only be made twice.
    if submissions >= _MAX_SUBMISSIONS or asked.times_called("edit_file"):
        return SimulatedReply("I cannot put it in the form that is asked for.")
    if asked.replies and not tools_called(asked.replies[-1]):
        return SimulatedReply(reply.text) if asked.random.happens("slips", odds.SLIPS_AGAIN) else reply
    if not submissions and asked.random.happens("slips", odds.SLIPS):
        in_prose = asked.random.pick("slip", 2) == 0
        return SimulatedReply(reply.text, () if in_prose else (SimulatedCall("submit", {}),))
    return reply
