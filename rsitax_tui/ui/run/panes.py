"""What the four tabs have in common: bordered lists, their rows, and where Enter on a row leads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

from textual import events
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.widget import Widget

from rsitax_tui.core.place import Place
from rsitax_tui.journal.events import StepId
from rsitax_tui.ledger.origin import StateLine
from rsitax_tui.ledger.steps import Tally
from rsitax_tui.ui.base import WIDE
from rsitax_tui.ui.run.playback import Playback
from rsitax_tui.ui.widgets.rows import Row, Rows
from rsitax_tui.ui.widgets.text import FAINT, MUTED, Piece, cell, hanging, spread


@dataclass(frozen=True)
class ToCalls:
    """The calls behind a figure."""

    title: str
    spend: Tally


@dataclass(frozen=True)
class ToStep:
    step: StepId


@dataclass(frozen=True)
class ToVersion:
    number: int


@dataclass(frozen=True)
class ToArtifact:
    artifact: str


@dataclass(frozen=True)
class ToKey:
    """Enter does what the key of this action would."""

    action: str


Link: TypeAlias = ToCalls | ToStep | ToVersion | ToArtifact


BLANK = Row(Content())
_COPY_WIDTH = 100
_FIELD_WIDTH = 12


class Lines(Widget):
    """Text that is drawn for its width."""

    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._draw: Callable[[int], Content] = lambda width: Content()
        self.auto_links = False

    def show(self, draw: Callable[[int], Content]) -> None:
        self._draw = lru_cache(1)(draw)
        # A file that cannot be read must fail here, where the screen reports it, and not while painting.
        self._draw(self.size.width)
        self.refresh()

    def render(self) -> Content:
        return self._draw(self.size.width)


class Pane(Rows):
    """`quiet` hides the cursor while the pane has no focus."""

    class Resized(Message):
        pass

    def __init__(self, id: str, *, quiet: bool = True) -> None:
        super().__init__(id=id, classes="pane -quiet" if quiet else "pane")
        self._last_size = Size()

    def on_resize(self) -> None:
        # Textual also calls this whenever the pane comes back into view.
        if self.size != self._last_size:
            self._last_size = self.size
            self.post_message(self.Resized())

    def set_titles(self, title: Piece, aside: Piece = "") -> None:
        self.border_title, self.border_subtitle = Content.assemble(title), Content.assemble(aside)

    def to_copy(self) -> tuple[str, str]:
        """The text, and what to call it."""
        lines = (line.plain.rstrip() for row in self.rows for line in row.lines(_COPY_WIDTH))
        return "\n".join(lines), "the pane"


class Tab(Widget):
    @dataclass
    class Moved(Message):
        """Asks for the playhead to stand at this place."""

        place: Place | None

    class Changed(Message):
        pass

    @dataclass
    class Returned(Message):
        tab: str

    def __init__(self, playback: Playback, panes: Sequence[Pane], *, id: str) -> None:
        super().__init__(id=id)
        self.playback = playback
        self.panes = panes
        self.active = panes[0]
        self.zoomed = False
        self.origin: str | None = None
        """The tab from which a link led here."""

    @property
    def narrow(self) -> bool:
        # A screen that has only just opened does not have its size classes yet.
        return self.app.size.width < WIDE

    @property
    def can_go_back(self) -> bool:
        return self.zoomed

    @property
    def shows_verdict(self) -> bool:
        return False

    @property
    def place(self) -> Place | None:
        """The task or update that it shows. Only the playhead rewinds the run, and a cursor never does."""
        return self.playback.playhead

    @property
    def is_on_a_line(self) -> bool:
        """The cursor is on a line of the state, whose origin can be opened."""
        return bool(self.active.current and isinstance(self.active.current.value, StateLine))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "origin" or self.is_on_a_line

    def action_open(self) -> None:
        self.active.action_choose()

    action_origin = action_open

    def return_from_link(self) -> None:
        if self.origin:
            self.post_message(self.Returned(self.origin))
        self.origin = None

    def forget_link(self) -> None:
        self.origin = None

    def redraw(self) -> None:
        raise NotImplementedError

    def tick(self) -> None:
        """A second has passed with nothing new."""

    def shows(self, pane: Pane) -> bool:
        return pane is self.active or not (self.zoomed or self.narrow)

    def lay_out(self) -> None:
        for pane in self.panes:
            pane.display = self.shows(pane)
        for group in self.query(".group"):
            group.display = any(pane.display for pane in group.query(Pane))
        self.set_class(self.zoomed, "-zoomed")
        self.redraw()

    def activate(self, pane: Pane) -> None:
        self.active = pane
        self.lay_out()
        self.screen.set_focus(pane, scroll_visible=False)

    def turn(self, step: int) -> None:
        self.activate(self.panes[(self.panes.index(self.active) + step) % len(self.panes)])

    def redraw_later(self) -> None:
        """For workers, whose failure to read the file the screen should show like any other."""
        self.post_message(self.Changed())

    def to_copy(self) -> tuple[str, str]:
        return self.active.to_copy()

    def toggle_zoom(self) -> None:
        self.zoomed = not self.zoomed
        self.lay_out()

    def go_back(self) -> None:
        self.toggle_zoom()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if isinstance(event.widget, Pane) and event.widget.has_focus:
            self.active = event.widget


def heading(text: Piece, aside: Piece = "") -> Row:
    return Row(lambda width: spread(Content.assemble(text).stylize_before("bold"), aside, width))


def note(text: Piece) -> Row:
    return Row(Content.assemble(text).stylize_before(MUTED))


def pair(left: Piece, right: Piece, key: object = None, link: object = None) -> Row:
    return Row(lambda width: spread(left, right, width), key, link)


def field(name: str, body: Piece, link: object = None) -> Row:
    """A named fact. With a link, the cursor stops on it."""
    lead = cell((name, MUTED), _FIELD_WIDTH)
    return Row(lambda width: hanging(lead, body, width), (name, str(body)) if link else None, link)


def rule(title: Piece) -> Row:
    start = Content.assemble(("── ", FAINT), title, " ")
    return Row(lambda width: start + Content.styled("─" * (width - start.cell_length), FAINT))
