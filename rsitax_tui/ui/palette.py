"""What Textual's command palette offers: whatever a key would do here, and the themes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, ClassVar, NamedTuple

from textual.binding import Binding, BindingType
from textual.command import CommandPalette, DiscoveryHit, Hit, Hits, Provider
from textual.content import Content
from textual.screen import Screen

from rsitax_tui.ui.base import BaseApp, app_of
from rsitax_tui.ui.keys import GROUPS, KEYS, bind
from rsitax_tui.ui.themes import remember_theme
from rsitax_tui.ui.widgets.bars import bindings_here
from rsitax_tui.ui.widgets.text import cell, label

_NOT_COMMANDS = {*GROUPS["Move"], "palette", "back"}


class Command(NamedTuple):
    title: str
    key: str
    run: Callable[[], object]

    @property
    def line(self) -> Content:
        """The palette would read a plain string as markup, and users name their themes."""
        return Content.assemble(cell((self.key, "$primary"), 6), " ", label(self.title))


class Commands(Provider):
    async def startup(self) -> None:
        self._by_title: dict[str, Command] = {}
        # Of two keys for one command, the first is the one that the footer shows.
        for command in _commands(self.screen):
            self._by_title.setdefault(command.title, command)

    async def discover(self) -> Hits:
        for command in self._by_title.values():
            yield DiscoveryHit(command.line, command.run, command.title)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for command in self._by_title.values():
            if score := matcher.match(command.title):
                yield Hit(score, command.line, command.run, command.title)


class Palette(CommandPalette):
    BINDINGS: ClassVar[list[BindingType]] = [bind("back", "escape", "close"), Binding("ctrl+c", "escape")]

    async def on_input_submitted(self) -> None:
        """Waits for the search, or an Enter typed ahead would run the first command of the old list."""
        for worker in list(self.workers):
            if worker.node is self and not worker.is_cancelled:
                await worker.wait()


def _commands(screen: Screen[Any]) -> Iterator[Command]:
    app, offered = app_of(screen), set(_NOT_COMMANDS)
    for node, binding in sorted(bindings_here(screen), key=lambda pair: not pair[1].show):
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
        yield Command(f"Theme: {name}", "✓" if name == app.theme else "", partial(_use_theme, app, name))


def _use_theme(app: BaseApp, name: str) -> None:
    app.theme = name
    remember_theme(name)
