"""What an instruction file is made of: its sections, its `@file` imports, and the paths that it mentions."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from rsitax_tui.core.agent_files import is_page
from rsitax_tui.core.text import one_line
from rsitax_tui.methods.toolkit import front_matter

_BLOCKS = MarkdownIt("commonmark").disable("inline")
_CODE_OR_IMPORT = re.compile(r"(`+).*?\1|<!--.*?-->|(?<![^\s(\[*])@((?:\\ |[^\s`*)\]])+)")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_VARIABLE_OR_WORD = re.compile(r"\$\w+|~[\w./-]*|([\w./-]+)")
_SENTENCE_END = ".,;:!?"
_DEEPEST_HEADING = 6


class Heading(NamedTuple):
    title: str
    level: int
    lines: range


class Section(NamedTuple):
    title: str
    lines: range
    """Of the text, split at each line feed."""


def sections(text: str) -> list[Section]:
    """At the highest level that has several headings, so that a title above them all is no section."""
    headings = _headings(text)
    counts = Counter(heading.level for heading in headings)
    level = min((level for level, count in counts.items() if count > 1), default=0)
    starts = [heading for heading in headings if heading.level <= level]
    ends = [*(heading.lines.start for heading in starts[1:]), text.count("\n") + 1]
    return [
        Section(one_line(heading.title), range(heading.lines.start, end))
        for heading, end in zip(starts, ends, strict=False)
        if heading.level == level
    ]


def visible_text(text: str) -> str:
    """Without the front matter and the comments, which some agents keep from the model."""
    return _COMMENT.sub("\n", front_matter.split(text)[1])


def mentions_in(text: str) -> list[str]:
    """Each word that may be a path in a project, without a variable or a slash at its start."""
    words = (word.strip("/").rstrip(".") for word in _VARIABLE_OR_WORD.findall(text))
    return list(dict.fromkeys(word for word in words if "." in word or "/" in word))


def imports_in(text: str) -> list[str]:
    """What follows each `@` that may start an import."""
    names: list[str] = []
    if "@" in text:
        with_imports(text, names.append)
    return names


def imported_pages(text: str, path: str, files: Mapping[str, str]) -> list[str]:
    """Those among `files` that `text` imports, if it stands in the file at `path`."""
    targets = (posixpath.normpath(posixpath.join(posixpath.dirname(path), name)) for name in imports_in(text))
    return [target for target in targets if target in files and is_page(target)]


def with_imports(text: str, load: Callable[[str], str | None]) -> str:
    """Puts each imported file below the line that names it, as a part of that line's section.

    `load` gives None for what is no import, such as a person's handle. Code and comments hold none.
    """
    skipped = {number for token in _blocks(text) if _is_code_or_comment(token) for number in _lines(token)}
    levels = {heading.lines.start: heading.level for heading in _headings(text)}
    lines, level = [], 0
    for number, line in enumerate(text.split("\n")):
        level = levels.get(number, level)
        lines.append(line if number in skipped else _line_with_imports(line, load, level))
    return "\n".join(lines)


def _line_with_imports(line: str, load: Callable[[str], str | None], level: int) -> str:
    imported: list[str] = []

    def take(found: re.Match[str]) -> str:
        name = (found[2] or "").rstrip(_SENTENCE_END).partition("#")[0].replace("\\ ", " ")
        if not name or (content := load(name)) is None:
            return found[0]
        imported.append(below_heading(content, level).strip("\n"))
        # Without its @, the agent does not load the file a second time.
        return "" if found[0] == line.strip() else found[2]

    return "\n\n".join(filter(None, [_CODE_OR_IMPORT.sub(take, line), *imported]))


def below_heading(text: str, level: int) -> str:
    """Lowers its headings, so that none of them would end a section of this level."""
    headings, lines = _headings(text), text.split("\n")
    shift = level + 1 - min((heading.level for heading in headings), default=level + 1)
    for title, old_level, place in reversed(headings) if shift > 0 else ():
        marks = "#" * min(old_level + shift, _DEEPEST_HEADING)
        lines[place.start : place.stop] = [f"{marks} {one_line(title)}"]
    return "\n".join(lines)


def _blocks(text: str) -> list[Token]:
    """Their line numbers are those of `text`, whatever its front matter and line ends."""
    body = front_matter.split(text)[1]
    header_lines = text.count("\n") - body.count("\n")
    return _BLOCKS.parse("\n" * header_lines + body.removeprefix("\ufeff").replace("\r", " "))


def _headings(text: str) -> list[Heading]:
    tokens = _blocks(text)
    return [
        Heading(tokens[index + 1].content, int(token.tag[1:]), _lines(token))
        for index, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0
    ]


def _is_code_or_comment(token: Token) -> bool:
    is_comment = token.type == "html_block" and token.content.lstrip().startswith("<!--")
    return is_comment or token.type in ("fence", "code_block")


def _lines(token: Token) -> range:
    return range(*token.map) if token.map else range(0)
