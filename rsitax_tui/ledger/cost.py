"""The whole cost of a method: its tax, the carrying of its state, and the rest of the work."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.journal.events import Carried, StepId
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.carrying import measure_carried
from rsitax_tui.ledger.caveats import caveats
from rsitax_tui.ledger.pairing import paired_tasks
from rsitax_tui.ledger.parts import Task
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.steps import Step, Tally


@dataclass(frozen=True)
class Split:
    tax: float = 0
    carry: float = 0
    """Sending the state along with the agent's requests."""
    work: float = 0

    @property
    def total(self) -> float:
        return self.tax + self.carry + self.work

    def plus(self, other: "Split", times: int = 1) -> "Split":
        return Split(
            self.tax + times * other.tax, self.carry + times * other.carry, self.work + times * other.work
        )


@dataclass(frozen=True)
class Extra:
    """One split in three units. Tokens are whole numbers, and `usd` is None where a price is unknown."""

    tokens: Split = Split()
    usd: Split | None = Split()
    seconds: Split = Split()
    """The steps' own times added up, so it does not depend on how many ran at once."""

    def plus(self, other: "Extra", times: int = 1) -> "Extra":
        usd = self.usd.plus(other.usd, times) if self.usd and other.usd else None
        return Extra(self.tokens.plus(other.tokens, times), usd, self.seconds.plus(other.seconds, times))


def split_of(run: Run, baseline: Run | None = None) -> Extra:
    """All that one run has spent. Its carrying is measured against the baseline, as a verdict's is.

    On a task that no baseline has ended, it is an estimate.
    """
    return _split(run, run.spend, _openings(baseline, _also_done_bare(run, baseline)) if baseline else {})


def is_measured(run: Run, baseline: Run | None) -> bool:
    """Whether the carrying in `split_of` comes from the provider's counts alone."""
    return bool(baseline and len(_also_done_bare(run, baseline)) == run.done)


def _also_done_bare(run: Run, baseline: Run) -> list[tuple[Task, Task]]:
    """Another agent's or model's requests say nothing of ours."""
    return paired_tasks(run, baseline)[0] if baseline.is_plain and not caveats([run, baseline]) else []


def carrying_of(run: Run, task: Task, characters: int) -> tuple[float, float]:
    """The tokens and dollars of sending so much of its state, estimated as `split_of` does the whole."""
    tokens = usd = 0.0
    for carried in filter(None, (carried_by(run, step) for step in task.spend.steps)):
        size = _tokens_of(characters, carried)
        tokens, usd = tokens + size * carried.copies, usd + size * carried.usd_per_token
    return tokens, usd


def read_ahead(run: Run) -> None:
    """Measures, once, the tasks whose carrying an earlier release did not store."""
    for task in run.tasks:
        if task.step:
            carried_by(run, task.step)


def extra_over(
    run: Run, spend: Tally, baseline: Run, baseline_spend: Tally, tasks: Iterable[tuple[Task, Task]]
) -> Extra:
    """`spend` less `baseline_spend`, where both are those of the paired `tasks`."""
    ours = _split(run, spend, _openings(baseline, tasks))
    return ours.plus(_split(baseline, baseline_spend, {}), times=-1)


def _openings(baseline: Run, tasks: Iterable[tuple[Task, Task]]) -> dict[int, Carried | None]:
    if baseline.method.learns != "nothing":
        return {}
    return {ours.position: carried_by(baseline, theirs.step) for ours, theirs in tasks if theirs.step}


def _split(run: Run, spend: Tally, bare: Mapping[int, Carried | None]) -> Extra:
    """`bare` holds, by position, how the same task opened for an agent that does not learn."""
    work = [step for step in spend.steps if step.scored]
    tax = [step for step in spend.steps if not step.scored]
    tokens = usd = seconds = 0.0
    for step in () if run.is_plain else work:
        if carried := carried_by(run, step):
            size = _briefing_tokens(run, carried, bare.get(step.started.position or 0))
            tokens += size * carried.copies
            usd += size * carried.usd_per_token * step.rate_factor
            seconds += size * carried.seconds_per_token
    return Extra(
        Split(spend.tax.tokens, round(tokens), spend.task.tokens - round(tokens)),
        None if run.usd is None else Split(spend.tax.usd, usd, spend.task.usd - usd),
        Split(_seconds(tax), seconds, _seconds(work) - seconds),
    )


def _briefing_tokens(run: Run, carried: Carried, bare: Carried | None) -> float:
    """Of one copy. It is negative for an edited harness whose prompt is shorter than the seed's."""
    if not carried.briefing_characters and not carried.own_harness:
        return 0
    if bare and bare.opening_estimated == carried.opening_estimated:
        # Two first requests for one task differ only by the state, and the provider counted both.
        return carried.opening_tokens - bare.opening_tokens + _briefing_tokens(run, bare, None)
    characters = carried.briefing_characters
    first = run.tasks[0].step
    if carried.own_harness and first and (seed := carried_by(run, first)) and not seed.own_harness:
        characters += carried.harness_characters - seed.harness_characters
    return _tokens_of(characters, carried)


def _tokens_of(characters: int, carried: Carried) -> float:
    return carried.opening_tokens * characters / max(carried.opening_characters, 1)


def _seconds(steps: Sequence[Step]) -> float:
    """A step that was cut short may have been closed days later, so its time is unknown."""
    return sum([step.ended_at - step.started_at for step in steps if step.ended_at and not step.abandoned])


def carried_by(run: Run, step: Step) -> Carried | None:
    if step.carried or not step.outcome:
        return step.carried
    measured = _measured(run.path, run.id, run.started_at)
    if step.id not in measured:
        measured[step.id] = None
        # The file may have been deleted or moved since it was opened.
        with contextlib.suppress(InputError):
            price = run.started.models["agent"].price
            measured[step.id] = measure_carried(Journal(run.path), step.id, step.started, price)
    return measured[step.id]


@lru_cache(maxsize=256)
def _measured(path: Path, run: str, started_at: float) -> dict[StepId, Carried | None]:
    """Outlives a Run, since every jump of the playhead makes a new one."""
    return {}
