"""The `house-rules` tasks that are ours, and so may run on the host: the bundled ones, and unedited others.

Only the manifest and oracle of the bundled stream ship. Its tasks are made in the cache folder.
"""

import fcntl
import hashlib
import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import cache_folder
from rsitax_tui.streams.harbor.files import context_files
from rsitax_tui.streams.house_rules.making import HouseRulesOptions, is_executable, stream_files, write_files
from rsitax_tui.streams.listing import Listing
from rsitax_tui.streams.manifest import MANIFEST

_OPTIONS = HouseRulesOptions(level="easy", seed=10, tasks=48)
_NAME = re.compile(r"house-rules-(?P<level>\w+)-(?P<seed>\d+)(?:-to-\d+)?(?:-change-(?P<change_at>\d+))?")


def made_tasks() -> Path:
    """The folder that the manifest's paths start from. Raises InputError.

    These tasks may run on the host, so the folder is checked at each use, and made again if it differs.
    """
    files = {name: text for name, text in stream_files(_OPTIONS) if name.startswith("tasks/")}
    # Releases that make other files share the cache, and must not replace each other's.
    digest = hashlib.sha256(json.dumps(files).encode()).hexdigest()[:12]
    folder = cache_folder() / "streams" / f"house-rules-{digest}"
    try:
        if not _is_whole(folder, files):
            _make(folder, files)
    except OSError as error:
        raise InputError(
            f"Cannot write the tasks of house-rules to {folder}: {error.strerror or error}. "
            "Set RSITAX_HOME to a folder that can be written."
        ) from None
    return folder


def is_as_made(listing: Listing) -> bool:
    """Whether `streams make` wrote it. Its name says what to make again, and every file must be the same."""
    if not (named := _NAME.fullmatch(listing.name)) or Path(listing.source) != listing.root / MANIFEST:
        return False
    sizes = {"chains": len(listing.chains), "tasks": len(listing.paths) // len(listing.chains)}
    try:
        options = HouseRulesOptions.model_validate(named.groupdict() | sizes)
        found = {file for path in listing.paths for file in context_files(listing.root / path)}
        for name, text in stream_files(options):
            file = listing.root / name
            if file.name != "oracle.md" and not _holds(file, text.encode()):
                return False
            found.discard(file)
    except (ValidationError, OSError):
        return False
    return not found


def _holds(file: Path, content: bytes) -> bool:
    """Whether it is a file of its own, with exactly these bytes."""
    return not file.is_symlink() and file.stat().st_size == len(content) and file.read_bytes() == content


def _make(folder: Path, files: Mapping[str, str]) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f".{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # The process that held the lock may have made it, and be running its tasks by now.
        if not _is_whole(folder, files):
            if folder.exists():
                shutil.rmtree(folder)
            write_files(folder, files.items())


def _is_whole(folder: Path, files: Mapping[str, str]) -> bool:
    texts = {folder / name: text for name, text in files.items()}
    try:
        return (
            set(context_files(folder)) == set(texts)
            and all(_holds(file, text.encode()) for file, text in texts.items())
            and all(file.stat().st_mode & 0o100 for file in texts if is_executable(file))
        )
    except OSError:
        return False
