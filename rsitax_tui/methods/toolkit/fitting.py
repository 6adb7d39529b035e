"""Making long texts fit a prompt, and a prompt fit the model."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

from rsitax_tui.methods.interface import Lab

Cut: TypeAlias = Callable[[str], str]
Draft: TypeAlias = Callable[[Cut], str]
"""Writes a prompt, passing each text that may be long through the cut."""

PAPER_CONTEXT_TOKENS = 262_144
COUNTING_MARGIN = 1.1
"""Providers count with their own tokenizers, and add framing."""

_SHORTEST_CUT = 100
_OPENING_OF_A_TRACE = re.compile(r"## Opening\n(.*?)\n\n(?=## Step 1\b)", re.DOTALL)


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


def drafts_within(tokens: int, draft: Draft, lab: Lab) -> Iterator[str]:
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
