"""What runs are likely to cost, in words: a table for a dry run, and a line for the launcher."""

import textwrap
from collections.abc import Callable, Sequence

from rsitax_tui.core.figures import counted, dollars, short_count
from rsitax_tui.core.text import one_line
from rsitax_tui.ledger.expectation import (
    FROM_RUNS,
    METHODS,
    Expectation,
    PlannedRun,
    Precedent,
    expect,
    together,
)
from rsitax_tui.ledger.forecast import Range
from rsitax_tui.reports.tables import Table, text_table

_WIDTH = 78


def cost_line(runs: Sequence[PlannedRun], precedents: Sequence[Precedent], parallel: int | None) -> str:
    whole = together([expect(run, precedents) for run in runs], parallel)
    parts = [f"{_span(whole.tokens, _tokens)} tokens"]
    if not any(run.simulated for run in runs):
        # How long the simulation takes on screen depends on its pace.
        parts += [_span(whole.usd, _dollars) if whole.usd else dollars(None), _span(whole.seconds, _time)]
    return f"{', '.join(parts).replace(' to ', '–')} ({whole.work_basis})"


def cost_table(
    runs: Sequence[PlannedRun],
    precedents: Sequence[Precedent],
    parallel: int | None,
    max_tokens: int | None,
    max_usd: float | None,
) -> str:
    """The runs of one method share a row."""
    expected = [(run, expect(run, precedents)) for run in runs]
    whole = together([each for _, each in expected], parallel)
    rows = []
    for label in dict.fromkeys(run.label for run in runs):
        own = [(run, each) for run, each in expected if run.label == label]
        rows.append(_row(label, [run for run, _ in own], together([each for _, each in own], parallel)))
    if len(rows) > 1:
        rows.append(_row("Together", runs, whole))
    table = Table(
        f"Expected cost of {counted(len(runs), 'run')}",
        ["Method", "Tasks>", "Tokens>", "Dollars>", "Time>"],
        rows,
        simulated=all(run.simulated for run in runs),
    )
    usd = f" and {_dollars(whole.usd.likely)}" if whole.usd else ""
    likely = f"{_tokens(whole.tokens.likely)} tokens{usd}"
    sentences = [
        f"The likeliest cost is about {likely}, in {_time(whole.seconds.likely)}.",
        *_budget_warning(whole.tokens, max_tokens, lambda cap: f"{short_count(cap)} tokens"),
        *_budget_warning(whole.usd, max_usd, dollars),
        *(_naming_methods(sentence, expected) for sentence in whole.rests_on),
    ]
    if whole.work_basis != FROM_RUNS:
        sentences.append("For a narrower range, run a few tasks first with --limit 8.")
    return "\n".join([text_table(table), "", *(textwrap.fill(one_line(text), _WIDTH) for text in sentences)])


def _naming_methods(sentence: str, expected: Sequence[tuple[PlannedRun, Expectation]]) -> str:
    *others, last = dict.fromkeys(run.label for run, cost in expected if sentence in cost.rests_on)
    return sentence.replace(METHODS, " and ".join(filter(None, [", ".join(others), last])))


def _row(label: str, runs: Sequence[PlannedRun], cost: Expectation) -> list[str]:
    usd = _span(cost.usd, _dollars) if cost.usd else "" if runs[0].simulated else dollars(None)
    tasks = f"{sum(run.tasks for run in runs):,}"
    return [label, tasks, _span(cost.tokens, _tokens), usd, _span(cost.seconds, _time)]


def _budget_warning(cost: Range | None, cap: float | None, spell: Callable[[float], str]) -> list[str]:
    if cost is None or cap is None or cost.high <= cap:
        return []
    return [f"The budget of {spell(cap)} {'would probably' if cost.likely > cap else 'might'} stop it early."]


def _span(figure: Range, spell: Callable[[float], str]) -> str:
    return " to ".join(dict.fromkeys([spell(figure.low), spell(figure.high)]))


def _rounded(value: float) -> float:
    """More digits would promise more than a range like this knows."""
    return float(f"{value:.2g}")


def _tokens(count: float) -> str:
    return short_count(_rounded(count))


def _dollars(usd: float) -> str:
    if usd >= 10:
        return f"${_rounded(usd):,.0f}"
    return f"${_rounded(usd):.2f}" if usd >= 0.01 else dollars(_rounded(usd))


def _time(seconds: float) -> str:
    for size, unit in ((86_400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 1.5 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"
