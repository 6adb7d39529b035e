"""One task under two runs: what each agent had, and the turn at which they part."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.screen import Screen

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted
from rsitax_tui.core.folders import is_recording
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.labels import run_labels
from rsitax_tui.ledger.origin import StateLine
from rsitax_tui.ledger.pairing import first_to_look_at, paired_tasks
from rsitax_tui.ledger.parts import Task
from rsitax_tui.ledger.run import Run
from rsitax_tui.ui.base import TALL, app_of
from rsitax_tui.ui.keys import bind
from rsitax_tui.ui.pair.learned import Learned, learned_by
from rsitax_tui.ui.pair.turns import AlignedTurns, Side
from rsitax_tui.ui.run.diffs import StateReader
from rsitax_tui.ui.run.origin import show_origin
from rsitax_tui.ui.run.panes import Lines, Pane
from rsitax_tui.ui.run.playback import Playback
from rsitax_tui.ui.widgets.bars import KeyHints, TopBar
from rsitax_tui.ui.widgets.rows import Rows
from rsitax_tui.ui.widgets.strip import MARKS, mark
from rsitax_tui.ui.widgets.text import BAD, FAINT, GOOD, MUTED, WARNING, cell, joined, label, spread

_NAME_WIDTH = 16
_CUED = Content.assemble(("these words", f"underline {WARNING}"), " are in its command")
_INSTRUCTION_CHARACTERS = 1000


class SideBySide(Screen[None], inherit_bindings=False):
    """`run` stands on the right, and needs an ended task in common with `baseline`. `among` holds both."""

    CSS_PATH = "screen.tcss"
    AUTO_FOCUS = "#turns"
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("diff", "disagreement", "next disagreement"),
        bind("open", "origin", "where from"),
        bind("next_pane", "app.focus_next", "next pane"),
        bind("rollout", "other_run", "other run"),
        bind("back", "back", "back"),
        bind("previous_task", "task(-1)", "task"),
        bind("next_task", "task(1)", "task"),
        bind("open", "unfold", "unfold"),
        bind("mark", "swap", "swap sides"),
        bind("zoom", "zoom", "zoom"),
        bind("copy", "copy", "copy"),
        bind("tasks", "open_task", "open this task in its run", show=False),
    ]

    def __init__(self, run: Run, baseline: Run, among: Sequence[Run], position: int | None = None) -> None:
        super().__init__()
        self._names = dict(zip(among, run_labels(among), strict=True))
        self._run, self._baseline = run, baseline
        self._paired = cache(lambda run, baseline: paired_tasks(run, baseline, aborted=True)[0])
        self._pairs: list[tuple[Task, Task]] = self._paired(run, baseline)
        wanted = (at for at, (task, _) in enumerate(self._pairs) if task.position == position)
        self._at = next(wanted, self._pairs.index(first_to_look_at(self._pairs)))
        self._journal: Callable[[Run], Journal] = cache(lambda run: Journal(run.path))
        self._states = cache(lambda run: StateReader(self._journal(run), run))
        self._playback = cache(Playback)
        self._aligned: AlignedTurns | None = None
        self._top, self._heading = TopBar("compare"), Lines(id="pair-heading")
        self._given = Pane("left-state"), Pane("right-state")
        self._turns = Pane("turns", quiet=False)
        self._instruction = ""
        self._first_in_strip = 0

    def compose(self) -> ComposeResult:
        yield from (self._top, self._heading, Horizontal(*self._given, id="given"), self._turns, KeyHints())

    @property
    def run_at_cursor(self) -> Path:
        return self._focused_side[0].path

    @property
    def _focused_side(self) -> tuple[Run, Task]:
        ours, theirs = self._pairs[self._at]
        return (self._baseline, theirs) if self._given[0].has_focus else (self._run, ours)

    @property
    def _disagreements(self) -> list[int]:
        return [at for at, (ours, theirs) in enumerate(self._pairs) if ours.solved != theirs.solved]

    def on_mount(self) -> None:
        self._show()

    def on_resize(self) -> None:
        self._heading.styles.height = 3 + self._instruction_lines
        self._heading.show(cache(self._draw_heading))

    @property
    def _instruction_lines(self) -> int:
        return 2 if self.app.size.height >= TALL else 1

    def _show(self) -> None:
        runs, tasks = (self._baseline, self._run), self._pairs[self._at][::-1]
        self._top.simulated = any(run.simulated for run in runs)
        self._top.recorded = all(is_recording(run.path) for run in runs)
        try:
            sides = [
                Side(self._names[run], run, self._journal(run), task)
                for run, task in zip(runs, tasks, strict=True)
            ]
            self._instruction = sides[1].journal.text(tasks[1].instruction)
            self._aligned = aligned = AlignedTurns(*sides)
            given = [
                learned_by(side, self._states(side.run), aligned.cues(at, self._instruction))
                for at, side in enumerate(sides)
            ]
        except InputError as error:
            self._aligned, self._instruction = None, ""
            self._turns.set_titles("Cannot be read")
            self._turns.show([], empty=label(str(error)).plain)
            self._show_given([Learned("", [], empty=True)] * 2)
        else:
            self._turns.set_titles(aligned.title, self._other_runs())
            self._turns.show(aligned.rows(), header=aligned.header, restart=True)
            self._turns.select(aligned.parting)
            self._show_given(given)
        self._heading.show(cache(self._draw_heading))
        self.refresh_bindings()

    def _show_given(self, given: Sequence[Learned]) -> None:
        for pane, each in zip(self._given, given, strict=True):
            pane.set_titles(label(each.title), _CUED if each.cued else "")
            pane.show(each.rows, restart=True)
            pane.select(each.start)
            if pane.has_focus and each.empty:
                self._turns.focus()
            pane.can_focus = not each.empty
        self.set_class(all(each.empty for each in given), "-nothing-given")

    def _other_runs(self) -> Content:
        marks = (
            label(self._names[run]) + " " + mark(task) for run, task in self._rivals() if run is not self._run
        )
        return joined(marks, "  ")

    def _rivals(self) -> list[tuple[Run, Task]]:
        """The runs that could stand on the right at this task."""
        shown = self._pairs[self._at][1]
        others = (run for run in self._names if run is not self._baseline)
        paired = ((run, pair) for run in others for pair in self._paired(run, self._baseline))
        return [(run, ours) for run, (ours, theirs) in paired if theirs is shown]

    def _draw_heading(self, width: int) -> Content:
        (ours, theirs), differing = self._pairs[self._at], self._disagreements
        if ours.solved != theirs.solved:
            winner = self._names[self._run if ours.solved else self._baseline]
            outcome = label(f"only {winner} solved it", f"bold {GOOD if ours.solved else BAD}")
            count = f"disagreement {differing.index(self._at) + 1} of {len(differing)}"
        else:
            outcome = Content("both solved it" if ours.solved else "neither solved it")
            count = counted(len(differing), "disagreement") if differing else "they never disagree"
        title = joined([label(f"Task {ours.position}", "bold"), outcome, label(ours.name, MUTED)])
        asked = label(self._instruction[:_INSTRUCTION_CHARACTERS]).wrap(max(width, 8))
        if len(asked) > (most := self._instruction_lines):
            asked[most - 1 :] = [(asked[most - 1] + " " + asked[most]).truncate(width, ellipsis=True)]
        return Content("\n").join([*self._strips(width), spread(title, (count, MUTED), width), *asked])

    @property
    def _name_width(self) -> int:
        return min(
            max(label(self._names[run]).cell_length for run in (self._run, self._baseline)), _NAME_WIDTH
        )

    def _strips(self, width: int) -> list[Content]:
        """One above the other. The tasks on which they agree are faint."""
        scores = [
            f"{sum(pair[side].solved for pair in self._pairs)}/{len(self._pairs)} solved" for side in (1, 0)
        ]
        room = max((width - self._name_width - max(map(len, scores)) - 2) // 2, 1)
        self._first_in_strip = first = max(min(self._at - room // 2, len(self._pairs) - room), 0)
        strips = []
        for run, side, score in zip((self._baseline, self._run), (1, 0), scores, strict=True):
            cells = []
            for at, pair in enumerate(self._pairs[first : first + room], start=first):
                glyph, style = MARKS[pair[side].status]
                if at == self._at:
                    cells += [(" ", ""), (glyph, f"{style} reverse")]
                else:
                    cells.append(
                        (f" {glyph}", f"bold {style}" if pair[0].solved != pair[1].solved else FAINT)
                    )
            name = cell(label(self._names[run], "bold"), self._name_width)
            strips.append(spread(Content.assemble(name, " ", *cells), (score, MUTED), width))
        return strips

    def on_click(self, click: events.Click) -> None:
        offset = click.get_content_offset(self._heading)
        if click.widget is self._heading and offset and offset.y < 2 and offset.x > self._name_width:
            self._go_to(self._first_in_strip + (offset.x - self._name_width - 1) // 2)

    def on_descendant_focus(self) -> None:
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        row = self.focused.current if isinstance(self.focused, Rows) else None
        return {
            "disagreement": bool(self._disagreements),
            "other_run": len(self._names) > 2,
            "origin": bool(row and isinstance(row.value, StateLine)),
            "unfold": self._turns.has_focus,
        }.get(action, True)

    def _go_to(self, at: int) -> None:
        if at != self._at and 0 <= at < len(self._pairs):
            self._at = at
            self._show()

    def action_task(self, step: int) -> None:
        self._go_to(self._at + step)

    def action_disagreement(self) -> None:
        differing = self._disagreements
        self._go_to(next((at for at in differing if at > self._at), differing[0]))

    def action_other_run(self) -> None:
        rivals = self._rivals()
        at = [run for run, _ in rivals].index(self._run)
        self._pair(*rivals[(at + 1) % len(rivals)], self._baseline)

    def action_swap(self) -> None:
        self._pair(self._baseline, self._pairs[self._at][1], self._run)

    def _pair(self, run: Run, task: Task, baseline: Run) -> None:
        self._run, self._baseline, self._pairs = run, baseline, self._paired(run, baseline)
        self._at = [ours for ours, _ in self._pairs].index(task)
        self._show()

    def action_unfold(self) -> None:
        if isinstance(self.focused, Rows):
            self.focused.action_choose()

    action_origin = action_unfold

    def on_rows_chosen(self, chosen: Rows.Chosen) -> None:
        if isinstance(line := chosen.row.value, StateLine):
            run, task = self._focused_side
            show_origin(app_of(self), lambda: self._playback(run.path), line, task.place)
        elif chosen.rows is self._turns and self._aligned:
            self._aligned.toggle(chosen.row.key)
            self._turns.show(self._aligned.rows(), header=self._aligned.header)
            self._turns.select(chosen.row.key)

    @property
    def _zoomed(self) -> bool:
        return self.has_class("-only-turns") or self.has_class("-only-given")

    def action_back(self) -> None:
        self.action_zoom() if self._zoomed else self.app.pop_screen()

    def action_zoom(self) -> None:
        zoomed = self._zoomed
        self.set_class(not zoomed and self._turns.has_focus, "-only-turns")
        self.set_class(not zoomed and not self._turns.has_focus, "-only-given")

    def action_open_task(self) -> None:
        run, task = self._focused_side
        app_of(self).open_run(run.path, "tasks", position=task.position)

    def action_copy(self) -> None:
        if isinstance(self.focused, Pane) and self.focused is not self._turns:
            app_of(self).copy(*self.focused.to_copy())
        elif self._aligned:
            try:
                app_of(self).copy(self._aligned.to_copy(), "both transcripts")
            except InputError as error:
                self.notify(str(error), severity="error")
