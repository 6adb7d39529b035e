"""A report, or one of its tables, as LaTeX that plain pdfLaTeX can typeset."""

import re
import unicodedata
from collections.abc import Sequence
from math import ceil

from rsitax_tui.core.text import one_line
from rsitax_tui.reports.tables import Report, Table
from rsitax_tui.reports.wording import ESTIMATED_NOTE

_LINES_ON_A_PAGE = 40
_WIDEST_CELL = 40
"""In characters. A longer text is wrapped, at about `_WRAPPED_LINE` to a line."""
_WRAPPED_LINE = 28
_LONGEST_WORD = 24
_SHRUNK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
_COMMANDS = (
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"$\sim$",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "-": "-{}",
        "–": "--",
        "—": "---",
        "−": "$-$",
        "±": r"$\pm$",
        "·": r"$\cdot$",
        "×": r"$\times$",
        "≤": r"$\le$",
        "≥": r"$\ge$",
        "→": r"$\to$",
        "Δ": r"$\Delta$",
        "ν": r"$\nu$",
        "…": r"\dots{}",
    }
)
_TYPESET_AS_IT_IS = re.compile(r"[ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ‘’“”ŁłŒœı]")
_ACCENTS = {
    "\u0301": "'",
    "\u0302": "^",
    "\u0304": "=",
    "\u0306": "u",
    "\u0307": ".",
    "\u030a": "r",
    "\u030b": "H",
    "\u030c": "v",
    "\u0327": "c",
}


def as_latex(report: Report) -> str:
    blocks = [f"% {_escaped(report.title)}\n% Needs \\usepackage{{booktabs,graphicx,longtable}}."]
    verdicts = (" ".join([f"{each.title}: {each.answer}.", *each.sentences]) for each in report.verdicts)
    blocks += (rf"{{\sloppy\noindent {_escaped(text)}\par}}\medskip" for text in (*verdicts, *report.notes))
    for table in report.tables:
        # A long table does not float, so it would overtake the tables that still wait for a place.
        blocks.append(("\\clearpage\n" if _is_long(table) else "") + latex_table(table))
    return "\n\n".join(blocks) + "\n"


def latex_table(table: Table, caption: str | None = None, label: str | None = None) -> str:
    """A `caption` replaces the title and the note, but not the marks of simulated or estimated figures."""
    words = [f"{table.marked_title}.", table.note]
    if caption is not None:
        words = [
            caption,
            "(simulated)" if table.simulated else "",
            ESTIMATED_NOTE if ESTIMATED_NOTE in table.note else "",
        ]
    caption = rf"\caption{{{_escaped(' '.join(filter(None, words)))}}}"
    caption += rf"\label{{{label}}}" if label else ""
    columns = "".join("r" if right else "l" for right in table.right)
    head = [r"\toprule", *([_row(table.header), r"\midrule"] if table.header else [])]
    body = [*map(_row, table.rows), r"\bottomrule"]
    if _is_long(table):
        lines = [rf"{{\small\begin{{longtable}}{{{columns}}}", caption + r" \\", *head, r"\endfirsthead"]
        return "\n".join([*lines, *head, r"\endhead", *body, r"\end{longtable}}"])
    lines = [r"\begin{table}[htbp]", r"\centering\small", caption + r"\smallskip", _SHRUNK_TO_FIT]
    return "\n".join(
        [*lines, rf"\begin{{tabular}}{{{columns}}}", *head, *body, r"\end{tabular}}", r"\end{table}"]
    )


def _is_long(table: Table) -> bool:
    """What a floating table cannot fit on its page is lost below the edge."""
    longest = (max(map(len, row)) for row in table.rows)
    lines = (ceil(length / _WRAPPED_LINE) if length > _WIDEST_CELL else 1 for length in longest)
    return sum(lines) > _LINES_ON_A_PAGE


def _row(cells: Sequence[str]) -> str:
    return " & ".join(map(_cell, cells)) + r" \\"


def _cell(text: str) -> str:
    if len(text) <= _WIDEST_CELL:
        return _escaped(text)
    return rf"\parbox[t]{{0.4\linewidth}}{{\raggedright {_escaped(text)}\strut}}"


def _escaped(text: str) -> str:
    words = []
    for word in unicodedata.normalize("NFC", one_line(text)).split(" "):
        # A path or a digest that is wider than its column would be printed over the next one.
        parts = re.findall(r".{1,8}", word) if len(word) > _LONGEST_WORD else [word]
        words.append(r"\allowbreak{}".join("".join(map(_character, part)) for part in parts))
    # Only two hyphens in a row would melt into a dash.
    return re.sub(r"-\{\}(?!-)", "-", " ".join(words))


def _character(character: str) -> str:
    if character in _COMMANDS:
        return _COMMANDS[character]
    if _TYPESET_AS_IT_IS.match(character):
        return character
    parts = unicodedata.normalize("NFD", character)
    letter, marks = parts[0], parts[1:]
    if letter.isascii() and letter.isalpha() and (accent := _ACCENTS.get(marks)):
        return rf"\{accent}{{{letter}}}"
    # pdfLaTeX stops at a character that it has no glyph for, so that is named.
    return f"{{[}}U+{ord(character):04X}{{]}}"
