"""Every key as it is mapped now, and what the marks mean."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content

from rsitax_tui.core.categories import Category
from rsitax_tui.ui import symbols
from rsitax_tui.ui.base import app_of
from rsitax_tui.ui.dialogs import Dialog
from rsitax_tui.ui.keys import GROUPS, bind, key_label
from rsitax_tui.ui.widgets.rows import Row, Rows
from rsitax_tui.ui.widgets.text import BAD, GOOD, MUTED, WARNING, cell

_COLUMN, _KEYS = 42, 12
_PURPOSES = {
    Category.TASK: "spent on the scored tasks",
    Category.VERIFY: "tax: testing a change",
    Category.EXPLORE: "tax: searching for a change",
    Category.WRITE: "tax: writing the change down",
    Category.OTHER: "tax: all the rest of it",
}
_WORDS = {
    "state": "what the agent has learned",
    "update": "a pause to change the state",
    "chain": "tasks that share one state",
    "carrying": "work that sends the state",
    "unused": "tax that no later task got",
}
_MARKS = (
    (
        Content.assemble((symbols.SOLVED, GOOD), " ", (symbols.FAILED, BAD), " ", (symbols.ERROR, WARNING)),
        "solved, failed, error",
    ),
    (Content.assemble((symbols.CHANGED, "$primary"), f" {symbols.UNCHANGED}"), "state changed, unchanged"),
    (Content("│"), "the 100% line: tax = work"),
    (Content.assemble("= ", ("≠", WARNING)), "same commands, or not"),
    (Content("~"), "holds estimated tokens"),
    (symbols.SIM, "scripted model: no evidence"),
)


class Help(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("down", "noop", "scroll"),
        bind("up", "noop", "scroll"),
        bind("help", "cancel", "close", show=False),
        bind("quit", "cancel", "close", show=False),
    ]

    def __init__(self) -> None:
        super().__init__("Help")

    def compose_body(self) -> ComposeResult:
        rows = Rows()
        rows.show([Row(self._columns)])
        yield rows

    def _columns(self, width: int) -> list[Content]:
        keys = app_of(self).keys
        tokens = [
            (symbols.glyph(category) + f" {category.label}", text) for category, text in _PURPOSES.items()
        ]
        sections = [
            _section("Tokens: tax rate = tax / work", tokens),
            _section("Words", [(Content(word), text) for word, text in _WORDS.items()]),
            _section("Marks", _MARKS),
            *(
                _section(title, [(_keys(keys[name]), key.meaning) for name, key in group.items()])
                for title, group in GROUPS.items()
            ),
        ]
        columns: list[list[Content]] = [[] for _ in range(max(width // _COLUMN, 1))]
        for section in sections:
            min(columns, key=len).extend(section)
        lines = zip_longest(*columns, fillvalue=Content())
        return [Content("").join(cell(part, width // len(columns)) for part in line) for line in lines][:-1]


def _keys(keys: list[str]) -> Content:
    return Content.styled(" ".join(map(key_label, keys)).replace("ctrl+", "^"), "bold $primary")


def _section(title: str, entries: Sequence[tuple[Content, str]]) -> list[Content]:
    lines = (Content.assemble(cell(mark, _KEYS), (text, MUTED)) for mark, text in entries)
    return [Content.styled(title, "bold"), *lines, Content()]
