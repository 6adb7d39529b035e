"""Writes a run's steps to its journal, and hands back the finished ones when the run is resumed.

A resumed run repeats its loop from the top, and each step must then have the input that it had the first
time. Steps that another release wrote are the exception, because prompts and traces change between
releases. `earlier_work.py` has the rule for those.
"""

import contextlib
import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from rsitax_tui.core.categories import Category
from rsitax_tui.core.chat import Usage
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.place import START, Place
from rsitax_tui.engine.earlier_work import EarlierWork
from rsitax_tui.engine.history import RELEASE, FinishedStep, History
from rsitax_tui.engine.release import release_digest
from rsitax_tui.journal.events import (
    CallEnded,
    CallStarted,
    Carried,
    ChainEnded,
    Event,
    Noticed,
    Outcome,
    Spend,
    StepEnded,
    StepId,
    StepStarted,
    ValueRecorded,
)
from rsitax_tui.journal.reader import Journal
from rsitax_tui.journal.transcript import turns_of
from rsitax_tui.journal.writer import JournalWriter
from rsitax_tui.ledger.carrying import measure_carried
from rsitax_tui.ledger.pricing import spend_of

LOST_IN_INTERRUPTION = "The run was interrupted before the reply came."
_OTHER_RELEASE = (
    "This run was begun by another release of rsitax-tui. Its finished steps and its agent were kept, "
    "but its later steps differ wherever prompts or traces have changed since."
)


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
    place: Place
    spend: Spend = field(default_factory=Spend)
    lost_tokens: int = 0
    finished: bool = False
    outcome: Outcome | None = None
    carried: Carried | None = None
    """Known once it has ended."""

    def finish(self, outcome: Outcome | None = None) -> None:
        self.finished, self.outcome = True, outcome


class StepRecorder:
    def __init__(self, writer: JournalWriter) -> None:
        self.writer = writer
        self.journal = Journal(writer.path)
        self.history = history = History(self.journal)
        self.started = history.started
        self.expects_other_inputs = False
        """Whether an upgrade explains an old step's changed input. If not, the method is at fault."""
        self._repeats: Counter[str] = Counter()
        for seq, (started, place) in history.open_steps.items():
            self._recover(OpenStep(seq, started, place))
        if history.release != release_digest():
            history.release_since = self.append(ValueRecorded(key=RELEASE, value=release_digest()), START)
            self.notice(Noticed(kind="warning", text=_OTHER_RELEASE), START)
        self.earlier = EarlierWork(history)

    def append(self, event: Event, place: Place | None = None) -> int:
        entry = self.writer.append(event, place=place)
        assert entry is not None
        return entry.seq

    def append_once(self, event: Event, place: Place) -> None:
        """For what the loop and the methods say, all of which they say again on resume."""
        if self.earlier.said(event, place):
            return
        if not self.earlier.settled(place) or isinstance(event, ChainEnded):
            key = f"{place}/{digest_of([type(event).__name__, event.model_dump()])}"
            self._repeats[key] += 1
            self.writer.append(
                event, place=place, key=f"{key}/{self._repeats[key]}/{self.history.release_since}"
            )

    def notice(self, notice: Noticed, place: Place) -> None:
        self.writer.append(notice, place=place, key=f"notice/{digest_of(notice.text)}")

    def finished(self, started: StepStarted, place: Place) -> FinishedStep | None:
        """The step as it ended before, if it did. Raises Diverged if its input was different then."""
        step = self.history.finished_steps.get(started.key)
        if step is None:
            return self.earlier.same_rerun(started, place)
        self.earlier.claim(step)
        # A later release may add to the end of a digest, so as to check more.
        if started.input_digest.startswith(step.started.input_digest):
            return step
        if self.expects_other_inputs and step.id < self.history.release_since and step.place == place:
            return step
        raise Diverged(started.key)

    @contextlib.contextmanager
    def step(self, started: StepStarted, place: Place) -> Iterator[OpenStep]:
        over = place in self.history.updated_states or self.earlier.settled(place)
        if over and started.key not in self.history.abandoned_keys:
            raise Diverged(started.key)
        step = OpenStep(self.append(started, place), started, place)
        try:
            yield step
        finally:
            self._end(step)

    def end_call(self, step: OpenStep, call: CallStarted, ended: CallEnded) -> None:
        model, so_far = self.started.models.get(call.model), self.history.own_spend
        only_reported = model and model.reports_cost and model.price is None
        if only_reported and ended.usage.estimated and ended.usage.usd is None and so_far.usd:
            # The cost was lost with the reply, so it is estimated at the run's average rate.
            usd = ended.usage.total * so_far.usd / max(so_far.tokens - so_far.unpriced, 1)
            ended = ended.model_copy(update={"usage": ended.usage.model_copy(update={"usd": usd})})
        self.append(ended)
        self._charge(step, call, ended)

    def _charge(self, step: OpenStep, call: CallStarted, ended: CallEnded) -> None:
        spend = spend_of(ended.usage, self.started.models.get(call.model, self.started.models["agent"]).price)
        step.spend += spend
        self.history.own_spend += spend
        if ended.reply is None:
            step.lost_tokens += spend.tokens

    def _end(self, step: OpenStep) -> StepEnded:
        step.carried = self._carried(step)
        ended = StepEnded(
            step=step.id,
            spend=step.spend,
            abandoned=not step.finished,
            lost_tokens=step.lost_tokens,
            outcome=step.outcome,
            carried=step.carried,
        )
        self.append(ended, step.place)
        self.history.count(step.started, ended)
        return ended

    def _carried(self, step: OpenStep) -> Carried | None:
        if step.outcome and step.started.category is Category.TASK:
            # A file that cannot be read just now must not cost a finished task. Readers measure it later.
            with contextlib.suppress(InputError):
                price, memory = self.started.models["agent"].price, step.outcome.memory
                return measure_carried(
                    self.journal, step.id, step.started, price, memory.calls if memory else ()
                )
        return None

    def _recover(self, step: OpenStep) -> None:
        for turn in turns_of(self.journal, self.journal.details(step.id)):
            if turn.started and turn.ended:
                self._charge(step, turn.started, turn.ended)
                # A single call whose reply was stored is done, and must not be paid for again.
                step.finished = step.started.kind != "rollout" and turn.ended.reply is not None
            elif turn.started:
                self.end_call(step, turn.started, lost_call(step, turn.call, turn.started))
        self.history.remember(step.started, step.place, self._end(step))


def lost_call(step: OpenStep, seq: int, call: CallStarted, why: str = LOST_IN_INTERRUPTION) -> CallEnded:
    usage = Usage(input=call.estimate, estimated=True)
    return CallEnded(step=step.id, call=seq, usage=usage, finish_reason="lost", error=why)
