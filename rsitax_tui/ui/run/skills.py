"""Each skill of a run, with how often it was opened and what listing it cost."""

from textual.content import Content

from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.skills import SkillUse, skill_uses
from rsitax_tui.ledger.steps import Tally
from rsitax_tui.reports.own_files import listing_cost
from rsitax_tui.ui.run.panes import BLANK, ToCalls, heading, pair
from rsitax_tui.ui.widgets.rows import Row
from rsitax_tui.ui.widgets.text import MUTED, WARNING, cell, label

_OPENED_WIDTH, _LISTING_WIDTH = 14, 12


def skill_rows(run: Run) -> list[Row]:
    """Over the whole run. A skill's row leads to the tasks that opened it."""
    if not (uses := skill_uses(run)):
        return []
    columns = "opened in".rjust(_OPENED_WIDTH) + "listing".rjust(_LISTING_WIDTH)
    return [BLANK, heading("Skills", (columns, MUTED)), *map(_row, uses)]


def _row(use: SkillUse) -> Row:
    opened = Content.styled(f"{len(use.opened)} of {len(use.given)}", "" if use.opened else WARNING)
    listing = Content.styled(listing_cost(use), MUTED if use.listed else WARNING)
    figures = cell(opened, _OPENED_WIDTH, right=True) + cell(listing, _LISTING_WIDTH, right=True)
    calls = Tally(step for task in use.opened for step in task.spend.steps)
    link = ToCalls(f"tasks that opened {use.name}", calls) if use.opened else None
    return pair(label(use.name), figures, ("skill", use.name), link)
