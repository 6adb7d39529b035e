"""What a toolchain says about a project, and what it reads to say so."""

import json
import posixpath
import shlex
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, ClassVar

from rsitax_tui.streams.from_git.repository import Repository, TreeEntry

_SAMPLE_FOLDERS = {"test", "tests", "__tests__", "testdata", "fixtures", "__fixtures__", "node_modules"}


class Project:
    """The files of one commit. One that is missing or malformed reads as empty."""

    def __init__(self, repository: Repository, tree: Sequence[TreeEntry]) -> None:
        self._repository = repository
        self.files = {entry.path: entry for entry in tree if entry.is_file}

    def named(self, *patterns: str, below: str = "") -> list[str]:
        """The paths that end as one of these patterns does."""
        paths = (PurePosixPath(path) for path in self.files if is_below(path, below))
        return [str(path) for path in paths if any(map(path.match, patterns))]

    def folders_with(self, name: str, below: str = "") -> list[str]:
        """Outermost first, and without the sample projects that tests use."""
        folders = map(posixpath.dirname, self.named(name, below=below))
        real = (folder for folder in folders if _SAMPLE_FOLDERS.isdisjoint(folder.split("/")))
        return sorted(real, key=len)

    def text(self, *path: str) -> str:
        entry = self.files.get(posixpath.join(*path))
        return self._repository.content(entry) if entry else ""

    def settings(self, *path: str) -> dict[str, Any]:
        """A JSON or TOML file."""
        try:
            found = (json.loads if path[-1].endswith(".json") else tomllib.loads)(self.text(*path))
        except ValueError:
            return {}
        return found if isinstance(found, dict) else {}


@dataclass(frozen=True)
class Layer:
    """A step of the image that sees only these files, so commits that have the same ones share it."""

    command: str
    files: Sequence[TreeEntry]
    stubs: Mapping[str, str] = field(default_factory=dict)
    """Made-up contents by path, for files that only have to exist."""


class Toolchain(ABC):
    """Every command starts at the top of the repository."""

    suffixes: ClassVar[tuple[str, ...]]
    """Of its files of tests."""
    variables: ClassVar[Mapping[str, str]] = {}
    keeps_versions_apart: ClassVar[bool] = True
    """A second install adds to the first, so the project works both before the commit and after it."""

    def __init__(self, project: Project, home: str) -> None:
        self.project, self.home = project, home

    @classmethod
    @abstractmethod
    def homes(cls, project: Project) -> list[str]:
        """The folders that hold a project of this kind, the likeliest first."""

    @property
    @abstractmethod
    def image(self) -> str: ...

    @property
    @abstractmethod
    def is_locked(self) -> bool:
        """A lock file names only releases from before the commit."""

    @abstractmethod
    def dependencies(self) -> Layer | None: ...

    @abstractmethod
    def install(self) -> str:
        """Finishes the install once all files are there."""

    @abstractmethod
    def test_command(self, only: Sequence[str] | None) -> str:
        """Runs all tests, or at least the files in `only`, and writes its reports to $TEST_REPORTS."""

    def remove_releases(self) -> str:
        """Removes published copies of the project, which may hold the commit."""
        return ""

    def _layer(self, command: str, *patterns: str, stubs: Mapping[str, str] | None = None) -> Layer:
        files = [self.project.files[path] for path in self.project.named(*patterns, below=self.home)]
        return Layer(inside(self.home, command), files, stubs or {})

    def _has(self, name: str) -> bool:
        return posixpath.join(self.home, name) in self.project.files


def table(parent: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    for key in keys:
        parent = child if isinstance(child := parent.get(key), dict) else {}
    return dict(parent)


def tables(parent: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    """TOML's [[key]], or its one [key]."""
    found = parent.get(key)
    return [item for item in (found if isinstance(found, list) else [found]) if isinstance(item, dict)]


def is_below(path: str, folder: str) -> bool:
    return not folder or path.startswith(f"{folder}/")


def by_folder(paths: Sequence[str], folders: Sequence[str]) -> dict[str, list[str]]:
    """Each path under the innermost of `folders` that holds it, and relative to that."""
    found: dict[str, list[str]] = {}
    for path in paths:
        if around := [folder for folder in folders if is_below(path, folder)]:
            folder = max(around, key=len)
            found.setdefault(folder, []).append(f"./{path[len(folder) :].lstrip('/')}")
    return found


def inside(folder: str, command: str) -> str:
    return f"(cd {shlex.quote(f'./{folder}')} || exit; {command})"


def in_each(commands: Mapping[str, str]) -> str:
    """Runs each command in its folder, and fails at the end if one failed."""
    steps = (f"{inside(folder, command)} || status=$?" for folder, command in commands.items())
    return "\n".join(["status=0", *steps, 'exit "$status"'])
