"""Accuracy and tokens over some of a run's tasks."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from rsitax_tui.core.categories import TAX_CATEGORIES, Category
from rsitax_tui.ledger.formulas import ratio
from rsitax_tui.ledger.inference import wilson_interval
from rsitax_tui.ledger.parts import Task
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.steps import Tally

TaskKey: TypeAlias = tuple[str, str, int]


@dataclass(frozen=True)
class Score:
    tasks: int
    solved: int
    tokens: Mapping[Category, int]
    unsplit: int = 0
    """Tax of unknown category, which only the paper's figures have."""
    estimated: int = 0
    usd: float | None = None
    abandoned_task: int = 0
    abandoned_tax: int = 0
    """These parts of the tokens went to tries that were cut short, and the tax rate leaves them out."""
    pooled: bool = False
    """The categories have the proportions that the paper gives for all its settings together."""

    @property
    def accuracy(self) -> float | None:
        return ratio(self.solved, self.tasks)

    @property
    def interval(self) -> tuple[float, float] | None:
        """95%, Wilson's."""
        return wilson_interval(self.solved, self.tasks)

    @property
    def task_tokens(self) -> int:
        return self.tokens[Category.TASK]

    @property
    def tax_tokens(self) -> int:
        return self.unsplit + sum(self.tokens[category] for category in TAX_CATEGORIES)

    @property
    def total(self) -> int:
        return self.task_tokens + self.tax_tokens

    @property
    def tax_rate(self) -> float | None:
        return ratio(self.tax_tokens - self.abandoned_tax, self.task_tokens - self.abandoned_task)

    def share_of_tax(self, category: Category) -> float | None:
        """None without a tax, and for the work, which is no part of it."""
        return ratio(self.tokens[category], self.tax_tokens) if category in TAX_CATEGORIES else None


def summed(scores: Sequence[Score]) -> Score:
    prices = [score.usd for score in scores if score.usd is not None]
    counts = ("tasks", "solved", "unsplit", "estimated", "abandoned_task", "abandoned_tax")
    return Score(
        tokens={category: sum(score.tokens[category] for score in scores) for category in Category},
        usd=sum(prices) if len(prices) == len(scores) else None,
        pooled=any(score.pooled for score in scores),
        **{name: sum(getattr(score, name) for score in scores) for name in counts},
    )


def keyed_tasks(run: Run) -> dict[TaskKey, Task]:
    """By what makes a task the same in another run, wherever it stands there."""
    repeats: Counter[tuple[str, str]] = Counter()
    keyed = {}
    for task in run.tasks:
        repeats[task.name, task.digest] += 1
        keyed[task.name, task.digest, repeats[task.name, task.digest]] = task
    return keyed


def whole_score(run: Run) -> Score:
    """With all that it has spent, on unfinished work too."""
    return score_of(run, run.scored, run.solved, run.spend)


def score_of(run: Run, tasks: int, solved: int, spend: Tally) -> Score:
    tokens = {category: part.tokens for category, part in spend.by_category.items()}
    usd = None if run.usd is None else spend.usd
    cut = spend.abandoned
    return Score(tasks, solved, tokens, 0, spend.total.estimated, usd, cut.task.tokens, cut.tax.tokens)
