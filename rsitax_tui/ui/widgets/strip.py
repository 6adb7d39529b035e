"""A run on one line: a mark for each task and update, in stream order."""

from dataclasses import dataclass

from textual.content import Content

from rsitax_tui.ledger.parts import Task, Update
from rsitax_tui.ledger.run import Run
from rsitax_tui.ui.symbols import CHANGED, ERROR, FAILED, NOW, SOLVED, UNCHANGED, WAITING
from rsitax_tui.ui.widgets.text import BAD, FAINT, GOOD, MUTED, WARNING

MARKS = {
    "solved": (SOLVED, GOOD),
    "failed": (FAILED, BAD),
    "error": (ERROR, f"bold {WARNING}"),
    "changed": (CHANGED, "$primary"),
    "unchanged": (UNCHANGED, MUTED),
    "skipped": (UNCHANGED, FAINT),
    "running": (NOW, "bold"),
    "waiting": (WAITING, MUTED),
    "interrupted": ("×", MUTED),
}


def place_of(stop: Task | Update) -> int:
    """Its order along the stream, as in `Step.place`. The same in a run and in that run rewound."""
    return 2 * stop.position if isinstance(stop, Task) else 2 * stop.after + 1


def has_begun(stop: Task | Update) -> bool:
    return stop.status != "waiting" or bool(stop.spend.steps)


def mark(stop: Task | Update) -> Content:
    return Content.styled(*MARKS[stop.status])


@dataclass(frozen=True)
class DrawnStrip:
    line: Content
    stops: list[Task | Update | None]
    """What each cell of the line stands for."""


def strip_of(run: Run, width: int, playhead: int | None = None) -> DrawnStrip:
    """A stream too long for the width is cut around the playhead, or else around the newest work."""
    cells = _cells(run)
    stops = [None if isinstance(cell, str) else cell for cell in cells]
    begun = [index for index, stop in enumerate(stops) if stop and has_begun(stop)]
    at = next((index for index in begun if (stop := stops[index]) and place_of(stop) == playhead), None)
    centre = at if at is not None else max(begun, default=0)
    start = max(min(centre - width * 2 // 3, len(cells) - width), 0)
    shown = cells[start : start + width]
    if start and shown:
        shown[0] = "‹"
    if start + width < len(cells) and shown:
        shown[-1] = "›"
    line = Content.assemble(*(_drawn(cell, playhead, active=run.active) for cell in shown))
    return DrawnStrip(line, [None if isinstance(cell, str) else cell for cell in shown])


def _cells(run: Run) -> list[Task | Update | str]:
    cells: list[Task | Update | str] = []
    chain, in_window = None, 0
    for stop in run.timeline:
        if isinstance(stop, Task):
            if chain not in (None, stop.chain):
                cells += " │ "
                in_window = 0
            elif in_window == run.spec.window:
                cells += " "
                in_window = 0
            chain, in_window = stop.chain, in_window + 1
        cells.append(stop)
    return cells


def _drawn(cell: Task | Update | str, playhead: int | None, *, active: bool) -> tuple[str, str]:
    if isinstance(cell, str):
        return cell, MUTED
    status = cell.status if active or cell.status != "running" else "interrupted"
    glyph, style = (" ", "") if isinstance(cell, Update) and status == "waiting" else MARKS[status]
    place = place_of(cell)
    if playhead is None or place < playhead:
        return glyph, style
    return glyph, f"{style} reverse" if place == playhead else FAINT
