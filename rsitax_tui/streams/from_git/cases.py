"""Lists the tests that a commit adds or changes, with the exact texts that they expect."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher

from rsitax_tui.streams.from_git.source import (
    CODE_SUFFIXES,
    WORD,
    ChangedFile,
    Line,
    documentation,
    words_in,
)

_EXAMPLES = 6
"""How often one test, or one message of the solution, is quoted. More would only repeat the pattern."""
_MAX_LINE = 200
_MAX_CALL = 400
_MAX_TEXT = 1000
_PLACEHOLDER = re.compile(r"\$?\{[^{}]*\}|%[-+#.\d]*[a-zA-Z]|\\[ntr]|\n")
_NAMED_TEST = re.compile(r"\s*(?:(?:async )?def (test\w*)|func ((?:Test|Example)\w*))")
_TITLED_TEST = re.compile(r"\s*(it|test)(\.\w+)?\(")
_EXPECTS = re.compile(r"assert|expect|want|contains|equal|match|raises|warns|\bif .*[!=]=", re.IGNORECASE)
_REPORTS = re.compile(
    r"\bt\.(Error|Fatal|Log|Skip)|\bpanic|\.skip|\b(reason|id)=|^\s*(describe|import|from)\b"
)


def new_cases(
    tests: Sequence[ChangedFile],
    solution: Sequence[ChangedFile],
    is_known: Callable[[str], bool],
    *,
    is_terse: bool,
) -> dict[str, list[str]]:
    """By each test's title, its lines with a text that is in neither the project nor the description.

    A terse description leaves open what should happen, so the new tests' other expectations are quoted too.
    """
    wording = _new_wording(solution)
    names = {word.lower() for file in solution for word in words_in(file.added_lines)}
    cases: dict[str, list[str]] = {}
    quoted: Counter[str] = Counter()

    def quote(title: str, line: str, source: str) -> None:
        if quoted[source] < _EXAMPLES and not any(line in each for each in cases.setdefault(title, [])):
            quoted[source] += 1
            cases[title].append(line)

    for file in tests:
        titles = _titles(file.path, file.after)
        earlier_titles = {*_titles(file.path, file.before), file.path}
        for number in sorted(file.added):
            if titles[number] not in earlier_titles:
                cases.setdefault(titles[number], [])
        strings = [*_added_strings(file)]
        inputs = "\n".join(text for number, text, _ in strings if not _is_expectation(file, number))
        for number, text, line in strings:
            source = next((part for part in wording if _share_wording(part, text)), None)
            if (flag := re.match(r"--([\w-]+)", text)) and flag[1].replace("-", "_") in names:
                source = flag[0]
            if not source and text not in inputs and _is_expectation(file, number):
                source = titles[number]
            if source and quoted[source] < _EXAMPLES and not is_known(text):
                quote(titles[number], _call_around(file.after, number) or line, source)
        # The agent sees older tests as they were, which is misleading where they now expect something else.
        earlier = _squeezed("".join(line.text for line in file.before))
        for number in sorted(file.added):
            line, title = file.after[number].text.strip(), titles[number]
            is_untold = (
                (is_terse or title in earlier_titles)
                and title != file.path
                and _squeezed(line) not in earlier
            )
            if is_untold and file.after[number].code.strip() and _is_expectation(file, number):
                quote(title, _call_around(file.after, number) or line[:_MAX_LINE], title)
    return cases


def _call_around(lines: list[Line], number: int) -> str:
    """The short call or row that has this line as an item, if any. Alone, a value does not say of what."""
    around = [at for at, line in enumerate(lines) if line.code.strip() and line.indent < lines[number].indent]
    first = max((at for at in around if at < number), default=number)
    last = min((at for at in around if at > number), default=number)
    opener = lines[first].code.rstrip()[-1:]
    is_item = opener in ("(", "[") or (opener == "{" and lines[number].code.rstrip().endswith(","))
    text = " ".join(line.text.removesuffix(line.comment).strip() for line in lines[first : last + 1])
    # A string of several lines would not be exact on one.
    is_exact = not any("\n" in string for line in lines[first:last] for string in line.strings)
    return text if is_item and is_exact and len(text) <= _MAX_CALL else ""


def _squeezed(text: str) -> str:
    """Without what a formatter changes."""
    return re.sub(r"""[\s,;()'"]""", "", text)


def _new_wording(solution: Sequence[ChangedFile]) -> list[str]:
    """The fixed parts of the strings that it adds."""
    parts: set[str] = set()
    for file in solution:
        earlier = {text for line in file.before for text in line.strings}
        for text in {text for line in file.added_lines for text in line.strings} - earlier:
            parts.update(filter(WORD.search, _PLACEHOLDER.split(text)))
    return sorted(parts)


def _share_wording(written: str, expected: str) -> bool:
    ours, theirs = WORD.findall(written), WORD.findall(re.sub(r"\\[a-z]", " ", expected))
    if set(ours).isdisjoint(theirs):
        return False
    shared = SequenceMatcher(None, ours, theirs, autojunk=False).find_longest_match()
    letters = sum(map(len, ours[shared.a : shared.a + shared.size]))
    is_all_of_one = shared.size in (len(ours), len(theirs))
    return shared.size >= 3 or (is_all_of_one and letters >= 4) or (shared.size == 2 and letters >= 12)


def _added_strings(file: ChangedFile) -> Iterator[tuple[int, str, str]]:
    """Where each starts, its text, and how to quote it. A snapshot, having no code, is all text."""
    for number, line in enumerate(file.after):
        if _REPORTS.search(line.code) or _TITLED_TEST.match(line.code):
            continue
        for text in line.strings if file.path.endswith(CODE_SUFFIXES) else [line.text]:
            for position, row in enumerate(text.split("\n"), start=number):
                plain = re.sub(r"^(\s|\\n)+|(\s|\\n)+$", "", row[:_MAX_TEXT])
                if position in file.added and _PLACEHOLDER.sub("", plain):
                    whole = file.after[position].text.strip()
                    yield number, plain, whole if len(whole) <= _MAX_LINE else plain


def _is_expectation(file: ChangedFile, number: int) -> bool:
    """Whether the line, or a statement that it is part of, compares with what should be."""
    if not file.path.endswith(CODE_SUFFIXES):
        return bool(re.search(r"snap|golden|expect|std(out|err)", file.path))
    indent = file.after[number].indent + 1
    for position in range(number, -1, -1):
        line = file.after[position]
        if line.text.strip() and line.indent < indent:
            indent = line.indent
            if _title(file.path, file.after, position):
                break
            # A table of cases names its columns at its top.
            near = file.after[position : position + 2] if "parametrize" in line.code else []
            if line.code.strip() == "}{":
                near = file.after[max(0, position - 5) : position]
            if _EXPECTS.search(line.code) or any(_EXPECTS.search(each.text) for each in near):
                return True
            if not indent:
                break
    return False


def _titles(path: str, lines: list[Line]) -> list[str]:
    """For each line, the test that it belongs to, or else the file's path."""
    titles, indent, decorated_from = [path] * len(lines), None, None
    for number, line in enumerate(lines):
        starts_statement = re.match(r"\s*[\w@#]", line.code)
        if title := _title(path, lines, number):
            first, indent = number if decorated_from is None else decorated_from, line.indent
            titles[first : number + 1] = [title] * (number + 1 - first)
            decorated_from = None
        elif indent is not None and not (starts_statement and line.indent <= indent):
            titles[number] = titles[number - 1]
        elif starts_statement:
            indent = None
            if line.code.lstrip().startswith("@"):
                decorated_from = number if decorated_from is None else decorated_from
            elif decorated_from is not None and line.indent <= lines[decorated_from].indent:
                decorated_from = None
    return titles


def _title(path: str, lines: list[Line], number: int) -> str:
    line = lines[number]
    if _TITLED_TEST.match(line.code) and line.strings:
        # The rows of a table come before the title.
        return line.strings[-1 if re.match(r"\s*\w+\.(each|for)\(", line.code) else 0]
    is_marked = any(
        re.match(r"\s*#\[(\w+::)?test\b", above.code) for above in lines[max(0, number - 2) : number]
    )
    named = re.search(r"\bfn (\w+)", line.code) if is_marked else _NAMED_TEST.match(line.code)
    if not named:
        return ""
    ends = (end for end in range(number, len(lines)) if lines[end].code.rstrip().endswith(":"))
    about = documentation(path, lines, range(number, next(ends, number) + 1))
    return f"{named[named.lastindex or 0]}: {about}".removesuffix(": ")
