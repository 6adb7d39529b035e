"""The tax rate after each task, as columns under the 100% line."""

from collections.abc import Sequence

from textual.content import Content

from rsitax_tui.core.figures import percent
from rsitax_tui.ledger.curves import Point
from rsitax_tui.ui.widgets.text import FAINT, MUTED, cell, spread

_EIGHTHS = " ▁▂▃▄▅▆▇█"
_AXIS_WIDTH = 7


def rate_chart(points: Sequence[Point], tasks: int, height: int, width: int) -> list[Content]:
    """The width stands for all `tasks`, so the chart grows to the right and nothing in it moves."""
    rows, columns = max(height - 1, 2), max(width - _AXIS_WIDTH, 1)
    rates = [point.tax_rate or 0 for point in points]
    top = max(rates, default=0) or 1
    # A column that stands for several tasks shows the last of them.
    reached = [-(-(column + 1) * tasks // columns) for column in range(columns)]
    heights = [_eighths(rates[n - 1], top, rows) if n <= len(rates) else 0 for n in reached]
    line_row = min(int(rows / top), rows - 1) if top >= 1 else None
    lines = []
    for row in reversed(range(rows)):
        name = "100%" if row == line_row else percent(top) if row == rows - 1 else "0" * (row == 0)
        cells = (_cell(eighths - 8 * row, on_line=row == line_row) for eighths in heights)
        axis = cell((name, "bold" if row == line_row else MUTED), _AXIS_WIDTH - 1, right=True)
        lines.append(Content.assemble(axis, ("┤" if name else "│", FAINT), *cells).simplify())
    return [*lines, spread(" " * _AXIS_WIDTH + "task 1", str(tasks), width).stylize(MUTED)]


def _eighths(rate: float, top: float, rows: int) -> int:
    return max(round(8 * rows * rate / top), 1) if rate else 0


def _cell(eighths: int, *, on_line: bool) -> tuple[str, str]:
    if on_line and not 0 < eighths < 8:
        return "╌", "$background on $primary" if eighths >= 8 else "$foreground"
    return _EIGHTHS[min(max(eighths, 0), 8)], "$primary"
