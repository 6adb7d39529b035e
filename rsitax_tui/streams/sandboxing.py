"""Opens the sandboxes for a stream. Only a stream of our own may fall back to the host."""

from contextlib import suppress

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import bundled_folder
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.sandboxes.protocol import Provider
from rsitax_tui.sandboxes.providers import open_provider
from rsitax_tui.sandboxes.threads import in_thread
from rsitax_tui.streams.house_rules.bundled import is_as_made
from rsitax_tui.streams.listing import find_listing
from rsitax_tui.streams.protocol import Stream


async def provider_for(stream: Stream, spec: RunSpec, *, scripted: bool) -> Provider:
    """`scripted` says that no model chooses a command, so that all of them come from the stream's files."""
    portable = all(task.portable for task in stream.tasks)
    if scripted and portable and spec.sandbox == "auto" and not spec.ray_address:
        with suppress(InputError):
            return await open_provider("bubblewrap", simulated=True, portable=True)
        if await in_thread(lambda: _is_ours(stream)):
            return await open_provider("host", simulated=True, portable=True)
    return await open_provider(
        spec.sandbox, simulated=scripted, portable=portable, ray_address=spec.ray_address
    )


def _is_ours(stream: Stream) -> bool:
    listing = find_listing(stream.source)
    return listing.root.resolve().is_relative_to(bundled_folder("streams").resolve()) or is_as_made(listing)
