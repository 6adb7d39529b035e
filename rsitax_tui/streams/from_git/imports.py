"""Gives Rust tests the imports that `use super::*` takes from the commit's code.

Another solution imports other things, and the tests must compile with it too.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from rsitax_tui.streams.from_git.inline import split_tests, without_text
from rsitax_tui.streams.from_git.toolchains.base import Project

_USE = re.compile(r"^((?:#\[cfg\(.*\n)*)use ([^;]+);", re.MULTILINE)
_GROUP = re.compile(r"([\w:]*)::\{([^{}]*)\}")
_DECLARED = re.compile(r"\b(?:fn|struct|enum|type|trait|mod|const|static) (\w+)")
_VARIABLE = re.compile(r"\b(?:let mut|let|for) ([a-z]\w*)(?= |: )")
_STANDARD = ("std::", "core::", "alloc::")


def add_imports(before: Project, after: Project, tests: Path) -> None:
    """Rewrites the Rust files in a task's folder of tests."""
    for folder, indent in ((tests / "inline", "    "), (tests / "files", "")):
        glob = re.compile(rf"^{indent}use super::\*;", re.MULTILINE)
        for file in filter(Path.is_file, folder.rglob("*.rs")):
            text, path = file.read_bytes().decode(errors="surrogateescape"), file.relative_to(folder)
            if glob.search(text) and (source := path.as_posix() if indent else _parent(after, path)):
                added = "".join(_imports(text, before.text(source), after.text(source)))
                text = glob.sub(r"\g<0>" + added.replace("\\", r"\\"), text)
                file.write_bytes(text.encode(errors="surrogateescape"))


def _parent(project: Project, path: Path) -> str | None:
    """The file that declares this one as a module."""
    module = path.parent if path.name == "mod.rs" else path.with_suffix("")
    beside = ((module.parent / name).as_posix() for name in ("mod.rs", "lib.rs", "main.rs"))
    candidates = (f"{module.parent.as_posix()}.rs", *beside)
    return next((each for each in candidates if f"mod {module.name};" in project.text(each)), None)


def _imports(tests: str, earlier: str, source: str) -> Iterator[str]:
    tests, earlier, code = without_text(tests), without_text(split_tests(earlier)[0]), split_tests(source)[0]
    own = {*map(_name, _imported(tests)), *_DECLARED.findall(tests), *_VARIABLE.findall(tests)} - {"*", "_"}
    named = set(re.findall(r"(?<!::)(?<![\w.])\w+", tests)) - {"_"}
    unchanged = _imported(earlier)
    older = {*map(_name, unchanged), *_DECLARED.findall(earlier)}
    for use in _USE.finditer(without_text(code)):
        conditions = " ".join(code[use.start() : use.end(1)].split())
        for path in _paths(use[2]):
            name = _name(path)
            # Another solution need not move what the commit moves.
            is_there = name in named and (path in unchanged or name not in older)
            # A trait is used without being named, and the standard library is always there.
            if name not in own and (is_there or path.startswith(_STANDARD)):
                from_below = re.sub(r"^self::|^(?=super::)", "super::", path)
                yield f" {conditions}#[allow(unused_imports)] use {from_below};"


def _imported(code: str) -> set[str]:
    return {path for tree in re.findall(r"\buse ([^;]+);", code) for path in _paths(tree)}


def _paths(tree: str) -> Iterator[str]:
    """`a::{self, b as c}` gives `a` and `a::b as c`."""

    def spread(group: re.Match[str]) -> str:
        return ",".join(f"{group[1]}::{item.strip()}" for item in group[2].split(",") if item.strip())

    while _GROUP.search(tree):
        tree = _GROUP.sub(spread, tree)
    for path in tree.strip("{}").split(","):
        if path.strip():
            yield re.sub(r"::self\b", "", " ".join(path.split()))


def _name(path: str) -> str:
    return re.split(r"::| as ", path)[-1]
