"""Gives a sandbox provider an image that is published as an archive in a dataset."""

import asyncio
import time
from pathlib import Path

from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.sandboxes.protocol import Progress, Provider
from rsitax_tui.sandboxes.threads import SharedWork, in_thread
from rsitax_tui.streams.listing import fetched_folder
from rsitax_tui.streams.manifest import Source

_PROGRESS_INTERVAL_S = 0.1

# The runs of a race or a sweep need the same image at the same moment.
_loading: SharedWork[None] = SharedWork()


async def ensure_image(image: str, source: Source, path: str, provider: Provider, progress: Progress) -> None:
    async def load(tell: Progress) -> None:
        if await provider.has_image(image):
            return
        archive = await _download(source, path, tell)
        await provider.load_image(archive, tell)
        if not await provider.has_image(image):
            raise InputError(f"{archive} does not hold the image {image}.")
        archive.unlink(missing_ok=True)

    await _loading.join((id(provider), image), load, progress)


async def _download(source: Source, path: str, progress: Progress) -> Path:
    loop, archive = asyncio.get_running_loop(), fetched_folder(source) / path
    wanted, told_at = True, -_PROGRESS_INTERVAL_S

    def tell(line: str) -> None:
        nonlocal told_at
        if not wanted:
            raise asyncio.CancelledError
        if time.monotonic() - told_at >= _PROGRESS_INTERVAL_S:
            told_at = time.monotonic()
            loop.call_soon_threadsafe(progress, line)

    def work() -> None:
        from rsitax_tui.streams import hub

        hub.download(hub.look_up(source, [path])[0], archive, tell)

    try:
        await in_thread(work)
    except OSError as error:
        raise Outage(f"Could not save {archive}: {error.strerror or error}.") from None
    finally:
        wanted = False
    return archive
