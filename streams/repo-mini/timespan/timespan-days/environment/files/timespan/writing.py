"""From seconds to text."""

from .units import UNITS


def show(seconds):
    parts = []
    for unit in UNITS:
        count, seconds = divmod(seconds, UNITS[unit])
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts) or "0s"
