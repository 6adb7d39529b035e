"""Python projects, installed with uv or pip and tested with pytest."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from rsitax_tui.sandboxes.protocol import PYTHON_IMAGE
from rsitax_tui.streams.from_git.toolchains.base import (
    Layer,
    Project,
    Toolchain,
    by_folder,
    inside,
    table,
    tables,
)

_PIP = "python3 -m pip install --quiet --no-cache-dir --retries 2"
INSTALL_PYTEST = f"python3 -c 'import pytest' 2>/dev/null || {_PIP} pytest"

# The task's history has no tags, from which many projects take their version.
_PRETEND_VERSION = "SETUPTOOLS_SCM_PRETEND_VERSION=1.0.0"
_TEST_FILES = ("test_*.py", "*_test.py", "tests.py")
_TEST_GROUPS = ("test", "tests", "testing")
_TEST_REQUIREMENTS = re.compile(r"requirements[-_/](tests?|testing)\.txt|tests?[-_/]requirements\.txt")
_DEV_REQUIREMENTS = re.compile(r"requirements[-_/]dev\.txt|dev[-_]requirements\.txt")
_NAME_IN_SETUP = re.compile(r"""(?m)(?:^\s*|setup\()name\s*=\s*(?:["']([\w.-]+)["']|([\w.-]+)$)""")
_CAME_FROM_AN_INDEX = """\
import importlib.metadata, os, sys
found = importlib.metadata.distribution(sys.argv[1])
is_here = os.path.abspath(found.locate_file("")).startswith(os.getcwd())
sys.exit(is_here or found.read_text("direct_url.json") is not None)"""


class Pip(Toolchain):
    suffixes = (".py",)

    @classmethod
    def homes(cls, project: Project) -> list[str]:
        return [""] if project.named(*_TEST_FILES) else []

    @property
    def image(self) -> str:
        return PYTHON_IMAGE

    @property
    def is_locked(self) -> bool:
        return False

    def dependencies(self) -> Layer | None:
        described = table(self._settings(), "project")
        extras = table(described, "optional-dependencies")
        wanted = [*_listed(described, "dependencies"), *self._for_tests()]
        wanted += [requirement for name in _test_groups(extras) for requirement in _listed(extras, name)]
        # A requirement may need the project's own files. `install` then gets what is missing.
        command = f"{_PIP} {shlex.join(wanted)} pytest || true"
        lists = ("*requirements*.txt", "requirements/*.txt", "constraints*.txt")
        return self._layer(command, *lists) if wanted else None

    def install(self) -> str:
        settings, wanted = self._settings(), self._for_tests()
        if self._has("setup.py") or "project" in settings or "build-system" in settings:
            extras = _test_groups(table(settings, "project", "optional-dependencies"))
            # The extras of a setup.py cannot be read here, and pip only warns of one that does not exist.
            wanted[:0] = ["-e", f".[{','.join(extras or _TEST_GROUPS)}]"]
        return f"{_PRETEND_VERSION} {_PIP} {shlex.join(wanted)} pytest" if wanted else INSTALL_PYTEST

    def remove_releases(self) -> str:
        settings = self._settings()
        name = table(settings, "project").get("name") or table(settings, "tool", "poetry").get("name")
        in_setup = _NAME_IN_SETUP.search(f"{self.project.text('setup.cfg')}\n{self.project.text('setup.py')}")
        if not (name := name or (in_setup and (in_setup[1] or in_setup[2]))):
            return ""
        check = shlex.join(["python3", "-c", _CAME_FROM_AN_INDEX, str(name)])
        uninstall = shlex.join(["python3", "-m", "pip", "uninstall", "--quiet", "--yes", "--", str(name)])
        return f"if {check} 2>/dev/null; then {uninstall}; fi"

    def test_command(self, only: Sequence[str] | None) -> str:
        """Without file names, pytest finds the tests by the project's own settings."""
        source = posixpath.join(self.home, "src")
        src_layout = self.project.named("*.py", below=source) and not self._has("src/__init__.py")
        search_path = 'PYTHONPATH="$PWD/src${PYTHONPATH:+:$PYTHONPATH}" ' if src_layout else ""
        report = '--junitxml="$TEST_REPORTS/report.xml" -o junit_family=xunit1'
        files = by_folder(only or [], [self.home]).get(self.home, [])
        return inside(self.home, f"{search_path}python3 -m pytest {report} {shlex.join(files)}".rstrip())

    def _settings(self) -> dict[str, Any]:
        return self.project.settings(self.home, "pyproject.toml")

    def _for_tests(self) -> list[str]:
        """pip's arguments for the dependency groups and the requirements files."""
        groups, files = table(self._settings(), "dependency-groups"), self.project.files
        wanted = [requirement for name in _test_groups(groups) for requirement in _listed(groups, name)]
        lists = [*filter(_TEST_REQUIREMENTS.fullmatch, files)] or [
            *filter(_DEV_REQUIREMENTS.fullmatch, files)
        ]
        for path in [*(["requirements.txt"] if "requirements.txt" in files else []), *lists]:
            wanted += ["-r", path]
        return wanted


class Uv(Pip):
    variables: ClassVar[Mapping[str, str]] = {
        "UV_PROJECT_ENVIRONMENT": "/opt/venv",
        "VIRTUAL_ENV": "/opt/venv",
        "PATH": "/opt/venv/bin:$PATH",
        # Otherwise `uv run` would want the network.
        "UV_NO_SYNC": "1",
    }

    @classmethod
    def homes(cls, project: Project) -> list[str]:
        return project.folders_with("uv.lock")

    @property
    def image(self) -> str:
        """The full image, since a lock file may name git repositories and packages that compile."""
        return PYTHON_IMAGE.removesuffix("-slim")

    @property
    def is_locked(self) -> bool:
        return True

    def dependencies(self) -> Layer:
        lock = self.project.settings(self.home, "uv.lock")
        groups = table(lock, "manifest", "dependency-groups")
        extras: dict[str, Any] = {}
        for package in tables(lock, "package"):
            if table(package, "source").keys() & {"editable", "virtual"}:
                groups |= table(package, "dev-dependencies")
                extras |= table(package, "optional-dependencies")
        sync = ["uv", "sync", "--quiet", "--frozen", "--inexact", "--all-packages", "--no-install-local"]
        sync += [f"--group={name}" for name in _test_groups(groups)]
        sync += [f"--extra={name}" for name in _test_groups(extras)]
        steps = [
            f"command -v uv >/dev/null || {_PIP} uv",
            shlex.join(sync),
            "python3 -c 'import pytest' 2>/dev/null || uv pip install --quiet pytest",
        ]
        return self._layer("; ".join(steps), "uv.lock", "pyproject.toml", "uv.toml", ".python-version")

    def install(self) -> str:
        """Every local package is made editable, so that no installed copy hides the agent's changes."""
        packages = tables(self.project.settings(self.home, "uv.lock"), "package")
        sources = (table(package, "source") for package in packages)
        folders = [source[key] for source in sources for key in ("editable", "directory") if key in source]
        install = f"{_PRETEND_VERSION} uv pip install --quiet --no-deps"
        # A workspace's other members are often examples, whose failure should not cost the commit.
        steps = [
            f"{install} --editable={shlex.quote(f'./{folder}')}{'' if folder == '.' else ' || true'}"
            for folder in folders
        ]
        return inside(self.home, "; ".join(steps)) if steps else ""


def _test_groups(groups: dict[str, Any]) -> list[str]:
    return [name for name in _TEST_GROUPS if name in groups] or (["dev"] if "dev" in groups else [])


def _listed(groups: dict[str, Any], name: str) -> Iterator[str]:
    others = {other: items for other, items in groups.items() if other != name}
    for item in items if isinstance(items := groups.get(name), list) else []:
        if isinstance(item, dict):
            yield from _listed(others, str(item.get("include-group")))
        else:
            yield str(item)
