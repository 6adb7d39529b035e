"""Writes one commit as an ordinary Harbor task."""

import json
import posixpath
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from rsitax_tui.streams.harbor.files import MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES
from rsitax_tui.streams.harbor.task import PORTABLE_IMAGE
from rsitax_tui.streams.history.instruction import instruction_for
from rsitax_tui.streams.history.order import HistoryOrder
from rsitax_tui.streams.history.repository import Commit, Entry, Repository

AGENT_TIMEOUT_S = 3600
BUILD_TIMEOUT_S = 1800

_RUNNABLE = ("test_*.py", "tests.py", "*_test.*", "*.test.*", "*.spec.*", "*_spec.rb", "*Test.java")
_SUPPORTING = ("test/", "tests/", "__tests__/", "testdata/", "/spec/", "/testing/", "conftest.py")
_SNAPSHOT = (
    "if command -v git >/dev/null; then git init -q . && git add -Af && "
    "GIT_AUTHOR_DATE=2024-01-01T00:00:00Z GIT_COMMITTER_DATE=2024-01-01T00:00:00Z "
    "git -c user.name=snapshot -c user.email=snapshot@localhost commit -q --allow-empty -m Snapshot; fi"
)


class Dropped(Exception):
    """Why a commit makes no task."""


def write_task(repository: Repository, commit: Commit, order: HistoryOrder, folder: Path) -> None:
    """Leaves `tests/required.txt` empty, since only running the tests can fill it."""
    if commit.parent is None:
        raise Dropped("it has no parent")
    changes = repository.changes(commit)
    is_test = GitIgnoreSpec.from_lines(order.test_files or (*_RUNNABLE, *_SUPPORTING)).match_file
    tests = [entry for entry in changes if is_test(entry.path)]
    solution = [entry for entry in changes if not is_test(entry.path)]
    if all(entry.deleted for entry in tests):
        raise Dropped("it adds or changes no tests")
    if not solution:
        raise Dropped("it changes only tests")
    command = _test_command(order, tests)
    if not (instruction := instruction_for(repository, commit, solution)):
        raise Dropped("no message or changelog line describes it")
    tree, size = repository.tree(commit.parent)
    if size > MAX_UPLOAD_BYTES or len(tree) > MAX_UPLOAD_FILES:
        raise Dropped(
            f"its tree is past the limit of {MAX_UPLOAD_FILES:,} files or {MAX_UPLOAD_BYTES:,} bytes"
        )

    repository.write(tree, folder / "environment" / "files")
    _write(folder / "environment" / "Dockerfile", _dockerfile(order))
    _write(folder / "instruction.md", instruction)
    _write(folder / "task.toml", _task_toml(commit, order))
    _write_installer(repository, solution, folder / "solution" / "solve.sh")
    _write_installer(repository, tests, folder / "tests" / "install.sh")
    _write(folder / "tests" / "command.sh", f"{command}\n")
    _write(folder / "tests" / "required.txt", "")
    for name in ("test.sh", "passed.awk"):
        shutil.copyfile(Path(__file__).with_name(name), folder / "tests" / name)
    (folder / "tests" / "test.sh").chmod(0o755)


def _test_command(order: HistoryOrder, tests: Sequence[Entry]) -> str:
    if "{tests}" not in order.test and "{folders}" not in order.test:
        return order.test
    paths = [entry.path for entry in tests if entry.is_file]
    is_runnable = GitIgnoreSpec.from_lines(_RUNNABLE).match_file
    runnable = [path for path in paths if is_runnable(posixpath.basename(path)) and "testdata/" not in path]
    if not (runnable := runnable or (paths if order.test_files else [])):
        raise Dropped("it changes what tests use, but no file of tests to run")
    files = [f"./{path}" if path.startswith("-") else path for path in runnable]
    folders = dict.fromkeys(posixpath.dirname(f"./{path}") for path in runnable)
    # In one pass, since a path may itself hold a placeholder's name.
    parts = (part.replace("{folders}", shlex.join(folders)) for part in order.test.split("{tests}"))
    return shlex.join(files).join(parts)


def _dockerfile(order: HistoryOrder) -> str:
    lines = [f"FROM {order.image or PORTABLE_IMAGE}", "WORKDIR /app", "COPY files/ ./"]
    if not order.portable:
        lines[1:1] = ["USER root"]
        lines.append(f"RUN {_SNAPSHOT}")
    if order.setup:
        lines.append(f"RUN {json.dumps(['bash', '-ec', order.setup], ensure_ascii=False)}")
    return "\n".join(lines) + "\n"


def _task_toml(commit: Commit, order: HistoryOrder) -> str:
    return f"""\
schema_version = "1.4"

[metadata]
commit = "{commit.id}"
portable = {json.dumps(order.portable)}

[agent]
timeout_sec = {AGENT_TIMEOUT_S}

[verifier]
timeout_sec = {order.test_timeout:g}

[environment]
build_timeout_sec = {BUILD_TIMEOUT_S}
network_mode = "{"no-network" if order.no_network else "public"}"
"""


def _write_installer(repository: Repository, entries: Sequence[Entry], script: Path) -> None:
    """A script that makes these paths in the working directory what they are in the commit."""
    files = [entry for entry in entries if entry.is_file]
    repository.write(files, script.with_name("files"))
    lines = ["#!/bin/bash", "set -e"]
    # A submodule's content is not in the repository, so its folder stays as it is.
    replaced = (entry for entry in entries if entry.is_file or entry.is_link or entry.deleted)
    lines += [f"rm -rf {shlex.quote(f'./{entry.path}')}" for entry in replaced]
    for entry in entries:
        if entry.deleted and (parent := posixpath.dirname(entry.path)):
            lines.append(f"rmdir -p -- {shlex.quote(parent)} 2>/dev/null || true")
    if files:
        lines.append('cp -R "$(dirname "$0")/files/." .')
    for link in (entry for entry in entries if entry.is_link):
        lines.append(shlex.join(["mkdir", "-p", posixpath.dirname(f"./{link.path}")]))
        lines.append(shlex.join(["ln", "-s", "--", repository.link_target(link), f"./{link.path}"]))
    _write(script, "\n".join(dict.fromkeys(lines)) + "\n")
    script.chmod(0o755)


def _write(file: Path, text: str) -> None:
    file.write_text(text, encoding="utf-8", errors="surrogateescape")
