"""The two lines that frame every screen: the views above, the keys that apply below."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from textual import events
from textual.actions import parse
from textual.binding import Binding
from textual.content import Content
from textual.dom import DOMNode
from textual.keys import key_to_character
from textual.reactive import reactive
from textual.screen import Screen
from textual.widget import Widget

from rsitax_tui.ui.base import app_of
from rsitax_tui.ui.keys import VIEWS, key_label
from rsitax_tui.ui.symbols import badge


class _ClickableLine(Widget):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._targets: list[tuple[range, str]] = []
        self.auto_links = False

    def _lay_out(self, pieces: list[tuple[Content, str | None]]) -> Content:
        """Joins the pieces, and remembers where each one's target lies."""
        self._targets, x = [], 0
        for piece, target in pieces:
            if target:
                self._targets.append((range(x, x + piece.cell_length), target))
            x += piece.cell_length
        return Content("").join(piece for piece, _ in pieces)

    def _target(self, click: events.Click) -> str | None:
        return next((target for cells, target in self._targets if click.x in cells), None)


class TopBar(_ClickableLine):
    view = reactive("")
    simulated = reactive(False)
    recorded = reactive(False)
    """What is shown is a recording that ships in the package."""

    def __init__(self, view: str, *, simulated: bool = False, recorded: bool = False) -> None:
        super().__init__()
        self.view, self.simulated, self.recorded = view, simulated, recorded

    def render(self) -> Content:
        label = Content()
        if self.simulated or self.recorded:
            label = badge("SIMULATED") if self.simulated else badge("RECORDED", "$primary")
        room = self.size.width - label.cell_length
        for form in ("{key} {name}", "{key}"):
            line = self._lay_out([(Content.styled(" rsitax ", "bold $primary"), "new"), *self._tabs(form)])
            if line.cell_length <= room:
                break
        return line.truncate(max(room, 0), pad=True) + label

    def _tabs(self, form: str) -> Iterator[tuple[Content, str]]:
        for view in ("new", "runs", "compare") if self.view == "new" else VIEWS:
            key, name = app_of(self).key_for(view), "New run" if view == "new" else view.title()
            if view == self.view:
                yield Content.assemble(("[", "$primary"), (f"{key} {name}", "bold"), ("]", "$primary")), view
            else:
                yield Content.styled(f" {form.format(key=key, name=name)} ", "$text-muted"), view

    def on_click(self, click: events.Click) -> None:
        if view := self._target(click):
            app_of(self).show_view(view)


class KeyHints(_ClickableLine):
    """The shown bindings of the focused widget and its parents. `refresh_bindings` updates it."""

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        hints = [self._hint(list(group)) for _, group in groupby(self._shown(), lambda b: b.description)]
        # The last hint is the way to all the others, so it is the one that always fits.
        while (
            len(hints) > 1
            and sum(piece.cell_length for hint in hints for piece, _ in hint) > self.size.width + 2
        ):
            del hints[-2]
        return self._lay_out([piece for hint in hints for piece in hint]).truncate(self.size.width)

    def _hint(self, bindings: list[Binding]) -> list[tuple[Content, str | None]]:
        keys = [self._key(binding) for binding in bindings]
        joint = " " if any(not key.isalnum() and key not in "+-" for key in keys) else "/"
        pieces: list[tuple[Content, str | None]] = [
            (
                Content.assemble((joint if index else " ", "$text-muted"), (key_label(key), "bold $primary")),
                key,
            )
            for index, key in enumerate(keys)
        ]
        return [*pieces, (Content.styled(f" {bindings[0].description}  ", "$text-muted"), keys[-1])]

    def _key(self, binding: Binding) -> str:
        return app_of(self).keys[binding.id][0] if binding.id else binding.key.split(",")[0]

    def _shown(self) -> Iterator[Binding]:
        focused, taken = self.screen.focused, set()
        for _, binding in bindings_here(self.screen):
            key = self._key(binding)
            typed = focused and focused.check_consume_key(key, key_to_character(key))
            if binding.show and key not in taken and not typed:
                taken.add(key)
                yield binding

    def on_click(self, click: events.Click) -> None:
        if key := self._target(click):
            app_of(self).press(key)


def bindings_here(screen: Screen[Any]) -> Iterator[tuple[DOMNode, Binding]]:
    """Ours that apply now, from the focused widget outwards, in the order in which they are declared."""
    for node in (screen.focused or screen).ancestors_with_self:
        for cls in type(node).__mro__:
            declared = vars(cls).get("BINDINGS", ()) if cls.__module__.startswith("rsitax_tui") else ()
            yield from ((node, binding) for binding in declared if _applies(node, binding))
        if node.is_modal:
            return


def _applies(node: DOMNode, binding: Binding) -> bool:
    namespace, action, arguments = parse(binding.action)
    owner = {"app": node.app, "screen": node.screen}.get(namespace, node) if namespace else node
    return bool(owner.check_action(action, arguments))
