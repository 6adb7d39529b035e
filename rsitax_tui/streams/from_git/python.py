"""How to install and test a Python project, for `from-git` without `--test`."""

import re
import shlex
import tomllib
from collections.abc import Iterator, Sequence
from typing import Any

from rsitax_tui.streams.from_git.repository import Repository, TreeEntry

_PIP = "python3 -m pip install --quiet --retries 2"
INSTALL_PYTEST = f"python3 -c 'import pytest' 2>/dev/null || {_PIP} pytest"

_TEST_FILE = re.compile(r"(.*/)?(test_[^/]*|[^/]*_test|tests)\.py")
_TEST_GROUPS = ("test", "tests", "testing")
_TEST_REQUIREMENTS = re.compile(r"requirements[-_/](tests?|testing)\.txt|tests?[-_/]requirements\.txt")
_DEV_REQUIREMENTS = re.compile(r"requirements[-_/]dev\.txt|dev[-_]requirements\.txt")


def has_python_tests(tree: Sequence[TreeEntry]) -> bool:
    return any(_TEST_FILE.fullmatch(entry.path) for entry in tree)


def pytest_command(tree: Sequence[TreeEntry], *, older_tests: bool) -> str:
    """Without file names, pytest finds the tests by the project's own settings."""
    paths = {entry.path for entry in tree}
    src_layout = "src/__init__.py" not in paths and any(path.startswith("src/") for path in paths)
    search_path = 'PYTHONPATH="$PWD/src${PYTHONPATH:+:$PYTHONPATH}" ' if src_layout else ""
    return f"{search_path}python3 -m pytest{'' if older_tests else ' {tests}'}"


def install_command(repository: Repository, tree: Sequence[TreeEntry]) -> str | None:
    """Installs the project and what it lists for its tests. None if it lists nothing."""
    files = {entry.path: entry for entry in tree if entry.is_file}
    try:
        settings = tomllib.loads(repository.content(files["pyproject.toml"]))
    except (KeyError, tomllib.TOMLDecodeError):
        settings = {}
    wanted: list[str] = []
    if "setup.py" in files or "project" in settings or "build-system" in settings:
        extras = _test_groups(_table(_table(settings, "project"), "optional-dependencies"))
        # The extras of a setup.py cannot be read here, and pip only warns of one that does not exist.
        wanted += ["-e", f".[{','.join(extras or _TEST_GROUPS)}]"]
    groups = _table(settings, "dependency-groups")
    wanted += [requirement for name in _test_groups(groups) for requirement in _group(groups, name)]
    for_tests = [*filter(_TEST_REQUIREMENTS.fullmatch, files)] or [
        *filter(_DEV_REQUIREMENTS.fullmatch, files)
    ]
    for path in [*(["requirements.txt"] if "requirements.txt" in files else []), *for_tests]:
        wanted += ["-r", path]
    # The task's history has no tags, from which many projects take their version.
    return f"SETUPTOOLS_SCM_PRETEND_VERSION=1.0.0 {_PIP} {shlex.join(wanted)} pytest" if wanted else None


def _table(parent: dict[str, Any], key: str) -> dict[str, Any]:
    return table if isinstance(table := parent.get(key), dict) else {}


def _test_groups(groups: dict[str, Any]) -> list[str]:
    return [name for name in _TEST_GROUPS if name in groups] or (["dev"] if "dev" in groups else [])


def _group(groups: dict[str, Any], name: str) -> Iterator[str]:
    others = {other: items for other, items in groups.items() if other != name}
    for item in items if isinstance(items := groups.get(name), list) else []:
        if isinstance(item, dict):
            yield from _group(others, str(item.get("include-group")))
        else:
            yield str(item)
