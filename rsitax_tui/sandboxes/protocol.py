"""What tasks and rollouts need from a sandbox. A failure of the sandbox itself raises Outage."""

from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeAlias

Progress: TypeAlias = Callable[[str], None]
"""Takes one line about a pull, build or download. Always called on the event loop."""

ProtocolFactory: TypeAlias = Callable[[], Any]
"""Makes the asyncio protocol that serves one connection."""

LOG_FOLDERS = ("/logs/agent", "/logs/verifier", "/logs/artifacts")
MAX_PROCESSES = 4096
PYTHON_IMAGE = "python:3.12-slim"
"""For jails, the relay, and a portable task that names no image and has no Dockerfile."""


class SandboxDamaged(OSError):
    """The sandbox is up and its disk has room, but what ran in it has made a step impossible."""


@dataclass(frozen=True)
class SandboxSpec:
    image: str | None = None
    build_context: Path | None = None
    """A folder with a Dockerfile, built when there is no `image`."""
    build_options: tuple[str, ...] = ()
    """More arguments for `docker build`, which runs in that folder."""
    build_timeout_s: float = 600
    portable_files: Path | None = None
    """What the working directory holds in a sandbox that has no images."""
    workdir: str | None = None
    cpus: float | None = None
    memory_mb: int | None = None
    gpus: int = 0
    network: bool = True
    env: Mapping[str, str] = field(default_factory=dict)
    git_identity: bool = False
    """Gives git a name and an address if the image has none. Sandboxes without images always have them."""
    mounts: Mapping[str, Path] = field(default_factory=dict)
    """This machine's files and folders, read-only, by their paths inside. The host sandbox needs none."""

    # These replace the image's own settings, and only Docker reads them.
    user: str | None = None
    entrypoint: tuple[str, ...] | None = None
    command: tuple[str, ...] | None = None
    """It must keep running. Without one, the container waits idly."""
    healthcheck: Mapping[str, object] | None = None
    """In the form of Docker's API."""
    shared_memory_mb: int | None = None


@dataclass(frozen=True)
class Completed:
    exit_code: int | None
    """None when the command ran out of time and was killed."""
    output: str
    """Both streams; past the cap, the start and the end around an omission notice."""


@dataclass(frozen=True)
class TerminalOutput:
    text: str
    """What was printed since the last read: capped, with plain line ends and no escape sequences."""
    styled: str
    """The same with its colour sequences kept."""
    idle: bool
    """The shell is back at its prompt."""
    restarted: bool = False
    """The shell died and a new one took its place."""


class Terminal(Protocol):
    async def send(self, keystrokes: str, duration_s: float) -> TerminalOutput:
        """Types text or a key name such as `C-c`; returns at the prompt, or else after `duration_s`."""

    def screen(self) -> str:
        """The last lines shown, as plain text."""


class Sandbox(Protocol):
    @property
    def workdir(self) -> str: ...

    @property
    def image_digest(self) -> str | None: ...

    def locate(self, path: str) -> str:
        """Where `/tests`, `/logs`, `/solution` or `/skills` (or a path below one) is for its processes."""

    async def open_terminal(self, user: str | None = None) -> Terminal: ...

    async def run(
        self,
        command: str,
        *,
        timeout_s: float | None,
        user: str | None = None,
        env: Mapping[str, str] | None = None,
        max_output_bytes: int = 1_000_000,
    ) -> Completed:
        """Runs `bash -c command` in the working directory."""

    async def upload(
        self, files: Mapping[str, bytes | Path], folder: str, *, read_only: bool = False
    ) -> None:
        """Creates `folder` (a located path) and these files below it. A Path keeps its executable bit.

        Raises SandboxDamaged if what ran in the sandbox left no way to write them.
        """

    async def download(self, path: str, max_bytes: int) -> bytes | None:
        """A regular file's content; None if there is none, and ValueError past `max_bytes`."""

    def listening(self, serve: ProtocolFactory, progress: Progress) -> AbstractAsyncContextManager[int]:
        """A port on the sandbox's own 127.0.0.1, served by this process. It needs no network."""

    async def check_disk(self, *, nearly: bool = False) -> None:
        """Raises DiskFull if its disk is full, or `nearly` so. Call it before a failure is scored."""

    async def close(self) -> None:
        """Ends every process and removes everything. Safe to call twice, and never raises."""


class Provider(Protocol):
    @property
    def name(self) -> str:
        """`docker`, `bubblewrap` or `host`, wherever it runs."""

    async def start(self, spec: SandboxSpec, progress: Progress) -> Sandbox: ...

    async def has_gpus(self) -> bool: ...

    async def departures(self) -> list[str]:
        """Sentences on what a Docker engine, as it is set up, does not give the tasks."""

    async def has_image(self, image: str) -> bool: ...

    async def load_image(self, archive: Path, progress: Progress) -> None: ...

    def discard_image(self, build_context: Path) -> None:
        """What was built from this folder goes at `close`, unless the same is built again before."""

    async def close(self) -> None: ...
