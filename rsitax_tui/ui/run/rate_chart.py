"""The tax rate after each task, as a line against the 100% mark."""

from collections.abc import Sequence

from textual.content import Content

from rsitax_tui.core.figures import percent
from rsitax_tui.ledger.curves import Point
from rsitax_tui.ui.widgets.text import FAINT, MUTED, cell, spread

_AXIS_WIDTH = 7


def rate_chart(points: Sequence[Point], tasks: int, height: int, width: int) -> list[Content]:
    """The width stands for all `tasks`, so the line grows to the right."""
    top_row, columns = max(height - 2, 1), max(width - _AXIS_WIDTH, 1)
    rates = [point.tax_rate or 0 for point in points]
    top = max(rates, default=0) or 1
    # A column that stands for several tasks shows the last of them.
    reached = [-(-(column + 1) * tasks // columns) for column in range(columns)]
    levels = [round(top_row * rates[task - 1] / top) for task in reached if task <= len(rates)]
    mark = max(round(top_row / top), 1) if top >= 1 else None
    lines = []
    for row in range(top_row, -1, -1):
        name = "100%" if row == mark else percent(top) if row == top_row else "0" * (row == 0)
        empty = ("╌", MUTED) if row == mark else (" ", "")
        strokes = [
            _stroke(row, before, level) for before, level in zip([*levels[:1], *levels], levels, strict=False)
        ]
        cells = [(stroke, "bold $primary") if stroke else empty for stroke in strokes]
        axis = cell((name, "bold" if row == mark else MUTED), _AXIS_WIDTH - 1, right=True)
        rest = (empty[0] * (columns - len(cells)), empty[1])
        lines.append(Content.assemble(axis, ("┤" if name else "│", FAINT), *cells, rest).simplify())
    return [*lines, spread(" " * _AXIS_WIDTH + "task 1", str(tasks), width).stylize(MUTED)]


def _stroke(row: int, before: int, level: int) -> str:
    if row == level:
        return "─" if before == level else "╭" if before < level else "╰"
    if row == before:
        return "╯" if before < level else "╮"
    return "│" if min(before, level) < row < max(before, level) else ""
