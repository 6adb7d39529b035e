"""A grid of finished runs, summed as the paper sums its own, with the spread over repeats."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from rsitax_tui.core.categories import TAX_CATEGORIES, Category
from rsitax_tui.ledger.caveats import caveats
from rsitax_tui.ledger.fair_spend import Prices, shared_prices, spend_on
from rsitax_tui.ledger.formulas import mean_gain, mean_saving, ratio
from rsitax_tui.ledger.identity import repeat_of
from rsitax_tui.ledger.inference import Spread, spread_of
from rsitax_tui.ledger.labels import setting_labels, variant_labels
from rsitax_tui.ledger.pairing import pair
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import Score, score_of
from rsitax_tui.ledger.steps import Tally
from rsitax_tui.ledger.study import Study
from rsitax_tui.ledger.use import split_by_use


@dataclass(frozen=True)
class Repeat:
    score: Score
    seed: Hashable = None
    unused: Mapping[Category, int] = field(default_factory=dict)
    stages: Mapping[tuple[str, Category], int] = field(default_factory=dict)
    run: Run | None = None


@dataclass(frozen=True)
class Cell:
    """One method in one setting."""

    repeats: Sequence[Repeat]

    def spread(self, figure: Callable[[Score], float | None]) -> Spread | None:
        return spread_of([figure(repeat.score) for repeat in self.repeats])

    @property
    def seeds(self) -> frozenset[Hashable]:
        return frozenset(repeat.seed for repeat in self.repeats)

    def on(self, seeds: frozenset[Hashable]) -> "Cell":
        return Cell([repeat for repeat in self.repeats if repeat.seed in seeds])

    def beside(self, other: "Cell") -> "Cell":
        """Without the tasks that either did not have scored, whose missing cost would pass for a saving."""
        partners = {repeat.seed: repeat.run for repeat in other.repeats}

        def paired(repeat: Repeat) -> Repeat:
            run, partner = repeat.run, partners[repeat.seed]
            if run and partner and (run.scored < run.done or partner.scored < partner.done):
                return replace(repeat, score=pair(run, partner).score)
            return repeat

        return Cell([paired(repeat) for repeat in self.repeats])

    def stage(self, stage: tuple[str, Category]) -> Spread | None:
        return spread_of([repeat.stages.get(stage, 0) for repeat in self.repeats])

    def mean(self, figure: Callable[[Repeat], float]) -> float:
        return sum(map(figure, self.repeats)) / len(self.repeats)

    @property
    def estimated(self) -> bool:
        return any(repeat.score.estimated for repeat in self.repeats)


@dataclass(frozen=True)
class Breakdown:
    """A method's tax: each setting's mean over its repeats, summed over the settings."""

    tokens: Mapping[Category, float]
    unused: Mapping[Category, float]

    @property
    def tax(self) -> float:
        return sum(self.tokens.values())

    def share_of(self, parts: Iterable[float]) -> float | None:
        return ratio(sum(parts), self.tax)


@dataclass(frozen=True)
class Means:
    """A method against a reference, over the settings that have both."""

    settings: int
    accuracy_gain: Spread | None
    token_saving: Spread | None


@dataclass(frozen=True)
class Grid:
    cells: Mapping[str, Mapping[str, Cell]]
    """By method, then by setting."""
    simulated: bool = False

    @property
    def settings(self) -> list[str]:
        return list(dict.fromkeys(setting for row in self.cells.values() for setting in row))

    def runs_in(self, setting: str) -> dict[str, list[Run]]:
        """By method."""
        cells = {method: row[setting] for method, row in self.cells.items() if setting in row}
        return {method: [each.run for each in cell.repeats if each.run] for method, cell in cells.items()}

    def estimated(self, method: str) -> bool:
        return any(cell.estimated for cell in self.cells[method].values())

    def stages(self, method: str) -> list[tuple[str, Category]]:
        repeats = (repeat for cell in self.cells[method].values() for repeat in cell.repeats)
        return list(dict.fromkeys(stage for repeat in repeats for stage in repeat.stages))

    def breakdown(self, method: str) -> Breakdown:
        tokens, unused = dict.fromkeys(TAX_CATEGORIES, 0.0), dict.fromkeys(TAX_CATEGORIES, 0.0)
        for cell in self.cells[method].values():
            for repeat in cell.repeats:
                for category in TAX_CATEGORIES:
                    tokens[category] += repeat.score.tokens[category] / len(cell.repeats)
                    unused[category] += repeat.unused.get(category, 0) / len(cell.repeats)
        return Breakdown(tokens, unused)

    def means(self, method: str, reference: str) -> Means:
        """Only on the seeds that both finished. The spread is over seeds, if all settings have the same."""
        ours, theirs = self.cells[method], self.cells[reference]
        shared = {name: ours[name].seeds & theirs[name].seeds for name in ours if name in theirs}
        shared = {name: seeds for name, seeds in shared.items() if seeds}
        rounds = [shared]
        if len(alike := set(shared.values())) == 1:
            rounds = [dict.fromkeys(shared, frozenset([seed])) for seed in alike.pop()]
        gains, savings = [], []
        for seeds_of in rounds:
            cells = [(ours[name].on(seeds), theirs[name].on(seeds)) for name, seeds in seeds_of.items()]
            one = [our.beside(their) for our, their in cells]
            other = [their.beside(our) for our, their in cells]
            gains.append(mean_gain(_accuracies(one), _accuracies(other)))
            savings.append(mean_saving(_totals(one), _totals(other)))
        return Means(len(shared), spread_of(gains), spread_of(savings))

    @cached_property
    def caveats(self) -> list[str]:
        """What keeps the methods' figures from being set side by side as they stand."""
        found = []
        for setting in self.settings:
            cells = [row[setting] for row in self.cells.values() if setting in row]
            seeds = {cell.seeds for cell in cells}
            if len(seeds) > 1:
                found.append(f"On {setting} the methods finished different seeds, so compare them in pairs.")
            for seed in sorted(frozenset().union(*seeds), key=str):
                runs = [each.run for cell in cells for each in cell.repeats if each.run and each.seed == seed]
                found += caveats(runs) if runs else ()
        return list(dict.fromkeys(found))


def _accuracies(cells: Sequence[Cell]) -> list[float]:
    return [cell.mean(lambda repeat: repeat.score.accuracy or 0) for cell in cells]


def _totals(cells: Sequence[Cell]) -> list[float]:
    return [cell.mean(lambda repeat: repeat.score.total) for cell in cells]


def grids(study: Study) -> list[Grid]:
    """Of the finished runs: one for the real and one for the simulated, which are never averaged together."""
    arms = [[run for run in arm if run.status == "finished"] for arm in study.arms]
    groups = ([arm for arm in arms if arm and arm[0].simulated == simulated] for simulated in (False, True))
    return [_grid(group) for group in groups if group]


def _grid(arms: Sequence[Sequence[Run]]) -> Grid:
    firsts = [arm[0] for arm in arms]
    prices = shared_prices(run for arm in arms for run in arm)
    cells: defaultdict[str, dict[str, Cell]] = defaultdict(dict)
    labelled = zip(arms, variant_labels(firsts), setting_labels(firsts), strict=True)
    for arm, method, setting in sorted(labelled, key=lambda entry: not entry[0][0].is_plain):
        cells[method][setting] = Cell([_repeat(run, prices) for run in arm])
    return Grid(dict(cells), firsts[0].simulated)


def _repeat(run: Run, prices: Prices) -> Repeat:
    spend = spend_on(run, [task for task in run.tasks if not task.aborted], prices)
    kept = {step.id: step for step in spend.steps}

    def part(tally: Tally) -> Tally:
        return Tally(kept[step.id] for step in tally.steps if step.id in kept)

    by_category = part(split_by_use(run).unused).by_category
    unused = {category: each.tokens for category, each in by_category.items()}
    stages = {(stage.name, stage.category): part(stage.spend).tokens for stage in run.stages.values()}
    return Repeat(score_of(run, run.scored, run.solved, spend), repeat_of(run), unused, stages, run)
