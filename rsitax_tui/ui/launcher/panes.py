"""The launcher's widgets, which need nothing slow to paint."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from rsitax_tui.core.categories import TAX_CATEGORIES, Category
from rsitax_tui.ui.keys import bind
from rsitax_tui.ui.look import colour, glyph
from rsitax_tui.ui.widgets.rows import Rows
from rsitax_tui.ui.widgets.text import MUTED, joined

_LOGO = ("┏━┓┏━┓╻   ╺┳╸┏━┓╻ ╻", "┣┳┛┗━┓┃    ┃ ┣━┫┏╋┛", "╹┗╸┗━┛╹    ╹ ╹ ╹╹ ╹")


class Choices(Rows):
    """Enter starts the run wherever the focus is, so only a click chooses a row."""

    BINDINGS: ClassVar[list[BindingType]] = [
        bind("open", "screen.start", "start", show=False),
        bind("previous_task", "move(-1)", "choose", show=False),
        bind("next_task", "move(1)", "choose", show=False),
    ]


class Pane(Vertical):
    """A list, and below it a few words on the row under the cursor."""

    def __init__(self, kind: str) -> None:
        super().__init__(id=kind, classes="pane")
        self.border_title = kind.title()
        self.choices, self.about = Choices(), Static(classes="about")
        self.choices.show([], empty="Looking…")

    def compose(self) -> ComposeResult:
        yield self.choices
        yield self.about


class Sheet(Widget):
    """Values to read. A click runs the action that edits them."""

    ALLOW_SELECT = False

    def __init__(self, action: str, title: str) -> None:
        super().__init__(id=action, classes="pane")
        self.border_title = title
        self._draw: Callable[[int, int], Sequence[Content]] = lambda width, height: ()

    def show(self, draw: Callable[[int, int], Sequence[Content]]) -> None:
        self._draw = draw
        self.refresh()

    def render(self) -> Content:
        return Content("\n").join(self._draw(*self.size))

    async def on_click(self) -> None:
        await self.run_action(f"screen.{self.id}")


def banner(*, with_logo: bool) -> Content:
    def named(category: Category) -> Content:
        return glyph(category) + Content.styled(f" {category.value}", colour(category))

    lines = (
        Content.styled("Was improving worth its tokens?", "bold"),
        Content.styled(
            "An agent that improves itself pays a tax on top of its work. Race methods, and see.", MUTED
        ),
        Content.assemble(
            ("tax rate = (", MUTED),
            joined(map(named, TAX_CATEGORIES), " + "),
            (") / ", MUTED),
            named(Category.TASK),
        ),
    )
    logo = (Content.styled(f"{line}    " * with_logo, "$primary") for line in _LOGO)
    return Content("\n").join(left + right for left, right in zip(logo, lines, strict=True))
