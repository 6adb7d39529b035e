"""Writes one commit as an ordinary Harbor task."""

import json
import posixpath
import re
import shlex
import shutil
import textwrap
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from pathspec import GitIgnoreSpec

from rsitax_tui.streams.from_git.options import FromGitOptions
from rsitax_tui.streams.from_git.repository import Commit, Repository, TreeEntry
from rsitax_tui.streams.harbor.files import MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES
from rsitax_tui.streams.harbor.task import PORTABLE_IMAGE

AGENT_TIMEOUT_S = 3600
BUILD_TIMEOUT_S = 1800

_RUNNABLE = ("test_*.py", "tests.py", "*_test.*", "*.test.*", "*.spec.*", "*_spec.rb", "*Test.java")
_SUPPORTING = ("test/", "tests/", "__tests__/", "testdata/", "/spec/", "/testing/", "conftest.py")
_SNAPSHOT = (
    "if command -v git >/dev/null; then git init -q . && git add -Af && "
    "GIT_AUTHOR_DATE=2024-01-01T00:00:00Z GIT_COMMITTER_DATE=2024-01-01T00:00:00Z "
    "git -c user.name=snapshot -c user.email=snapshot@localhost commit -q --allow-empty -m Snapshot; fi"
)

MAX_MESSAGES = 30
MAX_DESCRIPTION_CHARACTERS = 20_000

_PROSE = {"", ".md", ".markdown", ".rst", ".txt", ".adoc"}
_CHANGELOG = re.compile(r"(change-?log|changes|history|news|release[-_]?notes|whats-?new)([-_.]v?\d.*)?")
_FRAGMENT_FOLDERS = {
    "changelog.d",
    "changelog",
    "changelogs",
    "changes",
    "news",
    "newsfragments",
    ".changeset",
}
_BOILERPLATE = re.compile(
    r"Merge (branch|remote-tracking branch|pull request|tag|commit) |[A-Za-z-]+-by: |Change-Id: "
    r"|\(cherry picked from |#\s+Conflicts:|#\t",
    re.IGNORECASE,
)
_OPENING = """\
The project {name} is in your working directory. Make the change that is described below.
When you finish, it is checked by tests that you cannot see, and what works now must keep working.
"""


class Dropped(Exception):
    """Why a commit makes no task."""


def write_task(repository: Repository, commit: Commit, options: FromGitOptions, folder: Path) -> None:
    """Leaves `tests/required.txt` empty, since only running the tests can fill it."""
    if commit.parent is None:
        raise Dropped("it has no parent")
    changes = repository.changes(commit)
    is_test = GitIgnoreSpec.from_lines(options.test_files or (*_RUNNABLE, *_SUPPORTING)).match_file
    tests = [entry for entry in changes if is_test(entry.path)]
    solution = [entry for entry in changes if not is_test(entry.path)]
    if all(entry.deleted for entry in tests):
        raise Dropped("it adds or changes no tests")
    if not solution:
        raise Dropped("it changes only tests")
    command = _test_command(options, tests)
    if not (instruction := instruction_for(repository, commit, solution)):
        raise Dropped("no message or changelog line describes it")
    tree, size = repository.tree(commit.parent)
    if size > MAX_UPLOAD_BYTES or len(tree) > MAX_UPLOAD_FILES:
        raise Dropped(
            f"its tree is past the limit of {MAX_UPLOAD_FILES:,} files or {MAX_UPLOAD_BYTES:,} bytes"
        )

    repository.write(tree, folder / "environment" / "files")
    _write(folder / "environment" / "Dockerfile", _dockerfile(options))
    _write(folder / "instruction.md", instruction)
    _write(folder / "task.toml", _task_toml(commit, options))
    _write_installer(repository, solution, folder / "solution" / "solve.sh")
    _write_installer(repository, tests, folder / "tests" / "install.sh")
    _write(folder / "tests" / "command.sh", f"{command}\n")
    _write(folder / "tests" / "required.txt", "")
    for name in ("test.sh", "passed.awk"):
        shutil.copyfile(Path(__file__).with_name(name), folder / "tests" / name)
    (folder / "tests" / "test.sh").chmod(0o755)


def _test_command(options: FromGitOptions, tests: Sequence[TreeEntry]) -> str:
    if "{tests}" not in options.test and "{folders}" not in options.test:
        return options.test
    paths = [entry.path for entry in tests if entry.is_file]
    is_runnable = GitIgnoreSpec.from_lines(_RUNNABLE).match_file
    runnable = [path for path in paths if is_runnable(posixpath.basename(path)) and "testdata/" not in path]
    if not (runnable := runnable or (paths if options.test_files else [])):
        raise Dropped("it changes what tests use, but no file of tests to run")
    files = [f"./{path}" if path.startswith("-") else path for path in runnable]
    folders = dict.fromkeys(posixpath.dirname(f"./{path}") for path in runnable)
    # In one pass, since a path may itself hold a placeholder's name.
    parts = (part.replace("{folders}", shlex.join(folders)) for part in options.test.split("{tests}"))
    return shlex.join(files).join(parts)


def _dockerfile(options: FromGitOptions) -> str:
    lines = [f"FROM {options.image or PORTABLE_IMAGE}", "WORKDIR /app", "COPY files/ ./"]
    if not options.portable:
        lines[1:1] = ["USER root"]
        lines.append(f"RUN {_SNAPSHOT}")
    if options.setup:
        lines.append(f"RUN {json.dumps(['bash', '-ec', options.setup], ensure_ascii=False)}")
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
network_mode = "{"no-network" if options.no_network else "public"}"
"""


def _write_installer(repository: Repository, entries: Sequence[TreeEntry], script: Path) -> None:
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


def instruction_for(repository: Repository, commit: Commit, changes: Sequence[TreeEntry]) -> str | None:
    """Made from what people wrote about the commit, never from its code. None if they wrote nothing."""
    messages = map(_without_boilerplate, repository.messages(commit, MAX_MESSAGES))
    logs = (entry.path for entry in changes if entry.is_file and _is_changelog(entry.path))
    entries = (textwrap.dedent("\n".join(repository.added_lines(commit, path))).strip() for path in logs)
    sections = {"The change": messages, "From the changelog": entries}
    written = {title: "\n\n".join(filter(None, texts)) for title, texts in sections.items()}
    body = "".join(
        f"\n## {title}\n\n{text[:MAX_DESCRIPTION_CHARACTERS]}\n" for title, text in written.items() if text
    )
    return _OPENING.format(name=repository.name) + body if body else None


def _without_boilerplate(message: str) -> str:
    return "\n".join(line for line in message.splitlines() if not _BOILERPLATE.match(line)).strip()


def _is_changelog(name: str) -> bool:
    """The suffix counts, since `history.py` is code."""
    path = PurePosixPath(name.lower())
    fragment = bool(path.suffix) and not _FRAGMENT_FOLDERS.isdisjoint(path.parts[:-1])
    named = _CHANGELOG.fullmatch(path.stem) and (path.suffix or len(path.parts) == 1)
    return path.suffix in _PROSE and bool(fragment or named)
