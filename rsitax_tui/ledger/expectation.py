"""What runs are likely to cost before they start, and what each part of that rests on.

Each part comes from the best source there is: the user's own runs, the paper's figures, or an assumption.
"""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, geometric_mean

from rsitax_tui.core.chat import Price, Usage
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.spec import KIRA, RunSpec
from rsitax_tui.journal.events import Spend
from rsitax_tui.ledger.forecast import Range, more_like
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ledger.paper import paper_settings
from rsitax_tui.ledger.pricing import spend_of
from rsitax_tui.ledger.run import Run

NOTHING = Range(0, 0, 0)
METHODS = "<methods>"
FROM_RUNS = "from saved runs"
_MOST_RUNS_READ = 40

# These are assumptions, for when no run says better. docs/verdicts.md lists them.
_OPENING_TOKENS = Range(400, 800, 1500)
_OUTSIDE_OPENING_TOKENS = Range(1200, 8000, 22_000)
_TURNS = {"simulated": Range(4, 5, 7), "small": Range(2, 8, 25), "large": Range(10, 35, 100)}
_TOKENS_A_TURN_ADDS = {
    "simulated": Range(100, 130, 250),
    "small": Range(50, 400, 1000),
    "large": Range(500, 1200, 2000),
}
_SECONDS_A_TURN, _SIMULATED_SECONDS_A_TURN = Range(2, 8, 40), Range(0.01, 0.05, 0.5)
# The low ends admit the one bill that we know: $5.89 for 488M tokens, in the ledger of the paper's authors.
_CACHED_SHARE, _OUTPUT_SHARE = Range(0.99, 0.8, 0), Range(0.005, 0.03, 0.1)
_LEARNED_STATE_FACTOR = Range(0.85, 1.1, 1.5)
_UPDATE_PROMPT_TOKENS = Range(0, 1500, 15_000)
_TASKS_AN_UNKNOWN_UPDATE_COSTS = Range(0, 1, 18)
# The paper's two models differ by a factor of up to 2.7 on one stream.
_OTHER_MODEL_FACTOR, _OTHER_SETTINGS_FACTOR = 3, 1.5
_PAPERS_WINDOW = 4


@dataclass(frozen=True)
class PlannedRun:
    spec: RunSpec
    stream: str
    backbone: str
    label: str
    tasks: int
    updates: int
    small_tasks: bool
    """They run without Docker, as the bundled ones do."""
    simulated: bool
    price: Price | None
    update_price: Price | None
    state_tokens: int = 0
    """Of a state that it is given at the start."""
    update_size: tuple[float, float] | None = None
    """The least and the most that an update costs, in tasks, if the method says."""


@dataclass(frozen=True)
class Precedent:
    """What a saved run says about costs."""

    spec: RunSpec
    stream: str
    backbone: str
    simulated: bool
    compact: bool
    plain: bool
    task_tokens: Sequence[int]
    update_tokens: Sequence[int]
    """With an even share of the tax that was paid while briefing."""
    turns: int
    spend: Spend
    seconds: float
    """Its steps' own times added up."""


@dataclass(frozen=True)
class Expectation:
    tokens: Range
    usd: Range | None
    seconds: Range
    step_seconds: Range
    """As if no two steps ran at once."""
    rests_on: Sequence[str] = ()
    """Sentences, in which METHODS stands for the methods that one is true of."""
    work_basis: str = ""
    """A few words on the main source, for where there is no room for the sentences."""


def read_precedents(paths: Iterable[Path]) -> list[Precedent]:
    """Of the first few dozen files. One that cannot be read is just no precedent."""
    precedents = []
    for path in list(dict.fromkeys(paths))[:_MOST_RUNS_READ]:
        with contextlib.suppress(InputError):
            if (run := open_run(path)).done and run.spend.task.tokens and not run.fork:
                precedents.append(_precedent(run))
    return precedents


def _precedent(run: Run) -> Precedent:
    steps = [step for step in run.spend.steps if step.ended_at and not step.abandoned]
    scored = [step for step in steps if step.scored]
    updates = [update.spend.tokens for update in run.updates if update.ended]
    briefings = sum(task.briefing.tokens for task in run.tasks)
    return Precedent(
        run.spec,
        run.stream,
        run.backbone,
        run.simulated,
        compact=run.started.models["agent"].compact,
        plain=not run.updates and not run.spec.state,
        task_tokens=[step.spend.tokens for step in scored],
        update_tokens=[tokens + briefings // len(updates) for tokens in updates],
        turns=sum(step.turns for step in scored),
        spend=sum((step.spend for step in steps), Spend()),
        seconds=sum((step.ended_at or 0) - step.started_at for step in steps),
    )


def expect(planned: PlannedRun, precedents: Sequence[Precedent]) -> Expectation:
    # The simulation is no evidence about a real model, nor the other way round.
    usable = [each for each in precedents if each.simulated == planned.simulated]
    # Agents differ tenfold in what they send with every request.
    usable = [each for each in usable if each.spec.agent == planned.spec.agent]
    same_model = [each for each in usable if each.backbone == planned.backbone]
    alike = [each for each in same_model if each.stream == planned.stream]
    turns = _turns(planned, alike)
    work, work_basis, work_source = _work(planned, usable, turns)
    tax, tax_source = _tax(planned, alike, work)
    tokens = work + tax

    timed = [each for each in alike if each.seconds and each.spend.tokens]
    if timed:
        pace = sum(each.seconds for each in timed) / sum(each.spend.tokens for each in timed)
        step_seconds, time_source = tokens.scaled(pace).widened(_OTHER_SETTINGS_FACTOR), ""
    else:
        pace_range = _SIMULATED_SECONDS_A_TURN if planned.simulated else _SECONDS_A_TURN
        step_seconds = (turns * pace_range).scaled(planned.tasks * tokens.likely / max(work.likely, 1))
        time_source = f"Time assumes {pace_range.low:g} to {pace_range.high:g} seconds a turn."
    usd, usd_source = _usd(planned, alike, work, tax)
    at_once = min(planned.spec.parallel, max(planned.tasks / max(planned.updates, 1), 1))
    # Much of an update is one conversation, which nothing can run beside.
    serial = tax.likely / max(tokens.likely, 1)
    slowest = serial + (1 - serial) / at_once
    return Expectation(
        tokens,
        usd,
        step_seconds * Range(1 / at_once, (1 / at_once + slowest) / 2, slowest),
        step_seconds,
        list(filter(None, [work_source, tax_source, usd_source, time_source])),
        work_basis,
    )


def together(runs: Sequence[Expectation], parallel: int | None) -> Expectation:
    """Of runs side by side, with at most `parallel` rollouts at once among them all."""
    step_seconds = sum((run.step_seconds for run in runs), NOTHING)
    times = [*(run.seconds for run in runs), step_seconds.scaled(1 / parallel) if parallel else NOTHING]
    prices = [run.usd for run in runs if run.usd]
    return Expectation(
        sum((run.tokens for run in runs), NOTHING),
        sum(prices, NOTHING) if len(prices) == len(runs) else None,
        Range(max(t.low for t in times), max(t.likely for t in times), max(t.high for t in times)),
        step_seconds,
        list(dict.fromkeys(sentence for run in runs for sentence in run.rests_on)),
        " and ".join(dict.fromkeys(run.work_basis for run in runs)),
    )


def _size(planned: PlannedRun) -> str:
    return "simulated" if planned.simulated else "small" if planned.small_tasks else "large"


def _turns(planned: PlannedRun, alike: Sequence[Precedent]) -> Range:
    turns = _TURNS[_size(planned)]
    if alike:
        mean = sum(each.turns for each in alike) / sum(len(each.task_tokens) for each in alike)
        turns = Range(mean, mean, mean).widened(_OTHER_SETTINGS_FACTOR)
    return _at_most(turns, planned.spec.max_turns)


def _at_most(figure: Range, most: float) -> Range:
    return Range(min(figure.low, most), min(figure.likely, most), min(figure.high, most))


def _work(planned: PlannedRun, precedents: Sequence[Precedent], turns: Range) -> tuple[Range, str, str]:
    """The scored tasks with the carrying of any state, and the source in short and in full."""
    spec = planned.spec
    on_stream = [each for each in precedents if each.stream == planned.stream]
    on_model = [each for each in on_stream if each.backbone == planned.backbone]
    same = [
        each
        for each in on_model
        if (each.spec.method, each.spec.state, each.spec.freeze) == (spec.method, spec.state, spec.freeze)
    ]
    # A small model's agent, or another turn limit, spends too differently to speak for another model.
    nearest = on_model or [
        each for each in on_stream if not each.compact and each.spec.max_turns == spec.max_turns
    ]
    if sources := same or [each for each in nearest if each.plain] or nearest:
        costs = [tokens for each in sources for tokens in each.task_tokens]
        work = more_like(costs, planned.tasks).widened(1 if on_model else _OTHER_MODEL_FACTOR)
        if any(each.spec.max_turns != spec.max_turns for each in sources):
            work = work.widened(_OTHER_SETTINGS_FACTOR)
        model = planned.backbone if on_model else "other models"
        basis = FROM_RUNS
        source = f"The work rests on saved runs of {planned.stream} with {model}."
    elif papers := _papers_task_tokens(planned):
        work = _around(papers).scaled(planned.tasks)
        work = work.widened(_OTHER_SETTINGS_FACTOR if len(papers) == 1 else _OTHER_MODEL_FACTOR)
        basis = "from the paper"
        source = "The work rests on what these tasks cost in the paper."
    else:
        opening = _OPENING_TOKENS if spec.agent == KIRA else _OUTSIDE_OPENING_TOKENS
        growth = (turns.scaled(0.5, plus=-0.5) * _TOKENS_A_TURN_ADDS[_size(planned)]) + opening
        work = (turns * growth).scaled(planned.tasks)
        turns_text = " to ".join(dict.fromkeys(f"{count:.0f}" for count in (turns.low, turns.high)))
        basis = "assumed"
        source = f"No saved run is like this one, so a task is assumed to take {turns_text} turns."
    if same:
        return work, basis, source
    # A state is sent with every turn, and sometimes twice.
    work += (turns * Range(1, 1, 1.3)).scaled(planned.state_tokens * planned.tasks)
    return work * _LEARNED_STATE_FACTOR if planned.updates else work, basis, source


def _papers_task_tokens(planned: PlannedRun) -> list[float]:
    if planned.simulated or planned.spec.agent != KIRA or planned.spec.max_turns < RunSpec().max_turns:
        return []
    by_backbone = {}
    for setting in paper_settings():
        stream, backbone = (name.lower().replace(" ", "-") for name in setting.title.split(" · "))
        if stream == planned.stream:
            static = setting.lanes[0].score
            by_backbone[backbone] = static.task_tokens / static.tasks
    return [by_backbone[planned.backbone]] if planned.backbone in by_backbone else list(by_backbone.values())


def _around(values: Sequence[float]) -> Range:
    return Range(min(values), geometric_mean(values), max(values))


def _updates_like(planned: PlannedRun, alike: Sequence[Precedent]) -> list[Precedent]:
    return [each for each in alike if each.spec.method == planned.spec.method and each.update_tokens]


def _tax(planned: PlannedRun, alike: Sequence[Precedent], work: Range) -> tuple[Range, str]:
    spec = planned.spec
    if not planned.updates:
        return NOTHING, ""
    rates = [
        lane.score.tax_rate or 0
        for each in paper_settings()
        for lane in each.lanes
        if lane.method == spec.method
    ]
    if sources := _updates_like(planned, alike):
        tax = more_like([tokens for each in sources for tokens in each.update_tokens], planned.updates)
        varied = {"parameters", "relief", "window", "max_tax", "update_backbone"}
        if any(each.spec.model_dump(include=varied) != spec.model_dump(include=varied) for each in sources):
            tax = tax.widened(_OTHER_MODEL_FACTOR)
        source = f"The tax of {METHODS} rests on updates in saved runs."
    else:
        # An update's cost is counted in tasks, since it mostly reads or re-runs them.
        window = 1 if planned.updates == planned.tasks else _PAPERS_WINDOW
        if rates:
            tasks = _around(rates).scaled(window).widened(1.25)
        elif planned.update_size:
            low, high = planned.update_size
            tasks = Range(low, max((low * high) ** 0.5, min(high, 1)), high)
        else:
            tasks = _TASKS_AN_UNKNOWN_UPDATE_COSTS
        tax = (work.scaled(1 / max(planned.tasks, 1)) * tasks + _UPDATE_PROMPT_TOKENS).scaled(planned.updates)
        assumed = f"{tasks.low:g} to {tasks.high:g} tasks"
        source = (
            f"The tax of {METHODS} rests on the paper's tax rates."
            if rates
            else f"An update of {METHODS} is assumed to cost as much as {assumed}."
        )
    if spec.max_tax is None:
        return tax, source
    most = work.scaled(spec.max_tax)
    return Range(min(tax.low, most.low), min(tax.likely, most.likely), min(tax.high, most.high)), source


def _usd(
    planned: PlannedRun, alike: Sequence[Precedent], work: Range, tax: Range
) -> tuple[Range | None, str]:
    if planned.price is None or planned.update_price is None:
        return None, ""
    cached, output, source = (
        _CACHED_SHARE,
        _OUTPUT_SHARE,
        "Dollars assume that 0 to 99% of the input is cached.",
    )
    if (seen := sum((each.spend for each in alike), Spend())).input:
        hits, written = seen.cached / seen.input, seen.output / seen.tokens
        # Updates and other methods hit the cache less often than the runs seen may have.
        cached = Range(hits, hits, hits * 0.8)
        output, source = Range(written, written, written).widened(_OTHER_SETTINGS_FACTOR), ""
    agent, updater = (
        _usd_per_token(price, cached, output) for price in (planned.price, planned.update_price)
    )
    # The agent's model does the re-runs of an update, and the update's model the rest.
    either = Range(
        min(agent.low, updater.low), fmean([agent.likely, updater.likely]), max(agent.high, updater.high)
    )
    return work * agent + tax * either, source if agent.high else ""


def _usd_per_token(price: Price, cached: Range, output: Range) -> Range:
    def at(cached_share: float, output_share: float, *, off_peak: bool = False) -> float:
        call = 10_000
        sent = round(call * (1 - output_share))
        usage = Usage(input=sent, output=call - sent, cached=round(sent * cached_share), off_peak=off_peak)
        return spend_of(usage, price).usd / call

    cheapest = at(cached.low, output.low, off_peak=True)
    return Range(cheapest, at(cached.likely, output.likely), at(cached.high, output.high))
