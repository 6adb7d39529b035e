"""What a run will cost, before it starts: from saved runs like it, or else from a stated cost per task."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from rsitax_tui.core.chat import Price, Usage
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.options import KIRA, OPTIONS
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.journal.events import Spend
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ledger.run import Run

_MOST_RUNS_READ = 40

# What a task is assumed to cost. docs/verdicts.md gives the main ones.
_SIMULATED_TASK = Spend(input=5_000, output=500, calls=5)
_SMALL_TASK = Spend(input=19_000, cached=14_000, output=1_000, calls=8)
_SMALL_TASK_OF_AN_OUTSIDE_AGENT = Spend(input=79_000, cached=65_000, output=1_000, calls=8)
_DOCKER_TASK = Spend(input=1_980_000, cached=1_940_000, output=20_000, calls=35)

# Which tasks run, and where, says little about what one costs. The backbone is compared by its full name.
_CONDITIONS = {
    name
    for name, option in OPTIONS.items()
    if option.role == "setting" and option.group != "tasks" and name not in ("backbone", "sandbox")
}
_VARIANTS = {name for name, option in OPTIONS.items() if option.role == "variant"}


@dataclass(frozen=True)
class Workload:
    """What one run has left to do."""

    spec: RunSpec
    label: str
    stream: str
    backbone: str
    simulated: bool
    needs_docker: bool
    tasks: int
    updates: int
    state_tokens: int
    """What the state that it is given adds to each request."""
    tasks_per_update: tuple[float, float]
    """The least and the most that an update costs, counted in tasks."""
    price: Price | None
    update_price: Price | None


@dataclass(frozen=True)
class CostEstimate:
    workload: Workload
    tokens: float
    usd: float | None
    assumed_task: Spend | None
    """None if saved runs say what a task costs."""
    assumed_state: int
    """The tokens that were added to each turn for a given state. 0 if saved runs had it."""
    assumed_update: float | None
    """In tasks. None if saved runs say what an update costs, or there is none."""


def read_runs(paths: Iterable[Path]) -> list[Run]:
    """The runs among the first few dozen files that can be read and have scored a task."""
    runs = []
    for path in list(dict.fromkeys(paths))[:_MOST_RUNS_READ]:
        with contextlib.suppress(InputError):
            if _scored(run := open_run(path)) and not run.fork:
                runs.append(run)
    return runs


def estimate_cost(workload: Workload, saved: Sequence[Run]) -> CostEstimate:
    spec = workload.spec
    alike = [run for run in saved if _has_same_conditions(run, workload)]
    same_method = [run for run in alike if _agree(run.spec, spec, _VARIANTS)]
    stateless = [run for run in alike if not run.spec.state]

    seen = [task for run in same_method or stateless or alike for task in _scored(run)]
    tasks = seen or [_assumed_task(workload)]
    task_tokens = fmean(task.tokens for task in tasks)
    if not same_method:
        task_tokens += workload.state_tokens * fmean(task.calls for task in tasks)
    work = workload.tasks * task_tokens

    least, most = workload.tasks_per_update
    updates = [tokens for run in same_method for tokens in _update_tokens(run)]
    assumed_update = (least + most) / 2
    # A short run's updates may all have found nothing to do, which must not make the method look free.
    update_tokens = max(fmean(updates), least * task_tokens) if updates else assumed_update * task_tokens
    tax = workload.updates * update_tokens
    if spec.max_tax is not None:
        tax = min(tax, spec.max_tax * work)

    usd = None
    if workload.price and workload.update_price:
        mix = sum(tasks, Spend())
        agent, updater = _usd_per_token(workload.price, mix), _usd_per_token(workload.update_price, mix)
        # The agent's model does an update's re-runs and the other model the rest, so the dearer one counts.
        usd = work * agent + tax * max(agent, updater)
    return CostEstimate(
        workload,
        work + tax,
        usd,
        assumed_task=None if seen else tasks[0],
        assumed_state=0 if same_method else workload.state_tokens,
        assumed_update=assumed_update if workload.updates and not updates else None,
    )


def total_cost(estimates: Sequence[CostEstimate]) -> tuple[float, float | None]:
    """The tokens of all of them, and the dollars if every price is known."""
    prices = [each.usd for each in estimates if each.usd is not None]
    return sum(each.tokens for each in estimates), sum(prices) if len(prices) == len(estimates) else None


def _has_same_conditions(run: Run, workload: Workload) -> bool:
    # The simulation is no evidence about a real model, nor the other way round.
    names = (workload.stream, workload.backbone, workload.simulated)
    return (run.stream, run.backbone, run.simulated) == names and _agree(run.spec, workload.spec, _CONDITIONS)


def _agree(one: RunSpec, other: RunSpec, options: set[str]) -> bool:
    return one.model_dump(include=options) == other.model_dump(include=options)


def _scored(run: Run) -> list[Spend]:
    """What each scored task cost."""
    ended = [step for step in run.spend.steps if step.ended_at and not step.abandoned]
    return [step.spend for step in ended if step.scored and step.spend.tokens]


def _update_tokens(run: Run) -> list[float]:
    """What each ended update cost, with an even share of the tax that was paid while briefing."""
    updates = [update.spend.tokens for update in run.updates if update.ended]
    briefings = sum(task.briefing.tokens for task in run.tasks)
    return [tokens + briefings / len(updates) for tokens in updates]


def _assumed_task(workload: Workload) -> Spend:
    if workload.simulated:
        return _SIMULATED_TASK
    if workload.needs_docker:
        return _DOCKER_TASK
    return _SMALL_TASK if workload.spec.agent == KIRA else _SMALL_TASK_OF_AN_OUTSIDE_AGENT


def _usd_per_token(price: Price, mix: Spend) -> float:
    """At the shares of cached input and of output that `mix` has."""
    usage = Usage(input=mix.input, cached=mix.cached, cache_written=mix.input - mix.cached, output=mix.output)
    # A tier is for one long request, and `mix` adds up many short ones.
    return price.model_copy(update={"tiers": ()}).usd_for(usage) / mix.tokens
