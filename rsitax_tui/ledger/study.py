"""A grid of finished runs, summed as the paper sums its own, with the spread over repeats."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from rsitax_tui.core.categories import TAX_CATEGORIES, Category
from rsitax_tui.core.figures import counted
from rsitax_tui.core.text import one_line
from rsitax_tui.ledger.formulas import mean_gain, mean_saving, ratio
from rsitax_tui.ledger.inference import Spread, spread_of
from rsitax_tui.ledger.labels import variant_labels
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.scores import Score, keyed_tasks, whole_score
from rsitax_tui.ledger.use import split_by_use

Luck: TypeAlias = tuple[int, int | None]
"""A seed and a task order."""


@dataclass(frozen=True)
class Repeat:
    score: Score
    luck: Luck = (0, None)
    unused: Mapping[Category, int] = field(default_factory=dict)
    stages: Mapping[tuple[str, Category], int] = field(default_factory=dict)


@dataclass(frozen=True)
class Cell:
    """One method in one setting."""

    repeats: Sequence[Repeat]

    def spread(self, figure: Callable[[Score], float | None]) -> Spread | None:
        return spread_of([figure(repeat.score) for repeat in self.repeats])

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

    @property
    def used(self) -> dict[Category, float]:
        return {category: tokens - self.unused[category] for category, tokens in self.tokens.items()}

    @property
    def unused_share(self) -> float | None:
        return self.share_of(self.unused.values())

    def share_of(self, parts: Iterable[float]) -> float | None:
        return ratio(sum(parts), self.tax)


@dataclass(frozen=True)
class Means:
    """A method against a reference, over the settings that have both."""

    settings: int
    accuracy_gain: Spread | None
    token_saving: Spread | None


@dataclass(frozen=True)
class Study:
    cells: Mapping[str, Mapping[str, Cell]]
    """By method, then by setting."""
    simulated: bool = False

    @property
    def settings(self) -> list[str]:
        return list(dict.fromkeys(setting for row in self.cells.values() for setting in row))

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
        """Seed by seed, if every cell has the same seeds. Otherwise once, from the cells' means."""
        settings = [setting for setting in self.cells[method] if setting in self.cells[reference]]
        ours, theirs = ([self.cells[name][setting] for setting in settings] for name in (method, reference))
        lucks = {frozenset(repeat.luck for repeat in cell.repeats) for cell in ours + theirs}
        rounds = [(ours, theirs)]
        if len(lucks) == 1:
            rounds = [(_with_luck(ours, luck), _with_luck(theirs, luck)) for luck in lucks.pop()]
        gains = [mean_gain(_accuracies(one), _accuracies(other)) for one, other in rounds]
        savings = [mean_saving(_totals(one), _totals(other)) for one, other in rounds]
        return Means(len(settings), spread_of(gains), spread_of(savings))


def _with_luck(cells: Sequence[Cell], luck: Luck) -> list[Cell]:
    return [Cell([repeat for repeat in cell.repeats if repeat.luck == luck]) for cell in cells]


def _accuracies(cells: Sequence[Cell]) -> list[float]:
    return [cell.mean(lambda repeat: repeat.score.accuracy or 0) for cell in cells]


def _totals(cells: Sequence[Cell]) -> list[float]:
    return [cell.mean(lambda repeat: repeat.score.total) for cell in cells]


def studies(runs: Sequence[Run]) -> list[Study]:
    """Of the finished runs: one for the real and one for the simulated, which are never averaged together."""
    finished = {run.id: run for run in runs if run.status == "finished"}.values()
    groups = ([run for run in finished if run.simulated == simulated] for simulated in (False, True))
    return [_study(group) for group in groups if group]


def _study(runs: Sequence[Run]) -> Study:
    repeats: defaultdict[str, defaultdict[str, list[Repeat]]] = defaultdict(lambda: defaultdict(list))
    labelled = zip(runs, variant_labels(runs), _setting_labels(runs), strict=True)
    for run, method, setting in sorted(labelled, key=lambda entry: entry[0].method.learns != "nothing"):
        repeats[method][setting].append(_repeat(run))
    cells = {method: {name: Cell(cell) for name, cell in row.items()} for method, row in repeats.items()}
    return Study(cells, runs[0].simulated)


def _repeat(run: Run) -> Repeat:
    unused = {category: spend.tokens for category, spend in split_by_use(run).unused.by_category.items()}
    stages = {(stage.name, stage.category): stage.spend.tokens for stage in run.stages.values()}
    return Repeat(whole_score(run), (run.spec.seed, run.spec.shuffle), unused, stages)


def _setting_labels(runs: Sequence[Run]) -> list[str]:
    """Runs on other tasks, or under another turn limit, are another setting and not a repeat."""
    keys = [(run.stream, run.backbone, frozenset(keyed_tasks(run)), run.spec.max_turns) for run in runs]
    variants = Counter(key[:2] for key in set(keys))
    labels: dict[object, str] = {}
    for key in dict.fromkeys(keys):
        stream, backbone, tasks, turns = key
        label = one_line(f"{stream} · {backbone}")
        if variants[stream, backbone] > 1:
            label += f" ({counted(len(tasks), 'task')}, {counted(turns, 'turn')})"
        alike = sum(other.startswith(label) for other in labels.values()) if label in labels.values() else 0
        labels[key] = f"{label} #{alike + 1}" if alike else label
    return [labels[key] for key in keys]
