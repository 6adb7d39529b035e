"""What a run's work cost, apart from when it ran and what cut it short. Runs are compared on this.

Abandoned tries and lost replies are left out, and all the compared runs pay one rate. The bill has them all.
"""

import contextlib
import copy
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

from rsitax_tui.core.chat import Price
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.place import START, Place
from rsitax_tui.journal.events import Spend, StepId
from rsitax_tui.journal.reader import Journal
from rsitax_tui.journal.transcript import Turn, turns_of
from rsitax_tui.ledger.parts import Task
from rsitax_tui.ledger.pricing import spend_of
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import Score, score_of
from rsitax_tui.ledger.steps import NOTHING, Step, Tally

Prices: TypeAlias = Mapping[str, Price]
"""By the model's name."""


def shared_prices(runs: Iterable[Run]) -> Prices:
    """Where a price changed between two runs, the later one counts for both."""
    in_order = sorted(runs, key=lambda run: (run.started_at, run.id))
    return {
        model.name: model.price for run in in_order for model in run.started.models.values() if model.price
    }


def score_on(run: Run, tasks: Sequence[Task], prices: Prices, first_place: Place = START) -> Score:
    solved = sum(task.solved for task in tasks)
    return score_of(run, len(tasks), solved, spend_on(run, tasks, prices, first_place))


def spend_on(run: Run, tasks: Sequence[Task], prices: Prices, first_place: Place = START) -> Tally:
    """These ended tasks, and the tax paid from `first_place` up to the last of them."""
    last = max((task.position for task in tasks), default=0)
    ends_chain = last > 0 and (last == len(run.tasks) or run.task(last + 1).chain != run.task(last).chain)
    places = range(first_place, (Place.of_update(last) if ends_chain else Place.of_task(last)).next)
    work = {task.place for task in tasks}
    steps = [
        step
        for step in run.spend.steps
        if step.place in (work if step.scored else places) and not (step.part_of or step).abandoned
    ]
    other_rates = any(
        model.price and (model.price.off_peak or model.price != prices.get(model.name, model.price))
        for model in run.started.models.values()
    )
    if not other_rates and not any(step.lost_tokens for step in steps):
        return run.spend if len(steps) == len(run.spend.steps) else Tally(steps)
    known = _adjusted_steps(run.path, run.id, run.started_at, tuple(sorted(prices.items())))
    for step in steps:
        if step.id not in known and step.ended_seq and (other_rates or step.lost_tokens):
            known[step.id] = _adjusted(run, step, prices)
    return Tally(known.get(step.id, step) if step.ended_seq else step for step in steps)


def _adjusted(run: Run, step: Step, prices: Prices) -> Step:
    """A copy without its lost replies, and with each other call at the standard rate."""
    lost, billed, standard = NOTHING, NOTHING, NOTHING
    for turn in _turns(run, step):
        if not (turn.started and turn.ended and step.pays_for(turn.call)):
            continue
        model = run.started.models.get(turn.started.model, run.started.models["agent"])
        if not turn.answered:
            lost += spend_of(turn.usage, model.price)
        elif model.price:
            at_peak = turn.usage.model_copy(update={"off_peak": False})
            billed += spend_of(turn.usage, model.price)
            standard += spend_of(at_peak, prices.get(model.name, model.price))
    adjusted = copy.copy(step)
    adjusted.spend = step.spend - lost + Spend(usd=standard.usd - billed.usd)
    adjusted.rate_factor = standard.usd / billed.usd if billed.usd else 1
    return adjusted


def _turns(run: Run, step: Step) -> list[Turn]:
    # The file may have been deleted or moved since it was opened.
    with contextlib.suppress(InputError):
        journal = Journal(run.path)
        return turns_of(journal, journal.details((step.part_of or step).id))
    return []


@lru_cache(maxsize=256)
def _adjusted_steps(path: Path, run: str, started_at: float, prices: object) -> dict[StepId, Step]:
    """Outlives a Run, since every jump of the playhead makes a new one."""
    return {}
