"""One line on a finished race of several methods: which did best, and whether its lead is certain."""

from collections.abc import Sequence

from textual.content import Content

from rsitax_tui.core.figures import counted
from rsitax_tui.ledger.comparison import Comparison, Lane, Standing, standing_of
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
    # An oracle may have solved more, but it is no method.
    has_oracle = any(lane.run and lane.run.is_oracle for lane in comparisons[0].lanes)
    best = f"Of the methods, {standing.best.label}" if has_oracle else standing.best.label
    if standing.tied:
        return label(f"{best} and {_named(standing.tied)} solved the most.", "bold")
    return label(f"{best} solved the most", "bold") + label(_certainty(standing))


def _certainty(standing: Standing) -> str:
    beaten = standing.beaten()
    close = [lane for lane in standing.others if not any(lane is other for other in beaten)]
    if not close:
        return ", and its lead is more than luck."
    if not beaten:
        return ", but another run could differ."
    return f", but {_named(close)} could be as good."


def _named(lanes: Sequence[Lane]) -> str:
    return lanes[0].label if len(lanes) == 1 else counted(len(lanes), "other")
