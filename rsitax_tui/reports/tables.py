"""A report for people as tables, and those tables as terminal text or Markdown."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from rich.cells import cell_len, set_cell_size

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.text import one_line
from rsitax_tui.reports.verdicts import VerdictText
from rsitax_tui.reports.wording import ESTIMATED_NOTE

# More than this are a grid, whose summary tables matter more than its runs.
FEW_RUNS = 12
_WIDEST_CELL = 72
_LINE = 100

# `|` ends a cell; `:`, `@` and `www.` would start automatic links, and `$` a formula.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~#$!@]|:(?=\S)|(?<=www)\.", re.IGNORECASE)

_LIST_MARKER = re.compile(r"^[-+]|(?<=\d)[.)](?= )")


@dataclass
class Table:
    """Its texts are made safe for a terminal here; each format adds its own escaping."""

    title: str
    header: Sequence[str]
    """A name that ends in `>` is set right, as figures are. No names at all make a list of facts."""
    rows: Sequence[Sequence[str]]
    """A column that is empty in every row is left out."""
    note: str = ""
    simulated: bool = False
    long: bool = False
    """It grows with the stream."""
    right: Sequence[bool] = field(init=False)
    name: str = field(init=False)
    """What `--table` calls it."""

    def __post_init__(self) -> None:
        self.name = _slug(self.title)
        self.title = one_line(self.title)
        names = self.header or ["", ""]
        filled = [column for column in range(len(names)) if any(row[column] for row in self.rows)]
        self.right = [names[column].endswith(">") for column in filled]
        self.header = [one_line(names[column].removesuffix(">")) for column in filled if self.header]
        self.rows = [[one_line(row[column]) for column in filled] for row in self.rows]
        if any(cell.startswith("~") for row in self.rows for cell in row):
            self.note = f"{self.note} {ESTIMATED_NOTE}"
        self.note = one_line(self.note)

    @property
    def marked_title(self) -> str:
        """For a table that can be taken out of its report, which says only once that it is simulated."""
        return self.title + (" (simulated)" if self.simulated else "")


@dataclass
class Report:
    title: str
    tables: Sequence[Table]
    notes: Sequence[str] = ()
    verdicts: Sequence[VerdictText] = ()

    def __post_init__(self) -> None:
        self.title = one_line(self.title)
        self.tables = [table for table in self.tables if table.rows]
        self.notes = [one_line(note) for note in dict.fromkeys(self.notes)]

    def table(self, name: str) -> Table:
        """By its name, or the start of only one."""
        names = list(dict.fromkeys(table.name for table in self.tables))
        wanted = _slug(name)
        fitting = [wanted] if wanted in names else [each for each in names if each.startswith(wanted)]
        if len(fitting) != 1:
            raise InputError(
                f"'{one_line(name)}' names no single table. This report has: {', '.join(names)}."
            )
        return next(table for table in self.tables if table.name == fitting[0])


def _slug(title: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", title.lower()))


def _sentences(verdict: VerdictText) -> list[str]:
    return [one_line(text) for text in verdict.sentences]


def as_text(report: Report) -> str:
    """What matters most comes last, so that it is what stays on the screen."""
    # The table of verdicts is for a paper, and would only repeat the words.
    long = [table for table in report.tables if table.long and table.name != "verdicts"]
    short = [table for table in report.tables if not table.long]
    blocks = [report.title, *map(text_table, long + short[::-1])]
    for verdict in report.verdicts:
        blocks.append("\n".join([f"{verdict.title}: {verdict.answer}.", *map(_wrapped, _sentences(verdict))]))
    blocks.append("\n".join(report.notes))
    return "\n\n".join(filter(None, blocks)) + "\n"


def text_table(table: Table) -> str:
    rows = [line for row in table.rows for line in _folded(row)] if table.header else table.rows
    widths = [max(map(cell_len, column)) for column in zip(*filter(None, [table.header, *rows]), strict=True)]

    def line(cells: Sequence[str]) -> str:
        padded = (
            " " * (width - cell_len(cell)) + cell if right else set_cell_size(cell, width)
            for cell, width, right in zip(cells, widths, table.right, strict=True)
        )
        return ("  " + "  ".join(padded)).rstrip()

    head = [line(table.header), line(["-" * width for width in widths])] if table.header else []
    return "\n".join(filter(None, [table.title, *head, *map(line, rows), _wrapped(table.note)]))


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _LINE, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False)


def _folded(row: Sequence[str]) -> list[Sequence[str]]:
    """The lines of a row, in which a long cell goes on below itself."""
    cells = (textwrap.wrap(cell, _WIDEST_CELL, break_on_hyphens=False) or [""] for cell in row)
    return list(zip_longest(*cells, fillvalue=""))


def as_markdown(report: Report) -> str:
    blocks = [f"# {_markdown(report.title)}"]
    for verdict in report.verdicts:
        blocks += [
            f"## {_markdown(verdict.title)}: {verdict.answer}",
            _markdown_paragraph(" ".join(_sentences(verdict))),
        ]
    blocks += (f"> {_markdown_paragraph(note)}" for note in report.notes)
    for table in report.tables:
        rule = ["---:" if right else "---" for right in table.right]
        header, *rows = ([_markdown(cell) for cell in row] for row in (table.header or ["", ""], *table.rows))
        lines = "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *rows))
        blocks += [f"## {_markdown(table.title)}", lines, _markdown(table.note)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _markdown_paragraph(text: str) -> str:
    escaped = _markdown(text)
    return _LIST_MARKER.sub(r"\\\g<0>", escaped, count=1) if re.match(r"[-+]|\d+[.)] ", escaped) else escaped


def _markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", text)
