"""The State tab: every version and candidate, why it won or lost, and a diff between any two."""

from collections.abc import Hashable, Iterator, Mapping
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.content import Content

from rsitax_tui.core.figures import counted
from rsitax_tui.core.place import START, Place
from rsitax_tui.journal.events import Fact
from rsitax_tui.ledger.parts import Task, Version
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.skills import SkillUse, skill_uses
from rsitax_tui.ledger.steps import Tally
from rsitax_tui.reports.own_files import listing_cost
from rsitax_tui.reports.wording import cost, tokens
from rsitax_tui.ui.base import app_of
from rsitax_tui.ui.keys import bind
from rsitax_tui.ui.labels import fact, facts_line, nothing_learned, uses_of, verdict_of
from rsitax_tui.ui.run.diffs import DrawnDiff, StateReader
from rsitax_tui.ui.run.history import HistoryEntry, history_of
from rsitax_tui.ui.run.panes import (
    BLANK,
    Lines,
    Pane,
    Tab,
    ToArtifact,
    ToCalls,
    ToVersion,
    field,
    heading,
    note,
    pair,
)
from rsitax_tui.ui.run.playback import Playback
from rsitax_tui.ui.run.summaries import latest_reruns
from rsitax_tui.ui.symbols import CHANGED, UNCHANGED
from rsitax_tui.ui.widgets.meter import breakdown
from rsitax_tui.ui.widgets.rows import Row, Rows
from rsitax_tui.ui.widgets.strip import mark
from rsitax_tui.ui.widgets.text import MUTED, WARNING, cell, joined, label, spread

_OPENED_WIDTH, _LISTING_WIDTH = 14, 12
_MOST_TASKS = 24
_LINES_AFTER_A_CHANGE = 4
_LONGEST_WHOLE_NOTE = 12
_OUTCOME_WIDTH = 18


class StateTab(Tab):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("open", "origin", "where from"),
        bind("previous_update", "step(-1)", "version"),
        bind("next_update", "step(1)", "version"),
        bind("diff", "full", "diff or full"),
        bind("mark", "mark", "mark base"),
        bind("open", "open", "open"),
    ]

    def __init__(self, playback: Playback, states: StateReader) -> None:
        self._history = Pane("history", quiet=False)
        self._detail = Pane("change")
        super().__init__(playback, [self._history, self._detail], id="state")
        self._selector = Lines(id="selector")
        self._states = states
        self._full = False
        self._run = playback.whole
        self._marked: HistoryEntry | None = None
        self._listed: Hashable = None
        self._shown: Hashable = None
        self._playhead: Place | None = START
        """Where it stood when last drawn. It never stands at START, so the first drawing selects a row."""

    def compose(self) -> ComposeResult:
        yield self._selector
        yield Horizontal(self._history, self._detail)

    def on_mount(self) -> None:
        self.forget_link()

    def forget_link(self) -> None:
        """Where only one pane fits, the tab opens on what was learned, whichever pane it was left on."""
        super().forget_link()
        if self.is_attached and self.narrow:
            self.active = self._detail

    def show_change(self, link: ToVersion | ToArtifact) -> bool:
        """False for an artifact that has no state, such as a method's unedited start."""
        self.redraw()
        for row in self._history.rows:
            change: HistoryEntry = row.value
            version = change.version and ToVersion(change.version.number)
            if link in (version, change.artifact and ToArtifact(change.artifact.id)):
                self._history.select(row.key)
                self.activate(self._detail if self.narrow else self._history)
                return True
        return False

    def redraw(self) -> None:
        run, playhead = self.playback.whole, self.playback.playhead
        marked = self._marked.key if self._marked else None
        if run is not self._run:
            # A replay has begun or ended, so the latest change is another.
            self._run, self._playhead = run, START
        if self._listed != (listed := (id(run), run.revision, marked)):
            was_at_end = self._history.current is (self._history.rows[-1] if self._history.rows else None)
            rows = [Row(partial(_line, run, c, c.key == marked), c.key, c) for c in history_of(run)]
            self._history.show(rows, header=_header)
            self._history.set_titles("History", counted(len(run.versions) - 1, "version"))
            self._listed = listed
            if was_at_end and playhead is None and run.active:
                self._history.select(rows[-1].key)
        if playhead != self._playhead:
            self._playhead = playhead
            self._history.select(self._at_playhead().key)
        self._draw_detail()

    def _at_playhead(self) -> HistoryEntry:
        """An update's own result; or else the version that the task was given, or the latest.

        A run that never changed its state has only candidates to show.
        """
        changes: list[HistoryEntry] = [row.value for row in self._history.rows]
        item = self.playback.at_playhead
        if isinstance(item, Task):
            return next((c for c in changes if c.version and c.version is item.version), changes[0])
        if item:
            return next((c for c in changes if c.update is item), changes[0])
        run = self.playback.whole
        with_candidates = run.active or len(run.versions) == 1
        return [c for c in changes if c.version or (c.state and with_candidates)][-1]

    @property
    def _change(self) -> HistoryEntry:
        assert self._history.current
        change: HistoryEntry = self._history.current.value
        return change

    @property
    def place(self) -> Place | None:
        return update.place if (update := self._change.update) else self.playback.playhead

    def action_step(self, step: int) -> None:
        rows = self._history.rows
        index = next(index for index, row in enumerate(rows) if row is self._history.current)
        self._history.select(rows[min(max(index + step, 0), len(rows) - 1)].key)
        self._draw_detail()

    def action_full(self) -> None:
        self._full = not self._full
        self._draw_detail()

    def action_mark(self) -> None:
        change = self._change
        self._marked = (
            change if change.state and (not self._marked or self._marked.key != change.key) else None
        )
        self.redraw()

    def on_rows_highlighted(self, moved: Rows.Highlighted) -> None:
        if moved.rows is self._history:
            self._draw_detail()

    def on_rows_chosen(self, chosen: Rows.Chosen) -> None:
        if chosen.rows is self._history:
            self.activate(self._detail)

    @property
    def can_go_back(self) -> bool:
        return self.zoomed or bool(self.origin) or self.active is self._detail

    def go_back(self) -> None:
        if self.zoomed:
            self.toggle_zoom()
        elif self.origin:
            self.return_from_link()
        else:
            self.activate(self._history)

    def _draw_detail(self) -> None:
        run, change, pane = self.playback.whole, self._change, self._detail
        self._selector.display = not self._history.display
        self._selector.show(partial(self._selector_line, change))
        if not pane.display:
            return
        base, facts = self._base_of(change), list(_facts(run, change))
        difference = self._compared(change, base)
        title = f"{base.short_name} → {change.name}" if base else change.name
        body = difference.rows
        if len(self._history.rows) == 1:
            facts.insert(0, note(label(nothing_learned(run))))
        elif change.state and not body:
            body = [note("The two are the same." if base else "The state is empty.")]
        facts += [note(label(line)) for line in run.method.taken]
        facts += _skill_rows(run, change.version) if change.version else []
        subject = (change.key, title)
        pane.show([*facts, *([BLANK] if facts and body else ()), *body], restart=subject != self._shown)
        if subject != self._shown:
            pane.select(difference.first_change, after=_LINES_AFTER_A_CHANGE if base else 0)
        where = f"Update {change.update.number}" if change.update and not change.state else ""
        pane.set_titles(joined([where, label(title)]))
        self._shown = subject

    def to_copy(self) -> tuple[str, str]:
        change = self._change
        if change.state is None:
            return self._detail.to_copy()
        if base := self._base_of(change):
            return self._compared(change, base).text, "the diff"
        return "\n".join(self._states.files(change.state).values()), "the state"

    def _base_of(self, change: HistoryEntry) -> HistoryEntry | None:
        """None when it is shown whole."""
        if self._full or change.state is None:
            return None
        if self._marked and self._marked.key != change.key:
            return self._marked
        return HistoryEntry(version=change.base) if change.base else None

    def _compared(self, change: HistoryEntry, base: HistoryEntry | None) -> DrawnDiff:
        if change.state is None:
            return DrawnDiff([], [])
        if base is None or base.state is None:
            return self._states.whole(change.state)
        if (learns := self.playback.whole.method.learns) in ("note", "playbook"):
            whole = self._states.difference(base.state, change.state, None)
            if learns == "playbook" or len(whole.rows) <= _LONGEST_WHOLE_NOTE:
                return whole
        return self._states.difference(base.state, change.state, 3)

    def _selector_line(self, change: HistoryEntry, width: int) -> Content:
        keys = [row.key for row in self._history.rows]
        where = f"update {change.update.number} " if change.update else ""
        name = Content.assemble(("◂ ", MUTED), where, _mark(change), (" ▸", MUTED))
        back = f"{app_of(self).key_for('back')} {'returns' if self.origin else 'lists'}"
        hint = f"{keys.index(change.key) + 1} of {len(keys)} · {back}"
        return spread(name, (hint, MUTED), width)


def _header(width: int) -> Content:
    return spread("  #   version", "cost" + "uses".rjust(_OUTCOME_WIDTH), width)


def _mark(change: HistoryEntry) -> Content:
    if change.version:
        return Content.styled(CHANGED, "$primary")
    return (
        mark(change.update) if change.update and not change.update.ended else Content.styled(UNCHANGED, MUTED)
    )


def _outcome(run: Run, change: HistoryEntry) -> Content:
    artifact = change.artifact
    if artifact and (change.version or artifact.uses):
        return uses_of(run, artifact)
    if change.version:
        return Content.styled(f"given to {len(change.version.tasks)}", MUTED)
    return verdict_of(run, artifact) if artifact else Content()


def _line(run: Run, change: HistoryEntry, marked: bool, width: int) -> Content:
    number = f"{change.update.number if change.update else '':>3} "
    name = label(change.name, "" if change.version else MUTED)
    left = Content.assemble(
        (number, MUTED), _mark(change), " ", ("base " if marked else "", f"bold {WARNING}"), name
    )
    spent = tokens(change.spend) if change.spend.steps else ""
    return spread(left, spent + cell(_outcome(run, change), _OUTCOME_WIDTH, right=True), width)


def _facts(run: Run, change: HistoryEntry) -> Iterator[Row]:
    artifact, update = change.artifact, change.update
    if artifact and artifact.proposal and artifact.proposal.summary:
        yield field("Start" if artifact.is_starting_point else "Proposal", label(artifact.proposal.summary))
    if update and update.skipped:
        yield field("Skipped", label(update.skipped))
    for decision in change.decisions:
        later = decision.update is not None and update is not None and decision.update != update.number
        when = (f" (update {decision.update})" if later else "", MUTED)
        yield field(
            "Note" if decision.verdict == "none" else decision.verdict.title(),
            Content.assemble(label(decision.reason), when),
        )
        if facts := _not_in(decision.reason, decision.facts):
            yield field("", facts_line(facts))
    if artifact and (reruns := latest_reruns(run, artifact, change.update)):
        yield field("Tested", reruns)
    if change.spend.steps:
        spent = joined(
            [breakdown(change.spend), cost(change.spend.total) if run.usd is not None else None], "  "
        )
        yield field("Cost", spent, ToCalls(change.name, change.spend))
    tasks = artifact.uses if artifact else change.version.tasks if change.version else []
    if tasks and run.method.learns != "nothing":
        marks = [Content(f"{task.position} ") + mark(task) for task in tasks[:_MOST_TASKS]]
        more = f"and {len(tasks) - _MOST_TASKS} more" if len(tasks) > _MOST_TASKS else None
        scored = Tally(step for task in tasks for step in task.spend.steps)
        yield field("Given to", joined([*marks, more], "  "), ToCalls(f"tasks given {change.name}", scored))
    elif artifact and change.version:
        yield field("Given to", uses_of(run, artifact))


def _not_in(reason: str, facts: Mapping[str, Fact]) -> dict[str, Fact]:
    """The facts that a reason does not give already."""
    words = {word.strip(".,;:()") for word in reason.split()}
    # A small count may be in a sentence by luck, and stand for something else.
    return {
        name: value
        for name, value in facts.items()
        if len(text := fact(name, value)) < 3 or text not in words
    }


def _skill_rows(run: Run, version: Version) -> list[Row]:
    """How often each of its skills was opened, and what listing it cost. A row leads to those tasks."""
    if not (uses := [use for use in skill_uses(run) if any(task.version is version for task in use.given)]):
        return []
    columns = "opened in".rjust(_OPENED_WIDTH) + "listing".rjust(_LISTING_WIDTH)
    return [BLANK, heading("Skills", (columns, MUTED)), *map(_skill_row, uses)]


def _skill_row(use: SkillUse) -> Row:
    opened = Content.styled(f"{len(use.opened)} of {len(use.given)}", "" if use.opened else WARNING)
    listing = Content.styled(listing_cost(use), MUTED if use.listed else WARNING)
    figures = cell(opened, _OPENED_WIDTH, right=True) + cell(listing, _LISTING_WIDTH, right=True)
    calls = Tally(step for task in use.opened for step in task.spend.steps)
    link = ToCalls(f"tasks that opened {use.name}", calls) if use.opened else None
    return pair(label(use.name), figures, ("skill", use.name), link)
