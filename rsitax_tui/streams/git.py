"""Starts git on one repository and no other."""

import os
import subprocess
from pathlib import Path
from typing import Any

from rsitax_tui.core.errors import InputError

# Inside a hook these point to the repository that called it.
_LOCATORS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")


class GitFailed(Exception):
    """Carries git's own words."""


def start_git(folder: Path, *arguments: str, **streams: Any) -> "subprocess.Popen[bytes]":
    env = {name: value for name, value in os.environ.items() if name not in _LOCATORS}
    try:
        return subprocess.Popen(
            ["git", "-C", str(folder), *arguments], env=env | {"GIT_TERMINAL_PROMPT": "0"}, **streams
        )
    except FileNotFoundError:
        raise InputError("This needs git, which is not on PATH. Install it.") from None


def git(folder: Path, *arguments: str) -> bytes:
    pipe = subprocess.PIPE
    with start_git(folder, *arguments, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe) as process:
        output, complaint = process.communicate()
    if process.returncode:
        raise GitFailed(complaint.decode(errors="replace").strip())
    return output
