"""What `streams fetch` does. `announce` takes the lines that stay, and `progress` those that pass."""

import posixpath
from dataclasses import replace

from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.core.figures import counted
from rsitax_tui.sandboxes.protocol import Progress, Provider
from rsitax_tui.streams.fetching import hub
from rsitax_tui.streams.fetching.images import ensure_image
from rsitax_tui.streams.fetching.repository import fetch_commit
from rsitax_tui.streams.listing import Listing
from rsitax_tui.streams.manifest import Source
from rsitax_tui.streams.swe.instance import archive_path, read_instance


def fetch_tasks(listing: Listing, announce: Progress, progress: Progress) -> None:
    if not (source := listing.download):
        return
    try:
        if source.git:
            doing = "Checking" if listing.fetched else "Fetching"
            announce(f"{doing} {source.git} at {source.revision[:8]}. Size: {source.size or 'not stated'}.")
            fetch_commit(source.git, source.revision, listing.root, progress)
        else:
            _fetch_files(listing, source, announce, progress)
    except OSError as error:
        raise Outage(f"Could not write to {listing.root}: {error.strerror or error}.") from None
    for path in listing.paths:
        if not (listing.root / path).exists():
            raise InputError(f"{listing.source}: the revision {source.revision[:8]} has no '{path}'.")


def _fetch_files(listing: Listing, source: Source, announce: Progress, progress: Progress) -> None:
    pinned = {path: listing.sha256.get(posixpath.basename(path), "") for path in listing.paths}
    doubtful = [path for path in listing.paths if not hub.matches(listing.root / path, pinned[path])]
    progress("asking for sizes")
    remotes = [
        replace(file, checksum=pinned[file.path] or file.checksum) for file in hub.look_up(source, doubtful)
    ]
    if wanted := [file for file in remotes if not hub.matches(listing.root / file.path, file.checksum)]:
        announce(f"Fetching {_amount(wanted, 'file')}, from {source.dataset} at {source.revision[:8]}.")
    for file in wanted:
        hub.download(file, listing.root / file.path, progress)


async def fetch_images(listing: Listing, provider: Provider, announce: Progress, progress: Progress) -> None:
    if not (source := listing.images):
        return
    instances = [read_instance(listing.root / path) for path in listing.paths]
    missing = {archive_path(one): one.image for one in instances if not await provider.has_image(one.image)}
    if remotes := hub.look_up(source, list(missing)):
        announce(f"Fetching {_amount(remotes, 'image')}, from {source.dataset} at {source.revision[:8]}.")
    for path, image in missing.items():
        await ensure_image(image, source, path, provider, progress)
        announce(f"Loaded {image}.")


def _amount(files: list[hub.RemoteFile], noun: str) -> str:
    return f"{counted(len(files), noun)}, {hub.size_in_words(sum(file.size for file in files))}"
