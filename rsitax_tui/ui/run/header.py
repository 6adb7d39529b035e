"""The lines above every tab: which run this is, the strip with the playhead, and what needs attention."""

from textual import events
from textual.content import Content

from rsitax_tui.core.figures import duration, percent
from rsitax_tui.core.folders import is_recording
from rsitax_tui.ledger.run import Run
from rsitax_tui.reports.wording import tax_rate, tokens
from rsitax_tui.ui.base import app_of
from rsitax_tui.ui.dialogs import show_problem
from rsitax_tui.ui.labels import replay_badge, task_or_update_name, times
from rsitax_tui.ui.run.panes import Lines, Tab
from rsitax_tui.ui.run.playback import Playback
from rsitax_tui.ui.symbols import badge
from rsitax_tui.ui.widgets.strip import DrawnStrip, has_begun, strip_of
from rsitax_tui.ui.widgets.text import BAD, GOOD, MUTED, WARNING, Piece, joined, label, spread

_NOTICE_LINES = 3
_CAUSES = {"backbone": "Backbone error", "sandbox": "Setup error", "budget": "Budget reached"}


class RunHeader(Lines):
    def __init__(self, playback: Playback) -> None:
        super().__init__(id="run-header")
        self._playback = playback
        self._marks = DrawnStrip(Content(), [])

    def redraw(self) -> None:
        self.show(self._drawn)

    def _drawn(self, width: int) -> Content:
        playback, status = self._playback, _status(self._playback)
        self._marks = strip_of(playback.whole, max(width - status.cell_length - 2, 0), playback.playhead)
        return Content("\n").join([_summary(playback, width), spread(self._marks.line, status, width)])

    def on_click(self, click: events.Click) -> None:
        offset = click.get_content_offset(self)
        if offset and offset.y == 1 and offset.x < len(self._marks.items):
            item = self._marks.items[offset.x]
            if item and has_begun(item):
                self.post_message(Tab.Moved(item.place))


def _summary(playback: Playback, width: int) -> Content:
    run, latest = playback.run, playback.latest
    begun = sum(update.status != "waiting" for update in run.updates)
    figures: list[Piece] = [
        f"{run.solved}/{run.scored} solved",
        Content.assemble("tax ", (tax_rate(run), "bold"), "" if run.tax_rate is None else " of work"),
    ]
    if run.active and run.updates:
        figures.insert(0, f"update {begun}/{len(run.updates)}")
    else:
        figures.insert(1, f"{tokens(run.spend)} tokens")
    names = [
        label(latest.label, "bold"),
        *([label(latest.name, "bold")] if latest.name else []),
        *(label(word, WARNING) for word in _conditions(latest)),
        label(latest.stream),
        label(_solver(latest), MUTED),
        label(f"seed {latest.spec.seed}", MUTED),
    ]
    if is_recording(latest.path):
        # The model is named even where there is no room for the stream.
        names[-3:-1] = [label(latest.backbone), label(latest.stream, MUTED)]
    while len(names) > 1 and joined(names).cell_length + joined(figures).cell_length >= width:
        names.pop()
    return spread(joined(names), joined(figures), width)


def _solver(run: Run) -> str:
    """The top bar already says that a run is simulated."""
    if not run.started.models["agent"].simulated:
        return run.solver
    return run.agent if run.started.agent else ""


def _conditions(run: Run) -> list[str]:
    """What sets this run apart from the method as published."""
    spec = run.spec
    conditions = [
        "experimental" if run.method.experimental else "",
        f"fork after {run.fork.after}" if run.fork else "",
        "frozen" if spec.freeze else "",
        "relief" if spec.relief else "",
        "" if spec.max_tax is None else f"cap {percent(spec.max_tax)}",
    ]
    return list(filter(None, conditions))


def _status(playback: Playback) -> Content:
    run, steering = playback.whole, playback.live.steering
    clock = Content.styled(duration(run.elapsed_s(playback.now)), MUTED)
    if replay := playback.replay:
        return joined([_playhead_badge(playback), replay_badge(replay)], " ")
    if run.status == "running" and steering and steering.paused:
        state = Content.styled("Finishing this call", WARNING)
    elif run.status == "running":
        state = Content.styled(times(steering.speed) if steering and run.simulated else "running", GOOD)
    elif run.status == "finished":
        state = Content.styled("finished", GOOD)
    else:
        state = badge(run.status.upper(), BAD if run.status == "failed" else WARNING)
    if rewound := _playhead_badge(playback):
        return rewound if run.status == "finished" else joined([state, rewound], " ")
    return joined([state, clock], " " if run.status not in ("running", "finished") else " · ")


def _playhead_badge(playback: Playback) -> Content:
    return (
        badge(f"REWOUND TO {task_or_update_name(item).upper()}", "$primary")
        if (item := playback.at_playhead)
        else Content()
    )


class Notice(Lines):
    """Why the run is not going on, and the keys that would get it going. A click shows all of it."""

    def __init__(self) -> None:
        super().__init__(id="notice")
        self._title = self._text = ""

    def redraw(self, run: Run, read_error: str | None) -> None:
        self._title, self._text, keys = self._message(run, read_error)
        self.display = bool(self._title)
        style = BAD if read_error or run.status == "failed" or run.status == "paused" else WARNING
        hints = joined(
            (
                Content.assemble((app_of(self).key_for(name), "bold $primary"), f" {verb}")
                for name, verb in keys
            )
        )
        message = Content.assemble((f"! {self._title}: ", f"bold {style}"), label(self._text))

        def lines(width: int) -> list[Content]:
            room = max(width - hints.cell_length - 2, 10)
            wrapped = message.wrap(room)
            if len(wrapped) > _NOTICE_LINES:
                wrapped[_NOTICE_LINES - 1 :] = [
                    (wrapped[_NOTICE_LINES - 1] + " …").truncate(room, ellipsis=True)
                ]
            return [spread(wrapped[0], hints, width), *wrapped[1:]]

        self.styles.height = len(lines(self.screen.size.width - 2))
        self.show(lambda width: Content("\n").join(lines(width)))

    def _message(self, run: Run, read_error: str | None) -> tuple[str, str, list[tuple[str, str]]]:
        if read_error:
            return "Cannot read on", read_error, []
        cause = _CAUSES.get(run.cause or "")
        if run.status == "paused" and cause:
            return cause, run.reason, [("retry", "retry"), ("stop", "stop")]
        if not run.active and run.status != "finished":
            partial = f"Partial: {run.done} of {len(run.tasks)} tasks."
            keys = [] if is_recording(run.path) else [("retry", "resume")]
            return cause or run.status.title(), f"{run.reason} {partial}", keys
        warnings = [notice.text for notice in run.notices if notice.kind == "warning"]
        return "Warning" if warnings else "", " ".join(reversed(warnings)), []

    def on_click(self) -> None:
        show_problem(app_of(self), self._title, self._text)
