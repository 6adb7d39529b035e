"""The failures that are expected, and so are shown as a message and never as a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Something the user gave or set up is wrong. The message names the cause and the fix."""


class Outage(Exception):
    """A sandbox or a download failed through no fault of the agent, so it is never scored."""


class DiskFull(Outage):
    """The disk that holds the sandboxes has no room."""


def suggestion(given: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known name, or else lists them all."""
    names = list(known)
    if close := get_close_matches(given.lower(), names, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(names)}." if names else ""
