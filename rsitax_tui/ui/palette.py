"""The command palette: whatever a key would do here, and the themes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Input

from rsitax_tui.ui.base import BaseApp
from rsitax_tui.ui.dialogs import Dialog, text_box
from rsitax_tui.ui.keys import GROUPS, KEYS
from rsitax_tui.ui.themes import remember_theme
from rsitax_tui.ui.widgets.bars import bindings_here
from rsitax_tui.ui.widgets.rows import Row, Rows
from rsitax_tui.ui.widgets.text import label, spread

_NOT_COMMANDS = {*GROUPS["Move"], "palette", "back"}


class Command(NamedTuple):
    title: str
    key: str
    run: Callable[[], object]


class Palette(Dialog[Command]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose", "run", priority=True),
        Binding("down", "move(1)", "move"),
        Binding("up", "move(-1)", "move"),
    ]

    def __init__(self, commands: list[Command]) -> None:
        super().__init__("Commands")
        self._commands = commands
        self._rows = Rows()
        self._rows.can_focus = False

    def compose_body(self) -> ComposeResult:
        yield text_box("Type to search")
        yield self._rows

    def on_mount(self) -> None:
        self._search("")

    def on_input_changed(self, changed: Input.Changed) -> None:
        self._search(changed.value)

    def _search(self, text: str) -> None:
        words = text.lower().split()
        found = [
            command for command in self._commands if all(word in command.title.lower() for word in words)
        ]
        found.sort(key=lambda command: not command.title.lower().startswith(text.lower()))
        rows = [Row(partial(_line, command), command.title, command) for command in found]
        self._rows.show(rows, empty="No match.", restart=True)

    def action_move(self, step: int) -> None:
        self._rows.action_move(step)

    def action_choose(self) -> None:
        if self._rows.current:
            self.answer(self._rows.current.value)

    def on_rows_chosen(self) -> None:
        self.action_choose()


def _line(command: Command, width: int) -> Content:
    return spread(label(command.title), (command.key, "$primary"), width)


def open_palette(app: BaseApp) -> None:
    def answered(command: Command | None) -> None:
        if command:
            app.call_later(command.run)

    app.push_screen(Palette(list({command.title: command for command in _commands(app)}.values())), answered)


def _commands(app: BaseApp) -> Iterator[Command]:
    offered = set(_NOT_COMMANDS)
    for node, binding in sorted(bindings_here(app.screen), key=lambda pair: not pair[1].show):
        if binding.id and binding.id not in offered and (binding.show or binding.id != "open"):
            offered.add(binding.id)
            title = KEYS[binding.id].meaning if node is app else binding.description
            yield Command(
                title[:1].upper() + title[1:],
                app.key_for(binding.id),
                partial(app.run_action, binding.action, node),
            )
    yield Command("Open the paper's results", "", app.show_paper)
    for name in app.available_themes:
        yield Command(f"Theme: {name}", "✓" * (name == app.theme), partial(_use_theme, app, name))


def _use_theme(app: BaseApp, name: str) -> None:
    app.theme = name
    remember_theme(name)
