"""A run's journal as the engine uses it: what is already done, and how to add to it."""

import contextlib
import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from rsitax_tui.core.categories import Category
from rsitax_tui.core.chat import Usage
from rsitax_tui.core.errors import InputError
from rsitax_tui.journal.events import (
    CallEnded,
    CallStarted,
    Entry,
    Event,
    Noticed,
    Outcome,
    RunForked,
    RunStarted,
    Spend,
    StepEnded,
    StepId,
    StepStarted,
    UpdateEnded,
    ValueRecorded,
)
from rsitax_tui.journal.reader import Journal
from rsitax_tui.journal.transcript import turns_of
from rsitax_tui.journal.writer import JournalWriter
from rsitax_tui.ledger.pricing import spend_of

LOST_IN_INTERRUPTION = "The run was interrupted before the reply came."


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


class Diverged(InputError):
    def __init__(self, key: str) -> None:
        super().__init__(
            f"The run cannot go on: step '{key}' is not what it was the first time. The method has "
            "changed, or depends on a clock, a file or unseeded randomness. Restore it, or start a new run."
        )


@dataclass
class OpenStep:
    """A step under way. It counts as abandoned unless `finish` is called."""

    id: StepId
    started: StepStarted
    place: int
    spend: Spend = field(default_factory=Spend)
    lost_tokens: int = 0
    finished: bool = False
    outcome: Outcome | None = None

    def finish(self, outcome: Outcome | None = None) -> None:
        self.finished, self.outcome = True, outcome


@dataclass(frozen=True, slots=True)
class FinishedStep:
    id: StepId
    input_digest: str
    outcome: Outcome | None


class StepRecorder:
    def __init__(self, writer: JournalWriter) -> None:
        self.writer = writer
        self.journal = Journal(writer.path)
        outline = self.journal.outline()
        assert isinstance(outline[0].event, RunStarted)
        self.started = outline[0].event
        self.own_spend = Spend()
        """Leaves out what a fork inherited."""
        self.task_tokens = 0
        self.tax_tokens: Counter[int | None] = Counter()
        """By update; None holds what was spent in briefing.

        Methods decide by these two, so they leave out lost replies and abandoned steps: a crash or
        a provider's bad day must not change a decision.
        """
        self._finished: dict[str, FinishedStep] = {}
        self._values: dict[str, ValueRecorded] = {}
        self._ended_updates: set[int] = set()
        """Before this process began, so that all their steps are on file."""
        self._abandoned: set[str] = set()
        self._repeats: Counter[str] = Counter()
        for step in self._read(outline):
            self._recover(step)

    def append(self, event: Event, place: int | None = None) -> int:
        entry = self.writer.append(event, place=place)
        assert entry is not None
        return entry.seq

    def append_once(self, event: Event, place: int) -> None:
        """For what the loop and the methods say, all of which they say again on resume."""
        key = f"{place}/{digest_of([type(event).__name__, event.model_dump()])}"
        self._repeats[key] += 1
        self.writer.append(event, place=place, key=f"{key}/{self._repeats[key]}")

    def notice(self, notice: Noticed, place: int) -> None:
        self.writer.append(notice, place=place, key=f"notice/{digest_of(notice.text)}")

    def finished(self, key: str, input_digest: str) -> FinishedStep | None:
        step = self._finished.pop(key, None)
        if step and step.input_digest != input_digest:
            raise Diverged(key)
        return step

    def is_finished(self, key: str) -> bool:
        return key in self._finished

    def recorded(self, key: str) -> ValueRecorded | None:
        return self._values.pop(key, None)

    @contextlib.contextmanager
    def step(self, started: StepStarted, place: int) -> Iterator[OpenStep]:
        if started.update in self._ended_updates and started.key not in self._abandoned:
            raise Diverged(started.key)
        step = OpenStep(self.append(started, place), started, place)
        try:
            yield step
        finally:
            self._end(step)

    def end_call(self, step: OpenStep, call: CallStarted, ended: CallEnded) -> None:
        self.append(ended)
        self._charge(step, call, ended)

    def _charge(self, step: OpenStep, call: CallStarted, ended: CallEnded) -> None:
        spend = spend_of(ended.usage, self.started.models.get(call.model, self.started.models["agent"]).price)
        step.spend += spend
        self.own_spend += spend
        if ended.reply is None:
            step.lost_tokens += spend.tokens

    def _end(self, step: OpenStep) -> None:
        ended = StepEnded(
            step=step.id,
            spend=step.spend,
            abandoned=not step.finished,
            lost_tokens=step.lost_tokens,
            outcome=step.outcome,
        )
        self.append(ended, step.place)
        self._count(step.started, ended)

    def _count(self, started: StepStarted, ended: StepEnded) -> None:
        tokens = 0 if ended.abandoned else ended.spend.tokens - ended.lost_tokens
        if started.category is Category.TASK:
            self.task_tokens += tokens
        else:
            self.tax_tokens[started.update] += tokens

    def _read(self, outline: list[Entry]) -> list[OpenStep]:
        """Takes in what is done, and returns the steps that a killed process left open."""
        open_steps: dict[StepId, OpenStep] = {}
        for seq, _, event in outline:
            if isinstance(event, StepStarted):
                open_steps[seq] = OpenStep(seq, event, place=0)
            elif isinstance(event, StepEnded):
                step = open_steps.pop(event.step)
                self.own_spend += event.spend
                self._count(step.started, event)
                if event.abandoned:
                    self._abandoned.add(step.started.key)
                else:
                    self._remember(step, event.outcome)
            elif isinstance(event, UpdateEnded):
                self._ended_updates.add(event.update)
            elif isinstance(event, ValueRecorded):
                self._values[event.key] = event
            elif isinstance(event, RunForked):
                self.own_spend = Spend()
        return list(open_steps.values())

    def _remember(self, step: OpenStep, outcome: Outcome | None) -> None:
        self._finished[step.started.key] = FinishedStep(step.id, step.started.input_digest, outcome)

    def _recover(self, step: OpenStep) -> None:
        step.place = self.writer.place_of(step.id)
        for turn in turns_of(self.journal.details(step.id)):
            if turn.started and turn.ended:
                self._charge(step, turn.started, turn.ended)
                # A single call whose reply was stored is done, and must not be paid for again.
                step.finished = step.started.kind != "rollout" and turn.ended.reply is not None
            elif turn.started:
                self.end_call(step, turn.started, lost_call(step, turn.call, turn.started))
        self._end(step)
        if step.finished:
            self._remember(step, None)


def lost_call(step: OpenStep, seq: int, call: CallStarted, why: str = LOST_IN_INTERRUPTION) -> CallEnded:
    usage = Usage(input=call.estimate, estimated=True)
    return CallEnded(step=step.id, call=seq, usage=usage, finish_reason="lost", error=why)
