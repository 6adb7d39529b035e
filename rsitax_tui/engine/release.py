"""Tells this release from others, so that a run can go on after an upgrade."""

import hashlib
from functools import cache
from pathlib import Path

from rsitax_tui.agent.host import seed_source

# The packages that decide what a model is sent.
_PACKAGES = ("agent", "backbones", "core", "engine", "methods", "sandboxes", "streams")

# The SHA-256 of each agent that an earlier release stored in its runs. Add to it, and never remove one.
_RELEASED_HARNESSES = {
    "5df66193f20537ba64da4551890905aa473ac5f81b83b6ad7f5bd02f3477eb48",  # KIRA in 0.1.0
    "16ce9711c53750563ee3a0abb636c3b184812907cdff5a1aa1f460f9e5912232",  # KIRA in 0.2.0
    "ac2425fd5eaaa50639456461eddd9fdfc25a29ed6049f0adff0070956f14c23f",  # The compact agent in 0.2.0
}

# In 0.2.0 these methods gave a small model the roles of a capable one.
_WITHOUT_COMPACT_ROLES = {"bb1c020849027412": ("evoskill", "meta-harness", "rrsi")}


@cache
def release_digest() -> str:
    """Follows the code and not the version number, which an install from git does not change."""
    root, digest = Path(__file__).parent.parent, hashlib.sha256()
    for package in _PACKAGES:
        for path in sorted((root / package).rglob("*")):
            if path.suffix in (".py", ".md"):
                digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def began_without_compact_roles(release: str | None, method: str) -> bool:
    """Such a run keeps its roles. Its stored replies answer no others, so it would have to pay again."""
    return method in _WITHOUT_COMPACT_ROLES.get(release or "", ())


def is_our_harness(source: str) -> bool:
    """Whether we wrote it, and so it needs no jail. A run file's copy may have come from anyone."""
    if source in (seed_source(), seed_source(compact=True)):
        return True
    return hashlib.sha256(source.encode(errors="replace")).hexdigest() in _RELEASED_HARNESSES
