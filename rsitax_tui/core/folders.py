"""Where things live. Nothing here creates a folder."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import platformdirs

_PACKAGE = Path(__file__).resolve().parent.parent


def _folder(name: str, platform_default: Callable[[str], Path]) -> Path:
    home = os.environ.get("RSITAX_HOME")
    return Path(home).expanduser().resolve() / name if home else platform_default("rsitax-tui")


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
