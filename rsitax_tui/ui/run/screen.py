"""One run under four tabs. The screen follows its file, owns the playhead, and follows links."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import is_recording
from rsitax_tui.core.place import Place
from rsitax_tui.engine.remote import Command
from rsitax_tui.ledger.origin import StateLine
from rsitax_tui.ledger.parts import Task, Update
from rsitax_tui.reports.verdicts import VerdictText
from rsitax_tui.ui.base import app_of, in_background
from rsitax_tui.ui.exporting import ask_to_export
from rsitax_tui.ui.keys import bind
from rsitax_tui.ui.player import Player
from rsitax_tui.ui.player_screen import PlayerScreen
from rsitax_tui.ui.run.baselines import Baselines
from rsitax_tui.ui.run.diffs import StateReader
from rsitax_tui.ui.run.fork import ForkDialogs
from rsitax_tui.ui.run.header import Notice, RunHeader
from rsitax_tui.ui.run.live import Live
from rsitax_tui.ui.run.origin import show_origin
from rsitax_tui.ui.run.panes import Tab, ToArtifact, ToCalls, ToKey, ToStep, ToVersion
from rsitax_tui.ui.run.playback import Playback
from rsitax_tui.ui.run.state import StateTab
from rsitax_tui.ui.run.tasks import Tasks
from rsitax_tui.ui.run.tax import Tax
from rsitax_tui.ui.run.transcript import TranscriptPane
from rsitax_tui.ui.starting import ask_to_resume
from rsitax_tui.ui.widgets.bars import KeyHints, TopBar
from rsitax_tui.ui.widgets.rows import Rows

_FRAME_S = 0.1


class RunScreen(PlayerScreen, inherit_bindings=False):
    """Raises InputError for a file that cannot be read.

    `position` is the task that Tasks opens on. `artifact` is a change that Compare links to in State.
    """

    CSS_PATH = "screen.tcss"
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("retry", "retry", "retry"),
        bind("retry", "resume", "resume"),
        bind("pause", "send('pause')", "pause"),
        bind("pause", "send('play')", "play"),
        bind("back", "to_race", "race"),
        bind("replay", "replay", "replay"),
        bind("pause", "replay", "replay", show=False),
        bind("step", "send('step')", "step"),
        bind("faster", "speed(2)", "speed"),
        bind("slower", "speed(0.5)", "speed"),
        bind("previous_task", "task(-1)", "rewind"),
        bind("next_task", "task(1)", "rewind"),
        bind("stop", "stop", "stop"),
        bind("rollout", "watch_rollout", "rollout"),
        bind("back", "back", "back"),
        bind("back", "to_now", "to now"),
        bind("back", "to_end", "to the end"),
        bind("previous_update", "update(-1)", "update"),
        bind("next_update", "update(1)", "update"),
        bind("request", "request", "request"),
        bind("diff", "side_by_side", "side by side", show=False),
        bind("zoom", "zoom", "zoom"),
        bind("fork", "fork", "fork"),
        bind("copy", "copy", "copy"),
        bind("export", "export", "export"),
        bind("next_pane", "turn(1)", "next pane", show=False),
        bind("previous_pane", "turn(-1)", "previous pane", show=False),
    ]

    def __init__(
        self, path: Path, tab: str = "live", *, position: int | None = None, artifact: str | None = None
    ) -> None:
        super().__init__()
        self.path, self.tab, self._linked = path, tab, artifact
        self.playback = playback = Playback(path)
        states = StateReader(playback.journal, playback.latest)
        self.watched, self._baselines = playback.journal.path, Baselines(playback)
        self._live, self._tasks, self._state = (
            Live(playback, states, self._baselines),
            Tasks(playback, position),
            StateTab(playback, states),
        )
        self._tabs: dict[str, Tab] = {
            "live": self._live,
            "tasks": self._tasks,
            "state": self._state,
            "tax": Tax(playback, self._baselines),
        }
        self._top = TopBar(tab, simulated=playback.latest.simulated, recorded=is_recording(path))
        self._header, self._notice = RunHeader(playback), Notice()
        self._read_error: str | None = None
        self._framed_at = self._second = 0.0

    @property
    def player(self) -> Player:
        return self.playback.replay or self.playback.live

    @property
    def _shown(self) -> Tab:
        return self._tabs[self.tab]

    def compose(self) -> ComposeResult:
        for name, tab in self._tabs.items():
            tab.display = name == self.tab
        yield from (self._top, self._header, self._notice, *self._tabs.values(), KeyHints())

    def on_mount(self) -> None:
        self.set_interval(_FRAME_S, self._frame)
        self.call_later(self._enter, self.tab)
        if self._linked:
            self.call_later(self._show_linked, ToArtifact(self._linked))

    def _show_linked(self, link: ToArtifact) -> None:
        self._state.origin = "compare"
        with self._changing():
            self._state.show_change(link)

    def on_resize(self) -> None:
        self.call_later(self._enter, self.tab)

    def show_tab(self, tab: str) -> None:
        for each in self._tabs.values():
            each.forget_link()
        self._enter(tab)
        if tab == "tax":
            # A baseline may have been run since the last search.
            in_background(self, self._find_baselines, replacing="baseline")

    def _enter(self, tab: str) -> None:
        self.tab = self._top.view = tab
        if self._shown.is_mounted:
            for name, each in self._tabs.items():
                each.display = name == tab
            with self._changing():
                typing = self.focused and not isinstance(self.focused, Rows) and self.tab == "tasks"
                if typing:
                    self._shown.lay_out()
                else:
                    self._shown.activate(self._shown.active)

    def show_read_error(self, error: InputError) -> None:
        self._read_error = str(error)
        self._notice.redraw(self.playback.whole, self._read_error)

    @contextlib.contextmanager
    def _changing(self) -> Iterator[None]:
        """Around a change to a tab, which the header and the key hints then follow."""
        with self.reading():
            yield
        with self.reading():
            self._header.redraw()
            self._notice.redraw(self.playback.whole, self._read_error)
        self.refresh_bindings()

    def redraw(self) -> None:
        with self._changing():
            self._shown.redraw()

    def on_rows_highlighted(self) -> None:
        self.refresh_bindings()

    def _frame(self) -> None:
        now, playback = time.monotonic(), self.playback
        seconds, self._framed_at = min(now - self._framed_at, 5 * _FRAME_S), now
        if self.is_current and self._shown.shows_verdict and self._baselines.is_stale(app_of(self)):
            in_background(self, self._find_baselines, replacing="baseline")
        new_second = now - self._second >= 1
        if not self.is_current or not (playback.latest.active or playback.replay or new_second):
            return
        changed = False
        with self.reading():
            changed = playback.advance(seconds)
            if changed and not playback.replay:
                self._read_error = None
        if changed:
            self.redraw()
        if new_second:
            self._second = now
            if playback.latest.active:
                in_background(self, self._ask_the_worker, replacing="look")

    async def _ask_the_worker(self) -> None:
        await self.playback.live.send("look")
        with self._changing():
            self._shown.tick()

    async def _find_baselines(self) -> None:
        await self._baselines.find(app_of(self), self.playback.latest)
        # The search may end while the screen is being taken apart.
        if self.is_current and self.app.is_running:
            self.redraw()

    async def _settle_baseline(self) -> None:
        if self._baselines.alike is None:
            self.notify("Looking for a baseline…", timeout=1)
        if self._baselines.alike is None or self._baselines.is_stale(app_of(self)):
            await self._find_baselines()

    def _move_to(self, place: Place | None) -> None:
        self.playback.move_to(place)
        self.redraw()

    def on_tab_moved(self, moved: Tab.Moved) -> None:
        self._move_to(moved.place)

    def on_tab_changed(self) -> None:
        self.redraw()

    def on_tab_returned(self, returned: Tab.Returned) -> None:
        if returned.tab in self._tabs:
            self._enter(returned.tab)
        else:
            app_of(self).show_view(returned.tab)

    def on_rows_chosen(self, chosen: Rows.Chosen) -> None:
        link, origin = chosen.row.value, self.tab
        if isinstance(link, StateLine):
            show_origin(app_of(self), lambda: self.playback, link, self._shown.place)
        elif isinstance(link, ToKey):
            # A key that this screen sent itself would stop here, and never reach the bindings.
            self.app.call_later(app_of(self).press, app_of(self).keys[link.action][0])
        if not isinstance(link, ToCalls | ToStep | ToVersion | ToArtifact):
            self.refresh_bindings()
            return
        with self.reading():
            if isinstance(link, ToVersion | ToArtifact):
                self._enter("state")
                if not self._state.show_change(link) and isinstance(link, ToArtifact):
                    artifact = self.playback.whole.artifact(link.artifact)
                    link = ToCalls(artifact.name, artifact.spend)
            if isinstance(link, ToCalls | ToStep):
                self._enter("tasks")
                self._tasks.show_calls(link) if isinstance(link, ToCalls) else self._tasks.show_step(
                    link.step
                )
        if self.tab != origin:
            self._shown.origin = origin
        self.redraw()

    @property
    def _escape(self) -> str | None:
        """What that key does here. With None it leaves the run."""
        if self._shown.can_go_back:
            return "back"
        if self.playback.replay and not self.playback.replay.is_race:
            return "to_end"
        if self.playback.playhead is not None:
            return "to_now"
        return "to_race" if self.playback.replay else None

    @property
    def _can_switch(self) -> bool:
        return self.tab == "live" and self._live.has_rollouts_to_switch

    @property
    def _transcript_pane(self) -> TranscriptPane | None:
        return next(
            (pane for pane in self._shown.panes if isinstance(pane, TranscriptPane) and pane.display), None
        )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        run = self.playback.latest
        if action == "resume":
            return "replay" in self.player.offered and run.status != "finished" and not is_recording(run.path)
        if action in ("back", "to_now", "to_end", "to_race"):
            return action == self._escape
        if action == "side_by_side":
            return self.tab in ("live", "tasks") and bool(self.playback.whole.done)
        if action == "request":
            return bool(self._transcript_pane and self._transcript_pane.call)
        applies = {"watch_rollout": self._can_switch, "update": bool(run.method.stages)}
        return applies.get(action, super().check_action(action, parameters))

    def action_back(self) -> None:
        with self._changing():
            self._shown.go_back()

    def action_to_now(self) -> None:
        self._move_to(None)

    action_to_end = action_to_now

    def action_to_race(self) -> None:
        app_of(self).show_view("compare")

    def action_task(self, step: int) -> None:
        self._move_to(self.playback.neighbour(Task, step))

    def action_update(self, step: int) -> None:
        self._move_to(self.playback.neighbour(Update, step))

    def action_turn(self, step: int) -> None:
        with self._changing():
            self._shown.turn(step)

    def action_zoom(self) -> None:
        with self._changing():
            self._shown.toggle_zoom()

    def action_watch_rollout(self, step: int | None = None) -> None:
        with self.reading():
            self._live.switch_rollout(step)

    def action_request(self) -> None:
        if self._transcript_pane:
            self._transcript_pane.show_request()

    def action_side_by_side(self) -> None:
        task = self._tasks.task_at_cursor if self.tab == "tasks" else self.playback.at_playhead
        position = task.position if isinstance(task, Task) else None
        in_background(self, self._open_pair, position, replacing="pair")

    async def _open_pair(self, position: int | None) -> None:
        app, baselines, run = app_of(self), self._baselines, self.playback.whole
        await self._settle_baseline()
        if not (other := baselines.chosen or next(iter(baselines.alike or ()), None)):
            self.notify("There is no other run of this stream and backbone.", severity="warning")
        elif self.is_current:
            right, left = (other, run) if run.is_plain and not other.is_plain else (run, other)
            app.open_pair(right, left, [run, *(baselines.alike or ())], position)

    def action_copy(self) -> None:
        with self.reading():
            app_of(self).copy(*self._shown.to_copy())

    def action_export(self) -> None:
        ask_to_export(app_of(self), [self.path], self._verdict_to_export)

    async def _verdict_to_export(self) -> VerdictText | None:
        await self._settle_baseline()
        # The report is on the whole run, so the verdict of an earlier moment does not belong in it.
        return None if self.playback.replay else self._baselines.verdict(self.playback.latest)

    def action_fork(self) -> None:
        with self.reading():
            ForkDialogs(app_of(self), self.playback, self._shown.place).ask()

    def action_send(self, command: Command) -> None:
        if self.playback.replay:
            self.playback.playhead = None
        super().action_send(command)

    def action_retry(self) -> None:
        self.action_send("play")

    def action_resume(self) -> None:
        in_background(self.app, ask_to_resume, app_of(self), self.path)

    def action_replay(self) -> None:
        with self.reading():
            self.playback.start_replay()
        self.redraw()
