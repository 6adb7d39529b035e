"""One lane against its baseline: is the gain real, what did it cost, and on which tasks do they differ?"""

from collections.abc import Collection, Iterator
from functools import partial

from textual.content import Content

from rsitax_tui.core.figures import counted, dollars, short_count
from rsitax_tui.ledger.comparison import Lane
from rsitax_tui.ledger.pairing import VERDICT_LABELS, Pairing, Quadrant
from rsitax_tui.ledger.parts import Task
from rsitax_tui.ui.widgets.meter import gauge
from rsitax_tui.ui.widgets.rows import Row
from rsitax_tui.ui.widgets.strip import mark
from rsitax_tui.ui.widgets.text import BAD, GOOD, MUTED, WARNING, Piece, cell, label, spread

_VERDICT_STYLES = {"better": GOOD, "worse": BAD, "no_tasks": MUTED}
_NO_EVIDENCE = "Simulated: this shows the accounting, and is no evidence about any method."
_QUADRANT_STYLES = {"only_run": GOOD, "only_baseline": BAD}


def paired_rows(pairing: Pairing, lane: Lane, baseline: Lane, unfolded: Collection[Quadrant]) -> list[Row]:
    """A quadrant's row has the quadrant as its value, and a task's row the task."""
    rows = [Row(label(pairing.summary, _style_of(pairing)))]
    if pairing.since:
        rows.append(Row(Content.styled(f"From the fork on: task {pairing.since + 1} and later.", MUTED)))
    if not pairing.score.tasks:
        return rows
    rows += [Row(partial(spread, (name, MUTED), figure)) for name, figure in _figures(pairing)]
    rows += [Row(Content(pairing.break_even.summary)), Row(Content())]
    names = {"only_run": f"only {lane.label}", "only_baseline": f"only {baseline.label}"}
    for quadrant, pairs in (pairing.tasks or {}).items():
        fold = "  " if not pairs else "▾ " if quadrant in unfolded else "› "
        name = Content.styled(fold, MUTED) + label(f"{names.get(quadrant, quadrant)} solved")
        draw = partial(
            _quadrant, name, len(pairs), pairing.score.tasks, _QUADRANT_STYLES.get(quadrant, MUTED)
        )
        rows.append(Row(draw, quadrant, quadrant))
        if quadrant in unfolded:
            rows += [Row(partial(_task, ours, theirs), ours.position, ours) for ours, theirs in pairs]
    if len(pairing.gain_by_chain) > 1:
        rows += [Row(Content()), Row(Content.styled("Extra tasks solved, by chain", MUTED))]
        rows += [
            Row(partial(spread, label(chain), _signed(gain))) for chain, gain in pairing.gain_by_chain.items()
        ]
    if lane.simulated or baseline.simulated:
        rows += [Row(Content()), Row(Content.styled(_NO_EVIDENCE, MUTED))]
    return rows


def one_line_pairing(pairing: Pairing, lane: Lane, baseline: Lane) -> Content:
    """One line, for when there is no room for the rows."""
    cost = f"{'~' * pairing.estimated}{_signed(pairing.net_premium)} tokens"
    gain = f"{lane.label} against {baseline.label}: {_signed(pairing.extra_solved)} solved for {cost},"
    return Content.assemble(label(gain), " ", (VERDICT_LABELS[pairing.verdict], _style_of(pairing)))


def _style_of(pairing: Pairing) -> str:
    return f"bold {_VERDICT_STYLES.get(pairing.verdict, WARNING)}"


def _figures(pairing: Pairing) -> Iterator[tuple[str, Piece]]:
    about = "~" * pairing.estimated
    yield f"extra solved, of {counted(pairing.score.tasks, 'task')}", (_signed(pairing.extra_solved), "bold")
    premium = f"{about}{_signed(pairing.net_premium)} tokens"
    if usd := pairing.usd_premium:
        premium += f", {'+' if usd > 0 else '−'}{dollars(abs(usd))}"
    yield "net premium", (premium, "bold")
    each = pairing.tokens_per_extra_task
    if each is None:
        yield "per extra task", "none gained"
    else:
        yield "per extra task", (f"{about}{short_count(abs(each))} tokens{' saved' * (each < 0)}", "bold")


def _signed(count: float) -> str:
    return f"{'+' if count > 0 else '−' if count else '±'}{short_count(abs(count))}"


def _quadrant(name: Content, count: int, total: int, style: str, width: int) -> Content:
    return spread(
        name, gauge(count / total, min(width // 4, 16), style) + cell(f"{count}", 4, right=True), width
    )


def _task(ours: Task, theirs: Task, width: int) -> Content:
    name = Content.assemble((f"{ours.position:>5} ", MUTED), label(ours.name))
    return spread(name, Content.assemble(mark(ours), (" vs ", MUTED), mark(theirs)), width)
