"""One lane against its baseline: the verdict, and the tasks on which the two differ."""

from collections.abc import Collection, Iterator
from functools import partial

from textual.content import Content

from rsitax_tui.core.figures import percent
from rsitax_tui.ledger.comparison import Lane, pair_lanes
from rsitax_tui.ledger.pairing import Pairing, Quadrant
from rsitax_tui.ledger.parts import Task
from rsitax_tui.reports.verdicts import VerdictText
from rsitax_tui.reports.wording import signed
from rsitax_tui.ui.widgets.meter import gauge
from rsitax_tui.ui.widgets.rows import Row
from rsitax_tui.ui.widgets.strip import mark
from rsitax_tui.ui.widgets.text import BAD, GOOD, MUTED, WARNING, cell, label, spread
from rsitax_tui.ui.widgets.verdict import answer, verdict_rows

_QUADRANT_STYLES = {"only_run": GOOD, "only_baseline": BAD}
_GAP = Row(Content())


class PairedLanes:
    def __init__(self, lane: Lane, baseline: Lane, verdict: VerdictText | None) -> None:
        self._lane, self._baseline, self._pairing = lane, baseline, pair_lanes(lane, baseline)
        self._verdict = verdict

    @property
    def title(self) -> str:
        return self._verdict.title if self._verdict else f"{self._lane.label} against {self._baseline.label}"

    @property
    def one_line(self) -> Content:
        """For when there is no room for the rows."""
        text = self._verdict
        if text is None:
            return label(f"{self.title}: {_totals(self._pairing)}")
        if not text.verdict.tasks:
            return Content()
        figures = f"{signed(text.seen.solved - text.seen.baseline_solved)} solved, spent {text.extra_spend}"
        return Content.assemble(label(f"{text.method}:"), " ", answer(text), (f" · {figures}", MUTED))

    def rows(self, unfolded: Collection[Quadrant]) -> list[Row]:
        """A quadrant's row has the quadrant as its value, and a task's row the task."""
        pairing = self._pairing
        if self._verdict is None:
            untested = "The paper gives no outcomes by task, so luck cannot be ruled out."
            if pairing.too_close_to_tell:
                untested = "Cannot tell: so small a gap could be luck, however the tasks pair up."
            return [Row(label(_totals(pairing), "bold")), Row(label(untested, WARNING))]
        rows = list(verdict_rows(self._verdict))
        if pairing.since:
            rows.insert(
                1, Row(Content.styled(f"From the fork on: task {pairing.since + 1} and later.", MUTED))
            )
        if pairing.score.tasks:
            pooled = [Row(Content.styled("On this seed", MUTED))] * (self._verdict.verdict.seeds > 1)
            rows += [_GAP, *pooled, *self._quadrants(unfolded)]
        if len(pairing.gain_by_chain) > 1:
            rows += [_GAP, Row(Content.styled("Extra tasks solved, by chain", MUTED))]
            gains = pairing.gain_by_chain.items()
            rows += [Row(partial(spread, label(chain), signed(gain))) for chain, gain in gains]
        return rows

    def _quadrants(self, unfolded: Collection[Quadrant]) -> Iterator[Row]:
        names = {"only_run": f"only {self._lane.label}", "only_baseline": f"only {self._baseline.label}"}
        for quadrant, pairs in (self._pairing.tasks or {}).items():
            fold = "  " if not pairs else "▾ " if quadrant in unfolded else "› "
            name = Content.styled(fold, MUTED) + label(f"{names.get(quadrant, quadrant)} solved")
            style = _QUADRANT_STYLES.get(quadrant, MUTED)
            yield Row(
                partial(_quadrant, name, len(pairs), self._pairing.score.tasks, style), quadrant, quadrant
            )
            if quadrant in unfolded:
                yield from (Row(partial(_task, ours, theirs), ours.position, ours) for ours, theirs in pairs)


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
