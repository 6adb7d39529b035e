"""The parts of a harness that an edit can touch, and what a diff shows of them."""

import ast
import difflib
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias, get_args

from pydantic import Field

from rsitax_tui.core.state import HARNESS_FILE
from rsitax_tui.methods.toolkit.forms import Form, Text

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


class Edit(Form):
    id: Text = Field(description="A short name, different for each edit.")
    component: Component
    hypothesis: Text = Field(description="Why this edit will help.")
    targets_mode: Text = Field(description="The label of the reported problem that it addresses.")
    predicted_affected: list[str] = Field(description="The tasks whose outcome it should improve.")
    retroactive_check: Text = Field(
        description="What it would have fixed in these traces, what it might break, and why it transfers."
    )


@dataclass(frozen=True)
class Change:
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

    def retagged(self, edits: Sequence[Edit]) -> list[Edit]:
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
