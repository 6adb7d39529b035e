"""From text to seconds."""

import re

from .units import UNITS

PART = rf"(\d+)([{''.join(UNITS)}])"


def parse(text):
    if not re.fullmatch(f"({PART})+", text):
        raise ValueError(f"not a length of time: {text!r}")
    return sum(int(count) * UNITS[unit] for count, unit in re.findall(PART, text))
