"""Tells this release from others, so that a run can go on after an upgrade."""

import hashlib
from functools import cache
from pathlib import Path

from rsitax_tui.agent.host import seed_source
from rsitax_tui.journal.upgrade import is_released_harness

# The packages that decide what a model is sent.
_PACKAGES = ("agent", "backbones", "core", "engine", "methods", "sandboxes", "streams")


@cache
def release_digest() -> str:
    """Follows the code and not the version number, which an install from git does not change."""
    root, digest = Path(__file__).parent.parent, hashlib.sha256()
    for package in _PACKAGES:
        for path in sorted((root / package).rglob("*")):
            if path.suffix in (".py", ".md"):
                digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def is_our_harness(source: str) -> bool:
    """Whether we wrote it, and so it needs no jail. A run file's copy may have come from anyone."""
    return source in (seed_source(), seed_source(compact=True)) or is_released_harness(source)
