"""Bars of tokens, filled with each category's glyph."""

from collections.abc import Mapping

from textual.content import Content

from rsitax_tui.core.categories import TAX_CATEGORIES, Category
from rsitax_tui.ledger.steps import Tally
from rsitax_tui.reports.wording import tokens
from rsitax_tui.ui.symbols import colour, glyph
from rsitax_tui.ui.widgets.text import FAINT, MUTED, joined

FULL_SCALE = 4
"""A meter ends at 400% whatever it shows, so the 100% line never moves."""
LINE = Content.styled("│", "bold")
_PARTS_OF_A_CELL = ("", "▏", "▎", "▍", "▌", "▋", "▊", "▉")


def line_at(width: int) -> int:
    """The column of the 100% line in a meter of this width."""
    return max((width - 2) // FULL_SCALE, 1)


def work_bar(spend: Tally, width: int) -> Content:
    cells = line_at(width)
    bar = glyph(Category.TASK, cells) if spend.task.tokens else Content.blank(cells)
    return Content.assemble(bar, LINE, ("100%", MUTED)).truncate(width, pad=True)


def tax_bar(spend: Tally, width: int, only: Category | None = None) -> Content:
    parts = spend.by_category
    amounts = {category: parts[category].tokens for category in ([only] if only else TAX_CATEGORIES)}
    return rate_bar(amounts, spend.rate_of(only) if only else spend.tax_rate, width)


def rate_bar(amounts: Mapping[Category, int], rate: float | None, width: int) -> Content:
    """The tax against the work, across the 100% line. Past the scale it ends in an arrow."""
    line, rate = line_at(width), rate or 0
    # A tax above the work always crosses the line.
    cells = max(min(rate, FULL_SCALE) * line, line + 1 / 8 if rate > 1 else 0)
    bar = _stacked(amounts, cells).truncate(line * FULL_SCALE, pad=True)
    overflow = ("▶", "bold") if rate > FULL_SCALE else ""
    return Content.assemble(bar[:line], LINE, bar[line:], overflow).truncate(width, pad=True)


def spend_bar(spend: Tally, most: int, width: int) -> Content:
    """Every category of `spend`, on a scale where `most` tokens fill the width."""
    amounts = {category: part.tokens for category, part in spend.by_category.items()}
    return _stacked(amounts, width * spend.tokens / max(most, 1)).truncate(width, pad=True)


def gauge(fraction: float | None, width: int, style: str = "$primary") -> Content:
    """The part that is left is a thinner line, so it reads without colour."""
    halves = min(max(round(2 * fraction * width), 1), 2 * width) if fraction else 0
    filled = "━" * (halves // 2) + "╸" * (halves % 2)
    return Content.assemble((filled, style), ("─" * (width - len(filled)), FAINT))


def breakdown(spend: Tally) -> Content:
    """Each category that has any of `spend`: its glyph, its name and its tokens."""
    parts = spend.by_category.items()
    named = (glyph(category) + f" {category.label} {tokens(part)}" for category, part in parts if part.tokens)
    return joined(named, "  ")


def _stacked(amounts: Mapping[Category, int], length: float) -> Content:
    """`length` cells long, to an eighth of a cell, which is also the least that any spend gets.

    Each cell goes to the category that is furthest below its share, so a small one may get none.
    """
    if not (total := sum(amounts.values())):
        return Content()
    whole, eighths = divmod(max(round(8 * length), 1), 8)
    cells = {category: 0 for category, amount in amounts.items() if amount}
    for _ in range(whole):
        cells[max(cells, key=lambda category: amounts[category] * length / total - cells[category])] += 1
    last = next((category for category in reversed(cells) if cells[category]), None)
    end = Content.styled(_PARTS_OF_A_CELL[eighths], colour(last or max(cells, key=amounts.__getitem__)))
    return Content("").join(glyph(category, count) for category, count in cells.items()) + end
