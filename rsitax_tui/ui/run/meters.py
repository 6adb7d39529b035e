"""The tax against the 100% line, with its dollars, the budget and the forecast."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from textual.content import Content

from rsitax_tui.core.categories import TAX_CATEGORIES, Category
from rsitax_tui.core.figures import UNDEFINED, dollars, duration, percent, short_count
from rsitax_tui.journal.events import Spend
from rsitax_tui.ledger.cost import is_measured, split_of
from rsitax_tui.ledger.forecast import Range, forecast
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import whole_score
from rsitax_tui.reports.wording import about, cost, share_of_tax, signed, tax_rate, tokens
from rsitax_tui.ui.run.baselines import Baselines
from rsitax_tui.ui.run.panes import Pane, ToCalls
from rsitax_tui.ui.run.playback import Playback
from rsitax_tui.ui.symbols import colour, glyph
from rsitax_tui.ui.widgets.meter import rate_bar, tax_bar, work_bar
from rsitax_tui.ui.widgets.rows import Row
from rsitax_tui.ui.widgets.text import MUTED, WARNING, Piece, cell, joined


class Meters(Pane):
    def __init__(self, playback: Playback, baselines: Baselines) -> None:
        super().__init__("meters")
        self._playback, self._baselines = playback, baselines

    def redraw(self, *, by_category: bool, with_forecast: bool = False) -> None:
        """`by_category` gives each kind of tax a bar of its own, in place of the legend."""
        run = self._playback.run
        spend, meter = run.spend, partial(_meter, run, by_category)
        taxed, work = spend.all_tax, ToCalls("Work", spend.only(Category.TASK))
        rows = [meter(("work", "bold"), _figures(spend.task), partial(work_bar, spend), work)]
        if carrying := _carrying(run, self._baselines.current):
            figures, share = carrying
            bar = partial(rate_bar, {Category.TASK: 1}, max(share, 0))
            rows.append(meter(" carrying", figures, bar, ToCalls("Work, with its carrying", work.spend)))
        figures = _figures(spend.tax, tax_rate(run), "of work")
        rows.append(meter(("tax", "bold"), figures, partial(tax_bar, spend), ToCalls("Tax", taxed)))
        for category in _categories(run) if by_category else ():
            name = Content.assemble(" ", (category.label, colour(category)), _pointer(run, category))
            figures = _figures(
                spend.by_category[category], share_of_tax(whole_score(run), category), "of tax"
            )
            link = ToCalls(category.title(), taxed.only(category))
            rows.append(meter(name, figures, partial(tax_bar, spend, only=category), link))
        if not by_category and _categories(run):
            rows.append(Row(partial(_legend, run)))
        if with_forecast and self._playback.whole.status != "finished":
            rows.append(Row(partial(_forecast_line, self._playback.whole)))
        self.styles.height = len(rows) + 2
        self.set_titles(joined(["Tokens", _headline(run)]), _totals(run))
        self.show(rows)


class _Figures(NamedTuple):
    tokens: str
    dollars: str
    share: str = ""
    unit: str = ""
    """What the share is of."""


def _figures(spend: Spend, share: str = "", unit: str = "") -> _Figures:
    return _Figures(tokens(spend), cost(spend), share, "" if share in ("", UNDEFINED) else unit)


def _carrying(run: Run, baseline: Run | None) -> tuple[_Figures, float] | None:
    """With its share of the work. It is negative for a harness that was edited to say less."""
    split = split_of(run, baseline)
    if not split.tokens.carry:
        return None
    rough = run.spend.task.estimated or not is_measured(run, baseline)

    def written(amount: float, write: Callable[[float], str]) -> str:
        return signed(amount, write, rough) if amount < 0 else about(write(amount), rough)

    share, usd = split.tokens.carry / run.spend.task.tokens, split.usd
    in_dollars = written(usd.carry, dollars) if usd else ""
    return _Figures(
        written(split.tokens.carry, short_count), in_dollars, written(share, percent), "of work"
    ), share


def _categories(run: Run) -> list[Category]:
    spent, spending = run.spend.by_category, run.spending
    return [category for category in TAX_CATEGORIES if spent[category].tokens or category in spending]


def _pointer(run: Run, category: Category) -> str:
    return " ◂" if run.status == "running" and category in run.spending else "  "


def _meter(
    run: Run, roomy: bool, name: Piece, figures: _Figures, bar: Callable[[int], Content], link: ToCalls
) -> Row:
    share = cell((figures.share, "bold"), 7, right=True) + cell((f" {figures.unit}", MUTED), 8)
    start = Content.assemble(
        cell(name, 10),
        cell(figures.tokens, 7, right=True),
        cell((figures.dollars, MUTED), 10, right=True) if run.usd is not None else "",
        share if roomy else "",
        "  ",
    )
    return Row(lambda width: start + bar(max(width - len(start), 6)), link.title, link)


def _legend(run: Run, width: int) -> Content:
    parts = run.spend.by_category

    def entry(category: Category, with_cost: bool) -> Content:
        usd = f" {cost(parts[category])}" if with_cost and parts[category].tokens else ""
        text = f" {category.label} {tokens(parts[category])}"
        return Content.assemble(glyph(category), text, (usd, MUTED), (_pointer(run, category), "bold"))

    for with_cost in (run.usd is not None, False):
        legend = joined((entry(category, with_cost) for category in _categories(run)), " ").rstrip()
        if legend.cell_length <= width:
            break
    return legend


def _headline(run: Run) -> str:
    rate = run.tax_rate or 0
    return f"improving costs {rate:.1f}× the work" if rate >= 1 else ""


def _totals(run: Run) -> Content:
    spec, own, total = run.spec, run.own, run.spend.total
    budgets = [
        f"{tokens(own)} / {short_count(spec.token_cap)}" if spec.token_cap else "",
        f"{cost(own)} / {dollars(spec.usd_cap)}" if spec.usd_cap else "",
    ]
    return joined(
        [
            f"~{short_count(total.estimated)} estimated" if total.estimated else "",
            f"{tokens(abandoned)} cut short" if (abandoned := run.spend.abandoned).tokens else "",
            f"{tokens(run.inherited)} inherited" if run.fork else "",
            f"{percent(total.cached / total.input)} of input cached" if total.input and _caches(run) else "",
            f"budget {joined(budgets)}" if any(budgets) else f"total {tokens(total)}",
            "" if spec.usd_cap or (run.usd is None and run.simulated) else _total_cost(run),
        ]
    )


def _caches(run: Run) -> bool:
    return bool(run.spend.total.cached) or run.started.models["agent"].caches


def _total_cost(run: Run) -> str:
    return dollars(None) if run.usd is None else cost(run.spend.total)


def _forecast_line(run: Run, width: int) -> Content:
    ahead = forecast(run)
    if ahead is None:
        return Content.styled("A forecast follows the first task.", MUTED)
    parts = [
        Content.assemble(
            ("forecast at least " if ahead.open_ended else "forecast ", MUTED),
            _span(ahead.tokens, short_count),
        ),
        ("past the budget", WARNING) if ahead.over_budget else None,
        f"tax {_span(ahead.tax_rate, percent)} of work" if ahead.tax.high else None,
        _span(ahead.usd, dollars) if ahead.usd else None,
        f"{_span(ahead.seconds_left, duration)} left" if ahead.seconds_left else None,
    ]
    while len(parts) > 1 and joined(parts).cell_length > width:
        parts.pop()
    return joined(parts)


def _span(figure: Range, written: Callable[[float], str]) -> str:
    return "–".join(dict.fromkeys([written(figure.low), written(figure.high)]))
