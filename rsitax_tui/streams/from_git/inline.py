"""Finds the tests that Rust keeps inside source files, so that they can be hidden like any others.

For grading, scripts/mute.awk switches off those in the agent's files, and the commit's are appended.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from rsitax_tui.streams.from_git.repository import Repository, TreeEntry

_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?\*/|\b[bc]?r(\#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.[^']*|[^'\\])'|^\#\[|[][(){};]""",
    re.DOTALL | re.MULTILINE,
)
_END_OF_LINE = re.compile(r"[ \t\r]*(//[^\n]*)?(\n|\Z)")
# These two are also in mute.awk. A macro stays where it is, since it is known only below its definition.
_MARK = re.compile(r"^#\[(cfg\((all\((.*, *)?)?test[,)]|(\w+::)*(test|rstest|test_case)[](])", re.MULTILINE)
_MACRO = re.compile(r"^(#\[macro_use|macro_rules!)", re.MULTILINE)
_TEST_NAME = re.compile(r"^[ \t]+#\[(?:\w+::)*test\b[^{]*?\bfn (\w+)", re.MULTILINE)


def split_tests(source: str) -> tuple[str, str]:
    """The code, and the items at the top of the file that exist only for tests."""
    code, tests, copied = [], [], 0
    depth, start = 0, None
    for token in _TOKEN.finditer(source):
        text = token[0]
        if text == "#[" and not depth and start is None:
            start = token.start()
        depth += (text in ("#[", "[", "(", "{")) - (text in ("]", ")", "}"))
        if start is None or depth or text not in ("}", ";"):
            continue
        if line_end := _END_OF_LINE.match(source, token.end()):
            item = source[start : line_end.end()]
            head = item.partition("{\n")[0]
            if _MARK.search(head) and not _MACRO.search(head):
                code.append(source[copied:start])
                tests.append(item)
                copied = line_end.end()
            start = None
    return "".join([*code, source[copied:]]), "".join(f"\n{item}" for item in tests)


def without_text(source: str) -> str:
    """With blanks in place of its comments and strings."""
    return _TOKEN.sub(lambda token: " " * len(token[0]) if token[0][0] in "/bcr\"'" else token[0], source)


def nested_tests(code: str) -> set[str]:
    """The names of the tests that `split_tests` leaves in the code."""
    return set(_TEST_NAME.findall(code))


def write_inline_tests(repository: Repository, sources: Sequence[TreeEntry], folder: Path) -> list[str]:
    """Writes the tests of each source file under its path, and returns the paths that have some."""
    repository.write(sources, folder)
    paths = []
    for entry in sources:
        file = folder / entry.path
        _, tests = split_tests(file.read_bytes().decode(errors="surrogateescape"))
        if tests:
            file.write_bytes(tests.encode(errors="surrogateescape"))
            paths.append(entry.path)
        else:
            file.unlink()
    return paths
