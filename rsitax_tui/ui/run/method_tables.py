"""The tables that a method shows, such as its pool of candidates."""

from collections.abc import Iterator, Sequence
from functools import partial

from textual.content import Content

from rsitax_tui.journal.events import TableShown
from rsitax_tui.reports.wording import readable
from rsitax_tui.ui.labels import fact
from rsitax_tui.ui.widgets.rows import Row
from rsitax_tui.ui.widgets.text import MUTED, cell, label

_GAP = "  "
_LEAST_WIDTH = 4
_MOST_WIDTH = 200


def table_rows(table: TableShown) -> Iterator[Row]:
    """The title heads the first column."""
    names = list(dict.fromkeys(name for row in table.rows for name in row))
    if names:
        titles = [label(table.title[:1].upper() + table.title[1:], "bold")]
        titles += [label(readable(name), MUTED) for name in names[1:]]
        lines = [titles, *([label(fact(name, row.get(name))) for name in names] for row in table.rows)]
        widths = [
            min(max(each.cell_length for each in column), _MOST_WIDTH) for column in zip(*lines, strict=True)
        ]
        numeric = [not any(isinstance(row.get(name), str) for row in table.rows) for name in names]
        yield from (Row(partial(_table_line, line, widths, numeric)) for line in lines)


def _table_line(
    cells: Sequence[Content], widths: Sequence[int], numeric: Sequence[bool], room: int
) -> Content:
    fitted = list(widths)
    while sum(fitted) + len(_GAP) * (len(fitted) - 1) > room and max(fitted) > _LEAST_WIDTH:
        fitted[fitted.index(max(fitted))] -= 1
    return Content(_GAP).join(
        cell(each, width, right=right) for each, width, right in zip(cells, fitted, numeric, strict=True)
    )
