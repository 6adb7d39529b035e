"""One line on a finished race of several methods: which did best, and whether its lead is certain."""

from collections.abc import Sequence

from textual.content import Content

from rsitax_tui.core.figures import counted
from rsitax_tui.ledger.comparison import Comparison, Standing, standing_of
from rsitax_tui.ui.widgets.text import label


def finding(comparisons: Sequence[Comparison]) -> Content:
    """Empty where the verdict says it all, as of two runs, and in a sweep, whose seeds may each differ."""
    if len(comparisons) > 1 or any(lane.status != "finished" for lane in comparisons[0].lanes):
        return Content()
    standing = standing_of(comparisons[0])
    if standing is None or len(standing.others) < 2:
        return Content()
    if len(standing.tied) == len(standing.others):
        return label("No method solved more than another.", "bold")
    if tied := standing.tied:
        others = tied[0].label if len(tied) == 1 else counted(len(tied), "other")
        return label(f"{standing.best.label} and {others} solved the most.", "bold")
    return label(f"{standing.best.label} solved the most", "bold") + label(_certainty(standing))


def _certainty(standing: Standing) -> str:
    beaten = standing.beaten()
    close = [lane for lane in standing.others if not any(lane is other for other in beaten)]
    if not close:
        return ", and its lead is more than luck."
    if not beaten:
        return ", but the order could change in another run."
    return f", but {close[0].label if len(close) == 1 else counted(len(close), 'other')} could be as good."
