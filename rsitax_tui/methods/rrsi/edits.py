"""Edits to the harness: their components, what a diff shows of them, and the history of all so far."""

import ast
import difflib
import json
import re
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from math import ceil, cos, pi
from typing import Literal, TypeAlias, get_args

from pydantic import Field

from rsitax_tui.core.state import HARNESS_FILE
from rsitax_tui.methods import Attempt
from rsitax_tui.methods.rrsi.parameters import RRSIParameters
from rsitax_tui.methods.toolkit.forms import JsonForm, Text
from rsitax_tui.methods.toolkit.validation import scored_pairs

Component: TypeAlias = Literal[
    "prompt",
    "control_flow",
    "config",
    "output_plumbing",
    "context_mgmt",
    "client_tool",
    "skill",
    "memory",
    "subagent",
]
COMPONENTS: tuple[Component, ...] = get_args(Component)
STRUCTURAL = frozenset[Component]({"client_tool", "skill", "memory", "subagent"})

# The most particular come first, since an unsupported tag takes the first that fits.
_SIGNS: dict[Component, str] = {
    "subagent": r"(?i:sub_?agent|delegate)|\.complete\(|\baside\(",
    "client_tool": r"\btool\(|\bTOOLS\b|\bname == [\"']|[\"']parameters[\"']",
    "skill": r"(?i:skill|playbook|recipe)",
    "memory": r"(?i:memor(?:y|ies)|scratchpad|notebook|recall)|\.notes\b",
    "context_mgmt": r"(?i:summar|history|compact|context|input_limit|count_tokens)",
    "output_plumbing": r"(?i:output|capped|truncat|screen|parse_|warnings)",
    "config": r"^[A-Z][A-Z0-9_, ]*(?::[^=]*)?=\s*[-(\[]?(?:\d|True|False|None)",
    "control_flow": r"^\s*(?:if|elif|else|for|while|try|except|return|break|continue|raise|match)\b",
}

Outcome: TypeAlias = Literal[
    "ACCEPTED", "LOST", "REJECTED", "no_proposal", "critic_reject", "smoke_fail", "crashed", "eval_invalid"
]
MEASURED: tuple[Outcome, ...] = ("ACCEPTED", "LOST", "REJECTED")


class DeclaredEdit(JsonForm):
    id: Text = Field(description="A short name, different for each edit.")
    component: Component
    hypothesis: Text = Field(description="Why this edit will help.")
    targets_mode: Text = Field(description="The label of the failure mode, gap or habit that it is aimed at.")
    predicted_affected: list[str] = Field(description="The tasks whose outcome it should improve.")
    retroactive_check: Text = Field(
        description="What it would have fixed in these traces, what it might break, and why it transfers."
    )
    why_not_lower_lever: str = Field(
        default="", description="Why wording alone would not do, or why it does."
    )
    trigger_condition: str = Field(default="", description="Exactly when the mechanism acts.")
    regression_risk: str = Field(default="", description="What it could break in other tasks.")


@dataclass(frozen=True)
class HarnessDiff:
    before: str
    after: str

    @cached_property
    def diff(self) -> list[str]:
        before, after = self.before.splitlines(), self.after.splitlines()
        return list(difflib.unified_diff(before, after, HARNESS_FILE, HARNESS_FILE, lineterm=""))

    def lines(self, signs: str) -> list[str]:
        """Those added (`+`), removed (`-`) or both."""
        return [line[1:] for line in self.diff[2:] if line.startswith(tuple(signs))]

    def components(self) -> list[Component]:
        """Those that the changed code shows signs of. None, if only text changed."""
        if (shape := _without_text(self.after)) is not None and shape == _without_text(self.before):
            return []
        code = [line for line in self.lines("+-") if not line.lstrip().startswith("#")]
        return [name for name, sign in _SIGNS.items() if any(re.search(sign, line) for line in code)]

    def retagged(self, edits: Sequence[DeclaredEdit]) -> list[DeclaredEdit]:
        shown = self.components()
        declared = {edit.component for edit in edits}
        instead = next((name for name in shown if name not in declared), shown[0] if shown else "prompt")
        return [
            edit if edit.component in (*shown, "prompt") else edit.model_copy(update={"component": instead})
            for edit in edits
        ]


def _without_text(source: str) -> str | None:
    """The program with its strings blanked, or None if it does not parse."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                node.value = ""
        return ast.dump(tree)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


@dataclass(frozen=True)
class EditRecord:
    round: int
    component: Component | None
    hypothesis: str
    outcome: Outcome
    score_change: float | None = None
    cost_change: float | None = None
    reason: str = ""
    """Why it was not measured."""


def edit_budget(t: int, rounds: int, parameters: RRSIParameters) -> int:
    share = (1 + cos(pi * min(t, rounds) / rounds)) / 2
    return ceil(round(parameters.b_min + (parameters.b_max - parameters.b_min) * share, 9))


@dataclass
class EditHistory:
    rows: list[EditRecord] = field(default_factory=list)
    predictions: list[str] = field(default_factory=list)
    gains: dict[int, float] = field(default_factory=dict)
    """By round: its winner's change of score."""

    def novelty(self, edits: Sequence[DeclaredEdit]) -> int:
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
        shown: list[EditRecord] = []
        unmeasured = 0
        for row in reversed(self.rows):
            if len(shown) == parameters.history_rows:
                break
            unmeasured += row.outcome not in MEASURED
            if row.outcome in MEASURED or unmeasured <= parameters.unmeasured_rows:
                shown.append(row)
        # Rounds count from 0 in the formulas, and from 1 for every reader, as updates do.
        told = (asdict(row) | {"round": row.round + 1} for row in reversed(shown))
        return "\n".join(json.dumps(row, ensure_ascii=False) for row in told)

    def recent_predictions(self, parameters: RRSIParameters) -> str:
        return "\n".join(self.predictions[max(len(self.predictions) - parameters.prediction_rows, 0) :])

    def check_predictions(
        self, t: int, edits: Sequence[DeclaredEdit], before: Sequence[Attempt], after: Sequence[Attempt]
    ) -> None:
        """`after` may be shorter than `before`, whose order it shares."""
        moved = Counter[str]()
        for old, new in scored_pairs(before, after):
            moved[new.task.name] += new.solved - old.solved
        for edit in edits:
            predicted = edit.predicted_affected
            result = {
                "round": t + 1,
                "edit": edit.id,
                "predicted": predicted,
                "hits": [task for task in predicted if moved[task] > 0],
                "unpredicted_regressions": [
                    task for task in moved if moved[task] < 0 and task not in predicted
                ],
            }
            self.predictions.append(json.dumps(result, ensure_ascii=False))
