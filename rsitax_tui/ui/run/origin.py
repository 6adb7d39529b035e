"""Shows the update that wrote a line of the state, and the trajectory of each task that carried it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.screen import Screen

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted, dollars, percent, short_count
from rsitax_tui.core.folders import is_recording
from rsitax_tui.core.place import Place
from rsitax_tui.core.state import HARNESS_FILE
from rsitax_tui.ledger.origin import Carrier, Origin, StateLine, origin_of
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.steps import Step
from rsitax_tui.reports.wording import about, tokens
from rsitax_tui.ui.base import WIDE, BaseApp, app_of
from rsitax_tui.ui.keys import bind
from rsitax_tui.ui.run.conversations import Conversation, conversation_of
from rsitax_tui.ui.run.panes import BLANK, Lines, Pane, heading, note, pair
from rsitax_tui.ui.run.playback import Playback
from rsitax_tui.ui.run.transcript import Fold, TranscriptPane, conversation_page, title_of, totals_of
from rsitax_tui.ui.symbols import CHANGED, UNCHANGED
from rsitax_tui.ui.widgets.bars import KeyHints, TopBar
from rsitax_tui.ui.widgets.rows import Row, Rows
from rsitax_tui.ui.widgets.text import MUTED, WARNING, hanging, joined, label, spread

_MOST_QUOTED_LINES = 3


@dataclass(frozen=True)
class _Reading:
    """A transcript, and the words to find in it."""

    step: Step
    phrase: str = ""


def show_origin(
    app: BaseApp, playback: Callable[[], Playback], line: StateLine, seen_at: Place | None
) -> None:
    try:
        screen = OriginScreen(playback(), line, seen_at)
    except InputError as error:
        app.notify(str(error), severity="error")
    else:
        app.push_screen(screen)


class OriginScreen(Screen[None], inherit_bindings=False):
    CSS_PATH = "origin.tcss"
    AUTO_FOCUS = "#origin"
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("open", "open", "open"),
        bind("back", "back", "back"),
        bind("request", "request", "request"),
        bind("next_pane", "turn", "next pane", show=False),
        bind("previous_pane", "turn", "previous pane", show=False),
        bind("copy", "copy", "copy"),
    ]

    def __init__(self, playback: Playback, line: StateLine, seen_at: Place | None) -> None:
        super().__init__()
        self._playback, self._run = playback, playback.whole
        self._origin = origin_of(playback.journal, self._run, line, seen_at)
        self._quote, self._list = Lines(id="quote"), Pane("origin", quiet=False)
        self._detail = TranscriptPane(playback, self._draw_detail, id="reading")
        self._in_detail = False

    @property
    def run_at_cursor(self) -> Path:
        return self._run.path

    def compose(self) -> ComposeResult:
        yield TopBar("state", simulated=self._run.simulated, recorded=is_recording(self._run.path))
        yield from (self._quote, Horizontal(self._list, self._detail), KeyHints())

    def on_mount(self) -> None:
        run, origin = self._run, self._origin
        self._list.show([*_written(run, origin), BLANK, *_carried(run, origin)])
        self._list.set_titles("Where this line came from")
        self._quote.show(lambda width: Content("\n").join(self._quoted(width)))
        self.on_resize()

    def on_resize(self) -> None:
        self._quote.styles.height = len(self._quoted(self.app.size.width - 2))
        self._lay_out()

    def _quoted(self, width: int) -> list[Content]:
        line = self._origin.line
        where = joined([label(self._run.label, "bold"), label(f"{line.path}, line {line.number}")])
        text = label(self._origin.text[: width * _MOST_QUOTED_LINES], f"bold {WARNING}")
        quoted = text.wrap(max(width - 2, 8))[:_MOST_QUOTED_LINES]
        return [spread(where, label(self._run.stream, MUTED), width), *(each.pad_left(2) for each in quoted)]

    def _lay_out(self) -> None:
        wide = self.app.size.width >= WIDE
        self._list.display, self._detail.display = wide or not self._in_detail, wide or self._in_detail
        self._draw_detail()
        self.set_focus(self._detail if self._in_detail else self._list, scroll_visible=False)

    def _draw_detail(self) -> None:
        pane, reading = self._detail, self._list.current.value if self._list.current else None
        if not pane.display:
            return
        if not isinstance(reading, _Reading):
            pane.show([], empty="", restart=pane.turn_to(None))
            pane.set_titles("")
            return
        conversation = conversation_of(self._run, reading.step)
        fresh = pane.turn_to(conversation.id, reading.phrase)
        pane.set_titles(title_of(conversation), totals_of(conversation))
        try:
            page = conversation_page(self._playback, pane.transcript, conversation)
            # The links of a transcript lead into the tabs of its run, which this screen lies over.
            rows = [row if isinstance(row.value, Fold) else Row(row.draw) for row in page]
            banner = None if reading.step.scored else lambda width: conversation.banner()
            pane.show(rows, header=banner, restart=fresh)
            if fresh and reading.phrase:
                found = (row.key for row in rows if row.value and pane.transcript.holds_phrase(row.value))
                pane.select(next(found, None), after=2)
        except InputError as error:
            pane.show([], empty=label(str(error)).plain)
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "request" or bool(self._detail.display and self._detail.call)

    def on_descendant_focus(self) -> None:
        self._in_detail = self._detail.has_focus

    def on_rows_highlighted(self, moved: Rows.Highlighted) -> None:
        if moved.rows is self._list:
            self._draw_detail()

    def on_rows_chosen(self, chosen: Rows.Chosen) -> None:
        if chosen.rows is self._list:
            self.action_turn()

    def action_open(self) -> None:
        (self._detail if self._in_detail else self._list).action_choose()

    def action_turn(self) -> None:
        self._in_detail = not self._in_detail
        self._lay_out()

    def action_back(self) -> None:
        if self._in_detail:
            self.action_turn()
        else:
            self.app.pop_screen()

    def action_request(self) -> None:
        self._detail.show_request()

    def action_copy(self) -> None:
        try:
            app_of(self).copy(*(self._detail if self._in_detail else self._list).to_copy())
        except InputError as error:
            self.notify(str(error), severity="error")


def _written(run: Run, origin: Origin) -> Iterator[Row]:
    writing = origin.writing
    if writing is None:
        yield heading("No update wrote it")
        seeded = origin.line.path == HARNESS_FILE and run.spec.state is None
        yield note("It is part of the seed harness." if seeded else "The run was started with it.")
        return
    update, artifact, step = writing.update, writing.artifact, writing.last_call
    if update:
        yield heading(f"Written by update {update.number}, after task {update.after}")
    elif artifact:
        yield heading(f"Written just before task {writing.place.position}")
    else:
        yield heading(f"Edited in the fork, after task {writing.place.position}")
    if owner := artifact or update:
        version = f"v{writing.version.number} " if writing.version else ""
        sign = (CHANGED, "$primary") if writing.deployed else (UNCHANGED, MUTED)
        name = Content.assemble(sign, " ", version, label(artifact.name if artifact else ""))
        yield pair(
            name, (f"{tokens(owner.spend)} tokens of tax", MUTED), step and "written", step and _Reading(step)
        )
    if artifact and artifact.decision:
        yield Row(partial(hanging, "  ", label(artifact.decision.reason, MUTED)))


def _carried(run: Run, origin: Origin) -> Iterator[Row]:
    carriers = origin.carriers
    if not carriers:
        deployed = origin.writing is None or origin.writing.deployed
        waiting = deployed and not origin.dropped and run.status != "finished"
        yield heading("No task has carried it yet" if waiting else "No task carried it")
    else:
        solved = f"{sum(carrier.task.solved for carrier in carriers)} solved"
        yield heading(f"Carried by {counted(len(carriers), 'task')}", (solved, MUTED))
        yield Row(_cost(run, origin))
    if dropped := origin.dropped:
        by = f"Update {dropped.update}" if dropped.update else "The fork"
        yield note(f"{by} removed or reworded it.")
    for carrier in carriers:
        if step := carrier.task.step:
            yield _carrier_row(run, carrier, _Reading(step, origin.text.lower() if origin.sent else ""))


def _cost(run: Run, origin: Origin) -> Content:
    if not origin.sent:
        return Content.styled(_why_no_cost(origin), MUTED)
    usd = "" if run.usd is None else f" ({about(dollars(origin.usd), True)})"
    share = percent(origin.tokens / max(run.spend.tokens, 1))
    figure = (f"{about(short_count(origin.tokens), True)} tokens{usd}", "bold")
    return Content.assemble(("Carrying it cost ", MUTED), figure, (f", {share} of the run.", MUTED))


def _why_no_cost(origin: Origin) -> str:
    if origin.line.path != HARNESS_FILE:
        reason = "It lay in a file and was not sent with their requests"
    elif origin.writing is None:
        reason = "The seed harness is part of the work"
    else:
        return "The cost of carrying a harness is not split by line."
    return f"{reason}, so it adds nothing to the cost of carrying."


def _carrier_row(run: Run, carrier: Carrier, reading: _Reading) -> Row:
    task = carrier.task
    name = Content.assemble(
        Conversation(run, [reading.step]).mark, (f"{task.position:>4} ", MUTED), label(task.name)
    )
    spent = about(short_count(carrier.tokens), True) if carrier.tokens else ""
    return pair(name, (spent, MUTED), ("carrier", task.position), reading)
