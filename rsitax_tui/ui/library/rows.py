"""A run in the library: its line, which keeps its figures so that the run can be freed, and its preview."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

from textual.content import Content

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import UNDEFINED, counted, duration
from rsitax_tui.core.options import SIMULATED
from rsitax_tui.core.text import one_line
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import Score, summed, whole_score
from rsitax_tui.reports.rows import unused_tax
from rsitax_tui.reports.run_columns import IN_LIBRARY
from rsitax_tui.reports.wording import tokens
from rsitax_tui.ui.labels import name_of, status_of
from rsitax_tui.ui.symbols import SIM, tick
from rsitax_tui.ui.widgets.meter import breakdown, tax_bar, work_bar
from rsitax_tui.ui.widgets.strip import strip_of
from rsitax_tui.ui.widgets.text import BAD, MUTED, WARNING, Piece, cell, joined, label, spread

_WIDE = 104
_USUAL_WIDTH = 9
_NO_SCORE = summed([])


@dataclass(frozen=True)
class ListedRun:
    path: Path
    name: str
    status: Content
    problem: str = ""
    """Why the file cannot be read. The fields below are then empty."""
    given_name: str = ""
    started_at: float = 0
    stream: str = ""
    backbone: str = ""
    simulated: bool = False
    seed: str = ""
    score: Score = _NO_SCORE
    active: bool = False
    finished: bool = False

    def fits(self, query: str) -> bool:
        words = (
            f"{self.name} {self.stream} {self.backbone} {self.status.plain} {self.path.stem} seed={self.seed}"
        )
        return all(word in words.lower() for word in query.lower().split())


def listed(path: Path, run: Run | InputError) -> ListedRun:
    if isinstance(run, InputError):
        return ListedRun(path, one_line(path.name), Content.styled("! unreadable", BAD), str(run))
    return ListedRun(
        path,
        name_of(run),
        status_of(run),
        given_name=one_line(run.name or ""),
        started_at=run.started_at,
        stream=one_line(run.stream),
        backbone=one_line(run.solver),
        simulated=run.simulated,
        seed=str(run.spec.seed),
        score=whole_score(run),
        active=run.active,
        finished=run.status == "finished",
    )


ORDERS: dict[str, Callable[[ListedRun], tuple[float, str]]] = {
    "newest": lambda run: (-run.started_at, run.name),
    "method": lambda run: (0, run.name.lower()),
    "accuracy": lambda run: (-(run.score.accuracy or 0), ""),
    "tokens": lambda run: (-run.score.total, ""),
    "tax": lambda run: (-(run.score.tax_rate or 0), ""),
}


def header(width: int) -> Content:
    titles = {column.key: column.title for column in IN_LIBRARY}
    return _columns(width, titles, "", "", "when", "method", "stream", "backbone", "seed", "status")


def run_line(run: ListedRun, marked: bool, width: int) -> Content:
    figures = IN_LIBRARY.texts(run.score)
    if run.problem:
        return _columns(
            width, dict.fromkeys(figures, ""), "", "", "", label(run.name), "", "", "", run.status
        )
    styles = {"usd": MUTED if run.score.usd is None else "", "tax_rate": "bold"}
    return _columns(
        width,
        {key: (text, styles.get(key, "")) for key, text in figures.items()},
        tick(marked),
        SIM if run.simulated else "",
        (_when(run.started_at), MUTED),
        (run.name, "bold"),
        run.stream,
        "" if run.backbone == SIMULATED else run.backbone,
        (run.seed, MUTED),
        run.status,
    )


def _columns(width: int, figures: Mapping[str, Piece], *pieces: Piece) -> Content:
    mark, simulated, when, name, stream, backbone, seed, status = pieces
    wide = width >= _WIDE
    widths = {"solved": 8, "total": 9 if wide else 7, "usd": 10 if wide else 0, "tax_rate": 6}
    cells = [cell(piece, widths.get(key, _USUAL_WIDTH), right=True) for key, piece in figures.items()]
    names = (name, stream, backbone) if wide else (name, stream)
    share = (width - (43 if wide else 25) - sum(each.cell_length for each in cells)) // len(names)
    return Content.assemble(
        cell(mark, 4),
        cell(when, 12 if wide else 0),
        *(cell(piece, max(share, 6) - 1) + " " for piece in names),
        cell(simulated, 3),
        cell(seed, 6 if wide else 0, right=True),
        *cells,
        "  ",
        status,
    )


def _when(at: float) -> str:
    try:
        moment = datetime.fromtimestamp(at)
    except (OverflowError, OSError, ValueError):
        return UNDEFINED
    days = (date.today() - moment.date()).days
    return moment.strftime("%H:%M" if days == 0 else "%a %H:%M" if 0 < days < 7 else "%Y-%m-%d")


def preview(run: Run, width: int) -> Content:
    bar = max(width - 14, 8)
    changes = sum(update.changed for update in run.updates)
    unused = unused_tax(run)
    facts = [
        f"{run.done} of {counted(len(run.tasks), 'task')} in {duration(run.elapsed_s())}",
        run.updates and f"{changes} of {counted(len(run.updates), 'update')} changed the state",
        unused and f"{unused} of the tax unused" + ("" if run.status == "finished" else " so far"),
    ]
    lines = [
        strip_of(run, width).line,
        joined(fact or None for fact in facts),
        label(run.reason, WARNING),
        Content.assemble(
            ("work ", MUTED), work_bar(run.spend, bar), cell(tokens(run.spend.task), 9, right=True)
        ),
        Content.assemble(
            ("tax  ", MUTED), tax_bar(run.spend, bar), cell(tokens(run.spend.tax), 9, right=True)
        ),
        spread(breakdown(run.spend), label(run.id, MUTED), width),
    ]
    return Content("\n").join(line.truncate(width, ellipsis=True) for line in lines)
