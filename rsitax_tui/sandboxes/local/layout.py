"""The folders and variables that a local sandbox starts with."""

import os
import shutil
import sys
from pathlib import Path

from rsitax_tui.sandboxes.archive import FILE_TIME, folder_entries, write_folder
from rsitax_tui.sandboxes.local.bwrap import INTERPRETER
from rsitax_tui.sandboxes.protocol import LOG_FOLDERS

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
TOOLS = "/opt/bin"
"""Holds `python3`, so that tasks get a recent one whatever the machine has."""

_HOME = "/home/agent"


def system_program(name: str) -> str | None:
    return shutil.which(name, path=SYSTEM_PATH)


def lay_out(root: Path, workdir: str, files: Path | None) -> None:
    for folder in (workdir, TOOLS, _HOME, "/tmp", *LOG_FOLDERS):
        (root / folder.lstrip("/")).mkdir(parents=True, exist_ok=True)
    for name in ("python", "python3"):
        (root / TOOLS.lstrip("/") / name).symlink_to(INTERPRETER)
    if files and files.is_dir():
        write_folder(folder_entries(files), root / workdir.lstrip("/"))
    for path in (root, root / workdir.lstrip("/")):
        os.utime(path, (FILE_TIME, FILE_TIME))


def environment(root: str, search_path: str) -> dict[str, str]:
    return {
        "PATH": search_path,
        "HOME": root + _HOME,
        "TMPDIR": f"{root}/tmp",
        "USER": "agent",
        "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
        "TZ": "UTC",
        # What else happens to be set up on this machine must not change a rollout.
        "PAGER": "cat",
        "GIT_CONFIG_NOSYSTEM": "1",
    }
