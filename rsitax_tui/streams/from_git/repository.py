"""Reads commits, trees and files from a repository, and changes nothing in it."""

import hashlib
import os
import re
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.streams.from_git.options import MAX_COMMITS, FromGitOptions
from rsitax_tui.streams.git import GitFailed, git, start_git

_LINK, _SUBMODULE, _EXECUTABLE, _ABSENT = "120000", "160000", "100755", "000000"
_COPY_BYTES = 1 << 20


@dataclass(frozen=True)
class TreeEntry:
    path: str
    mode: str
    blob: str

    @property
    def deleted(self) -> bool:
        return self.mode == _ABSENT

    @property
    def is_link(self) -> bool:
        return self.mode == _LINK

    @property
    def is_submodule(self) -> bool:
        return self.mode == _SUBMODULE

    @property
    def is_file(self) -> bool:
        return self.mode not in (_ABSENT, _LINK, _SUBMODULE)


@dataclass(frozen=True)
class Commit:
    id: str
    parent: str | None
    """The first one."""
    subject: str


class Repository:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        try:
            history = Path(self._text("rev-parse", "--absolute-git-dir").rstrip("\n"))
        except GitFailed as failure:
            raise InputError(f"{folder} is not a git repository ({failure}). Clone it first.") from None
        self.name = history.parent.name if history.name == ".git" else history.name.removesuffix(".git")
        # From here paths are relative to the top, whichever folder was named.
        self._folder = history

    def commits(self, options: FromGitOptions) -> list[Commit]:
        """Oldest first."""
        if options.commits:
            listed = [name for typed in options.commits for name in typed.replace(",", " ").split()]
            ids = sorted(dict.fromkeys(map(self._resolve, listed[: MAX_COMMITS + 1])), key=self.ancestors)
            commits = [self._commits("-1", one)[0] for one in ids]
        else:
            span = options.range or "HEAD"
            count = MAX_COMMITS + 1 if options.range else options.last or MAX_COMMITS
            try:
                commits = self._commits("--first-parent", f"--max-count={count}", "--end-of-options", span)
            except GitFailed as failure:
                raise InputError(f"'{span}' names no commits of {self.name}: {failure}") from None
        if not 0 < len(commits) <= MAX_COMMITS:
            found = "more" if commits else "none"
            raise InputError(f"Choose 1 to {MAX_COMMITS:,} commits; that is {found}. A range is OLD..NEW.")
        return commits

    def messages(self, commit: Commit, at_most: int) -> list[str]:
        """Its own, and then those of the commits that it merged, oldest first."""
        merged = ("--no-merges", "--topo-order", "--reverse", f"-{at_most}", f"{commit.parent}..{commit.id}")
        own = self._log("%B", "-1", commit.id)
        return list(dict.fromkeys(map(str.strip, [*own, *self._log("%B", *merged)])))

    def changes(self, commit: Commit) -> list[TreeEntry]:
        """Each path that differs from the parent, as it is afterwards."""
        fields = git(
            self._folder, "diff-tree", "-r", "-z", "--no-renames", str(commit.parent), commit.id
        ).split(b"\0")
        modes = (field.decode().split() for field in fields[:-1:2])
        return [
            _entry(path, mode, blob) for (_, mode, _, blob, _), path in zip(modes, fields[1::2], strict=True)
        ]

    def tree(self, commit_id: str) -> tuple[list[TreeEntry], int]:
        """Its entries, and their size in bytes."""
        entries, total = [], 0
        for line in filter(None, git(self._folder, "ls-tree", "-rzl", "--full-tree", commit_id).split(b"\0")):
            facts, _, path = line.partition(b"\t")
            mode, _, blob, size = facts.decode().split()
            entries.append(_entry(path, mode, blob))
            total += int(size) if size.isdigit() else 0
        return entries, total

    def added_lines(self, commit: Commit, path: str) -> list[str]:
        diff = self._diff(commit, f":(literal){path}")
        return [line[1:].rstrip() for line in diff.partition("\n@@")[2].split("\n") if line.startswith("+")]

    def added_positions(self, commit: Commit, path: str) -> list[int]:
        """Of its added lines, counted from 0."""
        hunks = re.findall(r"(?m)^@@ \S+ \+(\d+),?(\d*)", self._diff(commit, f":(literal){path}"))
        return [int(start) - 1 + offset for start, count in hunks for offset in range(int(count or 1))]

    def change_digest(self, commit: Commit) -> str:
        """The same for a commit and its rebased copy."""
        lines = [line for line in self._diff(commit).split("\n") if line.startswith(("+", "-", "Binary"))]
        return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]

    def files_holding(self, commit_id: str, text: str) -> list[str]:
        """The text files that hold it, and not just as a part of a longer word."""
        try:
            found = self._text("grep", "-FIlwz", "--no-color", "-e", text.replace("\0", ""), commit_id, "--")
        except GitFailed as failure:
            if str(failure):
                raise
            return []
        return [name.partition(":")[2] for name in found.split("\0")[:-1]]

    def is_shallow(self) -> bool:
        return self._text("rev-parse", "--is-shallow-repository").strip() == "true"

    def content(self, entry: TreeEntry) -> str:
        """A file's text, or a link's target."""
        return os.fsdecode(git(self._folder, "cat-file", "blob", entry.blob))

    def write(self, entries: Sequence[TreeEntry], folder: Path) -> None:
        """Byte for byte: `git archive` and a checkout would leave out or convert what attributes say."""
        folder.mkdir(parents=True)
        self._write_files((entry for entry in entries if entry.is_file), folder)
        for entry in entries:
            if entry.is_submodule:
                (folder / entry.path).mkdir(parents=True, exist_ok=True)
        # Links come last, and none is written through another, so nothing lands outside `folder`.
        for link in (entry for entry in entries if entry.is_link):
            path = folder / link.path
            if not path.parent.resolve().is_relative_to(folder.resolve()):
                raise GitFailed(f"'{link.path}' lies behind a link")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(self.content(link))

    def _write_files(self, entries: Iterable[TreeEntry], folder: Path) -> None:
        with start_git(
            self._folder, "cat-file", "--batch", stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as batch:
            assert batch.stdin and batch.stdout
            for entry in entries:
                batch.stdin.write(f"{entry.blob}\n".encode())
                batch.stdin.flush()
                size = batch.stdout.readline().rpartition(b" ")[2].strip()
                if not size.isdigit():
                    raise GitFailed(f"the content of '{entry.path}' is missing from the repository")
                path = folder / entry.path
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("xb") as file:
                    for start in range(0, int(size), _COPY_BYTES):
                        file.write(batch.stdout.read(min(_COPY_BYTES, int(size) - start)))
                batch.stdout.read(1)
                path.chmod(0o755 if entry.mode == _EXECUTABLE else 0o644)

    def _resolve(self, name: str) -> str:
        try:
            return self._text("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}").strip()
        except GitFailed:
            raise InputError(f"'{name}' is not one commit of {self.name}.") from None

    def ancestors(self, commit_id: str) -> int:
        return int(self._text("rev-list", "--count", commit_id))

    def _commits(self, *walk: str) -> list[Commit]:
        fields = (entry.split("\n", 2) for entry in reversed(self._log("%H%n%P%n%s", *walk)))
        return [Commit(one, parents.partition(" ")[0] or None, subject) for one, parents, subject in fields]

    def _diff(self, commit: Commit, *paths: str) -> str:
        return self._text("diff-tree", "-U0", str(commit.parent), commit.id, "--", *paths)

    def _log(self, form: str, *arguments: str) -> list[str]:
        plain = ("-z", "--encoding=UTF-8", "--no-show-signature", f"--format={form}")
        return self._text("log", *plain, *arguments, "--").split("\0")[:-1]

    def _text(self, *arguments: str) -> str:
        return git(self._folder, *arguments).decode(errors="replace")


def _entry(path: bytes, mode: str, blob: str) -> TreeEntry:
    name = os.fsdecode(path)
    if {"", ".", "..", ".git"} & set(name.lower().split("/")):
        raise GitFailed(f"'{name}' is a path that git itself would not check out")
    return TreeEntry(name, mode, blob)
