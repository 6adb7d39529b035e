"""Finds what a commit's tests take for granted and nobody could guess: new names and exact texts.

An instruction states them. A commit is dropped if that would not be enough to make it a fair task.
"""

import re
from collections.abc import Callable, Iterator, Sequence, Set
from functools import cache
from pathlib import PurePosixPath

from rsitax_tui.core.figures import counted
from rsitax_tui.streams.from_git.cases import new_cases
from rsitax_tui.streams.from_git.instruction import MAX_MESSAGES
from rsitax_tui.streams.from_git.repository import Commit, Repository, TreeEntry
from rsitax_tui.streams.from_git.source import (
    CODE_SUFFIXES,
    INLINE_TEST,
    WORD,
    ChangedFile,
    Declaration,
    Line,
    declarations,
    documentation,
    read_lines,
    words_in,
)
from rsitax_tui.streams.from_git.writing import Dropped

MAX_NAMES = 25
MAX_CASES = 25
"""With more, the lists would be the real description."""
MAX_LINES_PER_WORD = 4
SMALL_CHANGE_LINES = 25
TERSE_WORDS = 15

_ABOUT_CASES = """
## What the tests check

These tests are new or changed. Below each are some of its lines, where exact texts or values matter.

"""
# A file's path stands in backticks, and names no test.
_CASE = re.compile(r"(?m)^- (?!`.*`$)(.*)\n(  - .*\n)*")
# A runner fills in placeholders, and a report has its own way to write escapes and other alphabets.
_NOT_LITERAL = re.compile(r"\$\{.*?\}|\$[\w.#]+|%.|\\(?:[ux][\da-fA-F{}]+|.)|[^ -~]")
_RECEIVER = re.compile(r"^func \((?:\w+ )?\*?(\w+)")
_MAX_FILE_CHARACTERS = 500_000
_NOT_THE_PRODUCT = re.compile(r"(^|/)(docs?|examples?|benches|benchmarks?|\.github)/")
_PATCH = re.compile(r"\b(setattr|patch|patch\.object|spyOn)\(")
_EXPORT = re.compile(r"from \S+ import |export (type )?\{|pub (use|mod) ")


def what_tests_need(
    repository: Repository,
    commit: Commit,
    is_test: Callable[[str], bool],
    description: str,
    left_out: Set[str] = frozenset(),
) -> str:
    """The sections to add to the instruction that holds `description`. Raises Dropped."""
    changes = [entry for entry in repository.changes(commit) if entry.path not in left_out]
    may_add_tests = any(is_test(entry.path) or entry.path.endswith(".rs") for entry in changes)
    if not may_add_tests or all(is_test(entry.path) for entry in changes):
        return ""
    tests, solution = _changed_files(repository, commit, changes, is_test)
    if not tests:
        return ""

    @cache
    def is_known(text: str) -> bool:
        return _holds(description, text) or not left_out >= {
            *repository.files_holding(str(commit.parent), text)
        }

    if len(repository.messages(commit, MAX_MESSAGES + 1)) > MAX_MESSAGES + 1:
        raise Dropped(f"it merges more than {MAX_MESSAGES} commits, which is too many to describe")
    words = len(set(WORD.findall(re.sub(r"(?m)^## .*|\S+://\S+", "", description).lower())))
    _refuse_thin_description(solution, words)
    _refuse_patched_internals(tests, solution, description)
    used = _names_used(tests)
    names = {file.path: [*_needed_names(file, used, description, is_known)] for file in solution}
    if (count := sum(map(len, names.values()))) > MAX_NAMES:
        raise Dropped(f"its tests use {count:,} new names, which is too many to state")
    cases = new_cases(tests, solution, is_known, is_terse=words < TERSE_WORDS)
    if len(cases) > MAX_CASES:
        raise Dropped(f"it adds or changes {len(cases):,} tests, which is too many to describe")

    text = "\n## Names that the tests use\n" if count else ""
    for path, entries in names.items():
        text += f"\nIn `{path}`:\n\n" if entries else ""
        text += "".join(f"- {entry}\n" for entry in entries)
    text += _ABOUT_CASES if cases else ""
    for title, lines in cases.items():
        text += f"- {_as_code(title) if any(title == file.path for file in tests) else title}\n"
        text += "".join(f"  - {_as_code(line)}\n" for line in lines)
    return text


def only_required(needs: str, required: str) -> str:
    """Without the tests that are not among these ids. One that fails after the commit would mislead."""
    names, _, cases = needs.partition(_ABOUT_CASES)
    cases = _CASE.sub(lambda case: case[0] if not required or _is_among(case[1], required) else "", cases)
    return names + (cases and _ABOUT_CASES + cases)


def _is_among(title: str, ids: str) -> bool:
    """A title is a test's text in JavaScript, and elsewhere its name and what its comment says."""
    name, parts = re.escape(title.partition(": ")[0]), _NOT_LITERAL.split(title)
    if re.search(rf"(?m)(^|::){name}($|[\[/]|::)", ids):
        return True
    return any(all(part in line for part in parts) for line in ids.splitlines())


def _changed_files(
    repository: Repository, commit: Commit, changes: Sequence[TreeEntry], is_test: Callable[[str], bool]
) -> tuple[list[ChangedFile], list[ChangedFile]]:
    """The tests, and the solution's code. A Rust file can be among both."""
    earlier = {entry.path: entry for entry in repository.tree(str(commit.parent))[0]}

    def lines_of(entry: TreeEntry | None) -> list[Line]:
        text = repository.content(entry) if entry and entry.is_file else ""
        return read_lines(entry.path, text) if entry and len(text) < _MAX_FILE_CHARACTERS else []

    tests, solution = [], []
    for entry in changes:
        is_code = entry.path.endswith(CODE_SUFFIXES) and not _NOT_THE_PRODUCT.search(entry.path)
        if not (entry.is_file and (is_code or is_test(entry.path))):
            continue
        before, after = lines_of(earlier.get(entry.path)), lines_of(entry)
        added = frozenset(repository.added_positions(commit, entry.path)).intersection(range(len(after)))
        in_tests = added if is_test(entry.path) else added.intersection(_inline_tests(after))
        if in_tests:
            tests.append(ChangedFile(entry.path, before, after, in_tests))
        if added - in_tests:
            solution.append(ChangedFile(entry.path, before, after, added - in_tests))
    return tests, solution


def _inline_tests(lines: Sequence[Line]) -> Iterator[int]:
    end = None
    for number, line in enumerate(lines):
        if end is None and (start := INLINE_TEST.match(line.code)):
            end = re.compile(rf"{start[1]}(\}}|\S.*;)\s*$")
        if end:
            yield number
            end = None if end.match(line.code) else end


def _refuse_thin_description(solution: Sequence[ChangedFile], words: int) -> None:
    lines = sum(bool(WORD.search(line.code)) for file in solution for line in file.added_lines)
    if lines > max(SMALL_CHANGE_LINES, MAX_LINES_PER_WORD * words):
        raise Dropped(f"{counted(words, 'different word')} cannot describe its {lines:,} new lines of code")


def _refuse_patched_internals(
    tests: Sequence[ChangedFile], solution: Sequence[ChangedFile], description: str
) -> None:
    """A test that replaces what the solution has begun to call passes no other solution."""
    begun = {name for file in solution for name in words_in(file.added_lines) - words_in(file.before)}
    for file in tests:
        for number in file.added:
            if _PATCH.search(file.after[number].code):
                strings = [text for line in file.after[number : number + 3] for text in line.strings]
                for name in WORD.findall("".join(strings[:1])):
                    if name in begun and not _holds(description, name):
                        raise Dropped(f"its tests replace {name}, which another solution need not use")


def _names_used(tests: Sequence[ChangedFile]) -> set[str]:
    """Without those that the tests define for themselves. A keyword argument is also there as `name=`."""
    used = set()
    for file in tests:
        code = "\n".join(line.code for line in file.after)
        own = {each.name for each in declarations(file.after) if each.lines[0] in file.added}
        for local in re.findall(r"(?m)^\s*(?:for |if |let |mut |const |var )*([\w, ]+?)(?: :?= | in )", code):
            own.update(WORD.findall(local))
        for line in file.added_lines:
            used |= words_in([line]) - own
            for member in (r"(?:\.|::)(\w+)", r"(\w+)[=:](?![=:])", r"\w+=(?!=)"):
                used.update(re.findall(member, line.code))
            paths = (text for text in line.strings if re.fullmatch(r"[\w.]+", text))
            used.update(name for text in paths for name in WORD.findall(text))
    return used


def _needed_names(
    file: ChangedFile, used: set[str], description: str, is_known: Callable[[str], bool]
) -> Iterator[str]:
    """Each declaration that is new or has a new signature, and that the tests use."""
    earlier, now = [*declarations(file.before)], [*declarations(file.after)]
    # The tests can reach a type that they name, or that is in the signature of something that they name.
    reachable = used.union(*(WORD.findall(_RECEIVER.sub("", each.head)) for each in now if each.name in used))
    for declared in now:
        if file.added.isdisjoint(declared.lines):
            continue
        namesakes = [each.head for each in earlier if _full_name(each) == _full_name(declared)]
        owner = declared.owner
        is_called = declared.name in used or bool(
            owner and owner.name in used and declared.name in ("__init__", "constructor")
        )
        new_words = set(WORD.findall(declared.head)).difference(*map(WORD.findall, namesakes))
        has_new_keyword = namesakes and any(f"{word}=" in used for word in new_words)
        if declared.head in namesakes or not (is_called or has_new_keyword):
            continue
        is_private = _is_private(declared, file.path)
        holder = _full_name(declared)[0]
        is_internal = is_private or holder not in {_full_name(each)[0] for each in earlier}
        if holder and holder not in reachable and is_internal and is_known(declared.name):
            continue  # The tests mean another type's member of this name.
        if is_private and not _holds(description, declared.name):
            raise Dropped(f"its tests use the private name {declared.name}, which its message does not give")
        within = f", in {_as_code(owner.head)}" if owner else ""
        about = "" if namesakes else documentation(file.path, file.after, declared.lines)
        yield f"{_as_code(declared.head)}{within}: {about}".removesuffix(": ")
    for line in file.added_lines:
        is_index = PurePosixPath(file.path).stem in ("__init__", "index", "lib", "mod")
        exported = WORD.findall(line.code)[-1:]
        if is_index and _EXPORT.match(line.code) and used.intersection(exported):
            yield _as_code(line.text.strip())


def _full_name(declared: Declaration) -> tuple[str, str]:
    """The type that it belongs to, or "", and its name."""
    if declared.owner:
        return declared.owner.name, declared.name
    receiver = _RECEIVER.match(declared.head)
    return receiver[1] if receiver else "", declared.name


def _is_private(declared: Declaration, path: str) -> bool:
    suffix, owner = PurePosixPath(path).suffix, declared.owner
    if suffix == ".go":
        return not declared.name[0].isupper()
    if suffix == ".rs":
        follows_its_type = owner and re.search(r"\b(enum|trait|for)\b", owner.head)
        return not (declared.head.startswith(("pub", "impl")) or follows_its_type)
    return bool(re.match(r"_(?!_.*__$)|#", declared.name)) or declared.head.startswith("private ")


def _holds(description: str, text: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(text)}(?!\w)", description))


def _as_code(text: str) -> str:
    return f"`` {text} ``" if "`" in text else f"`{text}`"
