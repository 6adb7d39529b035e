"""The Tax tab: what the run paid, whether that was worth it, and where the tax went."""

from collections.abc import Iterator
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from rsitax_tui.ledger.labels import run_labels
from rsitax_tui.ledger.run import Run
from rsitax_tui.reports.rows import unused_tax
from rsitax_tui.ui.base import app_of
from rsitax_tui.ui.dialogs import ChoiceDialog
from rsitax_tui.ui.keys import bind
from rsitax_tui.ui.labels import nothing_learned, task_or_update_name
from rsitax_tui.ui.run import tax_rows
from rsitax_tui.ui.run.baselines import Baselines
from rsitax_tui.ui.run.meters import Meters
from rsitax_tui.ui.run.panes import BLANK, Pane, Tab, note
from rsitax_tui.ui.run.playback import Playback
from rsitax_tui.ui.widgets.rows import Row, Rows, row_width
from rsitax_tui.ui.widgets.text import MUTED, WARNING, joined, label
from rsitax_tui.ui.widgets.verdict import detail_rows, verdict_rows

_PAGES = {
    "What the tax bought": tax_rows.bought,
    "Tax by update": tax_rows.by_update,
    "Diagnostics": tax_rows.savings,
}
_MOST_VERDICT_LINES = 10


class Tax(Tab):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("open", "open", "open"),
        bind("chart", "next_page", "more"),
        bind("sort", "sort", "sort"),
        bind("mark", "choose_baseline", "baseline"),
    ]

    def __init__(self, playback: Playback, baselines: Baselines) -> None:
        self._meters, self._verdict, self._parts = Meters(playback, baselines), Pane("verdict"), Pane("parts")
        super().__init__(playback, [self._parts, self._verdict, self._meters], id="tax")
        self._on_top = self.active
        self._page = 0
        self._most_expensive_first = False
        self._baselines = baselines

    def compose(self) -> ComposeResult:
        yield from (self._meters, self._verdict, self._parts)

    @property
    def shows_verdict(self) -> bool:
        return True

    def shows(self, pane: Pane) -> bool:
        """A short screen has room for only one pane below the meters."""
        if self.active is not self._meters:
            self._on_top = self.active
        if self.zoomed:
            return pane is self.active
        return pane in (self._meters, self._on_top) or self.screen.has_class("-tall")

    def redraw(self) -> None:
        run = self.playback.run
        self._meters.redraw(by_category=True)
        if self._verdict.display:
            self._draw_verdict(run)
        if self._parts.display:
            self._draw_parts(run)

    def _draw_verdict(self, run: Run) -> None:
        pane, rows, item = self._verdict, list(self._verdict_rows(run)), self.playback.at_playhead
        lines = sum(len(row.lines(row_width(self.app.size.width))) for row in rows)
        pane.styles.height = min(lines, _MOST_VERDICT_LINES) + 2 if self._parts.display else "1fr"
        pane.show(rows)
        rewound = (f"only up to {task_or_update_name(item)}", WARNING) if item else None
        verdict = self._baselines.verdict(run)
        pane.set_titles(joined(["Was it worth it", rewound]), label(verdict.title) if verdict else "")

    def _verdict_rows(self, run: Run) -> Iterator[Row]:
        if verdict := self._baselines.verdict(run):
            yield from verdict_rows(verdict)
            if self.zoomed and verdict.verdict.tasks:
                yield from (BLANK, *detail_rows(verdict))
        elif self._baselines.alike is None:
            yield note("Looking for a baseline…")
        else:
            wanting = "A verdict needs a Static run of this stream and backbone."
            other = f" Or choose another with {app_of(self).key_for('mark')}."
            yield note(wanting + (other if self._baselines.alike else ""))

    def _draw_parts(self, run: Run) -> None:
        titles, key_for = list(_PAGES), app_of(self).key_for
        title, taxed = titles[self._page], bool(run.spend.tax.tokens)
        self._parts.show(
            list(_PAGES[title](run, self._most_expensive_first)) if taxed else [],
            empty="The method flagged none of its tax." if taxed else label(nothing_learned(run)).plain,
        )
        unused = self._page == 0 and run.status == "finished" and unused_tax(run)
        order = "most expensive first" if self._most_expensive_first else ""
        hints = [
            f"{key_for('chart')} {titles[(self._page + 1) % len(titles)].lower()}" if taxed else "",
            "" if self._verdict.display else f"{key_for('next_pane')} was it worth it",
        ]
        self._parts.set_titles(
            joined([title, f"{unused} of tax unused" if unused else "", order]), joined(hints)
        )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("next_page", "sort"):
            return bool(self.playback.run.spend.tax.tokens)
        return action != "choose_baseline" or bool(self._baselines.alike)

    def on_rows_chosen(self, chosen: Rows.Chosen) -> None:
        """The rest of the verdict needs the whole screen."""
        if chosen.rows is self._verdict:
            self.toggle_zoom()

    def action_next_page(self) -> None:
        self._page = (self._page + self._parts.display) % len(_PAGES)
        self._parts.show([], restart=True)
        self.activate(self._parts)

    def action_sort(self) -> None:
        self._most_expensive_first = not self._most_expensive_first
        self.redraw()

    def action_choose_baseline(self) -> None:
        alike = self._baselines.alike or []
        options = {
            str(index): joined(
                [label(name), (f"{run.solved}/{run.scored} solved", MUTED), label(run.id, MUTED)]
            )
            for index, (run, name) in enumerate(zip(alike, run_labels(alike), strict=True))
        }

        def chosen(index: str | None) -> None:
            if index is not None:
                self._baselines.choose(app_of(self), alike[int(index)])
                self.activate(self._verdict)

        self.app.push_screen(ChoiceDialog("Baseline for the verdict", "", options), chosen)
