"""SRN: after a window with failures, rewrite one short note."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import Field

from rsitax_tui.core.figures import counted
from rsitax_tui.methods import (
    Artifact,
    Attempt,
    Briefing,
    Category,
    Conversation,
    Lab,
    Method,
    Parameters,
    Stage,
    State,
    TaskView,
    Window,
)
from rsitax_tui.methods.toolkit.forecasts import Calibration
from rsitax_tui.methods.toolkit.prompts import (
    Prompts,
    Shorten,
    ask_fitted,
    attempt_block,
    excerpt,
    input_room,
    plain_text,
    scaled,
    why_unusable,
)

NOTE_FILE = "note.md"
NOTE_UPDATE = Stage("note_update", Category.WRITE)
TRUNCATION_MARKER = "\n\n[note truncated]"

COMPACT_REPLY_TOKENS = 256

_WRAPPED = re.compile(
    r"(?:[^\n<]*:\s*)?<note>(?P<tagged>.*)</note>|```(?:markdown|md)\n(?P<fenced>.*)\n```",
    re.DOTALL | re.IGNORECASE,
)
_prompts = Prompts(__file__)


class NoteParameters(Parameters):
    note_tokens: int = Field(default=2_048, ge=16, description="Most tokens in the note.")
    trace_head: int = Field(default=20_000, ge=0, description="Characters kept from a long trace's start.")
    trace_tail: int = Field(default=10_000, ge=0, description="Characters kept from a long trace's end.")


def failures_in(window: Window) -> list[Attempt]:
    return [attempt for attempt in window.support if not attempt.solved]


def guidance_from(state: State, lab: Lab) -> str:
    note = state.get(NOTE_FILE, "").strip()
    return _prompts("guidance_compact" if lab.compact else "guidance", note=note) if note else ""


def unwrapped(reply: str) -> str:
    """Models copy the tags that they saw the old note in, and the next prompt would nest those."""
    while wrapped := _WRAPPED.fullmatch(reply):
        reply = (wrapped["tagged"] or wrapped["fenced"] or "").strip()
    return reply


def within_limit(note: str, limit: int, lab: Lab) -> str:
    if lab.count_tokens(note) <= limit:
        return note
    room = limit - lab.count_tokens(TRUNCATION_MARKER)
    # Tokens can merge differently across the join, so the whole is counted again.
    while lab.count_tokens(shortened := lab.truncate(note, room) + TRUNCATION_MARKER) > limit:
        room -= 1
    return shortened


@dataclass(frozen=True)
class Revision:
    """One rewrite of the note in `state` from `failures`."""

    lab: Lab
    state: State
    failures: Sequence[Attempt]
    parameters: NoteParameters

    def estimate(self) -> int:
        prompt = min(self.lab.count_tokens(self._draft(str)), input_room(self.lab))
        return prompt + min(prompt // 2, self.parameters.note_tokens)

    async def run(self, conversation: Conversation, artifact: Artifact) -> State | None:
        """The state with the new note, or None if the old one stays."""
        lab = self.lab
        output_tokens = COMPACT_REPLY_TOKENS if lab.compact else None
        reply = await ask_fitted(lab, conversation, self._draft, output_tokens=output_tokens)
        limit, written = self.parameters.note_tokens, unwrapped(plain_text(reply, lab))
        if lab.compact:
            # A small model repeats itself, and every later call would pay for the repeats.
            written = "\n".join(dict.fromkeys(line.rstrip() for line in written.splitlines()))
        if not written:
            cause = why_unusable(reply, "note").capitalize()
            tokens = lab.count_tokens(self.state.get(NOTE_FILE, ""))
            lab.decide(artifact, "rejected", f"{cause}, so the old note stays.", tokens=tokens, limit=limit)
            return None
        note = within_limit(written, limit, lab)
        revised = self.state.with_files({NOTE_FILE: note})
        source = counted(len(self.failures), "failed task")
        lab.propose(artifact, revised, f"Written from {source}.")
        if revised.digest == self.state.digest:
            reason = f"Read {source}, and left the note as it was."
        else:
            reason = f"Rewritten from {source}{'' if note == written else ', and cut to the limit'}."
        if reply and reply.cut_off:
            reason += " The reply was cut off, so its unfinished end was dropped."
        lab.decide(
            artifact,
            "deployed",
            reason,
            tokens=lab.count_tokens(note),
            limit=limit,
            failures=len(self.failures),
        )
        return revised

    def _draft(self, cut: Shorten) -> str:
        head = scaled(self.parameters.trace_head, self.lab)
        tail = scaled(self.parameters.trace_tail, self.lab)
        note = cut(self.state.get(NOTE_FILE, "").strip())
        if self.lab.compact:
            # Shown the instructions, a small model answers them with the very commands that failed.
            failures = "\n\n".join(cut(excerpt(failure.trace, head, tail)) for failure in self.failures)
            return _prompts("revise_compact" if note else "update_compact", note=note, failures=failures)
        blocks = [
            attempt_block(failure, cut(failure.task.instruction), cut(excerpt(failure.trace, head, tail)))
            for failure in self.failures
        ]
        return _prompts(
            "update",
            limit=f"{self.parameters.note_tokens:,}",
            note=note,
            failures="\n\n".join(blocks),
        )


class SimpleReflection(Method[NoteParameters]):
    label = "SRN"
    summary = "Rewrites one short note from the latest failures, and tests nothing."
    learns = "note"
    state_files = (NOTE_FILE,)
    stages = (NOTE_UPDATE,)
    parameters_type = NoteParameters

    def __init__(self, parameters: NoteParameters) -> None:
        super().__init__(parameters)
        self._deployed: tuple[Artifact, ...] = ()
        self._calibration = Calibration()

    async def brief(self, task: TaskView, state: State, lab: Lab) -> Briefing:
        return Briefing(guidance=guidance_from(state, lab), artifacts=self._deployed)

    async def update(self, window: Window, state: State, lab: Lab) -> State:
        if not (failures := failures_in(window)):
            lab.decide(None, "none", "No support task failed, so there is nothing to reflect on.")
            return state
        self._calibration.spend()
        note = lab.artifact(f"note {window.number}")
        revision = Revision(lab, state, failures, self.parameters)
        if (revised := await revision.run(lab.conversation(NOTE_UPDATE, note), note)) is None:
            return state
        self._deployed = (note,)
        return revised

    async def forecast(self, window: Window, state: State, lab: Lab) -> int:
        if not (failures := failures_in(window)):
            return 0
        return await self._calibration.corrected(
            Revision(lab, state, failures, self.parameters).estimate(), lab
        )
