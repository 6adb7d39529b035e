"""Every edit so far, and the directives that follow from them."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from math import ceil, cos, pi
from typing import Literal, TypeAlias

from rsitax_tui.methods import Attempt
from rsitax_tui.methods.rrsi.components import COMPONENTS, STRUCTURAL, Component, Edit
from rsitax_tui.methods.rrsi.parameters import RRSIParameters

Outcome: TypeAlias = Literal[
    "ACCEPTED", "LOST", "REJECTED", "no_proposal", "critic_reject", "smoke_fail", "eval_invalid"
]
MEASURED: tuple[Outcome, ...] = ("ACCEPTED", "LOST", "REJECTED")


@dataclass(frozen=True)
class Row:
    round: int
    component: Component | None
    hypothesis: str
    outcome: Outcome
    score_change: float | None = None
    cost_change: float | None = None


def edit_budget(t: int, rounds: int, parameters: RRSIParameters) -> int:
    share = (1 + cos(pi * min(t, rounds) / rounds)) / 2
    return ceil(round(parameters.b_min + (parameters.b_max - parameters.b_min) * share, 9))


@dataclass
class History:
    rows: list[Row] = field(default_factory=list)
    predictions: list[str] = field(default_factory=list)
    gains: dict[int, float] = field(default_factory=dict)
    """By round: its winner's change of score."""

    def novelty(self, edits: Sequence[Edit]) -> int:
        accepted = {row.component for row in self.rows if row.outcome == "ACCEPTED"}
        return len({edit.component for edit in edits} & STRUCTURAL - accepted)

    def stalled(self, t: int, parameters: RRSIParameters) -> bool:
        first = t - parameters.stall_window
        return first >= 0 and sum(self.gains.get(past, 0) for past in range(first, t)) <= parameters.delta

    def never_measured(self) -> list[Component]:
        measured = {row.component for row in self.rows if row.outcome in MEASURED}
        return [name for name in COMPONENTS if name not in measured]

    def prunable(self, t: int, parameters: RRSIParameters) -> dict[Component, list[str]]:
        """Measured components with no recent gain, each with the hypotheses of its accepted edits."""
        recent = [row for row in self.rows if t - row.round <= parameters.n_prune]
        spared = {row.component for row in recent if (row.score_change or 0) > 0} | {*self.never_measured()}
        accepted = [row for row in self.rows if row.outcome == "ACCEPTED"]
        return {
            name: [row.hypothesis for row in accepted if row.component == name]
            for name in COMPONENTS
            if name not in spared
        }

    def recent_rows(self, parameters: RRSIParameters) -> str:
        shown: list[Row] = []
        unmeasured = 0
        for row in reversed(self.rows):
            if len(shown) == parameters.history_rows:
                break
            unmeasured += row.outcome not in MEASURED
            if row.outcome in MEASURED or unmeasured <= parameters.unmeasured_rows:
                shown.append(row)
        return "\n".join(json.dumps(asdict(row), ensure_ascii=False) for row in reversed(shown))

    def recent_predictions(self, parameters: RRSIParameters) -> str:
        return "\n".join(self.predictions[max(len(self.predictions) - parameters.prediction_rows, 0) :])

    def check_predictions(
        self, t: int, edits: Sequence[Edit], before: Sequence[Attempt], after: Sequence[Attempt]
    ) -> None:
        """`after` may be shorter than `before`, whose order it shares."""
        moved = Counter[str]()
        for old, new in zip(before, after, strict=False):
            moved[new.task.name] += new.solved - old.solved
        for edit in edits:
            predicted = edit.predicted_affected
            result = {
                "round": t,
                "edit": edit.id,
                "predicted": predicted,
                "hits": [task for task in predicted if moved[task] > 0],
                "unpredicted_regressions": [
                    task for task in moved if moved[task] < 0 and task not in predicted
                ],
            }
            self.predictions.append(json.dumps(result, ensure_ascii=False))
