"""What `streams fetch` does: it brings a pinned revision of a stream into the cache folder.

`announce` takes the lines that stay on the screen, and `progress` those that replace each other.
"""

import io
import posixpath
import shutil
import subprocess
from collections import deque
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.core.figures import counted
from rsitax_tui.sandboxes.protocol import Progress, Provider
from rsitax_tui.streams import hub
from rsitax_tui.streams.git import GitFailed, git, start_git
from rsitax_tui.streams.hub import sole_download
from rsitax_tui.streams.listing import Listing
from rsitax_tui.streams.manifest import Source
from rsitax_tui.streams.swe.images import ensure_image
from rsitax_tui.streams.swe.instance import archive_path, read_instance

# Named outright, so that git never climbs from a damaged folder to a repository above it.
_HERE = ("--git-dir=.git", "--work-tree=.", "-c", "core.autocrlf=false", "-c", "core.hooksPath=/dev/null")
_WARY = ("-c", "fetch.fsckObjects=true", "-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=60")


def fetch_tasks(listing: Listing, announce: Progress, progress: Progress) -> None:
    if not (source := listing.download):
        return
    try:
        if source.git:
            doing = "Checking" if listing.fetched else "Fetching"
            announce(f"{doing} {source.git} at {source.revision[:8]}. Size: {source.size or 'not stated'}.")
            fetch_commit(source.git, source.revision, listing.root, progress)
        else:
            _fetch_files(listing, source, announce, progress)
    except OSError as error:
        raise Outage(f"Could not write to {listing.root}: {error.strerror or error}.") from None
    for path in listing.paths:
        if not (listing.root / path).exists():
            raise InputError(f"{listing.source}: the revision {source.revision[:8]} has no '{path}'.")


def _fetch_files(listing: Listing, source: Source, announce: Progress, progress: Progress) -> None:
    pinned = {path: listing.sha256.get(posixpath.basename(path), "") for path in listing.paths}
    doubtful = [path for path in listing.paths if not hub.matches(listing.root / path, pinned[path])]
    progress("asking for sizes")
    remotes = [
        replace(file, checksum=pinned[file.path] or file.checksum) for file in hub.look_up(source, doubtful)
    ]
    if wanted := [file for file in remotes if not hub.matches(listing.root / file.path, file.checksum)]:
        announce(f"Fetching {_amount(wanted, 'file')}, from {source.dataset} at {source.revision[:8]}.")
    for file in wanted:
        hub.download(file, listing.root / file.path, progress)


async def fetch_images(listing: Listing, provider: Provider, announce: Progress, progress: Progress) -> None:
    if not (source := listing.images):
        return
    instances = [read_instance(listing.root / path) for path in listing.paths]
    missing = {archive_path(one): one.image for one in instances if not await provider.has_image(one.image)}
    if remotes := hub.look_up(source, list(missing)):
        announce(f"Fetching {_amount(remotes, 'image')}, from {source.dataset} at {source.revision[:8]}.")
    for path, image in missing.items():
        await ensure_image(image, source, path, provider, progress)
        announce(f"Loaded {image}.")


def _amount(files: list[hub.RemoteFile], noun: str) -> str:
    return f"{counted(len(files), noun)}, {hub.size_in_words(sum(file.size for file in files))}"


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
        try:
            for line in filter(None, map(str.strip, io.TextIOWrapper(process.stderr, errors="replace"))):
                progress(line)
                if "%" not in line:
                    last_lines.append(line)
        except BaseException:
            # Leaving the block would wait for the whole download.
            process.terminate()
            raise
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
