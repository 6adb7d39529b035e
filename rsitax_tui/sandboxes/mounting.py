"""Shows some of this machine's files in every sandbox that a task starts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from rsitax_tui.sandboxes.protocol import Progress, Provider, Sandbox, SandboxSpec


@dataclass(frozen=True)
class WithMounts:
    """A Provider that adds to another's sandboxes, and leaves closing them to it."""

    provider: Provider
    mounts: Mapping[str, Path]

    @property
    def name(self) -> str:
        return self.provider.name

    async def start(self, spec: SandboxSpec, progress: Progress) -> Sandbox:
        return await self.provider.start(replace(spec, mounts=self.mounts), progress)

    async def has_gpus(self) -> bool:
        return await self.provider.has_gpus()

    async def departures(self) -> list[str]:
        return await self.provider.departures()

    async def has_image(self, image: str) -> bool:
        return await self.provider.has_image(image)

    async def load_image(self, archive: Path, progress: Progress) -> None:
        await self.provider.load_image(archive, progress)

    async def close(self) -> None:
        pass
