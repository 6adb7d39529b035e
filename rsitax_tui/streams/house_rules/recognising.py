"""Tells whether a stream is one that `streams make` wrote, by making it again."""

import re
from pathlib import Path

from pydantic import ValidationError

from rsitax_tui.streams.harbor.files import context_files
from rsitax_tui.streams.house_rules.making import HouseRulesOptions, stream_files
from rsitax_tui.streams.listing import Listing
from rsitax_tui.streams.manifest import MANIFEST

_NAME = re.compile(r"house-rules-(?P<level>\w+)-(?P<seed>\d+)(?:-to-\d+)?(?:-change-(?P<change_at>\d+))?")


def is_as_made(listing: Listing) -> bool:
    """The name only says what to make. The list of tasks and every file of theirs must then be the same."""
    if not (named := _NAME.fullmatch(listing.name)) or Path(listing.source) != listing.root / MANIFEST:
        return False
    sizes = {"chains": len(listing.chains), "tasks": len(listing.paths) // len(listing.chains)}
    try:
        options = HouseRulesOptions.model_validate(named.groupdict() | sizes)
        found = {file for path in listing.paths for file in context_files(listing.root / path)}
        for name, text in stream_files(options):
            file = listing.root / name
            if file.name != "oracle.md" and not holds(file, text.encode()):
                return False
            found.discard(file)
    except (ValidationError, OSError):
        return False
    return not found


def holds(file: Path, content: bytes) -> bool:
    """Whether it is a file of its own, with exactly these bytes."""
    return not file.is_symlink() and file.stat().st_size == len(content) and file.read_bytes() == content
