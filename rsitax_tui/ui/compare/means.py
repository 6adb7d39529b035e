"""A sweep in one table: each method against the baseline, averaged over the settings."""

from collections.abc import Sequence

from textual.content import Content

from rsitax_tui.ledger.comparison import Lane
from rsitax_tui.ledger.grid import grids
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.study import Study
from rsitax_tui.reports.wording import mean_difference
from rsitax_tui.ui.widgets.text import MUTED, Piece, cell, label


def means(runs: Sequence[Run], lane: Lane, baseline: Lane, width: int, height: int) -> Sequence[Content]:
    grid = next((grid for grid in grids(Study(runs)) if grid.simulated == lane.simulated), None)
    if grid is None:
        return [Content(), Content.styled("  Waiting for finished runs.", MUTED)]
    reference = baseline.label if baseline.label in grid.cells else next(iter(grid.cells))
    header = _line(width, label(f"against {reference}"), "settings", "accuracy, points", "tokens saved, %")
    lines = [header.stylize(MUTED)]
    for method in grid.cells:
        if method != reference:
            mean = grid.means(method, reference)
            gain, saving = (
                mean_difference(mean.accuracy_gain),
                mean_difference(mean.token_saving, "", grid.estimated(method)),
            )
            lines.append(_line(width, label(method, "bold"), f"{mean.settings}", gain, saving))
    return lines


def _line(width: int, name: Piece, settings: str, accuracy: str, saving: str) -> Content:
    figures = (cell(text, room, right=True) for text, room in ((settings, 9), (accuracy, 18), (saving, 17)))
    return Content.assemble(" ", cell(name, min(width - 46, 32)), *figures)
