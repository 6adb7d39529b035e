"""A race in one sentence: what each kind of method paid and gained, with the paper's range beside it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rsitax_tui.core.figures import counted, percent
from rsitax_tui.core.text import one_line
from rsitax_tui.ledger.returns import Figures, Return, figures_of, published_figures, returns_by_kind
from rsitax_tui.ledger.run import Run
from rsitax_tui.reports.wording import about, points, signed

_CERTAINTIES = {
    "cannot_tell": "which could be luck",
    "unfinished": "too early to judge",
    "not_comparable": "in a run that is not comparable",
}
_DIFFERENCES = {"better": "gain", "worse": "loss"}
_UNCOUNTED = ("memories", "skills")


@dataclass(frozen=True)
class Clause:
    text: str
    paper: Sequence[str] = ()
    """The published figures for the same methods, if there are any."""
    end: str = ","


def story_of(runs: Sequence[Run]) -> list[Clause]:
    """The opening, and a clause for each kind of method. Empty without a baseline and a method."""
    baseline = next((run for run in runs if run.is_plain), None)
    if baseline is None or not (kinds := returns_by_kind(runs, baseline)):
        return []
    clauses = [Clause(_opening(runs, baseline))]
    for kind in kinds:
        is_last = kind is kinds[-1]
        text = ("and " if is_last and len(kinds) > 1 else "") + _paid_and_gained(kind)
        paper = published_figures({each.run.method.name for each in kind})
        clauses.append(Clause(one_line(text), _published(paper), "." if is_last else ";"))
    return clauses


def as_sentence(clauses: Iterable[Clause]) -> str:
    return " ".join(
        clause.text + (f" (in the paper: {', '.join(clause.paper)})" if clause.paper else "") + clause.end
        for clause in clauses
    )


def paper_headline() -> str:
    costly, note = published_figures({"evoskill", "meta-harness", "rrsi"}), published_figures({"srn"})
    return (
        f"Over four settings, EvoSkill, Meta-Harness and RRSI paid a tax of {_percents(costly.tax_rates)}, "
        f"most of it to verify, and gained {_points(costly.gains)} points. "
        f"SRN paid {_percents(note.tax_rates)} and gained {_points(note.gains)}."
    )


def _opening(runs: Sequence[Run], baseline: Run) -> str:
    against = f"{baseline.label}'s {baseline.solved:,} of {counted(baseline.scored, 'task')}"
    if oracle := next((run for run in runs if run.is_oracle and run.done), None):
        out_of = "" if oracle.scored == baseline.scored else f" of {oracle.scored:,}"
        against += f" (oracle: {oracle.solved:,}{out_of})"
    simulated = any(run.simulated for run in runs)
    return one_line(
        f"{'In a simulation, which is no evidence, against' if simulated else 'Against'} {against}"
    )


def _paid_and_gained(kind: Sequence[Return]) -> str:
    names, figures = _listed(each.run.label for each in kind), figures_of(kind)
    if not figures.gains:
        return f"{names} ended no task that can be compared"
    if kind[0].certainty == "unfinished":
        names += f", on {counted(kind[0].score.tasks, 'task')} so far,"
    estimated = any(each.score.estimated for each in kind)
    rates = about(_percents(figures.tax_rates), estimated) if any(figures.tax_rates) else ""
    paid = [f"a tax of {rates}" if rates else "no tax"]
    if any(figures.verify_shares):
        paid.append(f"{about(_percents(figures.verify_shares), estimated)} of it to verify")
    if not any(each.learned for each in kind):
        paid.append("accepted no change")
    elif not kind[0].verifies:
        learns = kind[0].run.method.learns
        paid[0] += f" for {learns}" if learns in _UNCOUNTED else f" for a {learns}"
    cost = ", ".join(paid) + ("," if len(paid) > 1 else "")
    return f"{names} paid {cost} and {_gained(figures.gains)}, {_certainty(kind)}"


def _gained(gains: Sequence[float]) -> str:
    if min(gains) != max(gains):
        # One for each method, since a range would read as an interval.
        return f"gained {_listed(signed(gain, points) for gain in gains)} points"
    if not gains[0]:
        return "gained nothing"
    return f"{'gained' if gains[0] > 0 else 'lost'} {points(abs(gains[0]))} points"


def _certainty(kind: Sequence[Return]) -> str:
    """Only the ledger's verdict makes a difference more than luck."""
    clear = [each for each in kind if each.certainty in _DIFFERENCES]
    if not clear:
        return _CERTAINTIES[kind[0].certainty]
    scope = " in this run" if any(each.few_chains for each in clear) else ""
    if len(clear) == len(kind):
        return f"which is more than luck{scope}"
    differences = _listed(f"{each.run.label}'s {_DIFFERENCES[each.certainty]}" for each in clear)
    return f"with only {differences} more than luck{scope}"


def _published(figures: Figures) -> list[str]:
    if not figures.gains:
        return []
    verified = [f"{_percents(figures.verify_shares)} to verify"] if any(figures.verify_shares) else []
    return [f"{_percents(figures.tax_rates)} tax", *verified, f"{_points(figures.gains)} points"]


def _percents(fractions: Sequence[float]) -> str:
    low, high = percent(min(fractions)), percent(max(fractions))
    return high if low == high else f"{low.removesuffix('%')}–{high}"


def _points(gains: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(signed(gain, points) for gain in (min(gains), max(gains))))


def _listed(names: Iterable[str]) -> str:
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last
