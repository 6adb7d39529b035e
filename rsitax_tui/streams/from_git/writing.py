"""Writes one commit as an ordinary Harbor task."""

import json
import posixpath
import shlex
import shutil
from collections.abc import Callable, Sequence
from functools import cache
from itertools import takewhile
from pathlib import Path, PurePosixPath

from pathspec import GitIgnoreSpec

from rsitax_tui.core.agent_files import AGENT_FOLDERS, FIXTURE_FOLDERS, INSTRUCTION_FILES, PERSONAL_FILES
from rsitax_tui.sandboxes.protocol import PYTHON_IMAGE
from rsitax_tui.streams.from_git.instruction import instruction_for
from rsitax_tui.streams.from_git.options import FromGitOptions
from rsitax_tui.streams.from_git.python import pytest_command
from rsitax_tui.streams.from_git.repository import Commit, Repository, TreeEntry
from rsitax_tui.streams.from_git.runner import clearing_commands, runner_files
from rsitax_tui.streams.harbor.files import MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES

AGENT_TIMEOUT_S = 3600
BUILD_TIMEOUT_S = 1800

_RUNNABLE = ("test_*.py", "tests.py", "*_test.*", "*.test.*", "*.spec.*", "*_spec.rb", "*Test.java")
_SUPPORTING = ("test/", "tests/", "__tests__/", "testdata/", "/spec/", "/testing/", "conftest.py")
_AGENT_FILES = (
    *(*INSTRUCTION_FILES, *PERSONAL_FILES, *AGENT_FOLDERS),
    *(".clinerules", ".cursorrules", ".windsurfrules"),
    *("/.github/copilot-instructions.md", "/.github/instructions", "/.github/skills"),
)
_PATHS_PER_COMMAND = 200
_SNAPSHOT = (
    "if command -v git >/dev/null; then git init -q . && git add -Af && "
    "GIT_AUTHOR_DATE=2024-01-01T00:00:00Z GIT_COMMITTER_DATE=2024-01-01T00:00:00Z "
    "git -c user.name=snapshot -c user.email=snapshot@localhost commit -q --allow-empty -m Snapshot; fi"
)


class Dropped(Exception):
    """Why a commit makes no task."""


def write_task(
    repository: Repository,
    commit: Commit,
    options: FromGitOptions,
    folder: Path,
    *,
    older_tests: bool = True,
    setup: str | None = None,
) -> None:
    """`older_tests` also runs the tests that the commit left alone. `setup` runs while the image is built.

    What a solution must pass is left empty, since only running the tests can tell.
    """
    if commit.parent is None:
        raise Dropped("it has no parent")
    is_test = _test_matcher(options)
    changes = [entry for entry in repository.changes(commit) if not is_left_out(entry, options)]
    changed_tests = [entry for entry in changes if is_test(entry.path)]
    solution = [entry for entry in changes if not is_test(entry.path)]
    if all(entry.deleted for entry in changed_tests):
        raise Dropped("it adds or changes no tests")
    if not solution:
        raise Dropped("it changes only tests")
    tree_after, changed = repository.tree(commit.id)[0], {entry.path for entry in changes}
    other_tests = [entry for entry in tree_after if is_test(entry.path) and entry.path not in changed]
    other_tests = [entry for entry in other_tests if not is_left_out(entry, options)]
    command = options.test or pytest_command(tree_after, older_tests=older_tests)
    command = _with_test_files(command, options, changed_tests, other_tests if older_tests else [])
    if not (instruction := instruction_for(repository, commit, solution)):
        raise Dropped("no message or changelog line describes it")
    tree, size = repository.tree(commit.parent)
    if size > MAX_UPLOAD_BYTES or len(tree) > MAX_UPLOAD_FILES:
        raise Dropped(
            f"its tree is past the limit of {MAX_UPLOAD_FILES:,} files or {MAX_UPLOAD_BYTES:,} bytes"
        )

    given = [entry for entry in tree if not is_left_out(entry, options)]
    repository.write(given, folder / "environment" / "files")
    _write(folder / "environment" / "Dockerfile", _dockerfile(options, setup))
    _write(folder / "instruction.md", instruction)
    _write(folder / "task.toml", _task_toml(commit, options))
    _write_installer(repository, solution, folder / "solution" / "solve.sh")
    # The older tests are put back too, so that weakening one gains the agent nothing.
    tests = [*changed_tests, *other_tests]
    steering = [entry for entry in runner_files(tree_after, tests) if not is_left_out(entry, options)]
    restored = {entry.path: entry for entry in [*tests, *steering]}
    clearing = clearing_commands(tree_after, tests)
    _write_installer(repository, list(restored.values()), folder / "tests" / "install.sh", clearing)
    _write(folder / "tests" / "command.sh", f"{command}\n")
    for name in ("required.txt", "required-count.txt"):
        _write(folder / "tests" / name, "")
    for name in ("test.sh", "passed.awk", "counted.awk"):
        shutil.copyfile(Path(__file__).with_name(name), folder / "tests" / name)
    (folder / "tests" / "test.sh").chmod(0o755)


def is_left_out(entry: TreeEntry, options: FromGitOptions) -> bool:
    """Notes for coding agents are learned state already. With them in each task, Static is no control."""
    # At the top any letter case counts, as it does on macOS. Further down, agents.md is a page of the docs.
    is_agent_file = _matcher(_AGENT_FILES)(entry.path) or entry.path.lower() in map(
        str.lower, INSTRUCTION_FILES
    )
    # tests/AGENTS.md and a skill named test lie among tests too, but they are notes like any other.
    above = takewhile(lambda name: name not in AGENT_FOLDERS, entry.path.split("/")[:-1])
    is_fixture = not {*FIXTURE_FOLDERS, "data"}.isdisjoint(above) and _test_matcher(options)(entry.path)
    return is_agent_file and not options.keep_agent_files and not is_fixture


def _test_matcher(options: FromGitOptions) -> Callable[[str], bool]:
    return _matcher(options.test_files or (*_RUNNABLE, *_SUPPORTING))


@cache
def _matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    return GitIgnoreSpec.from_lines(patterns).match_file


def _with_test_files(
    command: str, options: FromGitOptions, changed: Sequence[TreeEntry], older: Sequence[TreeEntry]
) -> str:
    """Fills in `{tests}` and `{folders}`. The changed files come first, for a runner that stops early."""
    if "{tests}" not in command and "{folders}" not in command:
        return command
    runnable, also_runnable = _named_as_tests(changed), _named_as_tests(older)
    if options.test_files and not runnable:
        runnable, also_runnable = (
            [entry.path for entry in part if entry.is_file] for part in (changed, older)
        )
    if not runnable:
        raise Dropped("it changes what tests use, but no file of tests to run")
    # Another language's tests would need another runner.
    suffixes = {PurePosixPath(path).suffix for path in runnable}
    runnable += [path for path in also_runnable if PurePosixPath(path).suffix in suffixes]
    files = [f"./{path}" if path.startswith("-") else path for path in runnable]
    folders = dict.fromkeys(posixpath.dirname(f"./{path}") for path in runnable)
    # In one pass, since a path may itself hold a placeholder's name.
    parts = (part.replace("{folders}", shlex.join(folders)) for part in command.split("{tests}"))
    return shlex.join(files).join(parts)


def _named_as_tests(entries: Sequence[TreeEntry]) -> list[str]:
    paths = (entry.path for entry in entries if entry.is_file and "testdata/" not in entry.path)
    return [path for path in paths if _matcher(_RUNNABLE)(posixpath.basename(path))]


def _dockerfile(options: FromGitOptions, setup: str | None) -> str:
    lines = [f"FROM {options.image or PYTHON_IMAGE}", "WORKDIR /app", "COPY files/ ./"]
    if not options.portable:
        lines[1:1] = ["USER root"]
        lines.append(f"RUN {_SNAPSHOT}")
    if setup:
        lines.append(f"RUN {json.dumps(['bash', '-ec', setup], ensure_ascii=False)}")
    return "\n".join(lines) + "\n"


def _task_toml(commit: Commit, options: FromGitOptions) -> str:
    return f"""\
schema_version = "1.4"

[metadata]
commit = "{commit.id}"
portable = {json.dumps(options.portable)}

[agent]
timeout_sec = {AGENT_TIMEOUT_S}

[verifier]
timeout_sec = {options.test_timeout:g}

[environment]
build_timeout_sec = {BUILD_TIMEOUT_S}
network_mode = "{"public" if options.network else "no-network"}"
"""


def _write_installer(
    repository: Repository, entries: Sequence[TreeEntry], script: Path, first: Sequence[str] = ()
) -> None:
    """A script that makes these paths in the working directory what they are in the commit."""
    files = [entry for entry in entries if entry.is_file]
    repository.write(files, script.with_name("files"))
    lines = ["#!/bin/bash", "set -e", *first]
    # A submodule's content is not in the repository, so its folder stays as it is.
    replaced = [f"./{entry.path}" for entry in entries if entry.is_file or entry.is_link or entry.deleted]
    for start in range(0, len(replaced), _PATHS_PER_COMMAND):
        lines.append(shlex.join(["rm", "-rf", *replaced[start : start + _PATHS_PER_COMMAND]]))
    for entry in entries:
        if entry.deleted and (parent := posixpath.dirname(entry.path)):
            lines.append(f"rmdir -p -- {shlex.quote(parent)} 2>/dev/null || true")
    if files:
        lines.append('cp -R "$(dirname "$0")/files/." .')
    for link in (entry for entry in entries if entry.is_link):
        lines.append(shlex.join(["mkdir", "-p", posixpath.dirname(f"./{link.path}")]))
        lines.append(shlex.join(["ln", "-s", "--", repository.content(link), f"./{link.path}"]))
    _write(script, "\n".join(dict.fromkeys(lines)) + "\n")
    script.chmod(0o755)


def _write(file: Path, text: str) -> None:
    file.write_text(text, encoding="utf-8", errors="surrogateescape")
