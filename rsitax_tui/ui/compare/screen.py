"""Compare, which is a race while its runs are unfinished or are being replayed."""

import asyncio
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted
from rsitax_tui.core.folders import is_recording
from rsitax_tui.ledger.comparison import Comparison
from rsitax_tui.ledger.pairing import Quadrant
from rsitax_tui.ledger.paper import paper_settings
from rsitax_tui.ledger.parts import Task
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.verdict import prepare_verdicts
from rsitax_tui.ui.base import app_of, in_background
from rsitax_tui.ui.compare.charts import Charts
from rsitax_tui.ui.compare.comparisons import (
    ComparedLane,
    ComparisonCache,
    can_retry,
    heading,
    lane_to_start_on,
    legend,
    notice_for,
    table_title,
)
from rsitax_tui.ui.compare.finding import finding, has_finding
from rsitax_tui.ui.compare.lanes import ORDERS, LaneTable
from rsitax_tui.ui.compare.paired import LiveVerdicts, PairedLanes
from rsitax_tui.ui.compare.story import StoryPane
from rsitax_tui.ui.dialogs import confirm
from rsitax_tui.ui.keys import bind
from rsitax_tui.ui.live_runs import RunWatcher, change_speed, pause_or_play, steer_all
from rsitax_tui.ui.replay import RaceReplay
from rsitax_tui.ui.starting import ask_to_resume
from rsitax_tui.ui.widgets.bars import KeyHints, TopBar
from rsitax_tui.ui.widgets.painting import Backdrop, Beside
from rsitax_tui.ui.widgets.rows import Row, Rows, row_width
from rsitax_tui.ui.widgets.text import MUTED, label

_POLL_S = 0.2
_REST_PER_WORK = 5
_ROOM_FOR_MARKS = 94
"""A large sweep is looked at less often, so that keys stay quick."""


class Compare(Backdrop, Screen[None]):
    CSS_PATH = "screen.tcss"
    AUTO_FOCUS = "#lanes"
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("open", "open", "open"),
        bind("next_update", "exhibit('next_update')", "harness diff"),
        bind("previous_update", "exhibit('previous_update')", "first note"),
        bind("retry", "retry", "retry"),
        bind("pause", "pause", "pause all"),
        bind("pause", "play", "play all"),
        bind("replay", "replay", "replay"),
        bind("pause", "replay", "replay", show=False),
        bind("step", "step", "step every lane", show=False),
        bind("back", "unzoom", "back", show=False),
        bind("back", "to_story", "summary"),
        bind("back", "to_end", "to the end"),
        bind("faster", "speed(2)", "speed"),
        bind("slower", "speed(0.5)", "speed"),
        bind("diff", "side_by_side", "side by side"),
        bind("next_pane", "swap", "chart/pairs"),
        bind("previous_pane", "swap", "chart/pairs", show=False),
        bind("previous_task", "skip_task(-1)", "task"),
        bind("next_task", "skip_task(1)", "task"),
        bind("mark", "baseline", "baseline"),
        bind("chart", "chart", "chart"),
        bind("stop", "stop", "stop all"),
        bind("export", "export", "export"),
        bind("sort", "sort", "sort"),
        bind("zoom", "zoom", "zoom"),
        bind("copy", "copy", "copy as Markdown", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._watcher, self._cache = RunWatcher(prepare_verdicts), ComparisonCache()
        self._seen: dict[Path, Run | InputError] = {}
        self._comparisons: Sequence[Comparison] = ()
        self._order = next(iter(ORDERS))
        self._baseline: str | None = None
        self._unfolded: set[Quadrant] = {"only_run", "only_baseline"}
        self._paused = self._zoomed = self._story_set_aside = False
        self._lanes = Rows(id="lanes", classes="pane")
        self._paired = Rows(id="paired", classes="pane")
        self._verdicts, self._story = LiveVerdicts(), StoryPane()
        self._charts = Charts(id="charts")

    def compose(self) -> ComposeResult:
        yield TopBar("compare")
        yield Static(id="heading")
        yield Static(id="notice")
        yield self._lanes
        yield self._story
        yield Static(id="finding")
        yield Static(id="brief")
        with Beside(id="lower"):
            yield self._charts
            yield self._paired
        yield KeyHints()

    @property
    def run_at_cursor(self) -> Path | None:
        return self._selected.lane.run.path if self._selected and self._selected.lane.run else None

    @property
    def _selected(self) -> ComparedLane | None:
        return self._lanes.current.value if self._lanes.current else None

    @property
    def _runs(self) -> list[Run]:
        return [lane.run for comparison in self._comparisons for lane in comparison.lanes if lane.run]

    @property
    def _race(self) -> RaceReplay | None:
        app = app_of(self)
        return None if app.shows_paper else app.race

    def on_screen_resume(self) -> None:
        self._paused = False
        in_background(self, self._follow, replacing="follow")

    async def _follow(self) -> None:
        app, shown, worked, rest = app_of(self), None, 0.0, 0.0
        while self.is_current:
            began, wanted = time.monotonic(), [] if app.shows_paper else list(app.marked)
            changed = await self._look(wanted)
            if app.replay_wanted and wanted == app.marked:
                app.replay_wanted = False
                self._compare()
                self.action_replay()
            elif changed or wanted != shown:
                self._compare()
                self._draw()
            elif self._race:
                self._steer_replay(partial(RaceReplay.play, seconds=rest + worked))
            shown, worked = wanted, time.monotonic() - began
            await asyncio.sleep(rest := min(max(_POLL_S, worked * _REST_PER_WORK), 2))

    def _compare(self) -> None:
        """Compares the runs as their files have them, or as they stand in the replay."""
        app = app_of(self)
        runs = [run for path in app.marked if isinstance(run := self._seen.get(path), Run)]
        if race := self._race:
            if race.ended or race.runs.keys() != {run.path for run in runs if not run.active}:
                app.race = None
            else:
                runs = [race.runs[run.path] for run in runs]
        self._comparisons = self._cache.of(runs) if len(runs) > 1 else paper_settings()

    def _steer_replay(self, act: Callable[[RaceReplay], None], *, pause: bool | None = None) -> None:
        if not (race := self._race):
            return
        before = race.moment, race.paused, race.speed
        race.paused = race.paused if pause is None else pause
        try:
            act(race)
        except InputError as error:
            self.notify(str(error), title="The replay cannot go on", severity="error")
            app_of(self).race = None
        if not self._race or before != (race.moment, race.paused, race.speed):
            self._compare()
            self._draw()

    async def _look(self, paths: Sequence[Path]) -> bool:
        for path in self._seen.keys() - paths:
            self._watcher.forget(path)
            del self._seen[path]
        changed = False
        for count, path in enumerate(paths, start=1):
            if path not in self._seen:
                self._say(Content.styled(f"Reading run {count} of {len(paths)}", MUTED))
            if found := await self._watcher.look(path):
                self._seen[path], changed = found, True
        return changed

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def _say(self, text: Content) -> None:
        self.query_one("#heading", Static).update(text, layout=False)

    def _draw(self) -> None:
        if not self._comparisons:
            return
        lanes = [lane for comparison in self._comparisons for lane in comparison.lanes]
        room = self.size.height - 4 if self._zoomed or self.has_class("-tiny") else self.size.height * 9 // 20
        self._draw_story()
        if self._story.display:
            # The lanes can be scrolled, so they give way to a long story.
            room = max(min(room, self.size.height - 3 - self._story.height_at(self.size.width)), 4)
        headings = len(self._comparisons) * (len(self._comparisons) > 1)
        each = min(max((room - 3 - headings) // len(lanes), 1), (2 + (len(lanes) < 4)) if self._runs else 1)
        table = LaneTable(self._comparisons, self._order, self._baseline, each)
        rows, last = table.rows(), self._lanes.current
        self._lanes.styles.height = min(len(lanes) * each + headings + 3, room)
        self._lanes.show(rows, header=table.header)
        if not last or not any(row.key == last.key for row in rows):
            self._lanes.select(lane_to_start_on(self._comparisons[0]).key)
        self._lanes.border_title = table_title(self._comparisons, self._order)
        self._lanes.border_subtitle = legend(
            lanes, row_width(self.size.width), with_tasks=each > 1 and self.size.width >= _ROOM_FOR_MARKS
        )
        self._draw_finding()
        self.query_one(TopBar).simulated = any(lane.simulated for lane in lanes)
        self.query_one(TopBar).recorded = all(lane.run and is_recording(lane.run.path) for lane in lanes)
        self._draw_selected()

    def _draw_story(self) -> None:
        story = self._story
        story.tell(() if self._race else self._runs)
        self._story_set_aside &= bool(story.rows) and not self.has_class("-tall")
        story.display = bool(story.rows) and not (
            self._zoomed or self._story_set_aside or self.has_class("-tiny")
        )
        story.styles.height = story.height_at(self.size.width) if self.has_class("-tall") else "1fr"
        self.set_class(story.display, "-story")

    def _uncover_charts(self) -> bool:
        """A short screen has room for the story or for the charts. True if the story was in their place."""
        covered = self._story.display and not self.has_class("-tall")
        if covered:
            self._story_set_aside = True
            self._draw()
        return covered

    def _draw_finding(self) -> None:
        shown = has_finding(self._comparisons) and not (self._zoomed or self._story.display)
        text = finding(self._comparisons[0], self.size.width - 2) if shown else Content()
        lines = self.query_one("#finding", Static)
        lines.set_class(not text, "-hidden")
        lines.update(text, layout=False)

    @on(Rows.Highlighted, "#lanes")
    def _draw_selected(self) -> None:
        if not (compared := self._selected):
            return
        app, baseline = app_of(self), compared.baseline(self._baseline)
        self._say(heading(compared.comparison, self._runs, self._race, self.size.width - 2))
        problems = [str(problem) for problem in self._seen.values() if isinstance(problem, InputError)]
        notice = self.query_one("#notice", Static)
        text = notice_for(
            compared,
            problems,
            app.key_for,
            asked=app.shows_paper,
            replaying=bool(self._race),
            told=self._story.display,
        )
        if notice.content != text:
            notice.update(text)
        notice.display = bool(text)
        self._charts.show(compared, baseline, self._runs if len(self._comparisons) > 1 else ())
        if baseline is compared.lane:
            title = f"{baseline.label} is the baseline"
            hint = (
                f"Move to another lane to see it against this one. {app.key_for('mark')} sets the baseline."
            )
            rows, brief = [Row(Content.styled(hint, MUTED))], label(title, MUTED)
        else:
            paired = PairedLanes(
                compared.lane, baseline, self._verdicts.find(self._runs, compared.lane, baseline)
            )
            title, rows, brief = paired.title, paired.rows(self._unfolded), paired.one_line
        self.query_one("#brief", Static).update(brief, layout=False)
        self.set_class(bool(compared.comparison.citation), "-paper")
        self._paired.border_title = label(title)
        self._paired.show(rows)
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        race, run = self._race, self._selected.lane.run if self._selected else None
        live = [] if race else [run for run in self._runs if run.active]
        paused = race.paused if race else self._paused or all(run.status == "paused" for run in live)
        return {
            "open": bool(run),
            "side_by_side": bool(run and run.done),
            "retry": bool(run and not race and can_retry(run)),
            "pause": bool(live or race) and not paused,
            "play": bool(live or race) and paused,
            "step": bool(live or race),
            "stop": bool(live),
            "speed": bool(race) or any(run.simulated for run in live),
            "replay": bool(run) and not (live or race),
            "skip_task": bool(race),
            "to_end": bool(race),
            "swap": self.has_class("-narrow") and not self.has_class("-tiny"),
            "chart": bool(run),
            "export": bool(run),
            "copy": bool(run),
            "unzoom": self._zoomed,
            "to_story": self._story_set_aside,
            "exhibit": any(self._story.exhibits.get(str(key)) for key in parameters),
        }.get(action, True)

    @on(Rows.Chosen, "#lanes")
    def action_open(self) -> None:
        if path := self.run_at_cursor:
            app_of(self).open_run(path)

    def action_exhibit(self, key: str) -> None:
        if exhibit := self._story.exhibits.get(key):
            app_of(self).open_run(exhibit.run.path, "state", artifact=exhibit.artifact.id)

    def action_to_story(self) -> None:
        self._story_set_aside = False
        self.remove_class("-paired")
        self._lanes.focus()
        self._draw()

    @on(Rows.Chosen, "#paired")
    def _follow_pair(self, chosen: Rows.Chosen) -> None:
        if chosen.row.value is None:
            return
        if not isinstance(chosen.row.value, Task):
            self._unfolded ^= {chosen.row.value}
            self._draw_selected()
        else:
            self.action_side_by_side()

    def action_side_by_side(self) -> None:
        """On the baseline's own lane, the run to set against it is the next lane's."""
        if not (compared := self._selected):
            return
        runs = [lane.run for lane in compared.comparison.lanes if lane.run]
        run, baseline = compared.lane.run, compared.baseline(self._baseline).run
        if run and baseline:
            run = runs[(runs.index(run) + 1) % len(runs)] if run is baseline else run
            task = self._paired.current.value if self._paired.has_focus and self._paired.current else None
            app_of(self).open_pair(run, baseline, runs, task.position if isinstance(task, Task) else None)

    def action_baseline(self) -> None:
        if self._selected:
            self._baseline, app_of(self).baseline = self._selected.lane.label, self.run_at_cursor
            self._draw()

    def action_sort(self) -> None:
        orders = list(ORDERS)
        self._order = orders[(orders.index(self._order) + 1) % len(orders)]
        self._draw()

    def action_chart(self) -> None:
        if self._uncover_charts():
            return
        if self.has_class("-narrow") and self.has_class("-paired"):
            self.action_swap()
        else:
            self._charts.turn()

    def action_swap(self) -> None:
        """Lanes over the chart, lanes over the pairs, and then into the pairs."""
        if self._uncover_charts():
            return
        if self.has_class("-paired") and self._lanes.has_focus and self._paired.current:
            self._paired.focus()
        else:
            self.toggle_class("-paired")
            self._lanes.focus()

    def action_zoom(self) -> None:
        self._zoomed = not self._zoomed
        in_lanes = self._lanes.has_focus or not self._zoomed
        self.query_one("#lower").set_class(self._zoomed and in_lanes, "-hidden")
        for pane in (self._lanes, self._charts):
            pane.set_class(not in_lanes, "-hidden")
        self._draw()

    def action_unzoom(self) -> None:
        self.action_zoom()

    def action_replay(self) -> None:
        if self._runs and not any(run.active for run in self._runs):
            paths = [path for path in app_of(self).marked if isinstance(self._seen.get(path), Run)]
            try:
                app_of(self).race = RaceReplay(map(self._watcher.follower, paths))
            except InputError as error:
                self.notify(str(error), title="The replay cannot start", severity="error")
        self._compare()
        self._draw()

    def action_skip_task(self, direction: int) -> None:
        self._steer_replay(lambda race: race.skip_task(direction), pause=True)

    def action_to_end(self) -> None:
        self._steer_replay(lambda race: race.go_to(race.tasks))

    async def action_pause(self) -> None:
        if race := self._race:
            race.paused = not race.paused
            self._draw_selected()
        else:
            self._paused = await pause_or_play(self._runs)
        self.refresh_bindings()

    async def action_play(self) -> None:
        await self.action_pause()

    async def action_step(self) -> None:
        if self._race:
            self._steer_replay(RaceReplay.step, pause=True)
        else:
            self._paused = bool(await steer_all(self._runs, "step"))

    async def action_speed(self, factor: float) -> None:
        if self._race:
            self._steer_replay(lambda race: race.change_speed(factor))
            return
        speed = await change_speed(self._runs, factor)
        self.app.clear_notifications()
        self.notify(f"Speed {speed:g}×" if speed else "Full speed", timeout=1.5)

    def action_stop(self) -> None:
        live = [run for run in self._runs if run.active]
        text = "Finished work is kept, and each can be resumed."
        stop = partial(steer_all, live, "stop")
        confirm(app_of(self), f"Stop {counted(len(live), 'run')}?", text, "Stop", stop)

    async def action_retry(self) -> None:
        if self._selected and (run := self._selected.lane.run):
            if run.active:
                await steer_all([run], "play")
            else:
                in_background(self.app, ask_to_resume, app_of(self), run.path)

    def action_export(self) -> None:
        from rsitax_tui.ui.exporting import ask_to_export

        ask_to_export(app_of(self), [run.path for run in self._runs])

    def action_copy(self) -> None:
        from rsitax_tui.reports.render import render

        app_of(self).copy(render(self._runs, "markdown"), "the comparison as Markdown")
