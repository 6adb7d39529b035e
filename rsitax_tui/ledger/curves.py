"""A run along its stream: running totals, and the learning curve."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import sqrt

from rsitax_tui.ledger.formulas import ratio
from rsitax_tui.ledger.parts import Task
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.steps import Tally


@dataclass(frozen=True)
class Point:
    """The run up to a task, with the update that follows it, and without the tries that were cut short."""

    position: int
    solved: int
    task_tokens: int
    tax_tokens: int

    @property
    def total(self) -> int:
        return self.task_tokens + self.tax_tokens

    @property
    def tax_rate(self) -> float | None:
        return ratio(self.tax_tokens, self.task_tokens)


def running_totals(run: Run) -> list[Point]:
    """One point for each task, as far as all have ended."""
    updates = {update.after: update for update in run.updates}
    points, solved, work, tax = [], 0, 0, 0
    for task in run.tasks:
        if not task.outcome:
            break
        solved += task.solved
        work += _completed(task.spend)
        tax += _completed(task.briefing)
        if update := updates.get(task.position):
            tax += _completed(update.spend)
        points.append(Point(task.position, solved, work, tax))
    return points


def _completed(spend: Tally) -> int:
    return sum(step.spend.tokens for step in spend.steps if not step.abandoned)


@dataclass
class Block:
    """Some neighbouring tasks, which are one point of a learning curve.

    Learning starts again in each chain, so tasks are numbered within their chain and the chains are pooled.
    """

    first: int
    last: int
    planned: int = 0
    tasks: int = 0
    """Those that were scored. The figures below are theirs."""
    solved: int = 0
    tokens: int = 0
    """Spent on the tasks themselves, so without the tax."""
    estimated: int = 0

    @property
    def name(self) -> str:
        return f"{self.first}–{self.last}" if self.last > self.first else str(self.first)

    @property
    def accuracy(self) -> float | None:
        return ratio(self.solved, self.tasks)

    @property
    def tokens_per_task(self) -> float | None:
        return ratio(self.tokens, self.tasks)


def learning_curve(runs: Sequence[Run], beside: Sequence[Run] = ()) -> list[Block]:
    """Of `runs` pooled. The runs `beside` them get the same blocks, so that their curves can be compared."""
    blocks = list(_empty_blocks([*runs, *beside]))
    starts = [block.first for block in blocks]
    for run in runs:
        for number, task in _numbered_in_chain(run):
            block = blocks[bisect_right(starts, number) - 1]
            block.planned += 1
            if task.outcome and task.step and not task.aborted:
                block.tasks += 1
                block.solved += task.solved
                block.tokens += task.step.spend.tokens
                block.estimated += task.step.spend.estimated
    return blocks


def rule_changes(runs: Sequence[Run]) -> list[int]:
    """The number, within its chain, of each task that is the first under new rules."""
    return sorted({number for run in runs for number, task in _numbered_in_chain(run) if task.rules_change})


def _numbered_in_chain(run: Run) -> Iterator[tuple[int, Task]]:
    seen: Counter[str] = Counter()
    for task in run.tasks:
        seen[task.chain] += 1
        yield seen[task.chain], task


def _empty_blocks(runs: Sequence[Run]) -> Iterator[Block]:
    """No block spans a change of the rules, so the drop after one is not smoothed away."""
    longest = max(max(Counter(task.chain for task in run.tasks).values()) for run in runs)
    # A longer stream gets both more points and steadier ones: 4 tasks each of 16, 8 of 48, 26 of 500.
    size = max(2 * round(0.6 * sqrt(longest)), 4)
    for start, stop in pairwise(sorted({1, *rule_changes(runs), longest + 1})):
        count = max(round((stop - start) / size), 1)
        edges = [start + (stop - start) * part // count for part in range(count + 1)]
        yield from (Block(first, following - 1) for first, following in pairwise(edges))
