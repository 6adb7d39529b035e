"""Fetches files of a Hugging Face dataset.

The library's own download neither checks a file's hash nor resumes in a later process, so only its
addresses, credentials and connections are used.
"""

import fcntl
import functools
import hashlib
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import constants, get_hf_file_metadata, get_session, hf_hub_url
from huggingface_hub.utils import build_hf_headers, httpx

from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.sandboxes.protocol import Progress
from rsitax_tui.sandboxes.threads import start_thread
from rsitax_tui.streams.manifest import Source

constants.HF_HUB_DISABLE_TELEMETRY = True

RETRY_WAITS_S = (0, 2, 10)
_TIMEOUT_S = 60
_LOOKUPS_AT_ONCE = 8
_SHA256_DIGITS = 64


@dataclass(frozen=True)
class RemoteFile:
    path: str
    url: str
    size: int
    checksum: str
    """SHA-256 for a large file, and git's own id for a small one."""


def look_up(source: Source, paths: Sequence[str]) -> list[RemoteFile]:
    def one(path: str) -> RemoteFile:
        endpoint = os.environ.get("HF_ENDPOINT", "").rstrip("/") or None
        url = hf_hub_url(
            source.dataset, path, repo_type="dataset", revision=source.revision, endpoint=endpoint
        )
        with _explained(url):
            found = get_hf_file_metadata(url, timeout=_TIMEOUT_S, endpoint=endpoint)
        if found.size is None or not found.etag:
            raise Outage(f"{url} gave no size or no checksum.")
        return RemoteFile(path, url, found.size, found.etag)

    # A pool's threads would hold up the exit for as long as a silent server keeps them waiting.
    files: list[RemoteFile] = []
    while batch := paths[len(files) : len(files) + _LOOKUPS_AT_ONCE]:
        lookups = [start_thread(functools.partial(one, path)) for path in batch]
        files += [lookup.result() for lookup in lookups]
    return files


def download(remote: RemoteFile, target: Path, progress: Progress) -> None:
    """`target` appears only when it is whole and matches its checksum. An interrupted download goes on."""
    with sole_download(target, progress):
        if matches(target, remote.checksum):
            return
        partial = target.with_name(f"{target.name}.part")
        partial.touch()
        resumed = partial.stat().st_size > 0
        # What an earlier attempt left may be what is wrong, so that gets a second try from the start.
        for _ in range(1 + resumed):
            _complete(remote, partial, progress)
            progress(f"checking {target.name}")
            if matches(partial, remote.checksum):
                partial.replace(target)
                return
            partial.write_bytes(b"")
        partial.unlink()
        raise Outage(f"{remote.url} does not match its checksum, and was discarded. Try again.")


def matches(file: Path, checksum: str) -> bool:
    if not file.is_file():
        return False
    header = f"blob {file.stat().st_size}\0".encode()
    start = hashlib.sha256() if len(checksum) == _SHA256_DIGITS else hashlib.sha1(header)
    with file.open("rb") as content:
        return hashlib.file_digest(content, lambda: start).hexdigest() == checksum


def size_in_words(size: int) -> str:
    scale, unit = (1e9, "GB") if size >= 1e9 else (1e6, "MB") if size >= 1e6 else (1e3, "kB")
    return f"{size / scale:.1f} {unit}"


def _complete(remote: RemoteFile, partial: Path, progress: Progress) -> None:
    missing = remote.size - partial.stat().st_size
    if missing > shutil.disk_usage(partial.parent).free:
        raise Outage(
            f"{partial.parent} has no room for {size_in_words(missing)} more. Free some and try again."
        )
    waits = list(RETRY_WAITS_S)
    while (had := partial.stat().st_size) < remote.size:
        try:
            with _explained(remote.url):
                _append(remote, partial, progress)
        except Outage:
            if partial.stat().st_size > had:
                waits = list(RETRY_WAITS_S)
            if not waits:
                raise
            time.sleep(waits.pop(0))


def _append(remote: RemoteFile, partial: Path, progress: Progress) -> None:
    had = partial.stat().st_size
    headers = {
        **build_hf_headers(),
        "Accept-Encoding": "identity",
        **({"Range": f"bytes={had}-"} if had else {}),
    }
    with get_session().stream("GET", remote.url, headers=headers, timeout=_TIMEOUT_S) as reply:
        reply.raise_for_status()
        with partial.open("ab" if reply.status_code == httpx.codes.PARTIAL_CONTENT else "wb") as file:
            for chunk in reply.iter_bytes():
                file.write(chunk)
                if file.tell() > remote.size:
                    return
                name = remote.path.rpartition("/")[2]
                progress(f"downloading {size_in_words(file.tell())} of {size_in_words(remote.size)}: {name}")
            if file.tell() < remote.size:
                raise httpx.ReadError("the reply ended early")


@contextmanager
def _explained(url: str) -> Iterator[None]:
    try:
        yield
    except (httpx.HTTPError, ConnectionError) as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404):
            raise InputError(
                f"{url} answered {status}. Check the dataset and its revision; a gated one needs HF_TOKEN."
            ) from None
        cause = f"it answered {status}" if status else error
        raise Outage(f"Could not download {url}: {cause}. Fetching again goes on from here.") from None


@contextmanager
def sole_download(target: Path, progress: Progress) -> Iterator[None]:
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.with_name(f".{target.name}.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress(f"waiting for another download of {target.name}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
