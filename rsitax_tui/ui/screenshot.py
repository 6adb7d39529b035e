"""Saves Textual's picture of the screen."""

import re
import time
from itertools import count
from pathlib import Path
from typing import Any

from textual.app import App

# Whoever opened the picture would fetch these fonts from the network.
_WEB_FONTS = re.compile(r"@font-face \{.*?\}", re.DOTALL)


async def save_picture(app: App[Any]) -> None:
    """Into the working folder, under a name that is not taken."""
    stem = time.strftime("rsitax-%Y%m%d-%H%M%S")
    names = (Path(f"{stem}{f'-{number}' if number else ''}.svg") for number in count())
    try:
        path = next(name for name in names if not name.exists()).resolve()
        path.write_text(await uncovered_picture(app), encoding="utf-8")
    except OSError as error:
        app.notify(f"The screenshot cannot be saved here: {error.strerror}.", severity="error")
    else:
        app.notify(f"Saved {path}")


async def uncovered_picture(app: App[Any]) -> str:
    """Without toasts, which hold paths of the user's and can cover the mark of a simulated run."""
    app.clear_notifications()
    await app.screen.query("ToastHolder").remove()
    await app.screen.wait_for_refresh()
    return _WEB_FONTS.sub("", app.export_screenshot(simplify=True))
