"""Prompts, which are Markdown files beside the module that uses them."""

import re
from functools import cache
from pathlib import Path
from string import Template

from rsitax_tui.methods.interface import Attempt


class Prompts:
    def __init__(self, module_file: str) -> None:
        self._folder = Path(module_file).parent

    def __call__(self, name: str, /, **values: object) -> str:
        """`name.md` with each `$value` filled in. The values themselves are never read as a template."""
        return _template(self._folder / f"{name}.md").substitute(values).strip()


@cache
def _template(path: Path) -> Template:
    return Template(path.read_text(encoding="utf-8"))


def slug(text: str) -> str:
    """Lowercase words joined by hyphens: safe as a file's name anywhere."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:64].strip("-")


def outcome_of(attempt: Attempt) -> str:
    return "passed" if attempt.solved else "failed"


def attempt_block(attempt: Attempt, instruction: str, trace: str) -> str:
    """How every prompt shows an attempt. The caller chooses how much of its texts to give."""
    return (
        f'<attempt task="{attempt.task.name}" outcome="{outcome_of(attempt)}">\n'
        f"<instruction>\n{instruction.strip()}\n</instruction>\n"
        f"<trace>\n{trace}\n</trace>\n"
        "</attempt>"
    )
