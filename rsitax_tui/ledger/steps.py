"""A step, which is the unit of spend, and sums of steps."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from itertools import takewhile
from operator import attrgetter

from rsitax_tui.core.categories import TAX_CATEGORIES, Category
from rsitax_tui.core.chat import BackboneInfo, Usage
from rsitax_tui.core.place import Place
from rsitax_tui.journal.events import (
    CallEnded,
    CallStarted,
    Carried,
    Entry,
    ModelSlot,
    Outcome,
    Spend,
    StepEnded,
    StepId,
    StepStarted,
)
from rsitax_tui.journal.transcript import Turn
from rsitax_tui.ledger.formulas import ratio
from rsitax_tui.ledger.pricing import spend_of

NOTHING = Spend()
_NO_SUMS: Mapping[Category, Spend] = dict.fromkeys(Category, NOTHING)
_FEW_STEPS = 8
_columns = attrgetter(*(column.name for column in fields(Spend)))


@dataclass(eq=False, slots=True)
class Step:
    """One try at a rollout, or at a model call outside one."""

    id: StepId
    started: StepStarted
    started_at: float
    place: Place
    spend: Spend = NOTHING
    ended_seq: int | None = None
    ended_at: float | None = None
    abandoned: bool = False
    """It was cut short, and its spend stays on the ledger."""
    lost_tokens: int = 0
    """The part of its spend that was charged for replies that never came."""
    rate_factor: float = 1
    """Its dollars over those on the bill, in a copy that was priced again for a comparison."""
    inherited: bool = False
    outcome: Outcome | None = None
    carried: Carried | None = None
    part_of: "Step | None" = None
    """The rollout that holds its calls, if it stands for those in which an agent wrote its own memory."""
    turns: int = 0
    activity: Entry | None = None
    """The latest detail, while it runs: what it is doing or waiting for, and since when."""
    category: Category = field(init=False)
    scored: bool = field(init=False)
    _received: Spend = NOTHING
    _in_flight: dict[int, CallStarted] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Stored, since one redraw of a long run reads them some hundred thousand times.
        self.category = self.started.category
        self.scored = self.category is Category.TASK

    @property
    def running(self) -> bool:
        return self.ended_seq is None and not self.abandoned

    def pays_for(self, call: int) -> bool:
        """Of the calls in a rollout. One that wrote memory beside its work is listed with the work."""
        outcome = (self.part_of or self).outcome
        wrote_memory = bool(outcome and outcome.memory and call in outcome.memory.calls)
        return wrote_memory == bool(self.part_of)

    def shown_turns(self, turns: Iterable[Turn]) -> list[Turn]:
        """Which turns of its rollout make its transcript: all, or if it is a part, those that it pays for."""
        return [turn for turn in turns if not self.part_of or self.pays_for(turn.call)]

    def take_detail(self, entry: Entry, models: Mapping[ModelSlot, BackboneInfo]) -> None:
        event = entry.event
        self.activity = None if self.abandoned else entry
        if isinstance(event, CallStarted):
            self._in_flight[entry.seq] = event
        elif isinstance(event, CallEnded):
            call = self._in_flight.pop(event.call)
            self.spend = self._received = self._received + _priced(event.usage, call, models)
            self.turns += call.purpose == "agent" and event.reply is not None

    def cut_off(self, models: Mapping[ModelSlot, BackboneInfo]) -> None:
        """Its process died. A call that got no reply may have been billed, so it counts at its estimate."""
        self.abandoned, self.activity = True, None
        self.spend = self._received
        for call in self._in_flight.values():
            self.spend += _priced(Usage(input=call.estimate, estimated=True), call, models)

    def end(self, entry: Entry, ended: StepEnded) -> None:
        self.ended_seq, self.ended_at, self.activity = entry.seq, entry.at, None
        self.spend, self.abandoned, self.outcome = ended.spend, ended.abandoned, ended.outcome
        self.carried, self.lost_tokens = ended.carried, ended.lost_tokens
        if ended.outcome:
            self.turns = ended.outcome.turns


def _priced(usage: Usage, call: CallStarted, models: Mapping[ModelSlot, BackboneInfo]) -> Spend:
    return spend_of(usage, models.get(call.model, models["agent"]).price)


def usd_of(spend: Spend) -> float | None:
    """None if any of it has no price."""
    return None if spend.unpriced else spend.usd


def _with_steps(sums: Mapping[Category, Spend], steps: Iterable[Step]) -> dict[Category, Spend]:
    rows: defaultdict[Category, list[Spend]] = defaultdict(list)
    for step in steps:
        rows[step.category].append(step.spend)
    return dict(sums) | {category: _total([sums[category], *spends]) for category, spends in rows.items()}


def _total(spends: Iterable[Spend]) -> Spend:
    """Sums column by column: a Spend for each partial sum would be most of the time of a redraw."""
    return Spend(*map(sum, zip(*map(_columns, spends), strict=True)))


class Tally:
    """Some steps and their sums. `steps` are the evidence behind each figure, and are only appended to."""

    __slots__ = ("_counted", "_summed", "_sums", "steps")

    def __init__(self, steps: Iterable[Step] = ()) -> None:
        self.steps = list(steps)
        # The first steps, as far as all have ended, are summed once.
        self._summed = 0
        self._sums = _NO_SUMS
        self._counted = 0, (0, False)

    def copy(self) -> "Tally":
        """The copy need not sum a long list of steps again."""
        if len(self.steps) - self._summed > _FEW_STEPS:
            self._sum_ended()
        copy = Tally(self.steps)
        copy._summed, copy._sums, copy._counted = self._summed, self._sums, self._counted
        return copy

    @property
    def by_category(self) -> dict[Category, Spend]:
        self._sum_ended()
        return _with_steps(self._sums, self.steps[self._summed :])

    def _sum_ended(self) -> None:
        if ended := list(takewhile(attrgetter("ended_seq"), self.steps[self._summed :])):
            self._sums, self._summed = _with_steps(self._sums, ended), self._summed + len(ended)

    @property
    def task(self) -> Spend:
        return self.by_category[Category.TASK]

    @property
    def tax(self) -> Spend:
        return sum(map(self.by_category.__getitem__, TAX_CATEGORIES), NOTHING)

    @property
    def total(self) -> Spend:
        return sum((spend for spend in self.by_category.values() if spend is not NOTHING), NOTHING)

    @property
    def tokens(self) -> int:
        return self._count()[0]

    @property
    def estimated(self) -> bool:
        return self._count()[1]

    def _count(self) -> tuple[int, bool]:
        """Most tallies are asked only for these two, but often. So the other columns are not summed."""
        if self._counted[0] == len(self.steps):
            return self._counted[1]
        tokens, estimated, all_ended = 0, 0, True
        for spend in self._sums.values():
            tokens, estimated = tokens + spend.tokens, estimated + spend.estimated
        for step in self.steps[self._summed :]:
            spend = step.spend
            tokens += spend.input + spend.output
            estimated += spend.estimated
            all_ended = all_ended and step.ended_seq is not None
        if all_ended:
            self._counted = len(self.steps), (tokens, bool(estimated))
        return tokens, bool(estimated)

    @property
    def usd(self) -> float | None:
        return usd_of(self.total)

    @property
    def abandoned(self) -> "Tally":
        """The tries that a stop or an outage cut short. They are on the bill, but in no rate."""
        return Tally([step for step in self.steps if step.abandoned])

    @property
    def tax_rate(self) -> float | None:
        return self.rate_of(*TAX_CATEGORIES)

    def rate_of(self, *categories: Category, without: "Tally | None" = None) -> float | None:
        """Against the work, so that the four kinds of tax add up to the tax rate.

        `without` is a part of the tax to leave out.
        """
        whole, abandoned = self.by_category, self.abandoned.by_category
        kept = {category: whole[category].tokens - abandoned[category].tokens for category in Category}
        spared = without.tokens - without.abandoned.tokens if without else 0
        return ratio(sum(kept[category] for category in categories) - spared, kept[Category.TASK])

    def share_of(self, whole: "Tally") -> float | None:
        return ratio(self.tokens, whole.tokens)

    @property
    def all_tax(self) -> "Tally":
        return self.only(*TAX_CATEGORIES)

    def only(self, *categories: Category) -> "Tally":
        """It takes over the sums of those categories."""
        self._sum_ended()
        part = Tally([step for step in self.steps if step.category in categories])
        rest = [step for step in self.steps[self._summed :] if step.category in categories]
        part._summed = len(part.steps) - len(rest)
        part._sums = {**_NO_SUMS, **{category: self._sums[category] for category in categories}}
        return part
