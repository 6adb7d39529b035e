"""Writes one commit as an ordinary Harbor task."""

import json
import posixpath
import shlex
import shutil
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path, PurePosixPath

from pathspec import GitIgnoreSpec

from rsitax_tui.streams.from_git.environment import choose_toolchain, write_dockerfile
from rsitax_tui.streams.from_git.imports import add_imports
from rsitax_tui.streams.from_git.inline import nested_tests, split_tests, write_inline_tests
from rsitax_tui.streams.from_git.instruction import instruction_for
from rsitax_tui.streams.from_git.left_out import agent_paths
from rsitax_tui.streams.from_git.options import FromGitOptions
from rsitax_tui.streams.from_git.repository import Commit, Repository, TreeEntry
from rsitax_tui.streams.from_git.runner import (
    RESTORE_GENERATED,
    clearing_commands,
    inline_test_commands,
    runner_files,
)
from rsitax_tui.streams.from_git.toolchains.base import Project, Toolchain
from rsitax_tui.streams.harbor.files import MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES

AGENT_TIMEOUT_S = 3600
BUILD_TIMEOUT_S = 1800

_RUNNABLE = (
    "test_*.py",
    "tests.py",
    "*_test.*",
    "*.test.*",
    "*.spec.*",
    "*_spec.rb",
    "*Test.java",
    "tests.rs",
    "*_tests.rs",
    "test.js",
)
_SUPPORTING = ("test/", "tests/", "__tests__/", "testdata/", "/spec/", "/testing/", "conftest.py")
_PATHS_PER_COMMAND = 200


class Dropped(Exception):
    """Why a commit makes no task."""


def write_task(
    repository: Repository,
    commit: Commit,
    options: FromGitOptions,
    folder: Path,
    *,
    older_tests: bool = True,
    install: bool = True,
) -> Toolchain | None:
    """`older_tests` also runs the tests that the commit left alone. Returns the toolchain that it chose.

    What a solution must pass is left empty, since only running the tests can tell.
    """
    if commit.parent is None:
        raise Dropped("it has no parent")
    tree, size = repository.tree(commit.parent)
    if size > MAX_UPLOAD_BYTES or len(tree) > MAX_UPLOAD_FILES:
        raise Dropped(
            f"its tree is past the limit of {MAX_UPLOAD_FILES:,} files or {MAX_UPLOAD_BYTES:,} bytes"
        )
    is_test, trees = test_matcher(options), (tree, repository.tree(commit.id)[0])
    left_out = {path for each in trees for path in agent_paths(repository, each, options, is_test)}
    given, tree_after, changes = (
        [entry for entry in entries if entry.path not in left_out]
        for entries in (*trees, repository.changes(commit))
    )
    before, after = Project(repository, given), Project(repository, tree_after)
    changed_tests = [entry for entry in changes if is_test(entry.path)]
    solution = [entry for entry in changes if not is_test(entry.path)]
    with_inline_tests = _changed_inline_tests(before, after, solution)
    if all(entry.deleted for entry in changed_tests) and not with_inline_tests:
        raise Dropped("it adds or changes no tests")
    if all(_code(before, path) == _code(after, path) for path in with_inline_tests) and (
        len(solution) == len(with_inline_tests)
    ):
        raise Dropped("it changes only tests")
    if not (instruction := instruction_for(repository, commit, solution)):
        raise Dropped("no message or changelog line describes it")

    changed = {entry.path for entry in changes}
    other_tests = [entry for entry in tree_after if is_test(entry.path) and entry.path not in changed]
    # The older tests are put back too, so that weakening one gains the agent nothing.
    tests = [*changed_tests, *other_tests]
    runnable = [*_named_as_tests(changed_tests), *with_inline_tests]
    in_test_folders = [entry.path for entry in changed_tests if entry.is_file]
    toolchain = choose_toolchain(before, after, runnable, in_test_folders, [entry.path for entry in tests])
    if options.test:
        command = _with_test_files(options.test, options, changed_tests, other_tests if older_tests else [])
    else:
        command = _test_command(toolchain, None if older_tests else runnable or in_test_folders)

    repository.write(given, folder / "environment" / "files")
    write_dockerfile(repository, before, toolchain, options, folder / "environment", install=install)
    _write(folder / "instruction.md", instruction + _where_tests_go(before, with_inline_tests))
    _write(folder / "task.toml", _task_toml(commit, options))
    _write_installer(repository, solution, folder / "solution" / "solve.sh")
    shutil.copytree(Path(__file__).with_name("scripts"), folder / "tests", copy_function=shutil.copyfile)
    (folder / "tests").chmod(0o755)
    (folder / "tests" / "test.sh").chmod(0o755)
    first = clearing_commands(tree_after, tests) + ([RESTORE_GENERATED] if options.setup else [])
    if sources := [after.files[path] for path in after.named("*.rs") if not is_test(path)]:
        first += inline_test_commands(write_inline_tests(repository, sources, folder / "tests" / "inline"))
    restored = {entry.path: entry for entry in [*tests, *runner_files(tree_after, tests, changes)]}
    _write_installer(repository, list(restored.values()), folder / "tests" / "install.sh", first)
    add_imports(before, after, folder / "tests")
    _write(folder / "tests" / "command.sh", f"{command}\n")
    for name in ("required.txt", "required-count.txt"):
        _write(folder / "tests" / name, "")
    return toolchain


def _changed_inline_tests(before: Project, after: Project, solution: Sequence[TreeEntry]) -> list[str]:
    """The Rust files in which the commit adds or changes tests."""
    paths = []
    for path in (entry.path for entry in solution if entry.path.endswith(".rs")):
        (old_code, old_tests), (code, tests) = split_tests(before.text(path)), split_tests(after.text(path))
        if nested_tests(code) - nested_tests(old_code):
            raise Dropped(f"it adds tests so deep inside the code of {path} that they cannot be hidden")
        if tests and tests != old_tests:
            paths.append(path)
    return paths


def _code(project: Project, path: str) -> list[str]:
    return split_tests(project.text(path))[0].split()


def _where_tests_go(before: Project, with_inline_tests: Sequence[str]) -> str:
    listed = "".join(f"- `{path}`\n" for path in with_inline_tests if path not in before.files)
    return listed and f"\n## New files, to which tests will be appended\n\n{listed}"


def _test_command(toolchain: Toolchain | None, only: Sequence[str] | None) -> str:
    if not toolchain:
        raise Dropped("its tests are not of Python, JavaScript, Go or Rust, so they need --test")
    if only is not None and not (only := [path for path in only if path.endswith(toolchain.suffixes)]):
        raise Dropped("it changes what tests use, but no file of tests to run")
    return toolchain.test_command(only)


def test_matcher(options: FromGitOptions) -> Callable[[str], bool]:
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
