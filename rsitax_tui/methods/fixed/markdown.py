"""What an instruction file is made of: its sections, and its `@file` imports."""

import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from markdown_it import MarkdownIt

from rsitax_tui.core.text import one_line
from rsitax_tui.methods.toolkit import front_matter

_BLOCKS = MarkdownIt("commonmark").disable("inline")
_CODE_OR_IMPORT = re.compile(r"(`+).*?\1|(?<![^\s(\[*])@((?:\\ |[^\s`*)\]])+)")
_SENTENCE_END = ".,;:!?"


class Section(NamedTuple):
    title: str
    rest: str
    """The whole text without this section."""


def sections(text: str) -> list[Section]:
    """At the highest level that has several headings, so that a title above them all is no section."""
    body = front_matter.split(text)[1]
    tokens, lines = _BLOCKS.parse(body), body.split("\n")
    headings = [
        (token.map[0], token.tag, tokens[index + 1].content)
        for index, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]
    level = min(
        (tag for tag, count in Counter(tag for _, tag, _ in headings).items() if count > 1), default=""
    )
    starts = [heading for heading in headings if heading[1] <= level]
    ends = [*(line for line, _, _ in starts[1:]), len(lines)]
    return [
        Section(one_line(title), text.removesuffix(body) + "\n".join([*lines[:start], *lines[end:]]))
        for (start, tag, title), end in zip(starts, ends, strict=False)
        if tag == level
    ]


def with_imports(text: str, load: Callable[[str], str | None]) -> str:
    """Puts each imported file below the line that names it, so that it belongs to that line's section.

    `load` gives None for what is no import, such as a person's handle. Code holds none.
    """
    blocks = (token.map for token in _BLOCKS.parse(text) if token.type in ("fence", "code_block"))
    code = {number for block in blocks if block for number in range(*block)}
    return "\n".join(
        line if number in code else _line_with_imports(line, load)
        for number, line in enumerate(text.split("\n"))
    )


def _line_with_imports(line: str, load: Callable[[str], str | None]) -> str:
    imported: list[str] = []

    def take(found: re.Match[str]) -> str:
        name = (found[2] or "").rstrip(_SENTENCE_END).partition("#")[0].replace("\\ ", " ")
        if not name or (content := load(name)) is None:
            return found[0]
        imported.append(content.strip("\n"))
        # Without its @, the agent does not load the file a second time.
        return "" if found[0] == line.strip() else found[2]

    return "\n\n".join(filter(None, [_CODE_OR_IMPORT.sub(take, line), *imported]))
