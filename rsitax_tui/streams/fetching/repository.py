"""Fetches one commit with git, which checks every object against its id."""

import io
import shutil
import subprocess
from collections import deque
from contextlib import suppress
from pathlib import Path

from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.sandboxes.protocol import Progress
from rsitax_tui.streams.fetching.lock import sole_download
from rsitax_tui.streams.git import GitFailed, git, start_git

# Named outright, so that git never climbs from a damaged folder to a repository above it.
_HERE = ("--git-dir=.git", "--work-tree=.", "-c", "core.autocrlf=false", "-c", "core.hooksPath=/dev/null")
_WARY = ("-c", "fetch.fsckObjects=true", "-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=60")


def fetch_commit(url: str, commit: str, folder: Path, progress: Progress) -> None:
    """`folder` appears only when it is whole. What is there already is checked, and repaired if need be."""
    with sole_download(folder, progress):
        if folder.exists() and _checks_out(folder, commit):
            return
        partial = folder.with_name(f"{folder.name}.part")
        if not (partial.exists() and _checks_out(partial, commit)):
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                _download(url, commit, partial, progress)
                _check_out(partial, commit)
            except GitFailed as failure:
                raise Outage(f"Could not fetch {commit[:8]} from {url}: {failure}") from None
        _refuse_pointers(partial)
        shutil.rmtree(folder, ignore_errors=True)
        partial.rename(folder)


def _download(url: str, commit: str, folder: Path, progress: Progress) -> None:
    git(folder, "init", "--quiet", "--template=")
    git(folder, *_HERE, "remote", "add", "origin", url)
    fetch = ("fetch", "--progress", "--depth=1", "--no-tags", "origin", commit)
    last_lines: deque[str] = deque(maxlen=3)
    with start_git(
        folder, *_HERE, *_WARY, *fetch, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        assert process.stderr
        for line in filter(None, map(str.strip, io.TextIOWrapper(process.stderr, errors="replace"))):
            progress(line)
            if "%" not in line:
                last_lines.append(line)
    if process.returncode:
        raise GitFailed(" ".join(last_lines))


def _checks_out(folder: Path, commit: str) -> bool:
    with suppress(GitFailed):
        _check_out(folder, commit)
        return True
    return False


def _check_out(folder: Path, commit: str) -> None:
    git(folder, *_HERE, "fsck", "--no-dangling", commit)
    # Without an index git trusts no file's date, and writes each again.
    (folder / ".git" / "index").unlink(missing_ok=True)
    git(folder, *_HERE, "reset", "--quiet", "--hard", commit)
    git(folder, *_HERE, "clean", "-fdxq")


def _refuse_pointers(folder: Path) -> None:
    for name in filter(None, git(folder, *_HERE, "ls-files", "-z", ":(attr:filter=lfs)").split(b"\0")):
        with (folder / name.decode(errors="surrogateescape")).open("rb") as file:
            if file.read(24) == b"version https://git-lfs.":
                raise InputError(
                    "This stream keeps files in Git LFS. Install it, run `git lfs install`, and fetch again."
                )
