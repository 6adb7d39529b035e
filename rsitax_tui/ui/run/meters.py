"""The tax against the 100% line, with its dollars, the budget and the forecast."""

from collections.abc import Callable, Sequence
from functools import partial

from textual.content import Content

from rsitax_tui.core.categories import TAX_CATEGORIES, Category
from rsitax_tui.core.figures import dollars, duration, percent, short_count
from rsitax_tui.journal.events import Spend
from rsitax_tui.ledger.cost import split_of
from rsitax_tui.ledger.forecast import Range, forecast
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import whole_score
from rsitax_tui.reports.verdicts import CostRow, cost_rows
from rsitax_tui.reports.wording import cost, tax_rate, tokens, verification
from rsitax_tui.ui.run.panes import Pane, ToCalls
from rsitax_tui.ui.run.playback import Playback
from rsitax_tui.ui.symbols import colour, glyph
from rsitax_tui.ui.widgets.meter import tax_bar, work_bar
from rsitax_tui.ui.widgets.rows import Row
from rsitax_tui.ui.widgets.text import MUTED, WARNING, Piece, cell, joined


class Meters(Pane):
    def __init__(self, playback: Playback) -> None:
        super().__init__("meters")
        self._playback = playback

    def redraw(self, *, by_category: bool, with_forecast: bool = False) -> None:
        """`by_category` gives each kind of tax a bar of its own, in place of the legend."""
        run = self._playback.run
        spend, bar = run.spend, partial(_meter, run, by_category)
        taxed = spend.all_tax
        work = ToCalls("Work", spend.only(Category.TASK))
        rows = [
            bar(("work", "bold"), partial(work_bar, spend), spend.task, "", work),
            bar(
                ("tax", "bold"),
                partial(tax_bar, spend),
                spend.tax,
                tax_rate(run),
                ToCalls("Tax", taxed),
            ),
        ]
        for category in _categories(run) if by_category else ():
            name = Content.assemble(" ", (category.title(), colour(category)), _pointer(run, category))
            link, rate = ToCalls(category.title(), taxed.only(category)), percent(spend.rate_of(category))
            rows.append(
                bar(name, partial(tax_bar, spend, only=category), spend.by_category[category], rate, link)
            )
        if not by_category:
            rows.append(Row(partial(_legend, run)))
        if not run.is_plain and (whole := split_of(run)).tokens.carry:
            rows.append(Row(partial(_whole_cost, cost_rows(whole, spend.estimated, difference=False))))
        if with_forecast and self._playback.whole.status != "finished":
            rows.append(Row(partial(_forecast_line, self._playback.whole)))
        self.styles.height = len(rows) + 2
        self.set_titles(joined(["Tokens", _headline(run), verification(whole_score(run))]), _totals(run))
        self.show(rows)


def _categories(run: Run) -> list[Category]:
    staged = {stage.category for stage in run.stages.values()}
    return [category for category in TAX_CATEGORIES if category in staged]


def _pointer(run: Run, category: Category) -> str:
    return " ◂" if run.status == "running" and category in run.spending else "  "


def _meter(
    run: Run, roomy: bool, name: Piece, bar: Callable[[int], Content], spend: Spend, rate: str, link: ToCalls
) -> Row:
    start = Content.assemble(
        cell(name, 11 if roomy else 4),
        cell(tokens(spend), 7, right=True),
        cell((cost(spend), MUTED), 10, right=True) if run.usd is not None else "",
        cell((rate, "bold"), 8, right=True) if roomy else "",
        "  ",
    )
    return Row(lambda width: start + bar(max(width - len(start), 6)), link.title, link)


def _legend(run: Run, width: int) -> Content:
    parts = run.spend.by_category
    priced = run.usd is not None

    def entry(category: Category, with_cost: bool) -> Content:
        usd = f" {cost(parts[category])}" if with_cost and parts[category].tokens else ""
        text = f" {category.label.title()} {tokens(parts[category])}"
        return Content.assemble(glyph(category), text, (usd, MUTED), (_pointer(run, category), "bold"))

    taxes = _categories(run)
    for categories, with_cost in (([Category.TASK, *taxes], priced), (taxes, priced), (taxes, False)):
        legend = joined((entry(category, with_cost) for category in categories), " ").rstrip()
        if legend.cell_length <= width:
            break
    return legend


def _whole_cost(costs: Sequence[CostRow], width: int) -> Content:
    """The work is not all the agent's own: part of it is the state, sent again with every call."""

    def entry(row: CostRow, units: int) -> Content:
        more = " ".join([figure for figure in (row.dollars,) if figure][:units])
        return Content.assemble((f"{row.name} ", MUTED), row.tokens, (f" {more}".rstrip(), MUTED))

    for units in (2, 1, 0):
        line = joined(entry(row, units) for row in costs[:-1])
        if line.cell_length <= width:
            break
    return line


def _headline(run: Run) -> str:
    rate = run.tax_rate
    if rate is None or rate < 1:
        return f"tax {tax_rate(run)} of the work" if rate else f"tax {tax_rate(run)}"
    return f"tax {tax_rate(run)}: improving costs {rate:.1f}× the work"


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
            f"cache {percent(total.cached / total.input)}" if total.input and _caches(run) else "",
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
        f"tax {_span(ahead.tax_rate, percent)}" if ahead.tax.high else None,
        _span(ahead.usd, dollars) if ahead.usd else None,
        f"{_span(ahead.seconds_left, duration)} left" if ahead.seconds_left else None,
    ]
    while len(parts) > 1 and joined(parts).cell_length > width:
        parts.pop()
    return joined(parts)


def _span(figure: Range, written: Callable[[float], str]) -> str:
    return "–".join(dict.fromkeys([written(figure.low), written(figure.high)]))
