"""A run on one line: a mark for each task and update, in stream order."""

from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

from textual.content import Content

from rsitax_tui.core.place import Place
from rsitax_tui.ledger.parts import Task, Update
from rsitax_tui.ledger.run import Run
from rsitax_tui.ui.symbols import CHANGED, ERROR, FAILED, NOW, SOLVED, UNCHANGED, WAITING
from rsitax_tui.ui.widgets.text import BAD, FAINT, GOOD, MUTED, WARNING

_ALIGNED_GROUP = 4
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


def has_begun(item: Task | Update) -> bool:
    return item.status != "waiting" or bool(item.spend.steps)


def mark(item: Task | Update) -> Content:
    return Content.styled(*MARKS[item.status])


@dataclass(frozen=True)
class DrawnStrip:
    line: Content
    items: list[Task | Update | None]
    """What each cell of the line stands for."""


def strip_of(run: Run, width: int, playhead: Place | None = None, *, aligned: bool = False) -> DrawnStrip:
    """A stream too long for the width is cut around the playhead, or else around the newest work.

    With `aligned`, a task has the same column in every run, however often its method updates.
    """
    cells = _aligned_cells(run) if aligned else _cells(run)
    items = [None if isinstance(cell, str) else cell for cell in cells]
    begun = [index for index, item in enumerate(items) if item and has_begun(item)]
    at = next((index for index in begun if (item := items[index]) and item.place == playhead), None)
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
    for item in run.timeline:
        if isinstance(item, Task):
            if chain not in (None, item.chain):
                cells += " │ "
                in_window = 0
            elif in_window == run.spec.window:
                cells += " "
                in_window = 0
            chain, in_window = item.chain, in_window + 1
        cells.append(item)
    return cells


def _aligned_cells(run: Run) -> list[Task | Update | str]:
    """After every few tasks, one cell stands for their updates: one under way, or else one that changed."""
    following = {update.after: update for update in run.updates if has_begun(update)}
    cells: list[Task | Update | str] = []
    for _, chain in groupby(run.tasks, attrgetter("chain")):
        tasks = list(chain)
        cells += "│ " if cells else ""
        for start in range(0, len(tasks), _ALIGNED_GROUP):
            group = tasks[start : start + _ALIGNED_GROUP]
            updates = [following[task.position] for task in group if task.position in following]
            updates.sort(key=lambda update: (update.status == "running", update.changed))
            cells += [*group, updates[-1] if updates else " ", " "]
    return cells[:-1] if cells[-2] != " " else cells[:-2]


def _drawn(cell: Task | Update | str, playhead: Place | None, *, active: bool) -> tuple[str, str]:
    if isinstance(cell, str):
        return cell, MUTED
    status = cell.status if active or cell.status != "running" else "interrupted"
    glyph, style = (" ", "") if isinstance(cell, Update) and status == "waiting" else MARKS[status]
    place = cell.place
    if playhead is None or place < playhead:
        return glyph, style
    return glyph, f"{style} reverse" if place == playhead else FAINT
