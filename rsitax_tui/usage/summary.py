"""The figures that `usage` shows. They hold counts and names, and none of a log's text."""

from dataclasses import dataclass, field, replace
from datetime import date, datetime
from pathlib import Path

from rsitax_tui.journal.events import Spend
from rsitax_tui.ledger.formulas import ratio
from rsitax_tui.usage.items import Item


@dataclass
class Split:
    """Spend by purpose. Logs hold no verifying."""

    task: Spend = field(default_factory=Spend)
    write: Spend = field(default_factory=Spend)
    explore: Spend = field(default_factory=Spend)
    carry: Spend | None = None
    """An estimated part of `task`. None where no log says what was carried."""
    hides_reflection: bool = False
    """Some of these agents may reflect without a record, so `explore` is a lower bound."""

    @property
    def explore_recorded(self) -> bool:
        """If not, show "not recorded" in place of its zero."""
        return bool(self.explore.tokens) or not self.hides_reflection

    @property
    def tax(self) -> Spend:
        return self.write + self.explore

    @property
    def total(self) -> Spend:
        """Exact, even where its split is not."""
        return replace(self.task + self.tax, estimated=0)

    @property
    def tax_rate(self) -> float | None:
        return ratio(self.tax.tokens, self.task.tokens)

    def __add__(self, other: "Split") -> "Split":
        carried = [carry for carry in (self.carry, other.carry) if carry]
        return Split(
            self.task + other.task,
            self.write + other.write,
            self.explore + other.explore,
            sum(carried, Spend()) if carried else None,
            self.hides_reflection or other.hides_reflection,
        )


@dataclass(frozen=True)
class Write:
    """One change to one item. `changes.diff_of` reads what it changed."""

    time: datetime
    item: Item
    agent: str
    project: str
    spend: Spend
    log: Path
    use: str


@dataclass
class Learnt:
    """A skill, a memory file or a file of instructions."""

    item: Item
    opens: int = 0
    listing: Spend | None = None
    """Carrying its entry in a list, or all of it if it is always loaded. None if no log shows that."""
    writes: list[Write] = field(default_factory=list)
    projects: list[str] = field(default_factory=list)
    """Those whose sessions wrote, opened or listed it."""

    @property
    def opened(self) -> int | None:
        """None for what is always loaded."""
        return None if self.item.always_loaded else self.opens

    @property
    def unused(self) -> bool:
        return self.opened == 0

    @property
    def writing(self) -> Spend | None:
        """None if no log shows it being written."""
        return sum((write.spend for write in self.writes), Spend()) if self.writes else None

    @property
    def cost(self) -> Spend:
        return (self.writing or Spend()) + (self.listing or Spend())


@dataclass
class Summary:
    sessions: int = 0
    sessions_left_out: int = 0
    """Those of other days or projects."""
    first: date | None = None
    last: date | None = None
    """The local days of the first and the last call."""
    split: Split = field(default_factory=Split)
    cache_written: int = 0
    weeks: dict[date, Split] = field(default_factory=dict)
    """By their Mondays, in order. A week with no call is left out."""
    projects: dict[str, Split] = field(default_factory=dict)
    """By folder, the most tokens first. The folder is empty where the log names none."""
    agents: dict[str, Split] = field(default_factory=dict)
    usual: dict[str, tuple[str, str]] = field(default_factory=dict)
    """For each project, the agent and the model that took the most tokens."""
    learnt: list[Learnt] = field(default_factory=list)
    """Those never opened come first, and within each group the most expensive."""
    not_recorded: list[str] = field(default_factory=list)
    unpriced_models: list[str] = field(default_factory=list)
    unreadable_lines: int = 0
    unreadable_files: list[Path] = field(default_factory=list)

    @property
    def skills(self) -> list[Learnt]:
        return [each for each in self.learnt if each.item.kind == "skill"]

    @property
    def writes(self) -> list[Write]:
        """The newest first."""
        writes = (write for each in self.learnt for write in each.writes)
        return sorted(writes, key=lambda write: write.time, reverse=True)
