"""Reads a source file as far as an instruction needs: its strings, and what it declares.

Indentation tells what lies inside what, which holds for formatted code in any language.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import takewhile
from pathlib import PurePosixPath

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.lexers.special import TextLexer
from pygments.token import Comment, String, is_token_subtype

WORD = re.compile(r"[^\W\d]\w*")
CODE_SUFFIXES = (".py", ".go", ".rs", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
INLINE_TEST = re.compile(r"(\s*)#\[(cfg\(test\)|(\w+::)?test)\b")

_MAX_DOCUMENTATION = 600
_MAX_HEAD = 3000
_QUOTES = re.compile(r"""^[a-zA-Z]{0,2}#*(\"\"\"|'''|["'`/])|(\"\"\"|'''|["'`/])#*$""")
_KEYWORDS = (
    r"export|default|declare|pub(?:\(\w+\))?|public|private|protected|static|abstract|readonly|async|unsafe"
    r"|def|func(?: \(.*?\))?|function\*?|fn|get|set|const|let|var|type|class|struct|enum|trait|interface"
)
_DECLARATION = re.compile(rf"\s*(?:(?:{_KEYWORDS}) )*(#?{WORD.pattern})")
_IMPL = re.compile(r"\s*impl(?:<.*?>)? (?:.* for )?&?(?:'\w+ )?(\w+)")
_ATTRIBUTE = re.compile(rf"\s*(?:self|this)\.({WORD.pattern})(?::[^=]+)? ?=(?!=)")
_STATEMENT = re.compile(r"\s*(?:(?:import|from|use|package|return|raise|assert|pass|del)\b|[\w.]+\.\w)")
_SEE_THROUGH = re.compile(r"\s*(?:(?:if|elif|else|try|except|(?:pub )?mod)\b|(?:const|var|type) \($)")
_HAS_MEMBERS = re.compile(r"[^(=]*\b(class|struct|enum|trait|interface|impl)\b|(export )?type .*= \{$")


@dataclass
class Line:
    text: str = ""
    code: str = ""
    """The text with blanks in place of its comments and strings, so that columns agree."""
    comment: str = ""
    strings: list[str] = field(default_factory=list)
    """Those that start here, without their quotes."""

    @property
    def indent(self) -> int:
        return len(self.text) - len(self.text.lstrip())


@dataclass(frozen=True)
class ChangedFile:
    path: str
    before: list[Line]
    after: list[Line]
    added: frozenset[int]
    """Positions in `after`."""

    @property
    def added_lines(self) -> list[Line]:
        return [self.after[number] for number in sorted(self.added)]


@dataclass(frozen=True)
class Declaration:
    name: str
    head: str
    """Its signature, without a body or a value."""
    lines: range
    owner: "Declaration | None"
    """The type of which it is a member."""


def read_lines(path: str, text: str) -> list[Line]:
    lines, string, start, braces = [Line()], "", Line(), 0
    after = ":"
    for _, kind, token in _lexer(PurePosixPath(path).suffix).get_tokens_unprocessed(f"{text}\n"):
        # Python's lexer takes any long string at the start of a line for a docstring.
        is_doc = is_token_subtype(kind, String.Doc) and (after == ":" or token.startswith("/"))
        is_comment = is_doc or (
            is_token_subtype(kind, Comment) and not is_token_subtype(kind, Comment.Preproc)
        )
        is_string = bool(braces) or (is_token_subtype(kind, String) and not is_doc)
        if is_token_subtype(kind, String.Interpol):
            braces = max(0, braces + token.count("{") - token.count("}"))
        if is_string:
            string, start = string + token, start if string else lines[-1]
        elif string:
            start.strings.append(_QUOTES.sub("", string))
            string = ""
        if not is_comment:
            after = token.rstrip()[-1:] or after
        for number, part in enumerate(token.split("\n")):
            if number:
                lines.append(Line())
            lines[-1].text += part
            lines[-1].code += " " * len(part) if is_comment or is_string else part
            lines[-1].comment += part if is_comment else ""
    return lines


def declarations(lines: list[Line]) -> Iterator[Declaration]:
    """What other code can name: all at the top of the file, and the members of its types."""
    around: list[tuple[int, Declaration | None]] = []
    """The open blocks with their indents. None stands for a body, whose names are its own."""
    number = 0
    while number < len(lines):
        first, code = number, lines[number].code.rstrip()
        number += 1
        if not code:
            continue
        indent = lines[first].indent
        around = [block for block in around if block[0] < indent]
        owner = next((block for _, block in reversed(around) if block), None)
        if around and not around[-1][1]:
            if owner and (attribute := _ATTRIBUTE.match(code)):
                yield Declaration(attribute[1], attribute[0].strip(" ="), range(first, number), owner)
            continue
        if _SEE_THROUGH.match(code):
            continue
        named = None if _STATEMENT.match(code) else _IMPL.match(code) or _DECLARATION.match(code)
        while named and code.count("(") > code.count(")") and number < len(lines) and "{" not in code[-1]:
            code += "\n" + lines[number].code.rstrip()
            number += 1
        declared = None
        if named:
            declared = Declaration(named[1], _head(lines[first:number]), range(first, number), owner)
            yield declared
        around.append((indent, declared if _HAS_MEMBERS.match(code) else None))


def words_in(lines: list[Line]) -> set[str]:
    return {word for line in lines for word in WORD.findall(line.code)}


def documentation(path: str, lines: list[Line], head: range) -> str:
    """The first paragraph of the comment above `head`, or in Python of the docstring below it."""
    if path.endswith(".py"):
        near = takewhile(lambda line: not line.code.strip(), lines[head.stop :])
        comments = [line.comment for line in near if not line.comment.startswith("#")]
    else:
        above = (line for line in reversed(lines[: head.start]) if "#[" not in line.code)
        comments = [
            line.comment for line in takewhile(lambda line: line.comment and not line.code.strip(), above)
        ]
        comments.reverse()
    text = "\n".join(comment.strip(' \t/*"') for comment in comments).strip()
    return " ".join(text.partition("\n\n")[0].split())[:_MAX_DOCUMENTATION]


def _head(lines: list[Line]) -> str:
    """Ends where the body or the value begins."""
    text = " ".join(line.text.replace(line.comment, "") if line.comment else line.text for line in lines)
    code = " ".join(line.code[: len(line.text) - len(line.comment)] for line in lines)
    depth = 0
    for column, character in enumerate(code[:_MAX_HEAD]):
        rest = code[column : column + _MAX_HEAD]
        is_body = rest.startswith((" {", " =>")) and not code[:column].endswith(":")
        is_value = rest.startswith(" = ") and not re.match(r" = (async )?(function\b|<.*>)?\(", rest)
        is_python_body = character == ":" and re.match(r"\s*(async def|def|class) ", code)
        if not depth and (is_body or is_value or is_python_body):
            text = text[:column]
            break
        depth += (character in "([") - (character in ")]")
    return re.sub(r"(?<=\() |,? (?=\))", "", " ".join(text[:_MAX_HEAD].split())).rstrip(",;")


@cache
def _lexer(suffix: str) -> Lexer:
    known = {".mts": ".ts", ".cts": ".ts", ".tsx": ".ts", ".jsx": ".js"}.get(suffix, suffix)
    return (find_lexer_class_for_filename(f"file{known}") or TextLexer)()
