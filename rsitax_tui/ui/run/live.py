"""The Live tab: the trajectory under way, the state, and the meters."""

from functools import lru_cache, partial

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.style import Style

from rsitax_tui.journal.events import StepId
from rsitax_tui.ledger.parts import Update
from rsitax_tui.ledger.steps import Step
from rsitax_tui.ui.chrome import app_of
from rsitax_tui.ui.run.diffs import States
from rsitax_tui.ui.run.episodes import Episode, episode_of, episodes_of
from rsitax_tui.ui.run.holdings import Holdings
from rsitax_tui.ui.run.meters import Meters
from rsitax_tui.ui.run.pages import receipt, update_page, update_title
from rsitax_tui.ui.run.panes import Lines, Pane, Tab
from rsitax_tui.ui.run.playback import Playback
from rsitax_tui.ui.run.transcript import Reading
from rsitax_tui.ui.widgets.rows import Row, Rows
from rsitax_tui.ui.widgets.text import MUTED, WARNING, joined, label, spread

_MOST_CHIPS = 8


class Live(Tab):
    def __init__(self, playback: Playback, states: States) -> None:
        self._trajectory = Reading(playback, self._draw_trajectory, id="trajectory")
        self._holdings = Pane("holdings")
        self._meters = Meters(playback)
        super().__init__(playback, [self._trajectory, self._holdings], id="live")
        self._meters.can_focus = False
        self._folded_state = Lines(id="folded-state")
        self._states = states
        self._text = lru_cache(16)(playback.journal.text)
        self._watched: StepId | None = None
        self._version: int | None = None
        self._rows_seen = 0

    def compose(self) -> ComposeResult:
        yield Horizontal(self._trajectory, self._holdings, classes="group")
        yield self._folded_state
        yield self._meters

    def redraw(self) -> None:
        self._meters.display = not self.zoomed or self.screen.has_class("-tiny")
        self._folded_state.display = not (self._holdings.display or self.zoomed)
        self._meters.redraw(by_category=self.screen.has_class("-tall"), with_forecast=True)
        self._draw_trajectory()
        holdings = Holdings(self.playback.run, self._states)
        if self._holdings.display:
            self._holdings.entitle(holdings.title)
            self._holdings.show(holdings.rows(), restart=holdings.version.number != self._version)
            self._version = holdings.version.number
        else:
            hint = (f"{app_of(self).key_for('next_pane')} shows", MUTED)
            self._folded_state.show(partial(spread, holdings.summary, hint))

    def tick(self) -> None:
        if self.playback.whole.status == "running":
            self._draw_trajectory()

    @property
    def has_rollouts_to_switch(self) -> bool:
        return self.playback.playhead is None and len(self.playback.whole.running_steps) > 1

    def switch_rollout(self, step: StepId | None = None) -> None:
        """Without a step, the next of those that run side by side."""
        running = [step.id for step in self.playback.whole.running_steps]
        self._watched = step or next(
            (id for id in running if id > (self._watched or 0)), min(running, default=0)
        )
        self._draw_trajectory()

    def on_rows_ended(self, ended: Rows.Ended) -> None:
        if ended.rows is self._trajectory and self.playback.playhead and self.playback.whole.active:
            self.post_message(self.Moved(None))

    def on_rows_following_changed(self) -> None:
        self._rows_seen = len(self._trajectory.rows)
        self._draw_trajectory()

    def _draw_trajectory(self) -> None:
        playback, stop = self.playback, self.playback.stop
        run = playback.whole
        if isinstance(stop, Update):
            self._page(("update", stop.number), update_title(run, stop), update_page(playback.run, stop))
        elif stop is None and run.status == "finished":
            keys = {name: app_of(self).key_for(name) for name in ("tax", "compare", "replay")}
            self._page("receipt", Content("Finished"), receipt(run, keys))
        elif step := stop.step if stop else self._current_step():
            self._draw_episode(episode_of(run, step))
        else:
            self._page("starting", Content("Trajectory"), [])

    def _current_step(self) -> Step | None:
        """Stays with a rollout to its end, and for as long as the user is reading back in it."""
        run = self.playback.whole
        step, running = run.steps.get(self._watched or 0), run.running_steps
        reading = self._trajectory.tail and not self._trajectory.following
        if step is None or not (step.running or reading):
            step = running[0] if running else run.spend.steps[-1] if run.spend.steps else None
        self._watched = step.id if step else None
        return step

    def _page(self, subject: object, title: Content, rows: list[Row]) -> None:
        pane = self._trajectory
        pane.tail = False
        pane.entitle(title)
        pane.show(rows, empty="Waiting for the first task.", restart=pane.turn_to(subject))

    def _draw_episode(self, episode: Episode) -> None:
        pane, position = self._trajectory, episode.first.started.position
        fresh = pane.turn_to((episode.id, id(episode.run)))
        header = [episode.banner()]
        if episode.is_rollout and position:
            task = episode.run.task(position)
            name = "" if episode.first.scored else f"{task.name}: "
            header.append(label(name + self._text(task.instruction)[:400]))
        pane.tail = True
        rows = [*pane.transcript.turns(episode), *pane.transcript.ending(episode)]
        pane.show(rows, header=lambda width: header, restart=fresh)
        pane.entitle("Trajectory", joined([self._chips(episode), self._following(len(rows))]))

    def _following(self, rows: int) -> Content:
        if not self.playback.whole.active:
            return Content()
        if self._trajectory.following and self.playback.playhead is None:
            return Content("following")
        new = rows - self._rows_seen if not self._trajectory.following else 0
        return joined(
            [(f"{new} new", WARNING) if new > 0 else None, f"{app_of(self).key_for('end')} follows"]
        )

    def _chips(self, shown: Episode) -> Content:
        """The rollouts that run side by side. A click on one shows it."""
        if not self.has_rollouts_to_switch:
            return Content()
        episodes = episodes_of(shown.run, shown.run.running_steps)
        at = next((index for index, episode in enumerate(episodes) if episode.id == self._watched), 0)
        if len(episodes) > _MOST_CHIPS:
            return Content(f"{at + 1} of {len(episodes)} at once")
        chips = []
        for episode in episodes:
            name = str(episode.first.started.position) if episode.is_rollout else episode.stage[:8]
            chip = label(f"[{name}]", "bold $foreground") if episode.id == self._watched else label(name)
            chips.append(chip.stylize(Style.from_meta({"@click": f"screen.watch_rollout({episode.id})"})))
        return Content(" ").join(chips)
