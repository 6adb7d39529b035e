"""What the user has chosen about the interface itself."""

import codecs
import contextlib
import locale
import os
from dataclasses import dataclass
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import data_folder, settings_path
from rsitax_tui.core.userfiles import read_text
from rsitax_tui.ui.keys import keymap


@dataclass(frozen=True)
class Preferences:
    theme: str | None
    ascii: bool
    keys: dict[str, list[str]]


def load_preferences() -> Preferences:
    """Raises InputError for a settings file that is wrong."""
    path = settings_path()
    if not path.exists():
        return Preferences(None, _lacks_unicode(), keymap({}, path))
    # Validation costs a third of the start-up, so only those who have settings pay for it.
    from rsitax_tui.core.settings import load_settings

    settings = load_settings()
    theme = settings.theme.strip().lower() if settings.theme else None
    return Preferences(theme, settings.ascii or _lacks_unicode(), keymap(settings.keys, path))


def _lacks_unicode() -> bool:
    """The Linux console speaks UTF-8, but its fonts have few of the glyphs."""
    return os.environ.get("TERM") == "linux" or codecs.lookup(locale.getencoding()).name != "utf-8"


def _last_theme_file() -> Path:
    return data_folder() / "theme"


def last_theme() -> str | None:
    """The theme last picked in the command palette."""
    try:
        return read_text(_last_theme_file()).strip()
    except InputError:
        return None


def remember_theme(name: str) -> None:
    with contextlib.suppress(OSError):
        data_folder().mkdir(parents=True, exist_ok=True)
        _last_theme_file().write_text(name, encoding="utf-8")
