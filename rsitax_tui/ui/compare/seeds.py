"""A race of several seeds as one lane for each method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from rsitax_tui.ledger.comparison import Comparison
from rsitax_tui.ledger.inference import Spread, spread_of
from rsitax_tui.ledger.scores import Score, summed
from rsitax_tui.ledger.study import Study
from rsitax_tui.ui.compare.comparisons import ComparedLane, can_retry, shown_score


@dataclass(frozen=True)
class MeanScore(Score):
    """The mean of some seeds, as a report's tables take it. Its tasks are those of them all."""

    seeds: Sequence[Score] = ()

    @property
    def spread(self) -> Spread | None:
        return spread_of([seed.accuracy for seed in self.seeds if seed.tasks])

    @property
    def accuracy(self) -> float | None:
        return self.spread.mean if self.spread else None

    @property
    def tax_rate(self) -> float | None:
        rates = [seed.tax_rate for seed in self.seeds if seed.tax_rate is not None]
        return fmean(rates) if rates else None


def by_method(comparisons: Sequence[Comparison], study: Study) -> list[list[ComparedLane]]:
    """Each method's lanes, if the comparisons differ in nothing but their seed. Otherwise it is empty."""
    if len(comparisons) < 2 or any(comparison.caveats for comparison in comparisons):
        return []
    lanes = {lane.run: ComparedLane(each, lane) for each in comparisons for lane in each.lanes}
    is_whole = all(len({run.spec.seed for run in arm}) == len(comparisons) for arm in study.arms)
    if not is_whole or len(lanes) != len(study.arms) * len(comparisons):
        return []
    return [[lanes[run] for run in arm] for arm in study.arms]


def mean_score(seeds: Sequence[ComparedLane]) -> Score:
    """A seed that has not begun does not count, or its method would look cheap."""
    scores = [shown_score(seed.comparison, seed.lane) for seed in seeds]
    if len(scores) == 1:
        return scores[0]
    scores = [score for score in scores if score.total] or scores
    total = summed(scores)
    mean = replace(
        total,
        tokens={category: round(count / len(scores)) for category, count in total.tokens.items()},
        usd=total.usd and total.usd / len(scores),
    )
    return MeanScore(**vars(mean), seeds=scores)


def seed_to_show(seeds: Sequence[ComparedLane]) -> ComparedLane:
    """The one that needs the user, or else one that is under way, or else the first."""

    def urgency(seed: ComparedLane) -> tuple[bool, bool]:
        run = seed.lane.run
        return bool(run and can_retry(run)), seed.lane.status == "running"

    return max(seeds, key=urgency)
