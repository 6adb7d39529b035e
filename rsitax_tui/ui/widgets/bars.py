"""The two lines that frame every screen: the views above, the keys that apply below."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from textual.actions import parse
from textual.binding import Binding
from textual.content import Content
from textual.dom import DOMNode
from textual.keys import key_to_character
from textual.reactive import reactive
from textual.screen import Screen
from textual.style import Style
from textual.widget import Widget

from rsitax_tui.ui.base import app_of
from rsitax_tui.ui.keys import VIEWS, key_label
from rsitax_tui.ui.symbols import badge
from rsitax_tui.ui.widgets.text import MUTED


class _Bar(Widget):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self.auto_links = False


def _clickable(text: Content, action: str, argument: str) -> Content:
    return text.stylize(Style.from_meta({"@click": (f"app.{action}", (argument,))}))


class TopBar(_Bar):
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
            line = Content("").join(_clickable(text, "view", view) for text, view in self._tabs(form))
            if line.cell_length <= room:
                break
        return line.truncate(max(room, 0), pad=True) + label

    def _tabs(self, form: str) -> Iterator[tuple[Content, str]]:
        yield Content.styled(" rsitax ", "bold $primary"), "new"
        for view in ("new", "usage", "runs", "compare") if self.view in ("new", "usage") else VIEWS:
            key = app_of(self).key_for("tax" if view == "usage" else view)
            name = {"new": "New run", "usage": "Your agents' tax"}.get(view, view.title())
            if view == self.view:
                yield Content.assemble(("[", "$primary"), (f"{key} {name}", "bold"), ("]", "$primary")), view
            else:
                yield Content.styled(f" {form.format(key=key, name=name)} ", MUTED), view


class KeyHints(_Bar):
    """The shown bindings of the focused widget and its parents. `refresh_bindings` updates it."""

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        hints = [self._hint(list(group)) for _, group in groupby(self._shown(), lambda b: b.description)]
        # The last hint is the way to all the others, so it is the one that always fits.
        while len(hints) > 1 and sum(hint.cell_length for hint in hints) > self.size.width + 2:
            del hints[-2]
        return Content("").join(hints).truncate(self.size.width)

    def _hint(self, bindings: list[Binding]) -> Content:
        keys = [self._key(binding) for binding in bindings]
        joint = " " if any(not key.isalnum() and key not in "+-" for key in keys) else "/"
        names = (_clickable(Content.styled(key_label(key), "bold $primary"), "press", key) for key in keys)
        meaning = _clickable(Content.styled(f" {bindings[0].description}  ", MUTED), "press", keys[-1])
        return Content.assemble(" ", Content.styled(joint, MUTED).join(names), meaning)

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
