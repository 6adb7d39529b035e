"""Compare, which is a race while its runs are unfinished or are being replayed."""

import asyncio
import time
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Static

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import is_recording
from rsitax_tui.ledger.parts import Task
from rsitax_tui.reports.render import render
from rsitax_tui.ui.base import app_of, in_background
from rsitax_tui.ui.compare.charts import Charts
from rsitax_tui.ui.compare.comparisons import (
    ComparedLane,
    can_retry,
    heading,
    lane_to_start_on,
    legend,
    notice_for,
    table_title,
)
from rsitax_tui.ui.compare.finding import finding
from rsitax_tui.ui.compare.lanes import ORDERS, LaneTable
from rsitax_tui.ui.compare.marked import MarkedRuns
from rsitax_tui.ui.compare.paired import PairedPane
from rsitax_tui.ui.compare.story import StoryPane
from rsitax_tui.ui.exporting import ask_to_export
from rsitax_tui.ui.keys import bind
from rsitax_tui.ui.player import LivePlayer, Player
from rsitax_tui.ui.player_screen import PlayerScreen
from rsitax_tui.ui.starting import ask_to_resume
from rsitax_tui.ui.widgets.bars import KeyHints, TopBar
from rsitax_tui.ui.widgets.rows import Rows, row_width
from rsitax_tui.ui.widgets.text import MUTED, label

_POLL_S = 0.2
_REST_PER_WORK = 5
"""A large sweep is looked at less often, so that keys stay quick."""
_ROOM_FOR_MARKS = 94


class Compare(PlayerScreen):
    CSS_PATH = "screen.tcss"
    AUTO_FOCUS = "#lanes"
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("open", "open", "open"),
        bind("next_update", "exhibit('next_update')", "harness diff"),
        bind("previous_update", "exhibit('previous_update')", "first note"),
        bind("retry", "retry_lane", "retry"),
        bind("pause", "send('pause')", "pause all"),
        bind("pause", "send('play')", "play all"),
        bind("replay", "replay", "replay"),
        bind("pause", "replay", "replay", show=False),
        bind("step", "send('step')", "step every lane", show=False),
        bind("back", "unzoom", "back", show=False),
        bind("back", "to_story", "summary"),
        bind("back", "to_end", "to the end"),
        bind("faster", "speed(2)", "speed"),
        bind("slower", "speed(0.5)", "speed"),
        bind("rollout", "swap_seeds", "seeds"),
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
        self._marked = MarkedRuns(app_of(self))
        self._live = LivePlayer(lambda: self._marked.runs)
        self._order = next(iter(ORDERS))
        self._paper_baseline: str | None = None
        self._zoomed = self._story_set_aside = self._seeds_apart = False
        self._lanes = Rows(id="lanes", classes="pane")
        self._paired = PairedPane()
        self._story = StoryPane()
        self._charts = Charts(id="charts")

    def compose(self) -> ComposeResult:
        yield TopBar("compare")
        yield Static(id="heading")
        yield Static(id="notice")
        yield self._lanes
        yield self._story
        yield Static(id="finding")
        yield Static(id="brief")
        with Horizontal(id="lower"):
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
    def _baseline(self) -> str | None:
        """The label of the lane that the user chose, here or in a run's own view."""
        if not self._marked.runs:
            return self._paper_baseline
        lanes = [lane for comparison in self._marked.comparisons for lane in comparison.lanes]
        chosen = self._marked.chosen_among(self._marked.runs)
        return next((lane.label for lane in lanes if lane.run is chosen), None)

    @property
    def _methods(self) -> list[list[ComparedLane]]:
        """Each method's seeds, while they share a lane."""
        return [] if self._seeds_apart else self._marked.by_method

    @property
    def player(self) -> Player:
        return self._marked.race or self._live

    def on_screen_resume(self) -> None:
        # The runs may have been steered from another screen since.
        self._live.steering = None
        in_background(self, self._follow, replacing="follow")

    async def _follow(self) -> None:
        app, shown, worked, rest = app_of(self), None, 0.0, 0.0
        while self.is_current:
            began, wanted = time.monotonic(), [] if app.shows_paper else list(app.marked)
            changed = await self._marked.look(wanted, lambda words: self._say(label(words, MUTED)))
            if app.replay_wanted and wanted == app.marked:
                app.replay_wanted = False
                self.action_replay()
            elif changed or wanted != shown:
                self.redraw()
            elif race := self._marked.race:
                moment = race.moment
                with self.reading():
                    race.play(rest + worked)
                if race.moment != moment:
                    self.redraw()
            shown, worked = wanted, time.monotonic() - began
            await asyncio.sleep(rest := min(max(_POLL_S, worked * _REST_PER_WORK), 2))

    def redraw(self) -> None:
        self._marked.compare()
        self._draw()

    def show_read_error(self, error: InputError) -> None:
        self.notify(str(error), title="The replay cannot go on", severity="error")
        app_of(self).race = None
        self.redraw()

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def _say(self, text: Content) -> None:
        self.query_one("#heading", Static).update(text, layout=False)

    def _draw(self) -> None:
        if not (comparisons := self._marked.comparisons):
            return
        lanes = [lane for comparison in comparisons for lane in comparison.lanes]
        room = self.size.height - 4 if self._zoomed or self.has_class("-tiny") else self.size.height * 9 // 20
        self._draw_story()
        if self._story.display:
            # The lanes can be scrolled, so they give way to a long story.
            room = max(min(room, self.size.height - 3 - self._story.height_at(self.size.width)), 4)
        methods = self._methods
        count = len(methods or lanes)
        headings = len(comparisons) if len(comparisons) > 1 and not methods else 0
        most = 1 if not self._marked.runs else 3 if count < 4 else 2
        each = min(max((room - 3 - headings) // count, 1), most)
        table = LaneTable(comparisons, self._order, self._baseline, each, methods)
        rows, last = table.rows(), self._lanes.current
        self._lanes.styles.height = min(count * each + headings + 3, room)
        self._lanes.show(rows, header=table.header)
        if not last or not any(row.key == last.key for row in rows):
            self._lanes.select(lane_to_start_on(comparisons[0]).key)
        self._lanes.border_title = table_title(comparisons, self._order, pooled_seeds=bool(methods))
        self._lanes.border_subtitle = legend(
            lanes, row_width(self.size.width), with_tasks=each > 1 and self.size.width >= _ROOM_FOR_MARKS
        )
        self._draw_finding()
        self.query_one(TopBar).simulated = any(lane.simulated for lane in lanes)
        self.query_one(TopBar).recorded = all(lane.run and is_recording(lane.run.path) for lane in lanes)
        self._draw_selected()

    def _draw_story(self) -> None:
        story = self._story
        story.tell(() if self._marked.race else self._marked.runs)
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
        covered = self._zoomed or self._story.display
        self._put("#finding", Content() if covered else finding(self._marked.comparisons))

    def _put(self, selector: str, text: Content) -> None:
        """Lays the screen out again only if the text has changed. Without one, its lines take no room."""
        lines = self.query_one(selector, Static)
        if lines.content != text:
            lines.update(text)
        lines.set_class(not text, "-hidden")

    @on(Rows.Highlighted, "#lanes")
    def _draw_selected(self) -> None:
        if not (compared := self._selected):
            return
        app, baseline = app_of(self), compared.baseline(self._baseline)
        runs, race, pooled = self._marked.runs, self._marked.race, bool(self._methods)
        self._say(heading(compared.comparison, runs, race, self.size.width - 2, pooled_seeds=pooled))
        text = notice_for(
            compared,
            self._marked.problems,
            app.key_for,
            asked=app.shows_paper,
            replaying=bool(race),
            told=self._story.display,
        )
        self._put("#notice", text)
        self._charts.show(compared, baseline, runs if len(self._marked.comparisons) > 1 else (), pooled)
        if compared.lane.run and compared.lane.run.is_half:
            brief = self._paired.parts(self._marked.study, compared.lane.run)
        else:
            brief = self._paired.pair(compared.lane, baseline, self._marked.verdict(compared.lane, baseline))
        self._put("#brief", brief)
        self.set_class(bool(compared.comparison.citation), "-paper")
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        race, run = self._marked.race, self._selected.lane.run if self._selected else None
        return {
            "open": bool(run),
            "side_by_side": bool(run and run.done),
            "retry_lane": bool(run and not race and can_retry(run)),
            "swap_seeds": bool(self._marked.by_method),
            "skip_task": bool(race),
            "to_end": bool(race),
            "swap": self.has_class("-narrow") and not self.has_class("-tiny"),
            "chart": bool(run),
            "export": bool(run),
            "copy": bool(run),
            "unzoom": self._zoomed,
            "to_story": self._story_set_aside,
            "exhibit": any(self._story.exhibits.get(str(key)) for key in parameters),
        }.get(action, super().check_action(action, parameters))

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
            self._paired.unfolded ^= {chosen.row.value}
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
        if path := self.run_at_cursor:
            app_of(self).baseline = path
        elif self._selected:
            self._paper_baseline = self._selected.lane.label
        self.redraw()

    def action_swap_seeds(self) -> None:
        self._seeds_apart = not self._seeds_apart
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

    action_unzoom = action_zoom

    def action_replay(self) -> None:
        with self.reading():
            self._marked.start_replay()
        self.redraw()

    def action_skip_task(self, direction: int) -> None:
        if race := self._marked.race:
            with self.reading():
                race.skip_task(direction)
            self.redraw()

    def action_to_end(self) -> None:
        app_of(self).race = None
        self.redraw()

    def action_speed(self, factor: float) -> None:
        async def change_and_say() -> None:
            await self.player.change_speed(factor)
            # A replay's speed is in the heading.
            if not self._marked.race and (steering := self._live.steering):
                self.app.clear_notifications()
                self.notify(f"Speed {steering.speed:g}×" if steering.speed else "Full speed", timeout=1.5)

        self.steer(change_and_say)

    def action_retry_lane(self) -> None:
        if self._selected and (run := self._selected.lane.run):
            if run.active:
                self.steer(partial(LivePlayer(lambda: [run]).send, "play"))
            else:
                in_background(self.app, ask_to_resume, app_of(self), run.path)

    def action_export(self) -> None:
        ask_to_export(app_of(self), [run.path for run in self._marked.runs])

    def action_copy(self) -> None:
        runs = self._marked.runs
        app_of(self).copy(
            render(runs, "markdown", baseline=self._marked.chosen_among(runs)), "the comparison as Markdown"
        )
