"""Which of two arms to use: a bet that needs far fewer tasks than proof. See docs/verdicts.md."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal, NamedTuple, TypeAlias

from rsitax_tui.journal.events import Spend
from rsitax_tui.ledger.fair_spend import Prices, spend_on
from rsitax_tui.ledger.inference import variance_of
from rsitax_tui.ledger.parts import Task
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.steps import usd_of

LEAD = 5
"""In solved tasks. It is also the fewest tasks that can decide, so that one dear rollout does not."""
USUAL_VARIANCE = 0.25
"""Of what one task adds to the lead. A noisier race needs a larger lead, so as to err no more often."""
MOST_TASKS = 200
"""Arms that are still level here differ so little that the leader will do."""


class Result(NamedTuple):
    """Of one arm on one task, or its mean over repeats."""

    solved: float
    tokens: float
    usd: float
    """0 where the price is unknown."""


Round: TypeAlias = tuple[Result, Result]
"""The method's result on a task, and the baseline's."""


@dataclass(frozen=True)
class Choice:
    use: Literal["method", "baseline"] | None
    tasks: int
    lead: float = 0
    """The method's wins less its losses, less its extra cost counted in solved tasks."""
    needed: float = LEAD
    rests_on_cost: bool = False
    """Wins alone would not have made a lead. An arm with rare, dear rollouts looks cheap until one comes."""

    @property
    def is_clear(self) -> bool:
        """If not, a choice was made only because the race had reached its most tasks."""
        return abs(self.lead) >= self.needed


def choose(rounds: Sequence[Round]) -> Choice:
    """A solved task is worth what the baseline pays for one."""
    if not rounds:
        return Choice(None, 0)
    priced = all(result.usd or not result.tokens for results in rounds for result in results)

    def cost(result: Result) -> float:
        return result.usd if priced else result.tokens

    worth = sum(cost(theirs) for _, theirs in rounds) / max(sum(theirs.solved for _, theirs in rounds), 1)
    steps = [
        ours.solved - theirs.solved - ((cost(ours) - cost(theirs)) / worth if worth else 0)
        for ours, theirs in rounds
    ]
    # Rounding keeps a float's last digit from deciding.
    lead, needed = round(sum(steps), 6), round(LEAD * max(variance_of(steps) / USUAL_VARIANCE, 1), 6)
    if len(rounds) < LEAD or (abs(lead) < needed and len(rounds) < MOST_TASKS):
        return Choice(None, len(rounds), lead, needed)
    wins = round(sum(ours.solved - theirs.solved for ours, theirs in rounds), 6)
    if lead > 0:
        return Choice("method", len(rounds), lead, needed, rests_on_cost=wins < LEAD)
    return Choice("baseline", len(rounds), lead, needed, rests_on_cost=-wins < LEAD)


def choice_between(run: Run, baseline: Run, rounds: Sequence[Round]) -> Choice:
    """The same whichever of the two is called the baseline: the plainer or older one sets a task's worth."""
    if min(baseline, run, key=lambda each: (not each.is_plain, each.started_at, each.id)) is baseline:
        return choose(rounds)
    choice = choose([(theirs, ours) for ours, theirs in rounds])
    use: Literal["method", "baseline"] = "method" if choice.use == "baseline" else "baseline"
    return replace(choice, use=choice.use and use, lead=-choice.lead)


def rounds_of(run: Run, baseline: Run, pairs: Sequence[tuple[Task, Task]], prices: Prices) -> list[Round]:
    ours = _results(run, [task for task, _ in pairs], prices)
    return list(zip(ours, _results(baseline, [task for _, task in pairs], prices), strict=True))


def mean_round(repeats: Sequence[Round]) -> Round:
    """Repeats of a task count as one task."""
    ours, theirs = (Result(*map(fmean, zip(*side, strict=True))) for side in zip(*repeats, strict=True))
    return ours, theirs


def _results(run: Run, tasks: Sequence[Task], prices: Prices) -> list[Result]:
    spends: defaultdict[int, Spend] = defaultdict(Spend)
    for step in spend_on(run, tasks, prices).steps:
        spends[step.place.position] += step.spend
    return [
        Result(task.solved, spends[task.position].tokens, usd_of(spends[task.position]) or 0)
        for task in tasks
    ]
