"""The launcher. It paints its frame first, and then fills it."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container, Horizontal
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from rsitax_tui.core.errors import InputError
from rsitax_tui.ui.chrome import KeyHints, TopBar, app_of
from rsitax_tui.ui.keys import bind
from rsitax_tui.ui.launcher.panes import Pane, Sheet, banner
from rsitax_tui.ui.widgets.rows import Rows
from rsitax_tui.ui.widgets.text import MUTED, joined, plain

if TYPE_CHECKING:
    from rsitax_tui.ui.launcher.draft import Draft
    from rsitax_tui.ui.launcher.shelf import Shelf


def _stock() -> "tuple[Shelf, Draft]":
    from rsitax_tui.ui.launcher.shelf import stocked_shelf

    shelf = stocked_shelf()
    return shelf, shelf.first_draft()


class Launcher(Screen[None]):
    CSS_PATH = "screen.tcss"
    AUTO_FOCUS = "#method Choices"
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("open", "start", "start"),
        bind("mark", "mark", "mark"),
        bind("next_pane", "app.focus_next", "pane"),
        bind("options", "options", "options"),
        bind("parameters", "parameters", "parameters"),
        bind("copy", "copy", "copy command"),
        bind("back", "app.back", "runs"),
    ]

    _shelf: "Shelf"
    _draft: "Draft"

    def __init__(self) -> None:
        super().__init__()
        self._panes = {kind: Pane(kind) for kind in ("stream", "backbone", "method")}
        self._options, self._parameters = Sheet("options", "Options"), Sheet("parameters", "Parameters")
        self._summary = Static(id="start", classes="pane")
        self._stocked = self._start_when_stocked = False

    def compose(self) -> ComposeResult:
        yield TopBar("new")
        yield Static(banner(with_logo=not app_of(self).ascii), id="banner")
        yield Container(*self._panes.values(), id="choices")
        yield Horizontal(self._options, self._parameters, id="sheets")
        yield self._summary
        yield KeyHints()

    def on_mount(self) -> None:
        self.call_after_refresh(lambda: self.run_worker(self._fill()))

    async def _fill(self) -> None:
        try:
            self._shelf, self._draft = await asyncio.to_thread(_stock)
        except InputError as error:
            app_of(self).give_up(error)
            return
        self._stocked = True
        self._draw()
        firsts = (self._draft.stream, self._draft.backbone, self._draft.methods[-1])
        for pane, key in zip(self._panes.values(), firsts, strict=True):
            pane.choices.select(key)
        self._draw()
        if self._start_when_stocked and self.is_active:
            self.action_start()
        await asyncio.to_thread(self._shelf.add_local_models)
        self._draw()

    @property
    def _kind(self) -> str:
        return next((kind for kind, pane in self._panes.items() if pane.has_focus_within), "method")

    def _cursor(self, kind: str) -> str:
        """Empty on the row that asks for another."""
        return str(row.key) if (row := self._panes[kind].choices.current) else ""

    def _draw(self) -> None:
        if not self._stocked:
            return
        from rsitax_tui.ui.launcher import lines

        shelf, draft, app = self._shelf, self._draft, app_of(self)
        self._panes["stream"].choices.show(lines.stream_rows(shelf, draft))
        self._panes["backbone"].choices.show(lines.backbone_rows(shelf, draft))
        self._panes["method"].choices.show(lines.method_rows(shelf, draft), header=lines.method_columns)
        method = self._cursor("method") or draft.methods[-1]
        abouts = {
            "stream": lines.about_stream(shelf.streams[draft.stream]),
            "backbone": lines.about_backbone(shelf.backbones[draft.backbone]),
            "method": lines.about_method(shelf.methods[method]),
        }
        for kind, about in abouts.items():
            self._panes[kind].about.update(about)
        self._options.show(partial(lines.grid, lines.option_values(draft)))
        self._options.border_subtitle = Content(f"{app.key_for('options')} edits")
        self._parameters.show(partial(lines.grid, lines.parameter_values(shelf, draft, method)))
        self._parameters.border_title = plain(f"Parameters of {shelf.methods[method].label}")
        self._parameters.border_subtitle = Content(f"{app.key_for('parameters')} edits")
        command = Content.styled("$ ", MUTED) + plain(draft.command().replace("\n", "\n$ "), "$primary")
        focused = abouts[self._kind] if self.has_class("-narrow") else None
        options = None if self.query_one("#sheets").display else lines.brief_options(draft)
        self._summary.update(joined([focused, options, command], "\n"))
        names = [shelf.methods[name].label for name in draft.methods]
        self._summary.border_title = plain(f"Race {len(names)} methods" if names[1:] else f"Run {names[0]}")
        self._summary.border_subtitle = Content.styled(
            f" {app.key_for('open')} starts ", "bold reverse $primary"
        )
        self.query_one(TopBar).simulated = draft.simulated
        self.refresh_bindings()

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def on_descendant_focus(self) -> None:
        self._draw()

    def on_click(self, click: events.Click) -> None:
        if click.screen_y == self._summary.region.bottom - 1:
            self._start()

    def on_rows_highlighted(self) -> None:
        self._draft.stream = self._cursor("stream") or self._draft.stream
        self._draft.backbone = self._cursor("backbone") or self._draft.backbone
        self._draw()

    def on_rows_chosen(self, chosen: Rows.Chosen) -> None:
        self.action_mark()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "parameters":
            method = self._cursor("method")
            return bool(method and self._shelf.methods[method].parameters)
        return self._stocked or action not in ("mark", "options", "copy")

    def action_start(self) -> None:
        if self._stocked and not self._cursor(self._kind):
            self.action_mark()
        else:
            self._start()

    def _start(self) -> None:
        self._start_when_stocked = not self._stocked
        if self._stocked:
            app_of(self).start_job(self._draft.job())

    def action_mark(self) -> None:
        from rsitax_tui.ui.launcher.forms import other_form

        kind, marked = self._kind, set(self._draft.methods)
        if not (name := self._cursor(kind)):
            self.app.push_screen(other_form(self._shelf, kind), partial(self._added, kind))
        elif kind == "method" and marked == {name}:
            self.notify("A run needs a method. Mark another one first.")
        elif kind == "method":
            self._draft.methods = [each for each in self._shelf.methods if each in marked ^ {name}]
            self._draw()

    def _added(self, kind: str, name: str | None) -> None:
        if name:
            if kind == "method" and name not in self._draft.methods:
                self._draft.methods.append(name)
            self._draw()
            self._panes[kind].choices.select(name)
            self.on_rows_highlighted()

    def action_options(self) -> None:
        from rsitax_tui.ui.launcher.forms import options_form

        self.app.push_screen(options_form(self._draft), lambda _: self._draw())

    def action_parameters(self) -> None:
        from rsitax_tui.ui.launcher.forms import parameters_form

        form = parameters_form(self._shelf, self._draft, self._cursor("method"))
        self.app.push_screen(form, lambda _: self._draw())

    def action_copy(self) -> None:
        app_of(self).copy(self._draft.command(), "the command")
