"""The one edit to a harness that a small model can make: adding lines to the prompt in its code."""

import ast
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

from rsitax_tui.methods.interface import Conversation, Lab
from rsitax_tui.methods.toolkit.prompts import PromptBuilder
from rsitax_tui.methods.toolkit.questions import as_list, ask_for_lines

NO_PROMPT = "found no prompt in the harness to add to"
NO_NEW_LINE = "wrote no line that the harness's prompt lacked"


@dataclass(frozen=True)
class HarnessPrompt:
    """The first text of several lines that a harness assigns to a name at its top level."""

    source: str
    name: str
    literal: ast.Constant
    text: str

    @classmethod
    def of(cls, source: str) -> "HarnessPrompt | None":
        try:
            with warnings.catch_warnings(action="ignore"):
                statements = ast.parse(source).body
        except (SyntaxError, ValueError):
            return None
        for statement in statements:
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=str(text)) as literal):
                    if "\n" in text.strip():
                        return cls(source, name, literal, text)
        return None

    async def ask_for_new_lines(
        self, lab: Lab, conversation: Conversation, question: PromptBuilder, tries: int
    ) -> list[str]:
        """Asks until an answer has lines that the prompt lacks. Empty if none of `tries` answers had."""
        for _ in range(tries):
            if lines := self.lacks(await ask_for_lines(lab, conversation, question)):
                return lines
        return []

    def lacks(self, lines: Sequence[str]) -> list[str]:
        return [line for line in lines if self._as_stored(line) not in self.text]

    def with_lines(self, lines: Sequence[str]) -> str:
        """The harness's source, with these lines at the end of the prompt's fixed start."""
        # What follows a template's first field is about one task, so advice goes before that line.
        field = self.text.find("{") if self._is_template else -1
        end = self.text.rfind("\n", 0, field) if field >= 0 else len(self.text)
        end = max(end, 0)
        text = f"{self.text[:end]}\n{self._as_stored(as_list(lines))}{self.text[end:]}"
        return self._with_literal(_quoted(text))

    @property
    def _is_template(self) -> bool:
        return f"{self.name}.format(" in self.source

    def _as_stored(self, text: str) -> str:
        return text.replace("{", "{{").replace("}", "}}") if self._is_template else text

    def _with_literal(self, literal: str) -> str:
        # The parser counts columns in bytes.
        lines, place = self.source.encode().splitlines(keepends=True), self.literal
        last = place.end_lineno or place.lineno
        before = b"".join(lines[: place.lineno - 1]) + lines[place.lineno - 1][: place.col_offset]
        after = lines[last - 1][place.end_col_offset :] + b"".join(lines[last:])
        return before.decode() + literal + after.decode()


def _quoted(text: str) -> str:
    """A literal that keeps the text's lines, so that a diff shows just those that were added."""
    escaped = text.replace("\\", "\\\\").replace("\r", "\\r").replace('"""', '\\"\\"\\"')
    if text.endswith('"') and not escaped.endswith('\\"\\"\\"'):
        escaped = escaped[:-1] + '\\"'
    return f'"""{escaped}"""'
