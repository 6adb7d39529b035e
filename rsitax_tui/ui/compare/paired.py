"""One lane against its baseline: the verdict, and the tasks on which the two differ."""

from collections.abc import Iterator
from functools import partial

from textual.content import Content

from rsitax_tui.core.figures import percent
from rsitax_tui.ledger.comparison import Lane, pair_lanes
from rsitax_tui.ledger.pairing import Pairing
from rsitax_tui.ledger.parts import Task
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.study import Study
from rsitax_tui.reports.own_files import PARTS_TITLE, part_answer
from rsitax_tui.reports.verdicts import VerdictText, with_interval
from rsitax_tui.reports.wording import signed
from rsitax_tui.ui.base import app_of
from rsitax_tui.ui.widgets.meter import gauge
from rsitax_tui.ui.widgets.rows import Row, Rows
from rsitax_tui.ui.widgets.strip import mark
from rsitax_tui.ui.widgets.text import BAD, GOOD, MUTED, WARNING, cell, label, spread
from rsitax_tui.ui.widgets.verdict import answer, detail_rows, verdict_lines, verdict_rows

_QUADRANT_STYLES = {"only_run": GOOD, "only_baseline": BAD}
_GAP = Row(Content())
_DETAILS = "details"


class PairedPane(Rows):
    """A row that unfolds has its name as its value, and a task's row the task."""

    def __init__(self) -> None:
        super().__init__(id="paired", classes="pane")
        self.unfolded: set[str] = {"only_run", "only_baseline"}

    def pair(self, lane: Lane, baseline: Lane, verdict: VerdictText | None) -> Content:
        """Shows the two, and returns what stands in for the pane where there is no room."""
        if lane is baseline:
            self.border_title = title = label(f"{baseline.label} is the baseline")
            key = app_of(self).key_for("mark")
            hint = f"Move to another lane to see it against this one. {key} sets the baseline."
            self.show([Row(Content.styled(hint, MUTED))])
            return title.stylize(MUTED)
        pairing = pair_lanes(lane, baseline)
        title = label(verdict.title if verdict else f"{lane.label} against {baseline.label}")
        self.border_title = title
        if verdict is None:
            self.show(_published_rows(pairing))
            return title + label(f": {_totals(pairing)}")
        rows = list(verdict_rows(verdict))
        if pairing.since:
            rows.insert(1, Row(label(f"From the fork on: task {pairing.since + 1} and later.", MUTED)))
        if pairing.score.tasks:
            seed = lane.run.spec.seed if lane.run else None
            pooled = [Row(label(f"On seed {seed}", MUTED))] if verdict.verdict.seeds > 1 else []
            rows += [_GAP, *pooled, *self._quadrants(pairing, lane, baseline), *self._details(verdict)]
        self.show(rows)
        # The banner above the lanes already says why runs are not comparable.
        lines = verdict_lines(verdict) if verdict.tested else []
        return Content("\n").join([title + ": " + answer(verdict), *lines])

    def parts(self, study: Study, half: Run) -> Content:
        """As `pair`, for a run of `--ablate`, which says nothing by itself."""
        self.border_title = title = label(PARTS_TITLE)
        own = [each for each in study.part_verdicts if any(half in pair for pair in each.pairs)]
        rows = [row for verdict in own for row in _part_rows(VerdictText(verdict, "", ""))]
        rows += [Row(label(f"{part}: no request held it", MUTED)) for part in study.unsent_parts]
        self.show(rows or [Row(label("It needs the other half of its race.", MUTED))])
        return title + label(f": {app_of(self).key_for('next_pane')} shows it", MUTED)

    def _quadrants(self, pairing: Pairing, lane: Lane, baseline: Lane) -> Iterator[Row]:
        names = {"only_run": f"only {lane.label}", "only_baseline": f"only {baseline.label}"}
        for quadrant, pairs in (pairing.tasks or {}).items():
            name = (self._fold(quadrant) if pairs else Content("  ")) + label(
                f"{names.get(quadrant, quadrant)} solved"
            )
            style = _QUADRANT_STYLES.get(quadrant, MUTED)
            yield Row(partial(_quadrant, name, len(pairs), pairing.score.tasks, style), quadrant, quadrant)
            if quadrant in self.unfolded:
                yield from (Row(partial(_task, ours, theirs), ours.position, ours) for ours, theirs in pairs)

    def _details(self, verdict: VerdictText) -> Iterator[Row]:
        yield Row(self._fold(_DETAILS) + "more on this verdict", _DETAILS, _DETAILS)
        if _DETAILS in self.unfolded:
            yield from detail_rows(verdict)

    def _fold(self, name: str) -> Content:
        return Content.styled("▾ " if name in self.unfolded else "› ", MUTED)


def _part_rows(text: VerdictText) -> Iterator[Row]:
    part = text.verdict.part or ""
    yield Row(Content.assemble(label(part), ": ", (part_answer(text), "bold")), part)
    if text.tested:
        yield Row(label(f"{with_interval(text.verdict.gain, ' points')}, spend {text.spend_change}", MUTED))


def _published_rows(pairing: Pairing) -> list[Row]:
    untested = "The paper gives no outcomes by task, so luck cannot be ruled out."
    if pairing.too_close_to_tell:
        untested = "Cannot tell: so small a gap could be luck, however the tasks pair up."
    return [Row(label(_totals(pairing), "bold")), Row(label(untested, WARNING))]


def _totals(pairing: Pairing) -> str:
    share = signed(-(pairing.token_saving or 0), percent)
    return f"{signed(pairing.extra_solved)} solved for {signed(pairing.net_premium)} tokens ({share})"


def _quadrant(name: Content, count: int, total: int, style: str, width: int) -> Content:
    return spread(
        name, gauge(count / total, min(width // 4, 16), style) + cell(f"{count}", 4, right=True), width
    )


def _task(ours: Task, theirs: Task, width: int) -> Content:
    name = Content.assemble((f"{ours.position:>5} ", MUTED), label(ours.name))
    return spread(name, Content.assemble(mark(ours), (" vs ", MUTED), mark(theirs)), width)
