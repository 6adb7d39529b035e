"""The Live tab: the trajectory under way, the state, and the meters."""

import contextlib
import re
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.style import Style

from rsitax_tui.core.errors import InputError
from rsitax_tui.engine.remote import ArrivingReply, arriving_reply
from rsitax_tui.journal.events import CallStarted, StepId
from rsitax_tui.ledger.parts import Update
from rsitax_tui.ledger.steps import Step
from rsitax_tui.ui.base import TALL, app_of, in_background
from rsitax_tui.ui.keys import bind
from rsitax_tui.ui.run.baselines import Baselines
from rsitax_tui.ui.run.conversations import Conversation, conversation_of, conversations_of
from rsitax_tui.ui.run.diffs import StateReader
from rsitax_tui.ui.run.meters import Meters
from rsitax_tui.ui.run.panes import Lines, Pane, Tab
from rsitax_tui.ui.run.playback import Playback
from rsitax_tui.ui.run.result import result_page, result_title
from rsitax_tui.ui.run.state_pane import StateSummary
from rsitax_tui.ui.run.summaries import update_page, update_title
from rsitax_tui.ui.run.transcript import TranscriptPane, activity_of
from rsitax_tui.ui.run.turns import LEAD_WIDTH, lead
from rsitax_tui.ui.widgets.rows import Row, Rows
from rsitax_tui.ui.widgets.text import MUTED, WARNING, joined, label, plain, spread

_MOST_ROLLOUT_TABS = 8
_LINES_OF_A_PART = 4
_JSON_KEY = re.compile(r'"?[\s,{}\[\]]{1,12}"(\w+)":[\s\["]{0,12}')
_WATCH_INTERVAL_S = 0.2


class Live(Tab):
    BINDINGS: ClassVar[list[BindingType]] = [bind("open", "origin", "where from")]

    def __init__(self, playback: Playback, states: StateReader, baselines: Baselines) -> None:
        self._trajectory = TranscriptPane(playback, self._draw_trajectory, id="trajectory")
        self._state_pane = Pane("state-pane")
        self._meters = Meters(playback, baselines)
        super().__init__(playback, [self._trajectory, self._state_pane], id="live")
        self._meters.can_focus = False
        self._folded_state = Lines(id="folded-state")
        self._states, self._baselines = states, baselines
        self._watched: StepId | None = None
        self._version: int | None = None
        self._rows_seen = 0
        self._arriving: ArrivingReply | None = None

    def on_mount(self) -> None:
        self.set_interval(_WATCH_INTERVAL_S, self._watch_reply)

    @property
    def shows_verdict(self) -> bool:
        """A finished run ends on its result."""
        return self.playback.playhead is None and self.playback.whole.status == "finished"

    def _watch_reply(self) -> None:
        step = self.playback.whole.steps.get(self._watched or 0)
        is_shown = self.display and self.screen.is_current and self.playback.playhead is None
        if is_shown and step and _call_under_way(step) and not self.playback.replay:
            in_background(self, self._fetch_reply, step.id, replacing="arriving")

    async def _fetch_reply(self, step: StepId) -> None:
        arriving = await arriving_reply(self.playback.journal.path, step)
        if arriving and arriving != self._arriving:
            self._arriving = arriving
            with contextlib.suppress(InputError):  # The screen's next frame reports a damaged file.
                self._draw_trajectory()

    def compose(self) -> ComposeResult:
        yield Horizontal(self._trajectory, self._state_pane, classes="group")
        yield self._folded_state
        yield self._meters

    def redraw(self) -> None:
        # The result says what the meters and the folded state would, and a small terminal needs their room.
        only_result = self.shows_verdict and self.app.size.height < TALL
        self._meters.display = not (self.zoomed or only_result) or self.screen.has_class("-tiny")
        self._folded_state.display = not (self._state_pane.display or self.zoomed or self.shows_verdict)
        self._meters.redraw(by_category=self.screen.has_class("-tall"), with_forecast=True)
        self._draw_trajectory()
        state = StateSummary(self.playback.run, self._states)
        if self._state_pane.display:
            self._state_pane.set_titles(state.title)
            self._state_pane.show(state.rows(), restart=state.version.number != self._version)
            self._version = state.version.number
        else:
            hint = (f"{app_of(self).key_for('next_pane')} shows", MUTED)
            self._folded_state.show(partial(spread, state.summary, hint))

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
        playback, stop = self.playback, self.playback.at_playhead
        run = playback.whole
        if isinstance(stop, Update):
            self._page(("update", stop.number), update_title(run, stop), update_page(playback.run, stop))
        elif self.shows_verdict:
            self._draw_result()
        elif step := stop.step if stop else self._current_step():
            self._draw_conversation(conversation_of(run, step))
        else:
            self._page("starting", Content("Trajectory"), [])

    def _draw_result(self) -> None:
        run, states = self.playback.whole, None if self._state_pane.display else self._states
        rows = result_page(run, self._baselines, states, app_of(self).key_for, self._trajectory.size.height)
        self._page("result", result_title(run), rows)

    def on_pane_resized(self) -> None:
        """The learning curve takes the height that is left."""
        if self.shows_verdict:
            self.redraw_later()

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
        pane.set_titles(title)
        pane.show(rows, empty="Waiting for the first task.", restart=pane.turn_to(subject))

    def _draw_conversation(self, conversation: Conversation) -> None:
        pane, position = self._trajectory, conversation.first.started.position
        fresh = pane.turn_to((conversation.id, id(conversation.run)))
        header = [conversation.banner()]
        if conversation.is_rollout and position:
            task = conversation.run.task(position)
            name = "" if conversation.first.scored else f"{task.name}: "
            header.append(label(name + self.playback.journal.text(task.instruction)[:400]))
        pane.tail = True
        rows, step = list(pane.transcript.turns(conversation)), conversation.steps[-1]
        if self._arriving and self._arriving.call == _call_under_way(step):
            rows.append(Row(partial(_draw_arriving, self._arriving, activity_of(step, self.playback.now)[2])))
        else:
            rows += pane.transcript.ending(conversation)
        pane.show(rows, header=lambda width: header, restart=fresh)
        pane.set_titles("Trajectory", joined([self._rollout_tabs(conversation), self._following(len(rows))]))

    def _following(self, rows: int) -> Content:
        if not self.playback.whole.active:
            return Content()
        if self._trajectory.following and self.playback.playhead is None:
            return Content("following")
        new = rows - self._rows_seen if not self._trajectory.following else 0
        return joined(
            [(f"{new} new", WARNING) if new > 0 else None, f"{app_of(self).key_for('end')} follows"]
        )

    def _rollout_tabs(self, shown: Conversation) -> Content:
        """The rollouts that run side by side. A click on one shows it."""
        if not self.has_rollouts_to_switch:
            return Content()
        conversations = conversations_of(shown.run, shown.run.running_steps)
        at = next(
            (index for index, conversation in enumerate(conversations) if conversation.id == self._watched), 0
        )
        if len(conversations) > _MOST_ROLLOUT_TABS:
            return Content(f"{at + 1} of {len(conversations)} at once")
        tabs = []
        for conversation in conversations:
            name = (
                str(conversation.first.started.position)
                if conversation.is_rollout
                else conversation.stage[:8]
            )
            tab = label(f"[{name}]", "bold $foreground") if conversation.id == self._watched else label(name)
            tabs.append(tab.stylize(Style.from_meta({"@click": f"screen.watch_rollout({conversation.id})"})))
        return Content(" ").join(tabs)


def _call_under_way(step: Step) -> int | None:
    is_calling = step.running and step.activity and isinstance(step.activity.event, CallStarted)
    return step.activity.seq if is_calling and step.activity else None


def _draw_arriving(reply: ArrivingReply, since: str, width: int) -> list[Content]:
    """A reply that is still being written, as the last lines of each of its parts."""
    parts = (
        ("think", reply.reasoning, "italic"),
        ("say", reply.text, ""),
        ("call", _without_json(reply.arguments), ""),
    )
    lines: list[Content] = []
    for verb, text, style in parts:
        if filled := [line for line in text.splitlines() if line.strip()][-_LINES_OF_A_PART:]:
            wrapped = plain("\n".join(filled), style).wrap(max(width - LEAD_WIDTH, 8))[-_LINES_OF_A_PART:]
            lines += [lead("", "" if index else verb) + line for index, line in enumerate(wrapped)]
    return [*lines, spread(lead("", "…") + Content.styled("writing", MUTED), (since, MUTED), width)]


def _without_json(arguments: str) -> str:
    """Half a JSON object cannot be parsed, but it can be made readable."""
    text = _JSON_KEY.sub(r"\n\1: ", arguments).rstrip('"{}[]\\ ')
    return text.replace("\\n", "\n").replace('\\"', '"')
