"""The files besides the tests that decide how tests are run. For grading they are what the commit has."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from pathlib import PurePosixPath

from rsitax_tui.streams.from_git.repository import TreeEntry

_LOADED_ANYWHERE = ("conftest.py", "*_test.go", "vitest.config.*", "jest.config.*", ".mocharc.*")
# The tests may need a dependency that the commit added.
_MANIFESTS = ("go.mod", "go.sum", "go.work", "go.work.sum", "Cargo.toml", "Cargo.lock")
# A test of the agent's that clashes with a hidden one, or no longer compiles, could fail a whole run.
_OWN_TESTS = (
    r"/(test_[^/]*|[^/]*_test)\.py$",
    r"\.(test|spec)\.[cm]?[jt]sx?$",
    r"/(tests?|__tests__)/.*\.([cm]?[jt]sx?|rs)$",
)
# Compiled tests go too, and with this file TypeScript would not write them again.
_BUILD_RECORD = r"\.tsbuildinfo$"
_PYTEST_SETTINGS = (
    *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
    *("pyproject.toml", "setup.cfg", "tox.ini"),
)
_RUNNER_MODULES = ("unittest", "pytest", "_pytest", "pluggy", "sitecustomize", "usercustomize")
# These hold what was installed, which is not in the commit.
_FIND = (
    r"find . \( -name '.?*' -o -name node_modules -o -name site-packages -o -name vendor \) -type d -prune -o"
)
_GENERATED = "/opt/generated-tests"
RESTORE_GENERATED = f"[ ! -d {_GENERATED} ] || cp -a {_GENERATED}/. ."


def runner_files(
    tree: Sequence[TreeEntry], tests: Sequence[TreeEntry], changes: Sequence[TreeEntry]
) -> list[TreeEntry]:
    """Those that the commit has, to be put back."""
    settings = _settings_paths(tests)
    settings |= {entry.path for entry in changes if posixpath.basename(entry.path) in _MANIFESTS}
    return [
        entry
        for entry in tree
        if entry.path in settings or any(map(PurePosixPath(entry.path).match, _LOADED_ANYWHERE))
    ]


def clearing_commands(tree: Sequence[TreeEntry], tests: Sequence[TreeEntry]) -> list[str]:
    """They remove those that the agent may have added, and the agent's own tests."""
    own_tests = "|".join([*_OWN_TESTS, _BUILD_RECORD])
    known = (f"./{entry.path}" for entry in tree if re.search(own_tests, f"./{entry.path}"))
    commands = [
        f"{_FIND} {_any_name(_LOADED_ANYWHERE)} ! -type d -exec rm -f {{}} + || true",
        "known=(\n{}\n)".format("\n".join(map(shlex.quote, ["-", *known]))),
        f"{_FIND} ! -type d -print | grep -aE {shlex.quote(own_tests)} | "
        """grep -avxF -f <(printf '%s\\n' "${known[@]}") | tr '\\n' '\\0' | xargs -0 rm -f""",
    ]
    if settings := _settings_paths(tests):
        # Python looks for a module in the project before it looks among the installed ones.
        shadows = {
            f"{folder}{module}{ending}"
            for folder in ("", "src/")
            for module in _RUNNER_MODULES
            for ending in ("", ".py", ".pyc")
        }
        present = {str(path) for entry in tree for path in _with_parents(entry.path)}
        absent = "\n".join(shlex.quote(f"./{path}") for path in sorted((settings | shadows) - present))
        commands += [f"absent=(\n{absent}\n)", """printf '%s\\0' "${absent[@]}" | xargs -0 rm -rf"""]
    return commands


def keeping_generated(setup: str) -> list[str]:
    """The set-up, between steps that copy aside what it makes and grading would take for the agent's."""
    by_name = f"{_FIND} {_any_name([*_LOADED_ANYWHERE, *_PYTEST_SETTINGS])} ! -type d -print"
    by_path = f"{_FIND} ! -type d -print | grep -aE {shlex.quote('|'.join(_OWN_TESTS))}"
    listing = f"({by_name}; {by_path} || true) | LC_ALL=C sort -u"
    copy = f'while IFS= read -r file; do mkdir -p {_GENERATED}; cp -a --parents "$file" {_GENERATED}; done'
    earlier = f"{_GENERATED}.before"
    return [f"{listing} > {earlier}", setup, f"{listing} | LC_ALL=C comm -13 {earlier} - | {copy}"]


def inline_test_commands(paths: Sequence[str]) -> list[str]:
    """They put the commit's inline tests of Rust in the place of those that the files have."""
    mute = 'awk -f "$1/mute.awk" "$2" > "$2.muted" && mv "$2.muted" "$2"'
    marked = "-name '*.rs' -type f -exec grep -q '^#.*test' {} \\;"
    commands = [f"""{_FIND} {marked} -exec sh -c '{mute}' sh "$(dirname "$0")" {{}} \\;"""]
    for path in (shlex.quote(f"./{path}") for path in paths):
        commands.append(f'[ ! -f {path} ] || cat "$(dirname "$0")"/inline/{path} >> {path}')
    return commands


def _settings_paths(tests: Sequence[TreeEntry]) -> set[str]:
    """pytest takes its settings from a folder above the tests."""
    python_tests = (PurePosixPath(entry.path) for entry in tests if entry.path.endswith(".py"))
    folders = {folder for test in python_tests for folder in test.parents}
    return {posixpath.normpath(folder / name) for folder in folders for name in _PYTEST_SETTINGS}


def _with_parents(path: str) -> list[PurePosixPath]:
    return [PurePosixPath(path), *PurePosixPath(path).parents]


def _any_name(patterns: Sequence[str]) -> str:
    return "\\( " + " -o ".join(f"-name {shlex.quote(pattern)}" for pattern in patterns) + " \\)"
