"""Makes the tasks of the bundled `house-rules` in the cache folder. Only its manifest and oracle ship."""

import fcntl
import hashlib
import json
import shutil
from collections.abc import Mapping
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import cache_folder
from rsitax_tui.streams.harbor.files import context_files
from rsitax_tui.streams.house_rules.making import HouseRulesOptions, is_executable, stream_files, write_files
from rsitax_tui.streams.house_rules.recognising import holds

_OPTIONS = HouseRulesOptions(level="easy", seed=10, tasks=48)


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
            and all(holds(file, text.encode()) for file, text in texts.items())
            and all(file.stat().st_mode & 0o100 for file in texts if is_executable(file))
        )
    except OSError:
        return False
