"""SRN: after a window with failures, rewrite one short note."""

import re
from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from pydantic import Field

from rsitax_tui.core.figures import counted
from rsitax_tui.methods import (
    Artifact,
    Attempt,
    Briefing,
    Category,
    Lab,
    Method,
    Parameters,
    Reply,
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


def guidance_from(state: State, lab: Lab) -> str:
    note = _note_in(state)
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


class SRN(Method[NoteParameters]):
    """To change one step, subclass it and replace `evidence`, `prompt`, `accepts` or `brief`."""

    label = "SRN"
    summary = "Rewrites one short note from the latest failures, and tests nothing."
    learns = "note"
    state_files = (NOTE_FILE,)
    stages: ClassVar[Sequence[Stage]] = (NOTE_UPDATE,)
    parameters_type = NoteParameters

    def __init_subclass__(cls) -> None:
        """Keeps a variant's results from passing for those of SRN."""
        super().__init_subclass__()
        cls.label, cls.summary = vars(cls).get("label", cls.__name__), vars(cls).get("summary", "")

    def __init__(self, parameters: NoteParameters) -> None:
        super().__init__(parameters)
        self._deployed: tuple[Artifact, ...] = ()
        self._calibration = Calibration()

    async def brief(self, task: TaskView, state: State, lab: Lab) -> Briefing:
        return Briefing(guidance=guidance_from(state, lab), artifacts=self._deployed)

    def evidence(self, window: Window) -> Sequence[Attempt]:
        """The attempts to learn from. With none, there is no update."""
        return [attempt for attempt in window.support if not attempt.solved]

    def prompt(self, note: str, evidence: Sequence[Attempt], lab: Lab, cut: Shorten) -> str:
        """The request for a new note. `cut` shortens a text when the whole would not fit the context."""
        head, tail = scaled(self.parameters.trace_head, lab), scaled(self.parameters.trace_tail, lab)
        traces = [cut(excerpt(attempt.trace, head, tail)) for attempt in evidence]
        if lab.compact:
            # Shown the instructions, a small model answers them with the very commands that failed.
            template = "revise_compact" if note else "update_compact"
            return _prompts(template, note=cut(note), failures="\n\n".join(traces))
        blocks = [
            attempt_block(attempt, cut(attempt.task.instruction), trace)
            for attempt, trace in zip(evidence, traces, strict=True)
        ]
        limit = f"{self.parameters.note_tokens:,}"
        return _prompts("update", limit=limit, note=cut(note), failures="\n\n".join(blocks))

    async def accepts(self, candidate: State, artifact: Artifact, window: Window, lab: Lab) -> bool:
        """Whether the new note replaces the old one."""
        return True

    async def update(self, window: Window, state: State, lab: Lab) -> State:
        if not (evidence := self.evidence(window)):
            lab.decide(None, "none", "No support task failed, so there is nothing to reflect on.")
            return state
        self._calibration.spend()
        artifact, limit = lab.artifact(f"note {window.number}"), self.parameters.note_tokens
        reply = await ask_fitted(
            lab,
            lab.conversation(NOTE_UPDATE, artifact),
            partial(self.prompt, _note_in(state), evidence, lab),
            output_tokens=COMPACT_REPLY_TOKENS if lab.compact else None,
        )
        if not (written := _note_from(reply, lab)):
            self._keep_old_note(artifact, why_unusable(reply, "note").capitalize(), state, lab)
            return state
        note = within_limit(written, limit, lab)
        revised = state.with_files({NOTE_FILE: note})
        failures = sum(not attempt.solved for attempt in evidence)
        source = counted(len(evidence), "failed task" if failures == len(evidence) else "task")
        lab.propose(artifact, revised, f"Written from {source}.")
        if not await self.accepts(revised, artifact, window, lab):
            self._keep_old_note(artifact, "The new note was not accepted", state, lab)
            return state
        if revised.digest == state.digest:
            reason = f"Read {source}, and left the note as it was."
        else:
            reason = f"Rewritten from {source}{'' if note == written else ', and cut to the limit'}."
        if reply and reply.cut_off:
            reason += " The reply was cut off, so its unfinished end was dropped."
        lab.decide(
            artifact, "deployed", reason, tokens=lab.count_tokens(note), limit=limit, failures=failures
        )
        self._deployed = (artifact,)
        return revised

    async def forecast(self, window: Window, state: State, lab: Lab) -> int:
        if not (evidence := self.evidence(window)):
            return 0
        prompt = min(lab.count_tokens(self.prompt(_note_in(state), evidence, lab, str)), input_room(lab))
        return await self._calibration.corrected(prompt + min(prompt // 2, self.parameters.note_tokens), lab)

    @classmethod
    def tasks_an_update_costs(cls, parameters: NoteParameters, window: int) -> tuple[float, float]:
        # It makes one call, which counts for little beside a long task.
        return 0, 0.5

    def _keep_old_note(self, artifact: Artifact, cause: str, state: State, lab: Lab) -> None:
        tokens, limit = lab.count_tokens(state.get(NOTE_FILE, "")), self.parameters.note_tokens
        lab.decide(artifact, "rejected", f"{cause}, so the old note stays.", tokens=tokens, limit=limit)


def _note_in(state: State) -> str:
    return state.get(NOTE_FILE, "").strip()


def _note_from(reply: Reply | None, lab: Lab) -> str:
    written = unwrapped(plain_text(reply, lab))
    if not lab.compact:
        return written
    # A small model repeats itself, and every later call would pay for the repeats.
    return "\n".join(dict.fromkeys(line.rstrip() for line in written.splitlines()))
