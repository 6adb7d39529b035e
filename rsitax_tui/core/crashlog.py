"""The log that an unexpected error leaves: a traceback with no local variables and no secrets."""

import os
import platform
import time
import traceback

from rsitax_tui import __version__
from rsitax_tui.core.folders import data_folder
from rsitax_tui.core.secrets import redact
from rsitax_tui.core.text import one_line


def report_crash(error: BaseException, place: str | None = None) -> str:
    """Writes the log, and returns a message that says what happened and where the log is.

    `place` is the line of the user's own code at which it happened.
    """
    what = redact(one_line(place)) if place else "Unexpected error"
    summary = redact(one_line(f"{type(error).__name__}: {error}"))[:500]
    header = f"rsitax-tui {__version__}, Python {platform.python_version()}, {platform.platform()}\n"
    log = data_folder() / "logs" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log"
    try:
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("a", encoding="utf-8", errors="replace") as file:
            file.write(redact(header + "".join(traceback.format_exception(error))))
    except OSError as failure:
        return f"{what}: {summary}. No log could be written ({failure.strerror})."
    return f"{what}: {summary}. The log is {log}"
