"""Python in a container with no rights and nothing to write to: the jail, and an outside agent's relay."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.sandboxes.docker.container import Container, OwnedContainers
from rsitax_tui.sandboxes.docker.engine import STDERR, Connection, FramedChannel
from rsitax_tui.sandboxes.docker.images import Image, Images
from rsitax_tui.sandboxes.job_shell import KILLED
from rsitax_tui.sandboxes.program import JAILED_ARGUMENTS, MAX_LINE_BYTES, MEMORY_MB, JailedProcess
from rsitax_tui.sandboxes.protocol import PYTHON_IMAGE
from rsitax_tui.sandboxes.threads import in_thread

_CONFINED = {
    "IpcMode": "none",
    "ReadonlyRootfs": True,
    "CapDrop": ["ALL"],
    "SecurityOpt": ["no-new-privileges"],
    "PidsLimit": 32,
}


class ContainerJail:
    name = "docker"

    def __init__(self, containers: OwnedContainers, image: Image) -> None:
        self._containers = containers
        self._image = image

    @classmethod
    async def open(cls, *, may_pull: bool) -> "ContainerJail":
        containers = await in_thread(OwnedContainers)
        images = Images(containers)
        getting = images.pulled(PYTHON_IMAGE, lambda line: None) if may_pull else images.find(PYTHON_IMAGE)
        if not (image := await getting):
            raise InputError(f"Docker does not have {PYTHON_IMAGE}.")
        return cls(containers, image)

    async def spawn(self, source: str) -> JailedProcess:
        container = Container(self._containers)
        limits = {"Memory": MEMORY_MB << 20, "MemorySwap": MEMORY_MB << 20}
        if container.engine.limits_cpu:
            limits["NanoCpus"] = 10**9
        process = await ContainerProcess.start(container, self._image, JAILED_ARGUMENTS, "none", limits)
        process.load(source)
        return process


class _FlowControl(asyncio.ReadTransport):
    """Lets a reader that is full hold back whoever feeds it."""

    def __init__(self) -> None:
        self.open = asyncio.Event()
        self.open.set()

    def pause_reading(self) -> None:
        self.open.clear()

    def resume_reading(self) -> None:
        self.open.set()


class ContainerProcess(JailedProcess):
    def __init__(self, container: Container, channel: FramedChannel, ending: Connection) -> None:
        super().__init__(channel.input, asyncio.StreamReader(MAX_LINE_BYTES))
        self._killed = asyncio.Event()
        self.output_ended = False
        self._life = asyncio.create_task(self._live(container, channel, ending))

    @classmethod
    async def start(
        cls,
        container: Container,
        python: Image,
        arguments: Sequence[str],
        network: str,
        limits: Mapping[str, int],
    ) -> "ContainerProcess":
        """`network` and `limits` are in the form of Docker's API."""
        config = {"Image": python.id, "Entrypoint": ["python3", *arguments], "User": "65534:65534"}
        if network.startswith("container:"):
            # The engine refuses a name of its own to a container that shares a network.
            config["Hostname"] = ""
        try:
            channel = await container.create(config, {**limits, **_CONFINED, "NetworkMode": network})
            await container.start()
            # The program waits for its input, so its exit code is not missed.
            ending = await container.engine.stream(f"/containers/{container.name}/wait")
        except BaseException:
            await container.remove()
            raise
        return cls(container, channel, ending)

    async def wait(self) -> int:
        return await asyncio.shield(self._life)

    def kill(self) -> None:
        self._killed.set()

    async def _live(self, container: Container, channel: FramedChannel, ending: Connection) -> int:
        running = asyncio.create_task(self._run(channel, ending[0]))
        killed = asyncio.create_task(self._killed.wait())
        try:
            await asyncio.wait([running, killed], return_when=asyncio.FIRST_COMPLETED)
            code = running.result() if running.done() else KILLED
        finally:
            running.cancel()
            killed.cancel()
            self.stdout.feed_eof()
            ending[1].close()
            removed = await container.remove()
        # Without this, the loss of the engine would look like a crash of the program.
        if code is None or (self.output_ended and not removed):
            raise Outage(f"The Docker engine at {container.engine.endpoint} was lost while it ran the agent.")
        return code

    async def _run(self, channel: FramedChannel, ending: asyncio.StreamReader) -> int | None:
        flow = _FlowControl()
        self.stdout.set_transport(flow)
        while (frame := await channel.read_frame())[1]:
            (self._keep_stderr if frame[0] == STDERR else self.stdout.feed_data)(frame[1])
            await flow.open.wait()
            await asyncio.sleep(0)
        self.output_ended = True
        self.stdout.feed_eof()
        with suppress(OSError):
            while line := await ending.readline():
                if code := re.search(rb'"StatusCode":(\d+)', line):
                    return int(code[1])
        return None
