"""Themes are TOML files, shipped or the user's own. They colour the surroundings, never the categories."""

import contextlib
from pathlib import Path
from typing import Any

from textual.app import App
from textual.color import Color, ColorParseError
from textual.theme import Theme

from rsitax_tui.core.errors import InputError, suggestion
from rsitax_tui.core.folders import bundled_folder, data_folder, settings_folder
from rsitax_tui.core.text import one_line
from rsitax_tui.core.userfiles import read_text, read_toml
from rsitax_tui.ui.symbols import DARK_COLOURS, LIGHT_COLOURS

DEFAULT_THEME = "dark"
ROLES = ("background", "surface", "foreground", "muted", "border", "primary", "success", "warning", "error")


def install_themes(app: App[None], wanted: str | None) -> list[str]:
    """Puts ours in the place of Textual's, which lack the categories' colours. Returns what was wrong."""
    for name in app.available_themes:
        if name != app.theme:
            app.unregister_theme(name)
    textuals, problems = app.theme, []
    for name, path in theme_files():
        try:
            app.register_theme(read_theme(name, path))
        except InputError as error:
            problems.append(str(error))
    names = [name for name in app.available_themes if name != textuals]
    if wanted and wanted not in names:
        problems.append(f"There is no theme '{wanted}'. {suggestion(wanted, names)}")
    app.theme = next(name for name in (wanted, last_theme(), DEFAULT_THEME) if name in names and name)
    app.unregister_theme(textuals)
    return problems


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


def theme_files() -> list[tuple[str, Path]]:
    """The user's come last, and so take the place of shipped ones of the same name."""
    folders = (bundled_folder("themes"), settings_folder() / "themes")
    paths = (path for folder in folders for path in sorted(folder.glob("[!.]*.[tT][oO][mM][lL]")))
    return [(one_line(path.stem).lower(), path) for path in paths]


def read_theme(name: str, path: Path) -> Theme:
    """What the file leaves out comes from the dark or the light theme, whichever fits its background."""
    given = _colours(path)
    dark = "background" not in given or Color.parse(given["background"]).brightness < 0.5
    if len(given) < len(ROLES):
        given = _colours(bundled_folder("themes") / ("dark.toml" if dark else "light.toml")) | given
    categories = DARK_COLOURS if dark else LIGHT_COLOURS
    return Theme(
        name=name,
        dark=dark,
        primary=given["primary"],
        accent=given["primary"],
        background=given["background"],
        surface=given["surface"],
        panel=given["surface"],
        foreground=given["foreground"],
        success=given["success"],
        warning=given["warning"],
        error=given["error"],
        variables={
            **{category.value: colour for category, colour in categories.items()},
            **{f"text-{role}": given[role] for role in ("muted", "primary", "success", "warning", "error")},
            "text": given["foreground"],
            "border": given["primary"],
            "border-blurred": given["border"],
            "scrollbar": given["border"],
            "scrollbar-background": given["surface"],
        },
    )


def _colours(path: Path) -> dict[str, str]:
    colours: dict[str, str] = {}
    for key, value in read_toml(path).items():
        role = key.lower()
        if role not in ROLES:
            raise InputError(f"{path}: unknown key '{key}'. {suggestion(role, ROLES)}")
        if role in colours:
            raise InputError(f"{path}: '{role}' is given twice.")
        colours[role] = _colour(value, f"{path}: '{key}'")
    return colours


def _colour(value: Any, source: str) -> str:
    try:
        colour = Color.parse(str(value).strip().lower())
    except (ColorParseError, ValueError):
        raise InputError(f'{source}: {value!r} is not a colour. Write one such as "#14161B".') from None
    if colour.a < 1 or colour.ansi is not None:
        raise InputError(f'{source}: {value!r} is not a solid colour. Write one such as "#14161B".')
    return colour.hex
