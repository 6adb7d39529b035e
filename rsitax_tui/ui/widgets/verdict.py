"""A verdict as the rows of a pane, the same in Compare and in Tax."""

from collections.abc import Iterator
from functools import partial

from textual.content import Content

from rsitax_tui.reports.verdicts import CostRow, VerdictText
from rsitax_tui.ui.widgets.rows import Row
from rsitax_tui.ui.widgets.text import BAD, GOOD, MUTED, WARNING, cell, label, spread

_STYLES = {"good": GOOD, "bad": BAD, "unsure": WARNING}


def answer(text: VerdictText) -> Content:
    doubt = " · a scripted model, so no evidence" if text.simulated and text.verdict.tasks else ""
    return Content.assemble((text.answer, f"bold {_STYLES[text.tone]}"), (doubt, MUTED))


def verdict_lines(text: VerdictText) -> list[Content]:
    """All that follows the answer."""
    return [*map(label, [*text.lines, *text.work]), *(label(warning, WARNING) for warning in text.warnings)]


def verdict_rows(text: VerdictText) -> Iterator[Row]:
    # The cursor rests on the answer, so that the pane opens at its top.
    yield Row(answer(text), "verdict")
    yield from map(Row, verdict_lines(text))


def detail_rows(text: VerdictText) -> Iterator[Row]:
    """Where the extra spend went, and what would tell more."""

    def line(row: CostRow, style: str, width: int) -> Content:
        figures = (cell(figure, 10, right=True) for figure in (row.tokens, row.dollars) if figure)
        return spread(row.name, Content("").join(figures), width).stylize(style)

    costs = text.costs
    yield Row(partial(line, CostRow("extra spend", "tokens", "dollars" if costs[0].dollars else ""), MUTED))
    yield from (Row(partial(line, row, "bold" if row is costs[-1] else "")) for row in costs)
    yield from (Row(label(advice, MUTED)) for advice in text.advice)
