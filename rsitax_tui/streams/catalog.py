"""What the launcher and `streams list` say about a stream. Reads little, and starts nothing."""

from dataclasses import dataclass
from pathlib import Path

from rsitax_tui.core.userfiles import read_toml
from rsitax_tui.streams.listing import TASK_FILE, Listing, bundled_names, find_listing


@dataclass(frozen=True)
class StreamSummary:
    name: str
    description: str
    tasks: int
    chains: tuple[str, ...]
    portable: bool
    """Every task runs without Docker."""
    ready: bool
    """Its tasks are on this machine."""
    needs: str
    """A phrase on what it needs besides a model; empty if nothing."""


def list_streams() -> list[StreamSummary]:
    """The bundled streams: first those that run anywhere, the longest leading."""
    return sorted(map(summarize, bundled_names()), key=lambda stream: (not stream.portable, -stream.tasks))


def summarize(stream: str) -> StreamSummary:
    """Takes whatever `--stream` takes. Raises InputError."""
    listing = find_listing(stream)
    ready = listing.fetched
    # Generated tasks are all portable, and are not made just to be listed.
    portable = listing.generated or (
        ready
        and listing.format == "harbor"
        and all(_is_portable(listing.root / path) for path in listing.paths)
    )
    return StreamSummary(
        name=listing.name,
        description=listing.description,
        tasks=len(listing.paths),
        chains=tuple(listing.chains),
        portable=portable,
        ready=ready,
        needs="" if portable else _needs(listing, ready=ready),
    )


def _is_portable(folder: Path) -> bool:
    metadata = read_toml(folder / TASK_FILE).get("metadata")
    return isinstance(metadata, dict) and metadata.get("portable") is True


def _needs(listing: Listing, *, ready: bool) -> str:
    needs = ["Docker"]
    if not ready:
        needs.append(f"`rsitax-tui streams fetch {listing.source}`")
    if listing.images and listing.images.size:
        needs.append(f"images of {listing.images.size}")
    return ", ".join(needs)
