"""Which bars a page shows, from the ledger's figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rsitax_tui.core.categories import TAX_CATEGORIES, Category
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import Score, whole_score
from rsitax_tui.ledger.steps import Tally
from rsitax_tui.reports.charts import tax_bars
from rsitax_tui.reports.rows import (
    TaxRow,
    most_expensive_first,
    tax_by_payoff,
    tax_by_update,
    unused_artifacts,
)
from rsitax_tui.reports.run_columns import SCORE
from rsitax_tui.reports.wording import tax_rate, tokens, verification

_MOST_BARS = 12


@dataclass(frozen=True)
class Bar:
    label: str
    parts: Mapping[str, float]
    """Widths, as fractions of the full track, by the name of their colour."""
    figure: str
    more: str = ""


@dataclass(frozen=True)
class Bars:
    title: str
    rows: Sequence[Bar]
    line: float | None = None
    """Where a tax of 100% stands."""
    legend: Sequence[Category] = ()


def _widths(counts: Mapping[Category, float], scale: float) -> dict[str, float]:
    return {category.value: count / scale for category, count in counts.items() if count}


def _tax_by_category(spend: Tally) -> dict[Category, int]:
    return {category: spend.by_category[category].tokens for category in TAX_CATEGORIES}


def _with_verification(name: str, score: Score) -> str:
    return " · ".join(filter(None, [name, verification(score)]))


def work_and_tax(run: Run) -> Bars:
    work, tax = run.spend.task, run.spend.tax
    scale = max(work.tokens * 1.15, tax.tokens, 1)
    by_category = _tax_by_category(run.spend)
    rows = [
        Bar("work", {"task": work.tokens / scale}, tokens(work), "100%"),
        Bar(
            _with_verification("tax", whole_score(run)),
            _widths(by_category, scale),
            tokens(tax),
            tax_rate(run),
        ),
    ]
    legend = [Category.TASK, *(category for category, count in by_category.items() if count)]
    return Bars("Work against tax", rows, work.tokens / scale or None, legend)


def tax_parts(run: Run) -> list[Bars]:
    updates = [row for row in tax_by_update(run) if row.spend.tokens]
    by_update = _bars("Tax by update", updates)
    if len(updates) > _MOST_BARS:
        by_update = _bars("The most expensive updates", most_expensive_first(updates)[:_MOST_BARS])
    return [
        _bars("What the tax bought", tax_by_payoff(run)),
        by_update,
        _bars("Most expensive spend that no later task used", unused_artifacts(run, _MOST_BARS)),
    ]


def _bars(title: str, rows: Sequence[TaxRow[Any]]) -> Bars:
    most = max((row.spend.tokens for row in rows), default=0)
    bars = [
        Bar(row.name, _widths(_tax_by_category(row.spend), most), row.tokens, row.remark or row.share)
        for row in rows
    ]
    return Bars(title, bars)


def tax_rates(runs: Sequence[Run]) -> list[Bars]:
    """One chart for each setting, all to one scale."""
    settings = tax_bars(runs)
    scale = max([1.15, *(sum(bar.rates.values()) for bars in settings.values() for bar in bars)])
    charts = []
    for setting, bars in settings.items():
        rows = [
            Bar(
                " · ".join(filter(None, [bar.label, bar.verification])),
                _widths(bar.rates, scale),
                bar.rate,
                f"solved {SCORE['solved'].text(bar.score)}",
            )
            for bar in bars
        ]
        legend = [category for category in TAX_CATEGORIES if any(category in row.parts for row in rows)]
        title = "The tax: tokens spent on improving, in % of those spent on the work"
        charts.append(Bars(f"{title} · {setting}" if len(settings) > 1 else title, rows, 1 / scale, legend))
    return charts
