"""A rollout's visible trajectory, as the text that updates read."""

import json
import re

from rsitax_tui.core.chat import Message, text_of, tool_calls_of
from rsitax_tui.core.text import printable
from rsitax_tui.journal.events import StepId
from rsitax_tui.journal.layout import compact_json
from rsitax_tui.journal.reader import Journal
from rsitax_tui.journal.transcript import turns_of

_PROMPT = re.compile(r"sandbox:\S*\$ \Z")


def read_trace(journal: Journal, step: StepId, ending: str) -> str:
    """Failed attempts at a call are left out, so a provider's faults change nothing that a method sees."""
    turns = turns_of(journal.details(step))
    replies = {turn.call: turn.ended.reply for turn in turns if turn.ended and turn.ended.reply}
    typed = [text for turn in turns for use in turn.commands for text in (use.keystrokes, use.output)]
    texts = journal.texts([*replies.values(), *typed])
    lines: list[str] = []
    number = 0
    for turn in turns:
        if turn.started and turn.call in replies:
            number += 1
            purpose = "" if turn.started.purpose == "agent" else f" ({turn.started.purpose})"
            lines += [f"\n## Step {number}{purpose}", *_said(json.loads(texts[replies[turn.call]]))]
        for use in turn.commands:
            lines += [f"Typed: {texts[use.keystrokes].rstrip()}", "Terminal:", texts[use.output].rstrip()]
    return printable("\n".join([*lines, f"\n## End\n{ending}"])).strip()


def read_short_trace(journal: Journal, step: StepId, ending: str) -> str:
    """Only the commands and their output, which is all that a small model can make use of."""
    uses = [use for turn in turns_of(journal.details(step)) for use in turn.commands]
    texts = journal.texts(use.output for use in uses)
    shown = (_PROMPT.sub("", printable(texts[use.output])).strip() for use in uses)
    return "\n".join(f"$ {text}" for text in shown if text) or ending


def _said(message: Message) -> list[str]:
    lines = [text] if (text := text_of(message).strip()) else []
    for call in tool_calls_of(message):
        if call.arguments is None:
            lines.append(f"Called {call.name} with unreadable arguments: {call.raw_arguments}")
            continue
        lines.append(f"Called {call.name}")
        # The commands follow, as they were typed.
        shown = {name: value for name, value in call.arguments.items() if value and name != "commands"}
        lines += [
            f"{name}: {value if isinstance(value, str) else compact_json(value)}"
            for name, value in shown.items()
        ]
    return lines
