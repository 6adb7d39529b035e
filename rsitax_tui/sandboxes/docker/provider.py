"""Starts a task's container, and shells inside it."""

import asyncio
import posixpath
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from shlex import quote
from typing import Any

from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.core.text import one_line
from rsitax_tui.sandboxes.archive import ArchiveEntry, as_tar
from rsitax_tui.sandboxes.docker.container import Container, OwnedContainers, memory_limit
from rsitax_tui.sandboxes.docker.engine import EngineRefused, FramedChannel, TerminalChannel
from rsitax_tui.sandboxes.docker.images import Image, Images
from rsitax_tui.sandboxes.machine import Channel, Paths
from rsitax_tui.sandboxes.output import Markers
from rsitax_tui.sandboxes.protocol import LOG_FOLDERS, MAX_PROCESSES, Progress, SandboxSpec
from rsitax_tui.sandboxes.sandbox import OpenSandboxes, ShellSandbox
from rsitax_tui.sandboxes.threads import in_thread

_MAKE_LOG_FOLDERS = "command -p mkdir -p {0} && command -p chmod 777 {0}".format(" ".join(LOG_FOLDERS))

# The default, C-p C-q, would hold back a key that editors use.
_DETACH_KEYS = "ctrl-^,ctrl-@,ctrl-^,ctrl-_,ctrl-@,ctrl-],ctrl-@"
_ANSWER_TIMEOUT_S = 5
_LAST_OUTPUT_BYTES = 500


class DockerProvider:
    name = "docker"

    def __init__(self) -> None:
        """Raises InputError unless an engine answers."""
        self._containers = OwnedContainers()
        self._images = Images(self._containers)
        self._open = OpenSandboxes()

    async def start(self, spec: SandboxSpec, progress: Progress) -> ShellSandbox:
        image = await self._image(spec, progress)
        machine = DockerMachine(Container(self._containers), image, spec)
        async with self._open.starting(machine) as sandbox:
            await machine.start()
            sandbox.set_up(_MAKE_LOG_FOLDERS)
        return sandbox

    async def has_gpus(self) -> bool:
        return self._containers.engine.has_gpus

    async def has_image(self, image: str) -> bool:
        return await self._images.find(image) is not None

    async def load_image(self, archive: Path, progress: Progress) -> None:
        await self._images.load(archive, progress)

    async def close(self) -> None:
        await self._open.close()
        await in_thread(self._containers.close)

    async def _image(self, spec: SandboxSpec, progress: Progress) -> Image:
        if spec.image:
            return await self._images.pulled(spec.image, progress)
        if spec.build_context:
            return await self._images.built(spec.build_context, spec.build_timeout_s, progress)
        raise InputError(
            "It has no image for Docker. Add environment/Dockerfile, or `docker_image` in task.toml; "
            "a portable task also runs with --sandbox bubblewrap."
        )


class DockerMachine:
    def __init__(self, container: Container, image: Image, spec: SandboxSpec) -> None:
        self.paths = Paths(posixpath.normpath(posixpath.join(image.workdir, spec.workdir or ".")))
        self.image_digest = image.digest
        self._container = container
        self._engine = container.engine
        self._image = image
        self._spec = spec
        self._markers = Markers()
        self._first: tuple[Channel, asyncio.Task[None]] | None = None
        self._channels: list[TerminalChannel] = []
        self._answers = False
        """False while the image's entrypoint has not run our command, which it need never do."""
        self._heard = asyncio.Event()
        self._last_output = b""

    async def start(self) -> None:
        try:
            channel = await self._container.create(self._config(), self._limits())
            self._first = channel, asyncio.create_task(self._listen(channel))
            await self._container.start()
        except EngineRefused as refusal:
            self._refuse_unknown_user(refusal.explanation)
            if refusal.status == 400 or "could not select device driver" in refusal.explanation:
                raise InputError(
                    f"Docker cannot start {self._image.name}: {refusal.explanation}. "
                    "The image must have bash, and this machine what the task asks for."
                ) from None
            raise

    def account(self, user: str | None) -> str:
        name = user or self._image.user
        return "root" if name in ("", "0", "0:0", "root:root") else name

    async def connect(self, script: str, *, account: str, tty: bool, env: Mapping[str, str]) -> Channel:
        # Started in / because the agent may have removed its working directory.
        workdir = quote(self.paths.workdir)
        enter = f"{{ cd {workdir} || {{ command -p mkdir -p {workdir}; cd {workdir}; }}; }} 2>/dev/null"
        try:
            created = await self._engine.call(
                lambda api: api.exec_create(
                    self._container.name,
                    ["bash", "--norc", "-c", f"{enter}; {script}"],
                    stdin=True,
                    tty=tty,
                    user="0:0" if account == "root" else account,
                    environment=dict(env),
                    workdir="/",
                    detach_keys=_DETACH_KEYS,
                )
            )
            connection = await self._engine.stream(f"/exec/{created['Id']}/start", {"Tty": tty})
        except EngineRefused as refusal:
            self._refuse_unknown_user(refusal.explanation)
            await self.check()
            raise
        channel = TerminalChannel(connection) if tty else FramedChannel(connection)
        self._channels.append(channel)
        return channel

    async def check(self) -> None:
        for opened in self._channels:
            # A shell that did start sends a marker before anything else.
            self._refuse_unknown_user(opened.first_bytes.partition(b"\x1b")[0].decode(errors="replace"))
        assert self._first
        channel, listener = self._first
        # The engine still calls a container running while its processes are being killed.
        if self._answers and not listener.done():
            self._heard.clear()
            channel.write(b"\n")
            with suppress(TimeoutError):
                await asyncio.wait_for(self._heard.wait(), _ANSWER_TIMEOUT_S)
            if self._heard.is_set() and not listener.done():
                return
        with suppress(EngineRefused):
            details = await self._engine.call(lambda api: api.inspect_container(self._container.name))
            if details["State"]["Running"] and not listener.done():
                return
        last_output = one_line(self._last_output.decode(errors="replace"))
        cause = (
            "" if self._answers else " Its entrypoint must keep running, or run the command that it is given."
        )
        raise Outage(f"The container of {self._image.name} has stopped.{cause} {last_output}".strip())

    async def unpack(self, entries: list[ArchiveEntry], folder: str) -> bool:
        below = [
            ArchiveEntry(f"{folder}/{entry.name}".lstrip("/"), entry.mode, entry.content) for entry in entries
        ]
        try:
            return await self._engine.call(
                lambda api: bool(api.put_archive(self._container.name, "/", as_tar(below)))
            )
        except EngineRefused:
            await self.check()
            return False

    async def close(self) -> None:
        await self._container.remove()
        if self._first:
            self._first[1].cancel()

    def _refuse_unknown_user(self, message: str) -> None:
        if found := re.search(r"unable to find ((?:user|group) [^\s:]+)", message):
            raise InputError(f"{self._image.name} has no {found[1]}. Correct `user` in task.toml.")

    def _config(self) -> dict[str, Any]:
        # As process 1 nothing inside can kill it, and it reaps orphans. It never forks, so no limit stops it.
        here = self._markers.printing("here")
        return {
            "Image": self._image.id,
            "Cmd": ["bash", "-c", f"trap '' HUP INT QUIT TERM; {here}; while read -r _; do {here}; done"],
            **({} if self._spec.keep_entrypoint else {"Entrypoint": [""]}),
            "WorkingDir": self.paths.workdir,
            "Env": [f"{name}={value}" for name, value in self._spec.env.items()],
        }

    def _limits(self) -> dict[str, Any]:
        spec = self._spec
        gpus = [{"Count": spec.gpus, "Capabilities": [["gpu"]]}] if spec.gpus else None
        return {
            "NetworkMode": "default" if spec.network else "none",
            # The engine refuses more than it has.
            "NanoCpus": round(min(spec.cpus or 0, self._engine.cpus) * 1e9),
            **memory_limit(spec.memory_mb or 0),
            "PidsLimit": MAX_PROCESSES,
            "Ulimits": [{"Name": "core", "Soft": 0, "Hard": -1}],
            "DeviceRequests": gpus,
        }

    async def _listen(self, channel: Channel) -> None:
        try:
            while data := await channel.read():
                for part in self._markers.split(data):
                    if isinstance(part, str):
                        self._answers = True
                        self._heard.set()
                    else:
                        self._last_output = (self._last_output + part)[-_LAST_OUTPUT_BYTES:]
                await asyncio.sleep(0.001 * (len(data) > 4096))
        finally:
            self._heard.set()
