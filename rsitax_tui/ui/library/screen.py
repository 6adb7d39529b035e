"""The library: open, mark to compare, resume, run again, delete."""

import asyncio
import time
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.screen import Screen
from textual.widgets import Static

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted
from rsitax_tui.core.folders import is_recording
from rsitax_tui.engine.remote import steer
from rsitax_tui.journal.library import delete_run, rename_run, saved_runs
from rsitax_tui.ui.base import app_of, in_background
from rsitax_tui.ui.dialogs import Field, FormDialog, confirm, show_problem, text_box
from rsitax_tui.ui.keys import bind
from rsitax_tui.ui.library.rows import ORDERS, ListedRun, header, listed, preview, run_line
from rsitax_tui.ui.live_runs import RunWatcher
from rsitax_tui.ui.starting import ask_to_repeat, ask_to_resume
from rsitax_tui.ui.widgets.bars import KeyHints, TopBar
from rsitax_tui.ui.widgets.rows import Row, Rows
from rsitax_tui.ui.widgets.text import BAD, label, plain

_POLL_S = 1
_DRAW_WHILE_READING_S = 0.3


class Library(Screen[None]):
    CSS_PATH = "screen.tcss"
    AUTO_FOCUS = "Rows"
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("open", "open", "open"),
        bind("mark", "mark", "mark"),
        bind("compare", "compare", "compare"),
        bind("retry", "resume", "resume"),
        bind("retry", "repeat", "run again"),
        bind("stop", "stop", "stop"),
        bind("new", "app.view('new')", "new"),
        bind("filter", "filter", "filter"),
        bind("back", "clear", "clear"),
        bind("sort", "sort", "sort"),
        bind("export", "export", "export"),
        bind("rename", "rename", "rename"),
        bind("delete", "delete", "delete"),
        bind("copy", "copy", "copy path"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._watcher, self._previewed = RunWatcher(), RunWatcher()
        self._listed: dict[Path, ListedRun] = {}
        self._order = next(iter(ORDERS))
        self._rows = Rows(classes="pane")
        self._filter = text_box("name, method, stream, backbone, status, id or seed=N")
        self._preview = Static(id="preview", classes="pane")

    def compose(self) -> ComposeResult:
        yield TopBar("runs")
        yield self._filter
        yield self._rows
        yield self._preview
        yield KeyHints()

    @property
    def _current(self) -> ListedRun | None:
        return self._rows.current.value if self._rows.current else None

    @property
    def run_at_cursor(self) -> Path | None:
        return self._current.path if self._current else None

    def on_screen_resume(self) -> None:
        in_background(self, self._follow, replacing="follow")

    async def _follow(self) -> None:
        await self._look()
        self._draw()
        app_of(self).last_run = None
        while self.is_current:
            await asyncio.sleep(_POLL_S)
            if await self._look():
                self._draw()

    async def _look(self) -> bool:
        """Runs from elsewhere that were opened are listed too."""
        paths = dict.fromkeys([*saved_runs(), *(path for path in app_of(self).opened if path.is_file())])
        gone, drawn = self._listed.keys() - paths, time.monotonic()
        changed = bool(gone)
        for path in gone:
            self._watcher.forget(path)
            del self._listed[path]
        for path in paths:
            if found := await self._watcher.look(path):
                self._listed[path], changed = listed(path, found), True
                if not self._listed[path].active:
                    self._watcher.release(path)
                if time.monotonic() - drawn > _DRAW_WHILE_READING_S:
                    self._draw()
                    drawn = time.monotonic()
        return changed

    def _draw(self) -> None:
        app, query = app_of(self), self._filter.value
        shown = sorted((run for run in self._listed.values() if run.fits(query)), key=ORDERS[self._order])
        rows = [Row(partial(run_line, run, run.path in app.marked), run.path, run) for run in shown]
        if self._listed:
            empty = f"No match. {app.key_for('back').capitalize()} clears."
        else:
            empty = (
                f"No runs yet. {app.key_for('new')} starts one; {app.key_for('compare')} shows the paper's."
            )
        self._rows.show(rows, header=header if rows else None, empty=empty)
        if self._rows.select(app.last_run):
            app.last_run = None
        count = counted(len(self._listed), "run")
        facts = [f"{len(shown)} of {count}" if query else count, app.marked and f"{len(app.marked)} marked"]
        self._rows.border_title = "Runs" if self._order == "newest" else f"Runs, by {self._order}"
        self._rows.border_subtitle = " · ".join(fact for fact in facts if fact)
        self.on_rows_highlighted()

    def on_resize(self) -> None:
        self.call_after_refresh(self.on_rows_highlighted)

    def on_rows_highlighted(self) -> None:
        top = self.query_one(TopBar)
        top.simulated = bool(self._current and self._current.simulated)
        top.recorded = bool(self._current and is_recording(self._current.path))
        self.refresh_bindings()
        self._preview.set_class(not self._current, "-hidden")
        if self._current and self._preview.display:
            self._show_preview(self._current)

    @work(group="preview", exclusive=True)
    async def _show_preview(self, current: ListedRun) -> None:
        self._previewed.keep_only(current.path)
        await self._previewed.look(current.path)
        run = self._previewed.run(current.path)
        self._preview.border_title = label(f"{current.name} · seed {current.seed}" if run else current.name)
        self._preview.update(preview(run, self.size.width - 6) if run else plain(current.problem, BAD))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        run = self._current
        readable = bool(run and not run.problem)
        changeable = bool(run and not run.active and not is_recording(run.path))
        return {
            "open": bool(run),
            "mark": readable,
            "export": readable,
            "copy": bool(run),
            "filter": bool(self._listed),
            "sort": bool(self._listed),
            "clear": self._filter.display,
            "resume": readable and changeable and not (run and run.finished),
            "repeat": bool(run and run.finished),
            "stop": bool(run and run.active),
            "rename": readable and changeable,
            "delete": changeable,
        }.get(action, True)

    def on_rows_chosen(self) -> None:
        self.action_open()

    def action_open(self) -> None:
        if path := self.run_at_cursor:
            app_of(self).open_run(path)

    def action_mark(self) -> None:
        marked = app_of(self).marked
        if path := self.run_at_cursor:
            (marked.remove if path in marked else marked.append)(path)
            self._rows.action_move(1)
            self._draw()

    def action_compare(self) -> None:
        """With nothing marked, a filter stands for the runs that it shows."""
        app = app_of(self)
        if self._filter.value and not app.marked:
            app.marked = [row.value.path for row in self._rows.rows if not row.value.problem]
        app.show_view("compare")

    def action_resume(self) -> None:
        if path := self.run_at_cursor:
            in_background(self.app, ask_to_resume, app_of(self), path)

    async def action_repeat(self) -> None:
        if path := self.run_at_cursor:
            await ask_to_repeat(app_of(self), path)

    def action_stop(self) -> None:
        if run := self._current:
            text = "Finished work is kept, and it can be resumed."
            confirm(app_of(self), f"Stop {run.name}?", text, "Stop", partial(steer, run.path, "stop"))

    def action_rename(self) -> None:
        if run := self._current:
            hint = "It works wherever the run's id does. Leave it empty for no name."
            fields = [Field("name", "name", run.given_name, hint)]
            rename = FormDialog(
                f"Rename {run.name}", fields, lambda typed: rename_run(run.path, typed["name"] or None)
            )
            self.app.push_screen(rename)

    def action_delete(self) -> None:
        if run := self._current:
            text = f"{run.path}\nThis is its only copy, unless you made one."
            confirm(
                app_of(self),
                f"Delete {run.name}?",
                text,
                "Delete",
                partial(self._delete, run.path),
                risky=True,
            )

    def _delete(self, path: Path) -> None:
        app = app_of(self)
        try:
            delete_run(path)
        except InputError as error:
            show_problem(app, "The run cannot be deleted", str(error))
            return
        app.close_run(path)
        app.marked = [marked for marked in app.marked if marked != path]
        self._listed.pop(path, None)
        self._draw()

    def action_export(self) -> None:
        from rsitax_tui.ui.exporting import ask_to_export

        app = app_of(self)
        if path := self.run_at_cursor:
            ask_to_export(app, app.marked if path in app.marked else [path])

    def action_copy(self) -> None:
        app_of(self).copy(str(self.run_at_cursor), "the run's path")

    def action_sort(self) -> None:
        orders = list(ORDERS)
        self._order = orders[(orders.index(self._order) + 1) % len(orders)]
        self._draw()

    def action_filter(self) -> None:
        self._filter.display = True
        self._filter.focus()

    def action_clear(self) -> None:
        self._filter.value = ""
        self.on_input_submitted()

    def on_input_changed(self) -> None:
        self._draw()

    def on_input_submitted(self) -> None:
        self._rows.focus()
        self._filter.display = bool(self._filter.value)
        self.refresh_bindings()
