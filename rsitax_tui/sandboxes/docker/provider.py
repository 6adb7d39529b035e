"""Starts sandboxes in containers."""

from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.sandboxes.docker.container import Container, Fleet
from rsitax_tui.sandboxes.docker.images import Image, Images
from rsitax_tui.sandboxes.docker.machine import DockerMachine
from rsitax_tui.sandboxes.protocol import LOG_FOLDERS, Progress, SandboxSpec
from rsitax_tui.sandboxes.sandbox import OpenSandboxes, ShellSandbox
from rsitax_tui.sandboxes.threads import in_thread

_MAKE_LOG_FOLDERS = "command -p mkdir -p {0} && command -p chmod 777 {0}".format(" ".join(LOG_FOLDERS))


class DockerProvider:
    name = "docker"

    def __init__(self) -> None:
        """Raises InputError unless an engine answers."""
        self._fleet = Fleet()
        self._images = Images(self._fleet)
        self._open = OpenSandboxes()

    async def start(self, spec: SandboxSpec, progress: Progress) -> ShellSandbox:
        image = await self._image(spec, progress)
        machine = DockerMachine(Container(self._fleet), image, spec)
        async with self._open.starting(machine) as sandbox:
            await machine.start()
            sandbox.set_up(_MAKE_LOG_FOLDERS)
        return sandbox

    async def has_gpus(self) -> bool:
        return self._fleet.engine.has_gpus

    async def has_image(self, image: str) -> bool:
        return await self._images.find(image) is not None

    async def load_image(self, archive: Path, progress: Progress) -> None:
        await self._images.load(archive, progress)

    async def close(self) -> None:
        await self._open.close()
        await in_thread(self._fleet.close)

    async def _image(self, spec: SandboxSpec, progress: Progress) -> Image:
        if spec.image:
            return await self._images.pulled(spec.image, progress)
        if spec.build_context:
            return await self._images.built(spec.build_context, spec.build_timeout_s, progress)
        raise InputError(
            "It has no image for Docker. Add environment/Dockerfile, or `docker_image` in task.toml; "
            "a portable task also runs with --sandbox bubblewrap."
        )
