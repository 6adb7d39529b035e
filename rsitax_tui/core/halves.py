"""How `--ablate` deals the parts of a person's files between its two runs. Stored runs depend on it."""

import hashlib
import json

HALVES = ("random half A", "random half B")
"""What each of the two runs is `without`."""


def has_part(half: str, seed: int, task: str, part: str) -> bool:
    """On each task just one of the runs has the part.

    Every part has a coin of its own. With halves of equal size, a useless part would be paired with a
    useful one less than half of the time, and so seem to hurt.
    """
    coin = hashlib.sha256(json.dumps([seed, task, part]).encode()).digest()[0] % 2
    return HALVES[coin] == half
