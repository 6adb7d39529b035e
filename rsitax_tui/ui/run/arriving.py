"""A reply that is still being written, as the last lines of each of its parts."""

import re

from textual.content import Content

from rsitax_tui.engine.remote import ArrivingReply
from rsitax_tui.ui.run.turns import LEAD_WIDTH, lead
from rsitax_tui.ui.widgets.text import MUTED, plain, spread

_LINES_OF_A_PART = 4
_JSON_KEY = re.compile(r'"?[\s,{}\[\]]{1,12}"(\w+)":[\s\["]{0,12}')


def draw_arriving(reply: ArrivingReply, since: str, width: int) -> list[Content]:
    parts = (
        ("think", reply.reasoning, "italic"),
        ("say", reply.text, ""),
        ("call", _without_json(reply.arguments), ""),
    )
    lines: list[Content] = []
    for verb, text, style in parts:
        if filled := [line for line in text.splitlines() if line.strip()][-_LINES_OF_A_PART:]:
            wrapped = plain("\n".join(filled), style).wrap(max(width - LEAD_WIDTH, 8))[-_LINES_OF_A_PART:]
            lines += [lead("", "" if index else verb) + line for index, line in enumerate(wrapped)]
    return [*lines, spread(lead("", "…") + Content.styled("writing", MUTED), (since, MUTED), width)]


def _without_json(arguments: str) -> str:
    """Half a JSON object cannot be parsed, but it can be made readable."""
    text = _JSON_KEY.sub(r"\n\1: ", arguments).rstrip('"{}[]\\ ')
    return text.replace("\\n", "\n").replace('\\"', '"')
