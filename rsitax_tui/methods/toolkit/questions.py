"""Asking a small model one short question, and reading the few lines of its answer."""

import re
from collections.abc import Iterable

from rsitax_tui.core.text import one_line
from rsitax_tui.methods.interface import Attempt, Conversation, Lab
from rsitax_tui.methods.toolkit.prompts import PromptBuilder, Shorten, ask_fitted, plain_text

_WORD_TOKENS = 12
LINE_TOKENS = 48
_LIST_TOKENS = 160

_BULLET = re.compile(r"^(?:[-*•]|\d+[.)])\s+")


async def ask_for_lines(
    lab: Lab, conversation: Conversation, question: PromptBuilder, tokens: int = _LIST_TOKENS
) -> list[str]:
    """The answer's distinct lines. Of a list, only the items count, and they lose their bullets."""
    reply = await ask_fitted(lab, conversation, question, output_tokens=tokens)
    lines = [one_line(line) for line in plain_text(reply, lab).splitlines()]
    items = [_BULLET.sub("", line) for line in lines if _BULLET.match(line)]
    return list(dict.fromkeys(items or [line for line in lines if line and not line.startswith("```")]))


async def ask_for_words(lab: Lab, conversation: Conversation, question: PromptBuilder) -> str:
    """The first line of a very short answer. What was cut off is an explanation that nobody asked for."""
    reply = await ask_fitted(lab, conversation, question, output_tokens=_WORD_TOKENS)
    return reply.text.strip().partition("\n")[0] if reply else ""


def as_list(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def traces_of(attempts: Iterable[Attempt], cut: Shorten) -> str:
    """Without the instructions, which a small model would answer with the very commands that failed."""
    return "\n\n".join(cut(attempt.trace) for attempt in attempts)
