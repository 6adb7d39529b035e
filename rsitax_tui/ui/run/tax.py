"""The Tax tab: where the tax went, what it bought, and what could have been saved."""

from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.content import Content

from rsitax_tui.ledger.cost import split_of
from rsitax_tui.ledger.labels import run_labels
from rsitax_tui.ledger.run import Run
from rsitax_tui.reports.charts import tax_rate_chart
from rsitax_tui.reports.rows import unused_tax
from rsitax_tui.reports.verdicts import cost_rows
from rsitax_tui.ui.base import app_of
from rsitax_tui.ui.dialogs import ChoiceDialog
from rsitax_tui.ui.keys import bind
from rsitax_tui.ui.labels import nothing_learned
from rsitax_tui.ui.run import tax_rows
from rsitax_tui.ui.run.baselines import Baselines
from rsitax_tui.ui.run.meters import Meters
from rsitax_tui.ui.run.panes import BLANK, Pane, Tab, note
from rsitax_tui.ui.run.playback import Playback
from rsitax_tui.ui.widgets.chart import draw_chart
from rsitax_tui.ui.widgets.rows import Row
from rsitax_tui.ui.widgets.text import MUTED, joined, label
from rsitax_tui.ui.widgets.verdict import cost_table, verdict_rows

_TITLES = {
    "bought": "What the tax bought",
    "stages": "By stage",
    "updates": "By update",
    "rate": "Rate over the stream",
    "verdict": "Was it worth it",
}
_ROOMY_WIDTH = 120


class Tax(Tab):
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("open", "open", "open"),
        bind("sort", "sort", "sort"),
        bind("mark", "choose_baseline", "baseline"),
    ]

    def __init__(self, playback: Playback, baselines: Baselines) -> None:
        self._meters = Meters(playback)
        self._lower = {name: Pane(name) for name in _TITLES}
        super().__init__(playback, [*self._lower.values(), self._meters], id="tax")
        self._on_top = self.active
        self._most_expensive_first = False
        self._baselines = baselines

    def compose(self) -> ComposeResult:
        panes = list(self._lower.values())
        yield self._meters
        yield Horizontal(*panes[:2], classes="group")
        yield Horizontal(*panes[2:], classes="group")

    @property
    def shows_verdict(self) -> bool:
        return True

    @property
    def narrow(self) -> bool:
        return self.screen.size.width < _ROOMY_WIDTH or not self.screen.has_class("-tall")

    def shows(self, pane: Pane) -> bool:
        if self.active is not self._meters:
            self._on_top = self.active
        if pane is self._meters:
            return not self.zoomed or self.active is pane
        return pane is self._on_top or not (self.zoomed or self.narrow)

    def redraw(self) -> None:
        run = self.playback.run
        self._meters.redraw(by_category=True)
        for name, pane in self._lower.items():
            if pane.display:
                empty = nothing_learned(run) if not run.spend.tax.tokens else ""
                pane.show(self._rows(run, name), empty=label(empty).plain)
                pane.set_titles(joined([_TITLES[name], self._headline(run, name)]), self._next_pane(name))

    def _rows(self, run: Run, name: str) -> list[Row]:
        match name:
            case "bought":
                return tax_rows.bought(run)
            case "stages":
                return [*tax_rows.by_stage(run, by_size=self._most_expensive_first), *tax_rows.savings(run)]
            case "updates":
                return tax_rows.by_update(run, by_size=self._most_expensive_first)
            case "rate":
                return [Row(partial(self._chart, run))] if run.spend.tax.tokens else []
        return list(self._verdict(run))

    def _chart(self, run: Run, width: int) -> list[Content]:
        return draw_chart(tax_rate_chart(run), width, self._lower["rate"].size.height)

    def _headline(self, run: Run, name: str) -> str:
        if name == "bought" and run.status == "finished" and (unused := unused_tax(run)):
            return f"{unused} unused"
        return "most expensive first" if self._most_expensive_first and name in ("stages", "updates") else ""

    def _next_pane(self, name: str) -> str:
        names = list(_TITLES)
        if not (self.narrow or self.zoomed):
            return ""
        return f"{names.index(name) + 1} of {len(names)} · {app_of(self).key_for('next_pane')} shows the next"

    def _verdict(self, run: Run) -> Iterator[Row]:
        if (verdict := self._baselines.verdict(run)) is None:
            wanting = "A verdict needs a Static run of this stream and backbone."
            if self._baselines.alike:
                wanting += f" Or choose another with {app_of(self).key_for('mark')}."
            yield note("Looking for a baseline…" if self._baselines.alike is None else wanting)
            if not run.is_plain:
                yield BLANK
                yield from cost_table(
                    "whole cost", cost_rows(split_of(run), run.spend.estimated, difference=False)
                )
            return
        yield from verdict_rows(verdict)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "choose_baseline" or bool(self._baselines.alike)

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
                self._baselines.chosen = alike[int(index)]
                self.activate(self._lower["verdict"])

        self.app.push_screen(ChoiceDialog("Baseline for the verdict", "", options), chosen)
