"""Writes a task's instruction from a commit's messages and changelog lines."""

import re
import textwrap
from collections.abc import Sequence
from pathlib import PurePosixPath

from rsitax_tui.streams.from_git.repository import Commit, Repository, TreeEntry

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


def instruction_for(repository: Repository, commit: Commit, changes: Sequence[TreeEntry]) -> str | None:
    """None if nothing describes the commit. `fairness.py` adds what its tests take for granted."""
    description = description_of(repository, commit, changes)
    return _OPENING.format(name=repository.name) + description if description else None


def description_of(repository: Repository, commit: Commit, changes: Sequence[TreeEntry]) -> str:
    """Made from what people wrote about the commit, never from its code."""
    messages = map(_without_boilerplate, repository.messages(commit, MAX_MESSAGES))
    logs = (entry.path for entry in changes if entry.is_file and _is_changelog(entry.path))
    entries = (textwrap.dedent("\n".join(repository.added_lines(commit, path))).strip() for path in logs)
    sections = {"The change": messages, "From the changelog": entries}
    written = {title: "\n\n".join(filter(None, texts)) for title, texts in sections.items()}
    return "".join(
        f"\n## {title}\n\n{text[:MAX_DESCRIPTION_CHARACTERS]}\n" for title, text in written.items() if text
    )


def _without_boilerplate(message: str) -> str:
    return "\n".join(line for line in message.splitlines() if not _BOILERPLATE.match(line)).strip()


def _is_changelog(name: str) -> bool:
    """The suffix counts, since `history.py` is code."""
    path = PurePosixPath(name.lower())
    fragment = bool(path.suffix) and not _FRAGMENT_FOLDERS.isdisjoint(path.parts[:-1])
    named = _CHANGELOG.fullmatch(path.stem) and (path.suffix or len(path.parts) == 1)
    return path.suffix in _PROSE and bool(fragment or named)
