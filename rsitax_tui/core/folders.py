"""Where things live. Nothing here creates a folder."""

import glob
import os
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import platformdirs

from rsitax_tui.core.state import EACH_CHAIN

_PACKAGE = Path(__file__).resolve().parent.parent
_RECORDINGS = _PACKAGE / "recordings"


def typed_path(typed: str | Path) -> Path:
    """Expands `~`. As in a shell, an unknown `~name` stays as it is, where `Path.expanduser` would raise."""
    return Path(os.path.expanduser(typed))  # noqa: PTH111


def exists_for_a_chain(path: Path) -> bool:
    """Whether it names something, with any name in place of `{chain}`."""
    return any(glob.iglob(glob.escape(str(path)).replace(EACH_CHAIN, "*")))  # noqa: PTH207


def repository_of(path: Path) -> Path | None:
    """The top of the git work tree that holds `path`. A home folder is none, though some keep it in git."""
    return next(
        (each for each in (path, *path.parents) if each != Path.home() and (each / ".git").exists()), None
    )


def _folder(name: str, platform_default: Callable[[str], Path]) -> Path:
    home = os.environ.get("RSITAX_HOME")
    return typed_path(home).resolve() / name if home else platform_default("rsitax-tui")


def settings_folder() -> Path:
    return _folder("settings", platformdirs.user_config_path)


def settings_path() -> Path:
    return settings_folder() / "settings.toml"


def data_folder() -> Path:
    return _folder("data", platformdirs.user_data_path)


def cache_folder() -> Path:
    return _folder("cache", platformdirs.user_cache_path)


def runs_folder() -> Path:
    return data_folder() / "runs"


def bundled_folder(name: Literal["streams", "themes"]) -> Path:
    """Shipped data: inside the package in a wheel, beside it in a checkout."""
    in_wheel = _PACKAGE / "bundled" / name
    return in_wheel if in_wheel.is_dir() else _PACKAGE.parent / name


def recorded_runs() -> list[Path]:
    """The runs of a real model that ship in the package, in the order of their file names."""
    return sorted(_RECORDINGS.glob("*.rsitax"))


def is_recording(run: Path) -> bool:
    return run.resolve().parent == _RECORDINGS
