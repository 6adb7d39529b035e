"""A report for people, before it has a format, and how figures are written in it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from rsitax_tui.core.figures import UNDEFINED, dollars, percent
from rsitax_tui.core.text import one_line
from rsitax_tui.ledger.scores import Score
from rsitax_tui.ledger.steps import Tally

SIMULATED_NOTE = (
    "SIMULATED: a scripted backbone stood in for the model, so this is no evidence about any method."
)
# More than this are a grid, whose summary tables matter more than its runs.
FEW_RUNS = 12
ESTIMATED_NOTE = "~ marks a figure that holds estimated tokens, which no provider reported."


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

    def __post_init__(self) -> None:
        self.title = one_line(self.title) + (" (simulated)" if self.simulated else "")
        names = self.header or ["", ""]
        filled = [column for column in range(len(names)) if any(row[column] for row in self.rows)]
        self.right = [names[column].endswith(">") for column in filled]
        self.header = [one_line(names[column].removesuffix(">")) for column in filled if self.header]
        self.rows = [[one_line(row[column]) for column in filled] for row in self.rows]
        if any(cell.startswith("~") for row in self.rows for cell in row):
            self.note = f"{self.note} {ESTIMATED_NOTE}"
        self.note = one_line(self.note)


@dataclass
class Report:
    title: str
    tables: Sequence[Table]
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        self.title = one_line(self.title)
        self.tables = [table for table in self.tables if table.rows]
        self.notes = [one_line(note) for note in dict.fromkeys(self.notes)]


def marked(text: str, estimated: object) -> str:
    return f"~{text}" if estimated and text[-1:] in "0123456789%kMB" else text


def tokens_text(spend: Tally) -> str:
    return marked(f"{spend.tokens:,}", spend.estimated)


def usd_text(usd: float | None, estimated: object = False) -> str:
    return marked(dollars(usd), estimated)


def signed(text: str, value: float) -> str:
    """`text` writes the size of `value`."""
    return text if not value else ("+" if value > 0 else "−") + text


def accuracy_text(score: Score) -> str:
    if score.interval is None:
        return UNDEFINED
    low, high = score.interval
    return f"{percent(score.accuracy)} ({low * 100:.0f}–{high * 100:.0f})"
