"""Opens what a spec names: its stream, method, models and sandboxes. The runs of one job share them."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from rsitax_tui.agent.outside.builds import Builds, find_builds
from rsitax_tui.agent.outside.catalog import NEEDS_KEY
from rsitax_tui.agent.outside.installed import InstalledAgent
from rsitax_tui.agent.outside.names import source_of
from rsitax_tui.backbones.catalog import describe_backbone
from rsitax_tui.backbones.opening import open_backbone, open_embedder, preload
from rsitax_tui.core.chat import BackboneInfo
from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.core.settings import load_settings
from rsitax_tui.core.spec import KIRA, SIMULATED, RunSpec
from rsitax_tui.core.state import HARNESS_FILE, State
from rsitax_tui.engine.failures import Backoff
from rsitax_tui.engine.gateway.calls import ModelClient
from rsitax_tui.engine.loop.sandbox_pool import SandboxPool
from rsitax_tui.engine.setup.given import runs_harness
from rsitax_tui.journal.events import ModelSlot
from rsitax_tui.methods.registry import FoundMethod
from rsitax_tui.sandboxes.jail import open_jail
from rsitax_tui.sandboxes.protocol import Progress, Provider
from rsitax_tui.sandboxes.providers import platforms_of
from rsitax_tui.sandboxes.threads import in_thread
from rsitax_tui.streams.loading import fit_to_provider, load_stream
from rsitax_tui.streams.protocol import Stream
from rsitax_tui.streams.sandboxing import provider_for

T = TypeVar("T")


@dataclass(frozen=True)
class RunResources:
    stream: Stream
    method: FoundMethod
    clients: Mapping[ModelSlot, ModelClient]
    provider: Provider
    pool: SandboxPool
    agent: InstalledAgent | None
    """None for our own."""

    @property
    def models(self) -> dict[ModelSlot, BackboneInfo]:
        """Leaves out `update` where it is the agent's own model."""
        clients = self.clients.items()
        return {
            slot: line.model.info
            for slot, line in clients
            if slot == "agent" or line is not self.clients["agent"]
        }


class ResourceCache:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._settings = load_settings()
        self._opened: dict[Hashable, Any] = {}
        self._providers: list[Provider] = []
        self._pools: list[SandboxPool] = []
        self._loading: dict[str, asyncio.Task[None]] = {}

    async def resources(
        self,
        spec: RunSpec,
        method: FoundMethod,
        state: State,
        *,
        is_new: bool,
        began_with: tuple[str, ...] = (),
        agent_digest: str = "",
    ) -> RunResources:
        """Raises InputError. What is quick to check comes first, so that a slip is reported at once.

        `agent_digest` names the copy of an outside agent with which the run began.
        """
        builds = await self._builds(spec)
        stream = await self._stream(spec, began_with)
        names = (spec.backbone, spec.update_backbone or spec.backbone)
        for name in set(names) - self._loading.keys():
            self._loading[name] = asyncio.create_task(in_thread(partial(preload, name)))
        harmless = all(name.strip().lower() == SIMULATED for name in names) and HARNESS_FILE not in state
        # Whatever its model says, an outside agent is a program that we did not write.
        harmless = harmless and not builds
        try:
            provider = await self._provider(spec, stream, harmless)
            stream = await self._once(
                (id(stream), id(provider)), lambda: fit_to_provider(stream, spec, provider)
            )
            agent = await self._agent(builds, stream, provider, agent_digest) if builds else None
            # Other sandboxes start at once, and on a cluster a waiting one would hold a node's room.
            works_ahead = provider.name == "docker" and not spec.ray_address
            pool = SandboxPool(provider, agent.mounts if agent else {}, works_ahead=works_ahead)
            if is_new and not self._pools:
                pool.prepare(stream.tasks[0])  # It starts while litellm is being imported.
            self._pools.append(pool)
            clients = await self._clients(spec, stream, method)
            if runs_harness(method, state) and not (harmless or agent):
                await self._once("jail", lambda: open_jail(required=True))
        except Outage as outage:
            raise InputError(str(outage)) from None
        return RunResources(stream, method, clients, provider, pool, agent)

    async def until_loaded(self) -> None:
        await asyncio.gather(*self._loading.values())

    async def close(self) -> None:
        for loading in self._loading.values():
            loading.cancel()
        await asyncio.gather(*self._loading.values(), return_exceptions=True)
        await asyncio.gather(*(pool.close() for pool in self._pools))
        await asyncio.gather(*(provider.close() for provider in self._providers))

    async def _builds(self, spec: RunSpec) -> Builds | None:
        if (source := source_of(spec.agent)) == KIRA:
            return None
        if spec.ray_address:
            raise InputError(
                "An outside agent cannot run on a Ray cluster, whose machines have neither your copy of it "
                "nor a way to the endpoint. Leave out --ray-address."
            )
        if not (model := describe_backbone(spec.backbone, self._settings, spec.api_base)).ready:
            raise InputError(f"{model.name} needs a key: {model.needs}. {NEEDS_KEY}")
        return await self._once(("agent", source), lambda: in_thread(partial(find_builds, source)))

    async def _agent(self, builds: Builds, stream: Stream, provider: Provider, digest: str) -> InstalledAgent:
        def choose() -> InstalledAgent:
            expected = platforms_of(provider.name, (task.environment for task in stream.tasks))
            return builds.choose(provider.name, expected, digest)

        key = (id(builds), id(stream), id(provider), digest)
        agent: InstalledAgent = await self._once(key, lambda: in_thread(choose))
        if provider.name != "host":
            _refuse_mounted_stream(agent, stream)
        return agent

    async def _stream(self, spec: RunSpec, began_with: tuple[str, ...]) -> Stream:
        async def load() -> Stream:
            self._progress(f"Reading {spec.stream}")
            return load_stream(spec, began_with=began_with)

        chosen = (spec.stream, spec.chain, spec.shuffle, spec.limit, spec.skip_unsupported, spec.allow_env)
        order = spec.seed if spec.until_decided else None
        return await self._once(("stream", *chosen, order, began_with), load)

    async def _provider(self, spec: RunSpec, stream: Stream, harmless: bool) -> Provider:
        portable = all(task.portable for task in stream.tasks)

        async def connect() -> Provider:
            self._progress("Looking for a sandbox")
            self._providers.append(await provider_for(stream, spec, scripted=harmless))
            return self._providers[-1]

        # A stream must not get the host because another one was given it.
        scripts = stream.source if harmless else None
        return await self._once(("provider", spec.sandbox, scripts, portable, spec.ray_address), connect)

    async def _clients(
        self, spec: RunSpec, stream: Stream, method: FoundMethod
    ) -> dict[ModelSlot, ModelClient]:
        agent = await self._client(spec.backbone, spec, stream)
        update = await self._client(spec.update_backbone or spec.backbone, spec, stream)
        clients: dict[ModelSlot, ModelClient] = {"agent": agent, "update": update}
        if method.cls.embeds:
            embedder = await open_embedder(
                spec.embedding_model, update.model.info, api_base=spec.api_base, settings=self._settings
            )
            if embedder:
                clients["embedding"] = ModelClient(embedder, Backoff(self._settings.retry_attempts))
        return clients

    async def _client(self, name: str, spec: RunSpec, stream: Stream) -> ModelClient:
        async def connect() -> ModelClient:
            self._progress(f"Loading {name}")
            backbone = await open_backbone(
                name,
                api_base=spec.api_base,
                tool_protocol=spec.tool_protocol,
                settings=self._settings,
                scripts={task.name: task.simulation_script for task in stream.tasks},
            )
            return ModelClient(backbone, Backoff(self._settings.retry_attempts))

        # A real model is one line for every stream, so that all its callers back off together.
        scripts = id(stream) if name.strip().lower() == SIMULATED else None
        return await self._once(("line", name, spec.api_base, spec.tool_protocol, scripts), connect)

    async def _once(self, key: Hashable, make: Callable[[], Awaitable[T]]) -> T:
        if key not in self._opened:
            self._opened[key] = await make()
        opened: T = self._opened[key]
        return opened


def _refuse_mounted_stream(agent: InstalledAgent, stream: Stream) -> None:
    for path in agent.mounts.values():
        if Path(stream.source).is_relative_to(path):
            raise InputError(
                f"{agent.name} mounts {path}, which holds the stream, so the model could read its tests "
                "and solutions. Keep the agent in a folder of its own."
            )
