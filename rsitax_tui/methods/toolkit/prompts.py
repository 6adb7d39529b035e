"""Writing a prompt, making it fit the model's context, and asking it in one call without tools."""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from string import Template
from typing import TypeAlias

from rsitax_tui.core.chat import ContextOverflow
from rsitax_tui.methods.interface import Attempt, Conversation, Lab, Reply

Shorten: TypeAlias = Callable[[str], str]
PromptBuilder: TypeAlias = Callable[[Shorten], str]
"""Writes a prompt, passing each text that may be long through the given `Shorten`."""

PAPER_CONTEXT_TOKENS = 262_144
COUNTING_MARGIN = 1.1
"""Providers count with their own tokenizers, and add framing."""

_SHORTEST_CUT = 100
_OPENING_OF_A_TRACE = re.compile(r"## Opening\n(.*?)\n\n(?=## Step 1\b)", re.DOTALL)
# Up to the last line end or full stop, but not the stop in a list's "3." or in a command's " .".
_WHOLE_SENTENCES = re.compile(r".*(?:\n|(?<![\d\s])[.!?](?=\s))", re.DOTALL)
_LEAST_OUTPUT_TOKENS = 1_024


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


def excerpt(text: str, head: int, tail: int) -> str:
    """The text's two ends. Of a trace, the opening prompt goes first, since it is much the same in all."""
    if len(text) > head + tail and (opening := _OPENING_OF_A_TRACE.match(text)):
        room = max(head + tail - (len(text) - len(opening[1])), head // 10)
        shortened = _ends(opening[1], room // 2, room // 2)
        if len(shortened) < len(opening[1]):
            # The notice of what was omitted does not count against the room.
            head += len(shortened) - room
            text = text[: opening.start(1)] + shortened + text[opening.end(1) :]
    return _ends(text, head, tail)


def without_opening(trace: str) -> str:
    opening = _OPENING_OF_A_TRACE.match(trace)
    return trace[opening.end() :] if opening else trace


def _ends(text: str, head: int, tail: int) -> str:
    omitted = len(text) - head - tail
    if omitted <= 0:
        return text
    return f"{text[:head]}\n[... {omitted:,} characters omitted ...]\n{text[len(text) - tail :]}"


def clipped(text: str, characters: int) -> str:
    return excerpt(text, characters - characters // 3, characters // 3)


def scaled(characters: int, lab: Lab) -> int:
    """An excerpt's size, brought down in proportion for a context smaller than the paper's."""
    if lab.context_tokens >= PAPER_CONTEXT_TOKENS:
        return characters
    lab.depart(
        f"The model's context is {lab.context_tokens:,} tokens, not {PAPER_CONTEXT_TOKENS:,}, "
        "so the excerpts that updates read are shorter in proportion."
    )
    return characters * lab.context_tokens // PAPER_CONTEXT_TOKENS


def input_room(lab: Lab) -> int:
    return lab.context_tokens - min(lab.output_tokens, lab.context_tokens // 2)


def fits(text: str, tokens: int, lab: Lab) -> bool:
    """A token is at least a byte, so a short text needs no counting."""
    return len(text.encode(errors="replace")) <= tokens or lab.count_tokens(text) <= tokens


def drafts_within(tokens: int, draft: PromptBuilder, lab: Lab) -> Iterator[str]:
    """Ever shorter prompts that fit `tokens`, the whole one first. The longest texts are cut first."""
    prompt = draft(str)
    if fits(prompt, tokens, lab):
        yield prompt
    characters = len(prompt)
    while (characters := characters * 2 // 3) >= _SHORTEST_CUT:
        shorter = draft(partial(clipped, characters=characters))
        if len(shorter) < len(prompt):
            prompt = shorter
            if fits(prompt, tokens, lab):
                lab.depart("A prompt did not fit the model's context, so its longest texts were excerpted.")
                yield prompt


async def ask_fitted(
    lab: Lab,
    conversation: Conversation,
    draft: PromptBuilder,
    *,
    temperature: float | None = None,
    squeeze_output: bool = False,
    output_tokens: int | None = None,
) -> Reply | None:
    """None if no cut makes the prompt fit. With `squeeze_output`, the reply's room gives way first."""
    room = input_room(lab)
    if squeeze_output:
        room = max(room, int((lab.context_tokens - _LEAST_OUTPUT_TOKENS) / COUNTING_MARGIN))
    for prompt in drafts_within(room, draft, lab):
        max_output_tokens = output_tokens
        if squeeze_output and not output_tokens:
            left = lab.context_tokens - int(lab.count_tokens(prompt) * COUNTING_MARGIN)
            max_output_tokens = left if left < lab.output_tokens else None
        try:
            return await conversation.ask(
                prompt, temperature=temperature, max_output_tokens=max_output_tokens
            )
        except ContextOverflow:
            continue
    return None


def plain_text(reply: Reply | None, lab: Lab) -> str:
    """Empty for a reply that was cut off, or that asked for a tool which it was never offered.

    A compact model's replies are cut short on purpose, so of those the whole sentences are kept.
    """
    if reply is None or reply.tool_calls:
        return ""
    if not reply.cut_off:
        return reply.text.strip()
    whole = _WHOLE_SENTENCES.match(reply.text) if lab.compact else None
    return whole[0].strip() if whole else ""


def why_unusable(reply: Reply | None, wanted: str) -> str:
    """A clause for a decision's reason, when a reply did not give what was `wanted`."""
    if reply is None:
        return "the prompt did not fit the model's context"
    return "the reply was cut off before its end" if reply.cut_off else f"the reply held no {wanted}"
