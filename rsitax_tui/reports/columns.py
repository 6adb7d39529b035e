"""Each kind of row has one list of columns. JSON, CSV, tables and screens all choose from it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, Generic, TypeAlias, TypeVar

from rsitax_tui.reports.tables import Table

Record: TypeAlias = dict[str, Any]
Row = TypeVar("Row")
Whole = TypeVar("Whole")


@dataclass(frozen=True)
class Column(Generic[Row]):
    key: str
    """Its name in JSON and CSV, which is promised to scripts. Tables and screens choose it by this."""
    header: str = ""
    """One that ends in `>` is set right, as figures are."""
    value: Callable[[Row], Any] | None = None
    """The raw value. A column without one is left out of JSON and CSV."""
    format: Callable[[Row], str] | None = None
    """The text for people, where that is not simply the value."""

    @property
    def title(self) -> str:
        return self.header.removesuffix(">")

    def text(self, row: Row) -> str:
        if self.format:
            return self.format(row)
        value = self.value(row) if self.value else None
        return "" if value is None else str(value)

    def of(self, part: Callable[[Whole], Row]) -> "Column[Whole]":
        """The same column for a larger row, of which ours is a `part`."""
        value = self.value
        return Column(
            self.key,
            self.header,
            (lambda whole: value(part(whole))) if value else None,
            lambda whole: self.text(part(whole)),
        )


def attributes(*names: str) -> list[Column[Any]]:
    """Columns that are the row's attributes of the same names."""
    return [Column(name, name, attrgetter(name)) for name in names]


class Columns(Generic[Row]):
    """Their order is that of the JSON and CSV, so a new one goes last."""

    def __init__(self, *columns: Column[Row]) -> None:
        self._by_key = {column.key: column for column in columns}
        assert len(self._by_key) == len(columns), "two columns have one key"

    def __iter__(self) -> Iterator[Column[Row]]:
        return iter(self._by_key.values())

    def __getitem__(self, key: str) -> Column[Row]:
        return self._by_key[key]

    def choose(self, *keys: str) -> "Columns[Row]":
        return Columns(*(self[key] for key in keys))

    def hiding(self, **hidden: bool) -> "Columns[Row]":
        """Without each key for which the condition is true."""
        return Columns(*(column for column in self if not hidden.get(column.key)))

    def headed(self, **headers: str) -> "Columns[Row]":
        """With other headers for these keys."""
        return Columns(*(replace(column, header=headers.get(column.key, column.header)) for column in self))

    def of(self, part: Callable[[Whole], Row]) -> "Columns[Whole]":
        return Columns(*(column.of(part) for column in self))

    def record(self, row: Row) -> Record:
        return {column.key: column.value(row) for column in self if column.value}

    def records(self, rows: Iterable[Row]) -> list[Record]:
        return [self.record(row) for row in rows]

    def texts(self, row: Row) -> dict[str, str]:
        return {column.key: column.text(row) for column in self}

    def table(
        self, title: str, rows: Iterable[Row], note: str = "", simulated: bool = False, long: bool = False
    ) -> Table:
        cells = [[column.text(row) for column in self] for row in rows]
        return Table(title, [column.header for column in self], cells, note, simulated, long)
