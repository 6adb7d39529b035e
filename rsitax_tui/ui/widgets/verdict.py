"""A verdict as the rows of a pane, the same in Compare and in Tax."""

from collections.abc import Iterator, Sequence
from functools import partial

from textual.content import Content

from rsitax_tui.reports.verdicts import CostRow, VerdictText
from rsitax_tui.ui.widgets.rows import Row
from rsitax_tui.ui.widgets.text import BAD, GOOD, MUTED, WARNING, cell, label, spread

_STYLES = {"good": GOOD, "bad": BAD, "unsure": WARNING}


def answer(text: VerdictText) -> Content:
    return Content.styled(text.answer, f"bold {_STYLES[text.tone]}")


def verdict_rows(text: VerdictText) -> Iterator[Row]:
    # The cursor rests on the answer, so that the pane opens at its top.
    yield Row(answer(text), "verdict")
    yield Row(label(text.reasons))
    yield from (Row(label(line)) for line in text.work)
    yield from (Row(label(warning, WARNING)) for warning in text.warnings)
    if text.verdict.tasks:
        yield Row(Content())
        yield from cost_table("extra spend", text.costs)
    if details := text.details:
        yield from (Row(Content()), Row(label(" ".join(details), MUTED)))


def cost_table(title: str, costs: Sequence[CostRow]) -> Iterator[Row]:
    def line(row: CostRow, style: str, width: int) -> Content:
        figures = (cell(figure, 10, right=True) for figure in (row.tokens, row.dollars) if figure)
        return spread(row.name, Content("").join(figures), width).stylize(style)

    header = CostRow(title, "tokens", "dollars" if costs[0].dollars else "", "")
    yield Row(partial(line, header, MUTED))
    yield from (Row(partial(line, row, "bold" if row is costs[-1] else "")) for row in costs)
