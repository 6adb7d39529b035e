"""Running totals along the stream."""

from dataclasses import dataclass

from rsitax_tui.ledger.formulas import ratio
from rsitax_tui.ledger.run import Run


@dataclass(frozen=True)
class Point:
    """The run up to a task, with the update that follows it."""

    position: int
    solved: int
    task_tokens: int
    tax_tokens: int

    @property
    def total(self) -> int:
        return self.task_tokens + self.tax_tokens

    @property
    def accuracy(self) -> float:
        return self.solved / self.position

    @property
    def tax_rate(self) -> float | None:
        return ratio(self.tax_tokens, self.task_tokens)


def curve(run: Run) -> list[Point]:
    """One point for each task, as far as all have ended."""
    updates = {update.after: update for update in run.updates}
    points, solved, work, tax = [], 0, 0, 0
    for task in run.tasks:
        if not task.outcome:
            break
        solved += task.solved
        work += sum(step.spend.tokens for step in task.spend.steps)
        tax += sum(step.spend.tokens for step in task.briefing.steps)
        if update := updates.get(task.position):
            tax += update.spend.tokens
        points.append(Point(task.position, solved, work, tax))
    return points
