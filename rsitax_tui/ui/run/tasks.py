"""The Tasks tab: every rollout and conversation in a list, and the chosen one in full."""

import asyncio
from collections.abc import Hashable
from functools import partial
from typing import ClassVar, TypeAlias

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import Input

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted
from rsitax_tui.core.place import Place
from rsitax_tui.journal.events import StepId
from rsitax_tui.ledger.parts import Task, Update
from rsitax_tui.ledger.steps import Tally
from rsitax_tui.reports.wording import tokens
from rsitax_tui.ui.base import app_of, in_background
from rsitax_tui.ui.keys import bind
from rsitax_tui.ui.run.conversations import Conversation, Query, conversation_of, conversations_of, mentions
from rsitax_tui.ui.run.panes import Pane, Tab, ToCalls, rule
from rsitax_tui.ui.run.playback import Playback
from rsitax_tui.ui.run.summaries import update_page, update_title
from rsitax_tui.ui.run.transcript import Fold, TranscriptPane, conversation_page, title_of, totals_of
from rsitax_tui.ui.widgets.rows import Row, Rows
from rsitax_tui.ui.widgets.strip import has_begun, mark
from rsitax_tui.ui.widgets.text import FAINT, MUTED, WARNING, cell, joined, label, spread

Listed: TypeAlias = Task | Update | Conversation
_ORDERS = ("", "most expensive first", "longest first")
_TYPING_PAUSE_S = 0.25


class Tasks(Tab):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("open", "open", "open"),
        bind("request", "screen.request", "request"),
        bind("diff", "screen.side_by_side", "side by side"),
        bind("filter", "filter", "filter"),
        bind("sort", "sort", "sort"),
        bind("previous_task", "task(-1)", "task"),
        bind("next_task", "task(1)", "task"),
        bind("previous_update", "update(-1)", "update"),
        bind("next_update", "update(1)", "update"),
    ]

    def __init__(self, playback: Playback, position: int | None) -> None:
        self._list = Pane("task-list", quiet=False)
        self._detail = TranscriptPane(playback, self._draw_detail, id="task-detail")
        super().__init__(playback, [self._list, self._detail], id="tasks")
        self._box = Input(placeholder="failed, rerun, call, or any text", compact=True)
        self._box.display = self._box.cursor_blink = False
        self._query = Query()
        self._found: set[StepId] = set()
        self._searching = False
        self._order = 0
        self._scope: ToCalls | None = None
        self._opened: StepId | None = None
        """A conversation that a link led to, shown in place of the one under the list's cursor."""
        self._listed: Hashable = None
        self._playhead: Place | None = None
        self._place = Place.of_task(position) if position else None

    def compose(self) -> ComposeResult:
        yield Horizontal(Vertical(self._list, self._box, id="task-column", classes="group"), self._detail)

    @property
    def task_at_cursor(self) -> Task | None:
        item = self._list.current.value if self._list.current else None
        return item if isinstance(item, Task) else None

    @property
    def place(self) -> Place | None:
        return self._place

    def show_calls(self, scope: ToCalls | None) -> None:
        self._scope, self._opened = scope, None
        self._clear_filter()
        self.activate(self._list)

    def show_step(self, step: StepId) -> None:
        self._opened = step
        self.activate(self._detail)

    def forget_link(self) -> None:
        if self.origin:
            self._scope = self._opened = self.origin = None
            self.active = self._list

    def redraw(self) -> None:
        playback = self.playback
        narrowed = (id(self._scope), self._query, self._order)
        listed = (narrowed, id(playback.whole), playback.whole.revision, len(self._found), self._searching)
        if listed != self._listed:
            self._draw_list(restart=not isinstance(self._listed, tuple) or narrowed != self._listed[0])
            self._listed = listed
        if playback.playhead != self._playhead and not (self._scope or self._query):
            self._opened, self._place = None, playback.playhead
            self._list.select(self._place)
        self._playhead = playback.playhead
        self._draw_detail()

    def tick(self) -> None:
        if self.playback.whole.status == "running":
            self._draw_detail()

    @property
    def can_go_back(self) -> bool:
        in_detail = self.active is self._detail or self._opened is not None
        return self.zoomed or self._box.display or in_detail or self._scope is not None

    def go_back(self) -> None:
        if self.zoomed:
            self.toggle_zoom()
        elif self._opened is not None or self.active is self._detail:
            back_in_detail, self._opened = self._opened is not None and not self.origin, None
            self.activate(self._detail if back_in_detail else self._list)
            if not self._scope:
                self.return_from_link()
        elif self._box.display:
            self._clear_filter()
            self.activate(self._list)
        else:
            self.show_calls(None)
            self.return_from_link()

    def to_copy(self) -> tuple[str, str]:
        return (
            self._detail.all_to_copy()
            if self.active is self._list and self._detail.display
            else super().to_copy()
        )

    def action_filter(self) -> None:
        self.activate(self._list)
        self._box.display = True
        self.screen.set_focus(self._box)

    def action_sort(self) -> None:
        self._order = (self._order + 1) % len(_ORDERS)
        self.redraw()

    def action_task(self, step: int) -> None:
        self._step_to(Task, step)

    def action_update(self, step: int) -> None:
        self._step_to(Update, step)

    def _step_to(self, kind: type[Task | Update], step: int) -> None:
        rows = list(self._list.rows)[::step]
        ahead = rows[rows.index(self._list.current) + 1 :] if self._list.current else []
        if row := next((row for row in ahead if isinstance(row.value, kind)), None):
            self._list.select(row.key)
            self._list.post_message(Rows.Highlighted(self._list, row))

    def on_input_changed(self, changed: Input.Changed) -> None:
        if (query := Query.parse(changed.value)) != self._query:
            self._query, self._found, self._opened = query, set(), None
            self._searching = bool(query.phrase)
            in_background(self, self._search, query, replacing="search")
            self.redraw()

    def on_input_submitted(self) -> None:
        self._box.display = bool(self._query)
        self.activate(self._list)

    def on_rows_highlighted(self, moved: Rows.Highlighted) -> None:
        if moved.rows is self._list:
            self._opened = None
            if isinstance(moved.row.value, Task | Update):
                self._place = moved.row.value.place
            self.redraw_later()

    def on_rows_chosen(self, chosen: Rows.Chosen) -> None:
        if chosen.rows is self._list:
            self.activate(self._detail)

    def _clear_filter(self) -> None:
        self._query, self._searching, self._box.display = Query(), False, False
        self._box.value = ""
        self.workers.cancel_group(self, "search")

    async def _search(self, query: Query) -> None:
        await asyncio.sleep(_TYPING_PAUSE_S)
        for conversation in self._conversations() if query.phrase else ():
            try:
                if await asyncio.to_thread(mentions, self.playback.journal, conversation, query.phrase):
                    self._found.add(conversation.id)
            except InputError as error:
                self.notify(str(error), severity="error")
                break
        self._searching = False
        self.redraw_later()

    def _conversations(self) -> list[Conversation]:
        run = self.playback.whole
        wanted = (
            (run.steps.get(step.id) for step in self._scope.spend.steps) if self._scope else run.spend.steps
        )
        return list(filter(self._query.is_of_kind, conversations_of(run, filter(None, wanted))))

    def _draw_list(self, *, restart: bool) -> None:
        run, query = self.playback.whole, self._query
        items: list[Listed] = [item for item in run.timeline if has_begun(item)]
        title, aside = Content("Tasks"), f"{run.done} of {len(run.tasks)} done"
        if self._scope or query:
            conversations = [
                each for each in self._conversations() if query.names(each) or each.id in self._found
            ]
            items, steps = (
                list(conversations),
                Tally(step for conversation in conversations for step in conversation.steps),
            )
            title = label(f"Calls behind: {self._scope.title}") if self._scope else Content("Matches")
            aside = f"{counted(steps.total.calls, 'call')} · {tokens(steps)}"
        if self._order:
            items.sort(
                key=lambda item: item.spend.tokens if self._order == 1 else item.spend.total.calls,
                reverse=True,
            )
        rows, chain = [], run.tasks[0].chain if run.tasks[0].chain == run.tasks[-1].chain else None
        for item in items:
            if isinstance(item, Task) and item.chain != chain and not self._order:
                rows.append(rule(label(chain := item.chain, "bold")))
            rows.append(_row(item))
        empty = (
            f"No match. {app_of(self).key_for('back').title()} clears." if query else "Nothing has run yet."
        )
        header = None if self._scope or query else _header
        self._list.show(
            rows, header=header, empty="Searching…" if self._searching else empty, restart=restart
        )
        self._list.set_titles(
            title, joined([("searching…" if self._searching else "", WARNING), _ORDERS[self._order], aside])
        )
        if restart and not self._order:
            self._list.select(self._place)

    def _draw_detail(self) -> None:
        pane, run = self._detail, self.playback.whole
        item = self._list.current.value if self._list.current else None
        step = run.steps.get(self._opened or 0) or (item.step if isinstance(item, Task) else None)
        conversation = (
            conversation_of(run, step) if step else item if isinstance(item, Conversation) else None
        )
        if not pane.display:
            return
        if conversation:
            fresh = pane.turn_to((conversation.id, id(run)), self._query.phrase)
            rows = conversation_page(self.playback, pane.transcript, conversation)
            banner = None if conversation.first.scored else lambda width: conversation.banner()
            pane.show(rows, header=banner, restart=fresh)
            pane.set_titles(title_of(conversation), totals_of(conversation))
            if fresh and self._query.phrase:
                folds = (row for row in rows if isinstance(row.value, Fold))
                pane.select(next((row.key for row in folds if pane.transcript.holds_phrase(row.value)), None))
        elif isinstance(item, Update):
            pane.show(update_page(run, item), restart=pane.turn_to(("update", item.number)))
            pane.set_titles(update_title(run, item), f"{tokens(item.spend)} tokens")
        else:
            pane.show([], restart=pane.turn_to(None))
            pane.set_titles("")


def _row(item: Listed) -> Row:
    if isinstance(item, Conversation):
        return Row(item.line, ("conversation", item.id), item)
    draw = partial(_task_line, item) if isinstance(item, Task) else partial(_update_line, item)
    return Row(draw, item.place, item)


def _header(width: int) -> Content:
    return spread("  #   task", "tokens state", width)


def _task_line(task: Task, width: int) -> Content:
    inherited = bool(task.step and task.step.inherited)
    name = joined([label(task.name), ("inherited" if inherited else "", FAINT)], " ")
    version = cell((f"v{task.version.number}" if task.version else "", MUTED), 6, right=True)
    return spread(
        Content.assemble((f"{task.position:>3} ", MUTED), mark(task), " ", name),
        tokens(task.spend) + version,
        width,
    )


def _update_line(update: Update, width: int) -> Content:
    version = f"→ v{update.version.number}" if update.changed and update.version else ""
    end = Content.assemble(" ", (tokens(update.spend), MUTED), cell((version, "$primary"), 6, right=True))
    start = Content.assemble(("─── ", FAINT), mark(update), (f" update {update.number} ", MUTED))
    return Content.assemble(start, ("─" * (width - len(start) - len(end)), FAINT), end)
