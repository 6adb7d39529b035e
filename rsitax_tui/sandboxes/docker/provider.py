"""Starts a task's container, and shells inside it."""

import asyncio
import posixpath
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from shlex import quote
from typing import Any

from rsitax_tui.core.errors import DiskFull, InputError, Outage
from rsitax_tui.core.text import one_line
from rsitax_tui.sandboxes.archive import ArchiveEntry, as_tar
from rsitax_tui.sandboxes.docker.container import Container, OwnedContainers
from rsitax_tui.sandboxes.docker.engine import EngineRefused, FramedChannel, TerminalChannel
from rsitax_tui.sandboxes.docker.images import Image, Images
from rsitax_tui.sandboxes.docker.listening import listening_in
from rsitax_tui.sandboxes.docker.proxies import LOGIN_WITHHELD
from rsitax_tui.sandboxes.machine import GIT_EMAIL, GIT_NAME, Channel, Paths
from rsitax_tui.sandboxes.output import Markers, mentions_full_disk
from rsitax_tui.sandboxes.protocol import (
    LOG_FOLDERS,
    MAX_PROCESSES,
    PYTHON_IMAGE,
    Progress,
    ProtocolFactory,
    SandboxSpec,
)
from rsitax_tui.sandboxes.sandbox import OpenSandboxes, ShellSandbox
from rsitax_tui.sandboxes.threads import in_thread

_MAKE_LOG_FOLDERS = "command -p mkdir -p {0} && command -p chmod 777 {0}".format(" ".join(LOG_FOLDERS))

_GIVE_GIT_AN_IDENTITY = (
    "if command -v git && ! git config --system user.email; then "
    f"git config --system user.name {GIT_NAME}; git config --system user.email {GIT_EMAIL}; fi; true"
)

_SHELL_OR_INTERPRETER = re.compile(
    r"(ba|da|z|a|k)?sh|env|python[\d.]*|ipython|node|ruby|irb|perl|php|R|julia"
)
_IDLE_PROGRAMS = ("sleep", "tail", "cat")
_ENDS_BY_IDLING = re.compile(r"\b(sleep +inf(inity)?|tail +-f +/dev/null)\W*$")
_ENTRYPOINT_WAIT_S = 10
_HEALTH_POLL_S = 0.25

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
        machine = DockerMachine(Container(self._containers), self._images, image, spec)
        async with self._open.starting(machine) as sandbox:
            await machine.start(progress)
            identity = f" && {{ {_GIVE_GIT_AN_IDENTITY}; }} >/dev/null" if spec.git_identity else ""
            await sandbox.set_up(_MAKE_LOG_FOLDERS + identity)
        return sandbox

    async def has_gpus(self) -> bool:
        return self._containers.engine.has_gpus

    async def departures(self) -> list[str]:
        engine = self._containers.engine
        unenforced = [
            f"This Docker engine cannot limit {limit}, so the tasks run without their {limit} limit."
            for limit, enforced in (("CPU", engine.limits_cpu), ("memory", engine.limits_memory))
            if not enforced
        ]
        return [*unenforced, *([LOGIN_WITHHELD] if engine.proxies.had_login else [])]

    async def has_image(self, image: str) -> bool:
        return await self._images.find(image) is not None

    async def load_image(self, archive: Path, progress: Progress) -> None:
        await self._images.load(archive, progress)

    def discard_image(self, build_context: Path) -> None:
        self._images.discard(build_context)

    async def close(self) -> None:
        await self._open.close()
        await self._images.remove_discarded()
        await in_thread(self._containers.close)

    async def _image(self, spec: SandboxSpec, progress: Progress) -> Image:
        if spec.image:
            return await self._images.pulled(spec.image, progress)
        if spec.build_context:
            return await self._images.built(
                spec.build_context, spec.build_options, spec.build_timeout_s, progress
            )
        raise InputError(
            "It has no image for Docker. Add environment/Dockerfile, or `docker_image` in task.toml; "
            "a portable task also runs with --sandbox bubblewrap."
        )


class DockerMachine:
    def __init__(self, container: Container, images: Images, image: Image, spec: SandboxSpec) -> None:
        self.paths = Paths(posixpath.normpath(posixpath.join(image.workdir, spec.workdir or ".")))
        self.image_digest = image.digest
        self.how_to_free_space = container.engine.how_to_free_space
        self._container = container
        self._engine = container.engine
        self._images = images
        self._image = image
        self._spec = spec
        self._entrypoint = image.entrypoint if spec.entrypoint is None else spec.entrypoint
        self._command = None if _only_idles(spec.command or ()) else spec.command
        if not self._command:
            self._entrypoint = without_idle_part(self._entrypoint)
        self._markers = Markers()
        self._first: tuple[Channel, asyncio.Task[None]] | None = None
        self._channels: list[TerminalChannel] = []
        self._answers = False
        """False while the image's entrypoint has not run our command, which it need never do."""
        self._heard = asyncio.Event()
        self._last_output = b""

    async def start(self, progress: Progress) -> None:
        try:
            channel = await self._container.create(self._config(), self._limits())
            self._first = channel, asyncio.create_task(self._listen(channel))
            await self._container.start()
        except EngineRefused as refusal:
            self._refuse_unknown_user(refusal.explanation)
            if mentions_full_disk(refusal.explanation):
                raise DiskFull(f"{refusal}. {self.how_to_free_space}") from None
            if refusal.status == 400 or "could not select device driver" in refusal.explanation:
                hint = " The image must have bash." if '"bash"' in refusal.explanation else ""
                if "bind source path" in refusal.explanation:
                    hint = " The engine must run on this machine, or share that folder with it."
                message = f"Docker cannot start {self._image.name}: {refusal.explanation}.{hint}"
                raise InputError(message) from None
            raise
        if self._entrypoint or self._command:
            await self._wait_for_entrypoint(progress)
            await self._wait_until_healthy(progress)

    def account(self, user: str | None) -> str:
        name = user or self._spec.user or self._image.user
        return "root" if name in ("", "0", "0:0", "root:root") else name

    async def connect(self, script: str, *, account: str, tty: bool, env: Mapping[str, str]) -> Channel:
        # Started in / because the agent may have removed its working directory.
        workdir = quote(self.paths.workdir)
        enter = f"{{ cd {workdir} || {{ command -p mkdir -p {workdir}; cd {workdir}; }}; }} 2>/dev/null"
        # With -p the image's BASH_ENV is not read by the shell that runs our jobs, only by their commands.
        bash = ["bash", "--norc"] if tty else ["bash", "--norc", "-p"]
        try:
            created = await self._engine.call(
                lambda api: api.exec_create(
                    self._container.name,
                    [*bash, "-c", f"{enter}; {script}"],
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

    @asynccontextmanager
    async def listening(self, serve: ProtocolFactory, progress: Progress) -> AsyncIterator[int]:
        python = await self._images.pulled(PYTHON_IMAGE, progress)
        async with listening_in(self._container, self._container.sibling(), python, serve) as port:
            yield port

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

    async def _wait_for_entrypoint(self, progress: Progress) -> None:
        """An entrypoint usually prepares something and then runs our command, but it need not do so."""
        if self._command or _ENDS_BY_IDLING.search(" ".join(self._entrypoint)):
            return
        progress("waiting for the image's entrypoint")
        with suppress(TimeoutError):
            await asyncio.wait_for(self._heard.wait(), _ENTRYPOINT_WAIT_S)

    async def _wait_until_healthy(self, progress: Progress) -> None:
        """As Harbor does, where the image or the compose file has a health check."""
        while True:
            await self.check()
            try:
                details = await self._engine.call(lambda api: api.inspect_container(self._container.name))
            except EngineRefused:
                await self.check()
                raise
            health = details["State"].get("Health") or {}
            if health.get("Status") == "unhealthy":
                said = one_line((health.get("Log") or [{}])[-1].get("Output", ""))[:300]
                raise Outage(f"The health check of {self._image.name} kept failing. {said}".strip())
            if health.get("Status") != "starting":
                return
            progress("waiting for the image's health check")
            await asyncio.sleep(_HEALTH_POLL_S)

    def _refuse_unknown_user(self, message: str) -> None:
        if found := re.search(r"unable to find ((?:user|group) [^\s:]+)", message):
            raise InputError(f"{self._image.name} has no {found[1]}. Correct `user` in task.toml.")

    def _config(self) -> dict[str, Any]:
        # As process 1 nothing inside can kill it, and it reaps orphans. It never forks, so no limit stops it.
        here = self._markers.printing("here")
        idle = ["bash", "-c", f"trap '' HUP INT QUIT TERM; {here}; while read -r _; do {here}; done"]
        spec = self._spec
        env = {**(self._engine.proxies.variables if spec.network else {}), **spec.env}
        return {
            "Image": self._image.id,
            **(
                {} if self._entrypoint == self._image.entrypoint else {"Entrypoint": self._entrypoint or [""]}
            ),
            "Cmd": self._command or idle,
            "User": spec.user,
            "Healthcheck": spec.healthcheck,
            "WorkingDir": self.paths.workdir,
            "Env": [f"{name}={value}" for name, value in env.items()],
        }

    def _limits(self) -> dict[str, Any]:
        spec = self._spec
        gpus = [{"Count": spec.gpus, "Capabilities": [["gpu"]]}] if spec.gpus else None
        # The engine refuses more CPUs than it has.
        cpus = min(spec.cpus or 0, self._engine.cpus) if self._engine.limits_cpu else 0
        # Swap is left to the engine's default, as in Harbor.
        amounts = {
            "NanoCpus": round(cpus * 1e9),
            "Memory": (spec.memory_mb or 0) << 20,
            "ShmSize": (spec.shared_memory_mb or 0) << 20,
        }
        return {
            **{name: amount for name, amount in amounts.items() if amount},
            "NetworkMode": "default" if spec.network else "none",
            "PidsLimit": MAX_PROCESSES,
            "Ulimits": [{"Name": "core", "Soft": 0, "Hard": -1}],
            "DeviceRequests": gpus,
            "Mounts": [
                {"Type": "bind", "Source": str(path), "Target": inside, "ReadOnly": True}
                for inside, path in spec.mounts.items()
            ],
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
                await asyncio.sleep(0.001 if len(data) > 4096 else 0)
        finally:
            self._heard.set()


def without_idle_part(entrypoint: tuple[str, ...]) -> tuple[str, ...]:
    """Drops a closing `/bin/bash`, `sh -c` or `python`, which would read our command as a script's name.

    A program that only waits, such as `sleep infinity`, would reject the command, and is dropped too.
    """
    if entrypoint and posixpath.basename(entrypoint[0]) in _IDLE_PROGRAMS:
        return ()
    for place in reversed(range(len(entrypoint))):
        if _SHELL_OR_INTERPRETER.fullmatch(posixpath.basename(entrypoint[place])):
            return without_idle_part(entrypoint[:place])
        if not entrypoint[place].startswith("-"):
            break
    return entrypoint


def _only_idles(command: tuple[str, ...]) -> bool:
    """Our own idle command does as well, and also ends the container when we die."""
    text = " ".join(command)
    return not without_idle_part(command) or bool(_ENDS_BY_IDLING.fullmatch(text.partition("sh -c ")[2]))
