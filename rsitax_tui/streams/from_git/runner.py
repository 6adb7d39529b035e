"""The files besides the tests that decide how tests are run. For grading they are what the commit has."""

import posixpath
import shlex
from collections.abc import Sequence
from pathlib import PurePosixPath

from rsitax_tui.streams.from_git.repository import TreeEntry

_LOADED_ANYWHERE = ("conftest.py", "*_test.go")
_PYTEST_SETTINGS = (
    *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
    *("pyproject.toml", "setup.cfg", "tox.ini"),
)
_RUNNER_MODULES = ("unittest", "pytest", "_pytest", "pluggy", "sitecustomize", "usercustomize")
# These hold what was installed, which is not in the commit.
_NOT_THE_PROJECTS = (".?*", "node_modules", "site-packages", "vendor")


def runner_files(tree: Sequence[TreeEntry], tests: Sequence[TreeEntry]) -> list[TreeEntry]:
    """Those that the commit has, to be put back."""
    settings = _settings_paths(tests)
    return [
        entry
        for entry in tree
        if entry.path in settings or any(map(PurePosixPath(entry.path).match, _LOADED_ANYWHERE))
    ]


def clearing_commands(tree: Sequence[TreeEntry], tests: Sequence[TreeEntry]) -> list[str]:
    """They remove those that the agent may have added."""
    skipped, loaded = _any_name(_NOT_THE_PROJECTS), _any_name(_LOADED_ANYWHERE)
    commands = [f"find . {skipped} -prune -o {loaded} ! -type d -exec rm -f {{}} + || true"]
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


def _settings_paths(tests: Sequence[TreeEntry]) -> set[str]:
    """pytest takes its settings from a folder above the tests."""
    python_tests = (PurePosixPath(entry.path) for entry in tests if entry.path.endswith(".py"))
    folders = {folder for test in python_tests for folder in test.parents}
    return {posixpath.normpath(folder / name) for folder in folders for name in _PYTEST_SETTINGS}


def _with_parents(path: str) -> list[PurePosixPath]:
    return [PurePosixPath(path), *PurePosixPath(path).parents]


def _any_name(patterns: Sequence[str]) -> str:
    return "\\( " + " -o ".join(f"-name {shlex.quote(pattern)}" for pattern in patterns) + " \\)"
