"""Usage: the tax that agents' own logs show, by week, project and skill."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar, Protocol

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container
from textual.screen import Screen
from textual.widgets import Static

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.settings import load_settings
from rsitax_tui.streams.from_git.saved import newest_stream
from rsitax_tui.ui.base import TALL, app_of, in_background
from rsitax_tui.ui.dialogs import Dialog, show_problem
from rsitax_tui.ui.keys import bind
from rsitax_tui.ui.launcher.new_streams import ask_for_repository
from rsitax_tui.ui.launcher.screen import Launcher
from rsitax_tui.ui.run.panes import Pane, note
from rsitax_tui.ui.usage import rows
from rsitax_tui.ui.widgets.bars import KeyHints, TopBar
from rsitax_tui.ui.widgets.rows import Rows
from rsitax_tui.ui.widgets.text import MUTED, joined, label
from rsitax_tui.usage import output
from rsitax_tui.usage.changes import diff_of
from rsitax_tui.usage.race import Race, race_for
from rsitax_tui.usage.splitting import read_usage
from rsitax_tui.usage.summary import Learnt, Summary, Write

_TITLES = {"skills": "Skills", "writes": "Writes", "projects": "Projects", "weeks": "Weeks", "notes": "Notes"}
_ROOMY_WIDTH = 130
_PROGRESS_S = 0.2


class ReadLogs(Protocol):
    """`read_usage`, with what the command line chose."""

    def __call__(self, *, progress: Callable[[int, int], object]) -> Summary: ...


class WriteDialog(Dialog[None]):
    """What one write changed. The text goes when the dialog closes."""

    BINDINGS: ClassVar[list[BindingType]] = [bind("down", "noop", "scroll"), bind("up", "noop", "scroll")]

    def __init__(self, write: Write) -> None:
        super().__init__(f"{write.agent} wrote this on {write.time:%Y-%m-%d at %H:%M}")
        self._write, self._lines = write, Rows()

    def compose_body(self) -> ComposeResult:
        yield self._lines

    def on_mount(self) -> None:
        self._lines.show([], empty="Reading the log…")
        in_background(self, self._read)

    async def _read(self) -> None:
        try:
            diffs = await asyncio.to_thread(diff_of, self._write)
        except InputError as error:
            self._lines.show([note(label(str(error)))])
        else:
            self._lines.show(rows.diff_rows(diffs), empty="The log does not hold the text of this write.")


class Usage(Screen[None]):
    """Reads the logs when it is first shown, and again only when asked."""

    CSS_PATH = "screen.tcss"
    AUTO_FOCUS = "#skills"
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("next_pane", "turn(1)", "pane"),
        bind("previous_pane", "turn(-1)", "previous pane", show=False),
        bind("open", "writes", "its writes"),
        bind("open", "diff", "diff"),
        bind("replay", "race", "prepare a race"),
        bind("retry", "read", "read again"),
        bind("back", "back", "back"),
    ]

    def __init__(self, logs: ReadLogs | None) -> None:
        """With no `logs` from the command line, it reads the agents' usual places."""
        super().__init__()
        self._logs = logs
        self._summary: Summary | None = None
        self._progress: tuple[int, int] | None = None
        """The files read and their number, while logs are being read."""
        self._gone = False
        self._meters, self._invitation = Pane("meters"), Static(id="invitation")
        self._meters.can_focus = False
        self._panes = {name: Pane(name) for name in _TITLES}
        self._active = self._panes["skills"]
        self._origin: Pane | None = None
        """The pane whose row the list of writes is narrowed to."""

    def compose(self) -> ComposeResult:
        yield TopBar("usage")
        yield self._meters
        yield self._invitation
        yield Container(*self._panes.values(), id="tables")
        yield KeyHints()

    def on_mount(self) -> None:
        key = app_of(self).key_for("replay")
        self._invitation.update(label(f"{output.COST_NOT_WORTH} A race would: {key}", MUTED))
        self._ticker = self.set_interval(_PROGRESS_S, self._draw_progress, pause=True)
        self._activate(self._active)
        self.action_read()

    def on_unmount(self) -> None:
        self._gone = True

    def on_resize(self) -> None:
        self._activate(self._active)

    def action_read(self) -> None:
        self._progress = (0, 0)
        self._draw_progress()
        self._ticker.resume()
        in_background(self, self._read)

    async def _read(self) -> None:
        app = app_of(self)
        try:
            read: ReadLogs = self._logs or partial(read_usage, (), load_settings())
            self._summary = await asyncio.to_thread(read, progress=self._note_progress)
        except InputError as error:
            if self._logs and not self._summary:
                app.give_up(error)
            else:
                show_problem(app, "The logs cannot be read", str(error))
        self._progress = None
        self._ticker.pause()
        self._draw()

    def _note_progress(self, done: int, files: int) -> None:
        """Runs in the reading thread, for which quitting would otherwise wait."""
        if self._gone:
            raise asyncio.CancelledError
        self._progress = done, files

    def _draw_progress(self) -> None:
        if self._progress:
            self._meters.show([], empty="Reading logs: {:,} of {:,}".format(*self._progress))

    def _draw(self) -> None:
        summary = self._summary or Summary()
        self._meters.set_titles(*rows.meter_titles(summary))
        self._meters.show(rows.meter_rows(summary), empty=output.NO_CALLS)
        panes = self._panes
        panes["skills"].show(rows.learnt_rows(summary), header=rows.learnt_header, empty="None was logged.")
        panes["projects"].show(rows.project_rows(summary), header=rows.split_header("project"))
        panes["weeks"].show(rows.week_rows(summary), header=rows.split_header("week of"))
        panes["notes"].show([note(label(text)) for text in output.notes(summary)])
        self._show_writes(summary.writes)

    def _show_writes(self, writes: Sequence[Write], origin: Pane | None = None) -> None:
        self._origin = origin
        listed = rows.write_rows(writes)
        self._panes["writes"].show(listed, header=rows.write_header, empty="None was logged.", restart=True)
        self._activate(self._panes["writes"] if origin else self._active)

    def _activate(self, pane: Pane) -> None:
        """Where there is room for only one pane, its title names the others."""
        self._active = pane
        roomy = self.app.size.width >= _ROOMY_WIDTH and self.app.size.height >= TALL
        self.set_class(roomy, "-roomy")
        for name, each in self._panes.items():
            each.display = roomy or each is pane
            titles = (
                (title, "" if other == name else f"not bold {MUTED}")
                for other, title in _TITLES.items()
                if other == name or not roomy
            )
            each.set_titles(joined(titles), self._aside(name))
        self.set_focus(pane, scroll_visible=False)
        self.refresh_bindings()

    def _aside(self, name: str) -> str:
        if name == "skills" and self._summary and self._summary.learnt:
            unused, listed = sum(each.unused for each in self._summary.learnt), len(self._summary.learnt)
            return f"{unused:,} of {listed:,} skills and files were never opened in these logs"
        if name == "writes" and self._origin:
            return f"{app_of(self).key_for('back')} shows all writes"
        return ""

    def on_descendant_focus(self) -> None:
        if isinstance(self.focused, Pane):
            self._active = self.focused

    def on_rows_chosen(self, chosen: Rows.Chosen) -> None:
        value = chosen.row.value
        if isinstance(value, Write):
            self.app.push_screen(WriteDialog(value))
        elif self._summary:
            self._show_writes(rows.writes_of(self._summary, value), self._active)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        name = self.focused.id if self.focused else None
        possible = {
            "read": self._progress is None,
            "race": bool(self._summary and self._summary.projects),
            "writes": name in ("skills", "projects", "weeks"),
            "diff": name == "writes",
        }
        return possible.get(action, True)

    def action_writes(self) -> None:
        self._active.action_choose()

    action_diff = action_writes

    def action_turn(self, step: int) -> None:
        panes = list(self._panes.values())
        self._activate(panes[(panes.index(self._active) + step) % len(panes)])

    def action_race(self) -> None:
        """For the skill or project under the cursor, and elsewhere for the largest project."""
        if summary := self._summary:
            value = self._active.current.value if self._active.current else None
            try:
                if isinstance(value, Learnt):
                    race = race_for(summary, value.projects, value.item)
                elif isinstance(value, Write):
                    race = race_for(summary, [value.project], value.item)
                else:
                    race = race_for(summary, [value] if isinstance(value, str) else list(summary.projects))
            except InputError as error:
                self.notify(str(error), severity="warning")
            else:
                self._prepare(race)

    def _prepare(self, race: Race) -> None:
        """Fills the launcher in, once the repository has tasks."""
        app = app_of(self)

        def propose(stream: Path, repository: Path) -> None:
            app.show_view("new")
            if isinstance(launcher := app.screen, Launcher):
                launcher.call_later(launcher.propose, race, stream, repository)

        stream, lacking = None, "These logs' repository is not on this machine, so name a clone of it."
        if race.repository:
            lacking = "First its commits must be made into tasks."
            # Tasks that an earlier release made gave answers away, so they are made again.
            with contextlib.suppress(InputError):
                stream = newest_stream(race.repository)
        if stream and race.repository:
            propose(stream, race.repository)
        else:
            ask_for_repository(app, propose, race.repository, f"{race.question}\n{lacking}")

    def action_back(self) -> None:
        if self._origin and self._summary:
            self._active = self._origin
            self._show_writes(self._summary.writes)
        else:
            app_of(self).show_view("new")
