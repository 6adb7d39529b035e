"""The words around a comparison: what is compared, and why to be careful with it."""

from collections import Counter
from collections.abc import Callable, Sequence

from textual.content import Content

from rsitax_tui.core.categories import TAX_CATEGORIES
from rsitax_tui.core.figures import counted
from rsitax_tui.ledger.comparison import Comparison, Lane
from rsitax_tui.ledger.run import Run
from rsitax_tui.ui.compare.sections import Seat, racing
from rsitax_tui.ui.look import badge, glyph
from rsitax_tui.ui.widgets.text import BAD, MUTED, WARNING, joined, label, spread
from rsitax_tui.ui.wording import TROUBLES


def title(comparisons: Sequence[Comparison], order: str) -> str:
    if comparisons[0].citation:
        name = "The paper's results"
    elif len(comparisons) > 1:
        name = f"Sweep of {counted(sum(len(comparison.lanes) for comparison in comparisons), 'run')}"
    else:
        name = "Race" if racing(comparisons[0]) else "Runs"
    return name if order == "as given" else f"{name}, by {order}"


def legend(lanes: Sequence[Lane]) -> Content:
    names = {category: category.value for category in TAX_CATEGORIES}
    if any(lane.score.unsplit for lane in lanes):
        names[TAX_CATEGORIES[-1]] = "other or not itemised"
    return joined((glyph(category) + f" {name}" for category, name in names.items()), "  ")


def heading(comparison: Comparison, runs: Sequence[Run], width: int) -> Content:
    if comparison.citation:
        return spread(label(comparison.title, "bold"), badge("PUBLISHED, NOT RUN HERE", "$primary"), width)
    statuses = Counter("queued" if run.status == "paused" and not run.cause else run.status for run in runs)
    progress = ", ".join(f"{count} {status}" for status, count in statuses.items())
    if len(statuses) == 1:
        progress = next(iter(statuses))
    shared = comparison.shared_tasks
    if shared is None:
        basis = "no task in common"
    elif any(shared != lane.planned for lane in comparison.lanes):
        basis = f"scored on {counted(shared, 'shared task')}"
    else:
        basis = "" if comparison.caveats else "same tasks, same order"
    state = badge("PAUSED") if progress == "paused" else Content(progress)
    return spread(label(comparison.title, "bold"), joined([(basis, MUTED), state]), width)


def can_retry(run: Run) -> bool:
    return run.cause in TROUBLES if run.active else run.status != "finished"


def notice(seat: Seat, problems: Sequence[str], key_for: Callable[[str], str], *, asked: bool) -> Content:
    """`asked` says that the user asked for the paper, and does not see it for want of marked runs."""
    comparison, run = seat.comparison, seat.lane.run
    lines = [label(problem, BAD) for problem in problems[:1]]
    if comparison.citation:
        if not asked:
            lines.append(Content(f"Mark two runs in {key_for('runs')} Runs to compare your own."))
        lines.append(label(f"From {comparison.citation}.", MUTED))
    if run and can_retry(run):
        action = Content.styled(f"{key_for('retry')} {'retries' if run.active else 'resumes'} ", "bold")
        lines.append(action + label(f"{seat.lane.label}: {run.reason or run.status}", WARNING))
    if comparison.caveats:
        lines.append(
            Content.assemble(badge("NOT COMPARABLE"), " ", label(" ".join(comparison.caveats), WARNING))
        )
    return Content("\n").join(lines)
