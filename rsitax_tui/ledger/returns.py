"""What each method of a race paid, and what it gained over the baseline. The same for the paper's."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from rsitax_tui.core.categories import Category
from rsitax_tui.ledger.comparison import pair_lanes
from rsitax_tui.ledger.evidence import Finding
from rsitax_tui.ledger.pairing import pair
from rsitax_tui.ledger.paper import paper_settings
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import Score, summed, whole_score
from rsitax_tui.ledger.study import Study
from rsitax_tui.ledger.verdict import Verdict

Certainty: TypeAlias = Finding | Literal["unfinished", "not_comparable"]


@dataclass(frozen=True)
class Return:
    """One run against the baseline."""

    run: Run
    score: Score
    """Unless both have finished, it is on the tasks that both have ended."""
    gain: float | None
    certainty: Certainty
    few_chains: bool = False
    """The certainty is about what this run learned, and not about its method."""

    @property
    def verifies(self) -> bool:
        return Category.VERIFY in self.run.method.stages.values()

    @property
    def learned(self) -> bool:
        return len(self.run.versions) > 1


@dataclass(frozen=True)
class Figures:
    """The values that some methods had, as fractions. A figure that is undefined for all has none."""

    tax_rates: Sequence[float]
    verify_shares: Sequence[float]
    gains: Sequence[float]


def returns_by_kind(runs: Sequence[Run], baseline: Run) -> list[list[Return]]:
    """The finished methods that verify their changes are one kind, and every other run is its own."""
    verdicts = {pair: verdict for verdict in Study(runs).verdicts for pair in verdict.pairs}
    kinds: dict[object, list[Return]] = {}
    for run in runs:
        if run is not baseline and not run.is_oracle:
            each = _return_of(run, baseline, verdicts.get((run, baseline)))
            is_judged = each.certainty not in ("unfinished", "not_comparable")
            kinds.setdefault(Category.VERIFY if each.verifies and is_judged else run, []).append(each)
    return list(kinds.values())


def _return_of(run: Run, baseline: Run, verdict: Verdict | None) -> Return:
    pairing = pair(run, baseline)
    if run.status != "finished" or baseline.status != "finished":
        return Return(run, pairing.score, pairing.accuracy_gain, "unfinished")
    score, gain = whole_score(run), pairing.accuracy_gain
    if pairing.caveats or verdict is None:
        return Return(run, score, gain, "not_comparable" if pairing.caveats else "cannot_tell")
    return Return(run, score, gain, verdict.seen.finding, verdict.basis == "few_chains")


def figures_of(returns: Sequence[Return]) -> Figures:
    scores = [each.score for each in returns]
    return _figures(scores, scores, [each.gain for each in returns])


def published_figures(methods: Collection[str]) -> Figures:
    """Rates and gains by setting. Shares are over the four settings, as the paper gives them."""
    scores: dict[str, list[Score]] = {}
    gains = []
    for setting in paper_settings():
        for lane in setting.lanes:
            if lane.method in methods:
                scores.setdefault(lane.method, []).append(lane.score)
                gains.append(pair_lanes(lane, setting.lanes[setting.baseline]).accuracy_gain)
    by_setting = [score for each in scores.values() for score in each]
    return _figures(by_setting, [summed(each) for each in scores.values()], gains)


def _figures(rated: Sequence[Score], shared: Sequence[Score], gains: Sequence[float | None]) -> Figures:
    return Figures(
        tax_rates=[score.tax_rate for score in rated if score.tax_rate is not None],
        verify_shares=[score.share_of_tax(Category.VERIFY) or 0 for score in shared if score.tax_tokens],
        gains=[gain for gain in gains if gain is not None],
    )
