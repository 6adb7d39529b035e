"""Two lines for someone who reads nothing else: which method did best, and whether that is certain."""

from collections.abc import Iterator, Sequence

from textual.content import Content

from rsitax_tui.core.figures import counted
from rsitax_tui.core.method_names import FULL_NAMES
from rsitax_tui.ledger.comparison import Comparison, Lane, Standing, standing_of
from rsitax_tui.ledger.inference import fewest_chains
from rsitax_tui.reports.verdicts import verdict_texts
from rsitax_tui.ui.widgets.text import MUTED, cell, label

_LEAD_IN = 10
_SIMULATED = "No. The model is simulated, so this is no evidence about any method."


def has_finding(comparisons: Sequence[Comparison]) -> bool:
    """A sweep's verdict is pooled over its seeds, so the winner of one seed would mislead."""
    return len(comparisons) == 1 and not (comparisons[0].citation or comparisons[0].caveats)


def finding(comparison: Comparison, width: int) -> Content:
    """Each line is the fullest wording that fits."""
    finished = all(lane.status == "finished" for lane in comparison.lanes)
    lead_in, standing = "Best" if finished else "Ahead", standing_of(comparison)
    texts = verdict_texts(comparison.study) if comparison.study and _is_for_a_choice(comparison) else []
    if len(texts) == 1 and texts[0].tested:
        # The arm that solved more need not be the one to use, since a choice counts the cost too.
        lead_in, text = "Choice", texts[0]
        best = [f"{text.answer}. {text.cost_per_task}", f"{text.answer}."]
        certain = [_SIMULATED] if comparison.simulated else [f"No. {text.standing}", "No. It may be luck."]
    elif standing:
        best, certain = list(_best(comparison, standing)), list(_certain(comparison, standing, finished))
    elif finished or any(lane.run and lane.run.is_half for lane in comparison.lanes):
        return Content()
    else:
        best, certain = ["Not every run has ended a task yet."], []

    def line(lead_in: str, wordings: Sequence[str], style: str = "") -> Content:
        texts = [label(wording, style) for wording in wordings]
        text = next((text for text in texts if text.cell_length <= width - _LEAD_IN), texts[-1])
        return cell((lead_in, MUTED), _LEAD_IN) + text

    lines = [line(lead_in, best, "bold" if standing else "")]
    return Content("\n").join([*lines, *([line("Certain?", certain)] if certain else [])])


def _is_for_a_choice(comparison: Comparison) -> bool:
    return all(lane.run and lane.run.spec.until_decided for lane in comparison.lanes)


def _best(comparison: Comparison, standing: Standing) -> Iterator[str]:
    best = standing.best
    tasks = counted(best.score.tasks, "task")
    if any(lane.whole.tasks > best.score.tasks for lane in comparison.lanes):
        tasks = f"the {tasks} that all have ended"
    solved = f"solved {best.score.solved:,} of {tasks}"
    if tied := standing.tied:
        cheapest = all(lane.score.total > best.score.total for lane in tied)
        for names in (_names([best, *tied]), f"{len(tied) + 1} methods"):
            if cheapest:
                yield f"{names} each {solved}, {best.label} for the fewest tokens."
            yield f"{names} each {solved}."
        return
    full = f"{best.label} ({FULL_NAMES[best.method]})" if best.method in FULL_NAMES else best.label
    plain = next((lane for lane in standing.others if _is_plain(lane)), None)
    if plain:
        count = f"{plain.score.solved:,}"
        rests = [f". {plain.label}, which learns nothing, solved {count}.", f"; {plain.label} {count}.", "."]
    else:
        rests = [", although it learns nothing." if _is_plain(best) else ".", "."]
    if oracle := next((lane for lane in comparison.lanes if lane.run and lane.run.is_oracle), None):
        yield f"{full} {solved}{rests[0]} {oracle.label} is only a yardstick."
    yield f"{full} {solved}{rests[0]}"
    yield from (f"{best.label} {solved}{rest}" for rest in rests)


def _certain(comparison: Comparison, standing: Standing, finished: bool) -> Iterator[str]:
    if comparison.simulated:
        yield _SIMULATED
        return
    if not finished:
        yield "Not yet. An early lead is often luck."
        return
    beaten = standing.beaten()
    close = [lane for lane in standing.others if not any(lane is other for other in beaten)]
    if not close:
        yield f"Yes, with 95% confidence: its lead over {_names(beaten)} is more than luck."
        yield "Yes, with 95% confidence: its lead is more than luck."
    elif not beaten and (this_run := standing.verdict.this_run) and this_run.gain.sign:
        needs = f"needs {fewest_chains(this_run.arms)} chains"
        judged = [run for pair in this_run.pairs for run in pair]
        behind = _names([lane for lane in standing.others if lane.run in judged])
        yield f"It beat {behind} in this run, but a claim about a method that learns {needs}."
        yield f"It beat {behind} in this run. A claim about the method {needs}."
    elif not beaten:
        yield "No. In another run the order could change: the gaps could be luck."
    else:
        # The baseline is the one that a reader asks about first.
        first = next(filter(_is_plain, beaten), beaten[0])
        clear = f"Its lead over {_names(beaten)} is more than luck."
        yield f"Partly. {clear} Over {_names(close)} it could be luck."
        yield f"Partly: it beats {first.label}. Its lead over {_names(close)} could be luck."
        yield f"Partly: it beats {first.label}, but {counted(len(close), 'other')} could be as good."


def _is_plain(lane: Lane) -> bool:
    return bool(lane.run and lane.run.is_plain)


def _names(lanes: Sequence[Lane]) -> str:
    *first, last = (lane.label for lane in lanes)
    return f"{', '.join(first)} and {last}" if first else last
