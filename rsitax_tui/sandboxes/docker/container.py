"""Containers that end with their owner.

Each one's first process reads from a connection to us, and the engine removes the container when that
process ends, so even `kill -9` leaves nothing. What escapes that is found later by its owner's label.
"""

import asyncio
import secrets
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from docker.errors import APIError, NotFound

from rsitax_tui.core.errors import Outage
from rsitax_tui.sandboxes.docker.engine import Api, DockerEngine, FramedChannel
from rsitax_tui.sandboxes.owner import Owner, remove_orphans

OWNER_LABEL = "rsitax.owner"
_REMOVE_TIMEOUT_S = 60


class OwnedContainers:
    """One owner's containers on one engine."""

    def __init__(self) -> None:
        """Raises InputError unless an engine answers. Removes what dead owners left on it."""
        self.engine = DockerEngine()
        remove_orphans(self.engine.endpoint, self._remove_all_of)
        self.owner = Owner(self.engine.endpoint)

    def close(self) -> None:
        if self.owner.release.alive and self._remove_all_of(self.owner.name):
            self.owner.forget_engine()
        self.owner.release()

    def _remove_all_of(self, owner: str) -> bool:
        try:
            with self.engine.api(_REMOVE_TIMEOUT_S) as api:
                for container in api.containers(all=True, filters={"label": f"{OWNER_LABEL}={owner}"}):
                    _remove(api, container["Id"])
        except Outage:
            return False
        return True


class Container:
    def __init__(self, containers: OwnedContainers) -> None:
        self.name = f"rsitax-{secrets.token_hex(8)}"
        self.engine = containers.engine
        self._containers = containers
        self._creation: asyncio.Task[object] | None = None
        self._attached: FramedChannel | None = None

    async def create(self, config: Mapping[str, Any], host_config: Mapping[str, Any]) -> FramedChannel:
        """Takes the engine API's own fields, and returns the first process's streams. Follow with `start`."""
        whole = {
            "Hostname": "sandbox",
            **config,
            **dict.fromkeys(["OpenStdin", "StdinOnce", "AttachStdin", "AttachStdout", "AttachStderr"], True),
            "Labels": {OWNER_LABEL: self._containers.owner.name},
            "HostConfig": {**host_config, "AutoRemove": True, "LogConfig": {"Type": "none"}},
        }
        self._creation = asyncio.create_task(
            self.engine.call(lambda api: api.create_container_from_config(whole, self.name))
        )
        await asyncio.shield(self._creation)
        path = f"/containers/{self.name}/attach?stream=1&stdin=1&stdout=1&stderr=1"
        self._attached = FramedChannel(await self.engine.stream(path))
        return self._attached

    def sibling(self) -> "Container":
        return Container(self._containers)

    async def start(self) -> None:
        await self.engine.call(lambda api: api.start(self.name))

    async def remove(self) -> bool:
        """Never raises. False if the engine could not remove it, which leaves that to a later run."""
        if self._attached:
            self._attached.close()
        if self._creation:
            # A cancelled start may still be creating it.
            await asyncio.gather(self._creation, return_exceptions=True)
            try:
                await self.engine.call(lambda api: _remove(api, self.name), _REMOVE_TIMEOUT_S)
            except Outage:
                return False
        return True


def _remove(api: Api, container: str) -> None:
    with suppress(NotFound):
        try:
            api.remove_container(container, v=True, force=True)
        except APIError as error:
            if error.status_code != 409:
                raise
            # The engine is removing it already.
            api.wait(container, timeout=_REMOVE_TIMEOUT_S, condition="removed")
