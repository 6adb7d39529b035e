"""The meters and tables of the usage screen."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date, timedelta
from functools import partial

from textual.content import Content

from rsitax_tui.core.categories import Category
from rsitax_tui.core.figures import UNDEFINED, counted
from rsitax_tui.journal.events import Spend
from rsitax_tui.ledger.formulas import ratio
from rsitax_tui.reports.diffs import FileDiff
from rsitax_tui.ui.run.diffs import plain_rows
from rsitax_tui.ui.run.panes import BLANK
from rsitax_tui.ui.symbols import colour
from rsitax_tui.ui.widgets.meter import gauge, rate_bar
from rsitax_tui.ui.widgets.rows import Row
from rsitax_tui.ui.widgets.text import MUTED, WARNING, Piece, cell, joined, label
from rsitax_tui.usage import output
from rsitax_tui.usage.summary import Learnt, Split, Summary, Write

_FIGURE_WIDTH = 9
_DATE_WIDTH = 11
_tokens = partial(output.tokens, missing=UNDEFINED)


def meter_titles(summary: Summary) -> tuple[Content, Content]:
    if not summary.agents:
        return Content("Tokens"), Content()
    split = summary.split
    title = joined([f"Tax {output.rate(split)} of the work", label(", ".join(summary.agents))])
    period, total = f"{summary.first} to {summary.last}", output.cost(split.total)
    return title, joined([counted(summary.sessions, "session"), period, f"list price: {total}"])


def meter_rows(summary: Summary) -> list[Row]:
    if not summary.agents:
        return []
    split = summary.split
    meters: list[tuple[Piece, Mapping[Category, Spend | None]]] = [
        (("work", "bold"), {Category.TASK: split.task}),
        (" Carrying", {Category.TASK: split.carry}),
        (("tax", "bold"), {Category.EXPLORE: split.explore, Category.WRITE: split.write}),
        ((" Explore", colour(Category.EXPLORE)), {Category.EXPLORE: output.explored(split)}),
        ((" Write", colour(Category.WRITE)), {Category.WRITE: split.write}),
    ]
    return [Row(partial(_meter, split, name, parts)) for name, parts in meters]


def _meter(split: Split, name: Piece, parts: Mapping[Category, Spend | None], width: int) -> Content:
    known = {category: spend for category, spend in parts.items() if spend is not None}
    if not known:
        return Content.assemble(cell(name, 11), (output.NOT_RECORDED, MUTED))
    spend = sum(known.values(), Spend())
    start = Content.assemble(
        cell(name, 11),
        cell(output.tokens(spend), 7, right=True),
        cell((_cost(spend), MUTED), 12, right=True),
        cell((output.of_work(spend, split), "bold"), 8, right=True),
        "  ",
    )
    amounts = {category: part.tokens for category, part in known.items()}
    return start + rate_bar(amounts, ratio(spend.tokens, split.task.tokens), max(width - len(start), 6))


def _cost(spend: Spend | None) -> str:
    """The notes say which models have no price."""
    return UNDEFINED if spend and spend.unpriced and not spend.usd else output.cost(spend)


def _columns(figures: Sequence[Piece]) -> Content:
    """A long figure takes its room from the name."""
    cells = [Content.assemble(figure) for figure in figures]
    return Content("").join(cell(each, max(_FIGURE_WIDTH, len(each) + 1), right=True) for each in cells)


def _line(name: Piece, figures: Sequence[Piece], width: int) -> Content:
    end = _columns(figures)
    return cell(name, width - len(end)) + end


def _named(name: str, width: int) -> Content:
    """A path is told from others by its end, so its start gives way."""
    text = label(name or "unknown")
    return "…" + text[len(text) - width + 1 :] if len(text) > width > 1 else text


def _named_line(name: str, figures: Sequence[Piece], width: int) -> Content:
    return _line(_named(name, width - len(_columns(figures))), figures, width)


learnt_header = partial(_line, "skill or file", ["opened", "writing", "carrying", "cost"])


def learnt_rows(summary: Summary) -> list[Row]:
    def line(learnt: Learnt, width: int) -> Content:
        opened: Piece = ("never", WARNING) if learnt.unused else str(learnt.opened or "always")
        cost = _cost(learnt.cost if learnt.cost.tokens else None)
        figures = [opened, _tokens(learnt.writing), _tokens(learnt.listing), cost]
        return _named_line(learnt.item.name, figures, width)

    return [Row(partial(line, each), each.item, each) for each in summary.learnt]


def split_header(name: str) -> Callable[[int], Content]:
    return partial(_line, name, ["work", "carrying", "tax", "tax rate"])


def _split_figures(split: Split) -> list[Piece]:
    return [*map(_tokens, (split.task, split.carry, split.tax)), (output.rate(split), "bold")]


def project_rows(summary: Summary) -> list[Row]:
    return [
        Row(partial(_named_line, folder, _split_figures(split)), folder, folder)
        for folder, split in summary.projects.items()
    ]


def week_rows(summary: Summary) -> list[Row]:
    """The newest first, each with a bar of its tax against the largest."""
    most = max((split.tax.tokens for split in summary.weeks.values()), default=0)

    def line(monday: date, split: Split, width: int) -> Content:
        figures = _split_figures(split)
        room = width - _DATE_WIDTH - _FIGURE_WIDTH * len(figures)
        bar = gauge(ratio(split.tax.tokens, most), max(room, 1), colour(Category.WRITE))
        return _line(cell(str(monday), _DATE_WIDTH) + bar, figures, width)

    return [
        Row(partial(line, monday, split), monday, monday) for monday, split in reversed(summary.weeks.items())
    ]


def writes_of(summary: Summary, subject: Learnt | date | str) -> list[Write]:
    """Those to a skill or file, those of a week, or those of a project."""
    if isinstance(subject, Learnt):
        return sorted(subject.writes, key=lambda write: write.time, reverse=True)
    if isinstance(subject, date):
        return [write for write in summary.writes if subject <= write.time.date() < subject + timedelta(7)]
    return [write for write in summary.writes if write.project == subject]


write_header = partial(_line, "day".ljust(_DATE_WIDTH) + "skill or file", ["tokens", "cost"])


def write_rows(writes: Sequence[Write]) -> list[Row]:
    def line(write: Write, width: int) -> Content:
        figures = [output.tokens(write.spend), _cost(write.spend)]
        day = cell((str(write.time.date()), MUTED), _DATE_WIDTH)
        return day + _named_line(write.item.name, figures, width - _DATE_WIDTH)

    return [Row(partial(line, write), number, write) for number, write in enumerate(writes)]


def diff_rows(diffs: Sequence[FileDiff]) -> list[Row]:
    return [row for diff in diffs for row in (BLANK, *plain_rows(diff))][1:]
