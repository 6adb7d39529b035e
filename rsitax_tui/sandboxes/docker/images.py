"""Finds, pulls, builds or loads the image that a task needs."""

import asyncio
import hashlib
import re
import threading
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import Any

from docker.credentials import StoreError
from docker.errors import DockerException

from rsitax_tui.core.errors import DiskFull, InputError, Outage
from rsitax_tui.core.text import one_line
from rsitax_tui.sandboxes.archive import digest, folder_entries
from rsitax_tui.sandboxes.docker.build import build
from rsitax_tui.sandboxes.docker.container import OwnedContainers
from rsitax_tui.sandboxes.docker.engine import Api, EngineRefused
from rsitax_tui.sandboxes.docker.proxies import LOGIN_WITHHELD
from rsitax_tui.sandboxes.output import failure, mentions_full_disk
from rsitax_tui.sandboxes.protocol import Progress
from rsitax_tui.sandboxes.threads import SharedWork, in_thread

# `_pull` reports a missing credential helper itself; the SDK's warning would land on the screen.
warnings.filterwarnings("ignore", module="docker.credentials")

BUILT_IMAGES = "rsitax-task"
_SILENCE_LIMIT_S = 900
_LOAD_CHUNK_BYTES = 16 << 20
_NO_SUCH_IMAGE = re.compile("not found|manifest unknown|denied|unauthorized|invalid reference", re.IGNORECASE)


@dataclass(frozen=True)
class Image:
    name: str
    id: str
    digest: str
    """The registry's, where there is one, since that names the same image on every machine."""
    workdir: str
    user: str
    entrypoint: tuple[str, ...]


class Images:
    def __init__(self, containers: OwnedContainers) -> None:
        self._engine = containers.engine
        self._scratch = containers.owner.folder
        self._tags: dict[Path, str] = {}
        self._built: set[str] = set()
        self._turns: defaultdict[bytes, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._discarded: set[str] = set()
        self._getting: SharedWork[Image] = SharedWork()
        self._loading: SharedWork[None] = SharedWork()

    async def find(self, name: str) -> Image | None:
        try:
            found = await self._engine.call(lambda api: api.inspect_image(name))
        except EngineRefused as refusal:
            if refusal.status == 404:
                return None
            if refusal.status == 400 or _NO_SUCH_IMAGE.search(refusal.explanation):
                raise InputError(f"'{name}' is not an image's name: {refusal.explanation}") from None
            raise
        config = found.get("Config") or {}
        known_as = (found.get("RepoDigests") or [found["Id"]])[0]
        workdir, user = config.get("WorkingDir") or "/", config.get("User") or ""
        return Image(name, found["Id"], known_as, workdir, user, tuple(config.get("Entrypoint") or ()))

    async def pulled(self, name: str, progress: Progress) -> Image:
        async def get(tell: Progress) -> Image:
            if image := await self.find(name):
                return image
            await self._pull(name, tell)
            return await self._just_made(name)

        return await self._getting.join(name, get, progress)

    async def built(
        self, context: Path, options: Sequence[str], timeout_s: float, progress: Progress
    ) -> Image:
        """The tag is a digest of the folder, so a later run builds only what has changed."""
        if context not in self._tags:
            try:
                summed = await in_thread(lambda: digest(folder_entries(context)))
            except OSError as error:
                raise InputError(f"Cannot read the task's environment: {error}") from None
            self._tags[context] = f"{BUILT_IMAGES}:{summed[:24]}"
        tag = self._tags[context]
        if options:
            tag += f"-{hashlib.sha256(ascii(options).encode()).hexdigest()[:12]}"

        async def get(tell: Progress) -> Image:
            if image := await self.find(tag):
                return image
            proxies = self._engine.proxies
            arguments = [*proxies.build_options, *options, "--tag", tag]
            try:
                async with self._turns[_recipe(context)]:
                    await build(context, arguments, self._scratch, timeout_s, tell)
            except InputError as error:
                # The folder may be corrected next, and its image must not get the tag of what failed.
                self._tags.pop(context, None)
                # Raises Outage if it was the engine that failed.
                await self._engine.call(lambda api: api.ping())
                if proxies.had_login:
                    raise InputError(f"{error}\n{LOGIN_WITHHELD}") from None
                raise
            self._built.add(tag)
            return await self._just_made(tag)

        return await self._getting.join(tag, get, progress)

    def discard(self, context: Path) -> None:
        if tag := self._tags.pop(context, None):
            self._discarded.add(tag)

    async def remove_discarded(self) -> None:
        """Not earlier, since the layers that later builds share would go too. Older images stay."""
        for tag in (self._discarded & self._built) - set(self._tags.values()):
            with suppress(EngineRefused, Outage):
                await self._engine.call(methodcaller("remove_image", tag))

    async def load(self, archive: Path, progress: Progress) -> None:
        def lines(api: Api, say: Progress) -> None:
            def chunks() -> Iterator[bytes]:
                with archive.open("rb") as source:
                    while chunk := source.read(_LOAD_CHUNK_BYTES):
                        say(f"loading {archive.name}: {_of(source.tell(), archive.stat().st_size)}")
                        yield chunk

            for _ in _checked(api.load_image(chunks()) or ()):
                say(f"unpacking {archive.name}")

        try:
            await self._loading.join(archive, lambda tell: self._follow(lines, tell), progress)
        except EngineRefused as refusal:
            message = f"Docker could not load {archive}: {refusal.explanation}"
            raise failure(message, InputError) from None

    async def _pull(self, name: str, progress: Progress, platform: str | None = None) -> None:
        login_advice = "Check the name, or `docker login` if it is private."

        def request(api: Api, say: Progress) -> Iterable[dict[str, Any]]:
            nonlocal login_advice
            pull = partial(api.pull, name, stream=True, decode=True, platform=platform)
            try:
                events: Iterable[dict[str, Any]] = pull()
            except DockerException as error:
                if not isinstance(error.__cause__, StoreError):
                    raise
                # A public image needs no credentials.
                login_advice = (
                    f"It was asked for without a login, because Docker's credential helper failed "
                    f"({error.__cause__}). Correct `credsStore` or `credHelpers` in Docker's config.json."
                )
                say(f"pulling {name} without a login: {error.__cause__}")
                events = pull(auth_config={})
            return events

        def lines(api: Api, say: Progress) -> None:
            say(f"pulling {name}")
            layers: dict[str, tuple[int, int]] = {}
            for event in _checked(request(api, say)):
                detail = event.get("progressDetail") or {}
                if event.get("status") == "Downloading" and detail.get("total"):
                    layers[event["id"]] = detail.get("current", 0), detail["total"]
                    say(f"pulling {name}: {_of(*map(sum, zip(*layers.values(), strict=True)))}")
                elif event.get("status") == "Extracting":
                    say(f"unpacking {name}")

        try:
            await self._follow(lines, progress)
        except EngineRefused as refusal:
            # Many task images exist for amd64 alone, which Docker on a Mac emulates.
            if "no matching manifest" in refusal.explanation and not platform:
                return await self._pull(name, progress, "linux/amd64")
            message = f"Could not pull {name}: {refusal.explanation}."
            if refusal.status == 404 or _NO_SUCH_IMAGE.search(refusal.explanation):
                raise InputError(f"{message} {login_advice}") from None
            if mentions_full_disk(message):
                raise DiskFull(f"{message} {self._engine.how_to_free_space}") from None
            raise Outage(f"{message} Check that Docker can reach the registry.") from None

    async def _follow(self, work: Callable[[Api, Progress], None], progress: Progress) -> None:
        """Runs a transfer in a thread, until it ends, is cancelled or falls silent."""
        loop, abandoned = asyncio.get_running_loop(), threading.Event()

        def heard(line: str) -> None:
            if not (abandoned.is_set() or silence.expired()):
                silence.reschedule(loop.time() + _SILENCE_LIMIT_S)
                progress(line)

        def say(line: str) -> None:
            if abandoned.is_set():
                raise Outage("Nobody waits for this any more.")
            loop.call_soon_threadsafe(heard, line)

        try:
            async with asyncio.timeout(_SILENCE_LIMIT_S) as silence:
                await self._engine.call(lambda api: work(api, say), _SILENCE_LIMIT_S)
        except TimeoutError:
            raise Outage(f"Docker made no progress for {_SILENCE_LIMIT_S // 60} minutes.") from None
        finally:
            abandoned.set()

    async def _just_made(self, name: str) -> Image:
        if image := await self.find(name):
            return image
        raise Outage(f"The image {name} was fetched or built, but {self._engine.endpoint} does not have it.")


def _recipe(context: Path) -> bytes:
    """Builds with one Dockerfile take turns. Side by side, each could make its own copy of a shared layer."""
    try:
        return (context / "Dockerfile").read_bytes()
    except OSError:
        return bytes(context)


def _checked(events: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """The engine reports these errors within a successful answer."""
    for event in events:
        if error := (event.get("errorDetail") or {}).get("message") or event.get("error"):
            raise EngineRefused(500, one_line(error))
        yield event


def _of(done: int, total: int) -> str:
    return f"{done / 1e6:,.0f} of {total / 1e6:,.0f} MB"
