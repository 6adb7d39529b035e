"""Where a run is likely to end, from what its tasks and updates have cost so far."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, log1p, sqrt
from statistics import fmean

from rsitax_tui.journal.events import Spend
from rsitax_tui.ledger.run import Run

# Costs are taken to vary this much (standard deviation over mean), with the weight of one
# observation, so that one or two alike do not promise a narrow range.
_ASSUMED_VARIATION = 1.0
# A little over two, since a few very long rollouts make a short sample look calmer than it is.
_STANDARD_ERRORS = 2.3


@dataclass(frozen=True)
class Range:
    low: float
    likely: float
    high: float

    def __add__(self, other: "Range") -> "Range":
        return Range(self.low + other.low, self.likely + other.likely, self.high + other.high)

    def scaled(self, factor: float, plus: float = 0) -> "Range":
        return Range(self.low * factor + plus, self.likely * factor + plus, self.high * factor + plus)


@dataclass(frozen=True)
class Forecast:
    """Final figures of the whole run, but for `seconds_left`."""

    tokens: Range
    tax: Range
    tax_rate: Range
    usd: Range | None
    seconds_left: Range | None
    open_ended: bool
    """No update that spends has ended yet, so the cost of those to come is unknown: read "at least"."""
    over_budget: bool
    """The likely figure passes the run's budget."""


def forecast(run: Run) -> Forecast | None:
    """None before the first task has ended, and once the run has finished."""
    ended = [task for task in run.tasks if task.outcome]
    task, tax = run.spend.task, run.spend.tax
    if not ended or not task.tokens or run.status == "finished":
        return None
    tasks_left = len(run.tasks) - len(ended)
    updates = [update.spend.tokens for update in run.updates if update.ended]
    updates_left = len(run.updates) - len(updates)
    under_way = sum(update.spend.tokens for update in run.updates if not update.ended)

    work = _final([t.spend.tokens for t in ended], tasks_left, task.tokens)
    briefings = [t.briefing.tokens for t in ended]
    final_tax = _final(briefings, tasks_left, tax.tokens - sum(updates) - under_way)
    if any(updates):
        final_tax += _final(updates, updates_left, sum(updates) + under_way)
    elif under_way:
        # What the first update has spent so far is the least that one costs.
        final_tax += _final([*updates, under_way], updates_left - 1, under_way)
    tokens = work + final_tax
    usd = None if run.usd is None else _priced(work, task) + _priced(final_tax, tax)
    return Forecast(
        tokens=tokens,
        tax=final_tax,
        tax_rate=Range(final_tax.low / work.high, final_tax.likely / work.likely, final_tax.high / work.low),
        usd=usd,
        seconds_left=_seconds_left(run, tokens),
        open_ended=updates_left > 0 and not any(updates),
        over_budget=_passes(tokens, run.inherited.tokens, run.spec.token_cap)
        or _passes(usd, run.inherited.usd, run.spec.usd_cap),
    )


def _final(costs: Sequence[int], left: int, spent: int) -> Range:
    """The sum of `costs` and of `left` more like them; never below what is `spent`."""
    mean, count = fmean(costs), len(costs)
    if not mean or not left:
        return Range(spent, spent, spent)
    variation = (_ASSUMED_VARIATION**2 + sum((cost / mean - 1) ** 2 for cost in costs)) / count
    # Both the mean and the costs to come are uncertain. Costs are skewed, so the range is a factor.
    factor = exp(_STANDARD_ERRORS * sqrt(log1p(variation * (1 / count + 1 / left))))
    low, likely, high = (max(spent, sum(costs) + left * mean * scale) for scale in (1 / factor, 1, factor))
    return Range(low, likely, max(high, spent + (left - 1) * mean * factor))


def _priced(tokens: Range, so_far: Spend) -> Range:
    return tokens.scaled(so_far.usd / so_far.tokens if so_far.tokens else 0)


def _seconds_left(run: Run, tokens: Range) -> Range | None:
    own, seconds = run.own.tokens, run.elapsed_s()
    if not own or not seconds:
        return None
    return tokens.scaled(1, plus=-run.spend.tokens).scaled(seconds / own)


def _passes(final: Range | None, inherited: float, cap: float | None) -> bool:
    return final is not None and cap is not None and final.likely - inherited > cap
