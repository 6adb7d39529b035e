"""Starts each sandbox on a node that has room for it."""

import asyncio
import secrets
from dataclasses import replace
from pathlib import Path
from typing import cast

from ray.exceptions import RayError

from rsitax_tui import __version__
from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.core.spec import SandboxChoice
from rsitax_tui.sandboxes.archive import ArchiveEntry, folder_entries
from rsitax_tui.sandboxes.protocol import Progress, Sandbox, SandboxSpec
from rsitax_tui.sandboxes.ray import placement
from rsitax_tui.sandboxes.ray.placement import NodeInfo, Reservation
from rsitax_tui.sandboxes.ray.remote import RemoteNode, RemoteSandbox
from rsitax_tui.sandboxes.threads import SharedWork, in_thread

_PATIENCE_S = 2
_CHUNK_BYTES = 16 << 20


class RayProvider:
    def __init__(self, choice: SandboxChoice, *, simulated: bool, portable: bool) -> None:
        self._choice = choice
        self._needs = simulated, portable
        self._nodes: dict[str, RemoteNode] = {}
        self._opening: SharedWork[RemoteNode] = SharedWork()
        self._loading: SharedWork[None] = SharedWork()
        self._open: dict[str, RemoteSandbox] = {}

    @property
    def name(self) -> str:
        return self._choice

    async def join(self, address: str) -> None:
        """Raises InputError unless every node works. The first settles what `auto` means for all."""
        await in_thread(lambda: placement.join(address))
        try:
            if not (members := await in_thread(placement.members)):
                raise InputError(f"The Ray cluster at {address} has no node with CPUs. Start one.")
            if self._choice == "auto":
                await self._node(members[0])
            await self._all_nodes()
        except BaseException as error:
            await self.close()
            if isinstance(error, Outage):
                raise InputError(f"{error} Each node needs rsitax-tui {__version__} installed.") from None
            raise

    async def start(self, spec: SandboxSpec, progress: Progress) -> Sandbox:
        files = await in_thread(lambda: self._files_of(spec))
        reservation = Reservation(placement.share_for(spec, await in_thread(placement.members)))
        try:
            node = await self._node(await self._placed(reservation, spec, progress))
        except BaseException:
            reservation.release()
            raise
        key = secrets.token_hex(8)

        def forget() -> None:
            del self._open[key]
            reservation.release()

        self._open[key] = sandbox = RemoteSandbox(node, key, forget)
        try:
            portable_spec = replace(spec, env=dict(spec.env), build_context=None, portable_files=None)
            await sandbox.start(portable_spec, files, progress)
        except BaseException:
            await sandbox.close()
            raise
        return sandbox

    async def has_gpus(self) -> bool:
        with_gpus = [member for member in await in_thread(placement.members) if member.resources.get("GPU")]
        return any([await (await self._node(member)).call("ask", "has_gpus") for member in with_gpus])

    async def departures(self) -> list[str]:
        by_node = [await node.call("ask", "departures") for node in await self._all_nodes()]
        return sorted({sentence for sentences in by_node for sentence in sentences})

    async def has_image(self, image: str) -> bool:
        return all([await node.call("ask", "has_image", image) for node in await self._all_nodes()])

    def discard_image(self, build_context: Path) -> None:
        """The nodes keep their images."""

    async def load_image(self, archive: Path, progress: Progress) -> None:
        async def load(tell: Progress) -> None:
            for node in await self._all_nodes():
                await _send_image(archive, node, tell)

        await self._loading.join(archive, load, progress)

    async def close(self) -> None:
        await asyncio.gather(*(sandbox.close() for sandbox in list(self._open.values())))
        nodes, self._nodes = self._nodes, {}
        await asyncio.gather(*(node.close() for node in nodes.values()))

    def _files_of(self, spec: SandboxSpec) -> list[ArchiveEntry] | None:
        folder = spec.portable_files if self.name != "docker" else None if spec.image else spec.build_context
        try:
            return (
                [entry.loaded() for entry in folder_entries(folder)] if folder and folder.is_dir() else None
            )
        except OSError as error:
            raise InputError(f"Cannot read the task's environment: {error}") from None

    async def _placed(self, reservation: Reservation, spec: SandboxSpec, progress: Progress) -> NodeInfo:
        node_id = asyncio.ensure_future(reservation.node_id)
        try:
            while not (await asyncio.wait([node_id], timeout=_PATIENCE_S))[0]:
                # Raises if the last node that was large enough has gone meanwhile.
                placement.share_for(spec, await in_thread(placement.members))
                progress("waiting for a Ray node with room")
            for member in await in_thread(placement.members):
                if member.id == node_id.result():
                    return member
        except RayError:
            pass
        finally:
            node_id.cancel()
        raise Outage("The Ray node that was to hold the sandbox was lost.")

    async def _all_nodes(self) -> list[RemoteNode]:
        members = await in_thread(placement.members)
        nodes = await asyncio.gather(*map(self._node, members), return_exceptions=True)
        for node in nodes:
            if isinstance(node, BaseException):
                raise node
        return cast(list[RemoteNode], nodes)

    async def _node(self, member: NodeInfo) -> RemoteNode:
        if (known := self._nodes.get(member.id)) and not known.lost:
            return known
        return await self._opening.join(member.id, lambda _: self._open_node(member), lambda line: None)

    async def _open_node(self, member: NodeInfo) -> RemoteNode:
        node = RemoteNode(member.id, member.host)
        try:
            version, kind = await node.call("open", self._choice, *self._needs)
            if version != __version__:
                raise InputError(f"It has rsitax-tui {version}. Install {__version__} there.")
        except BaseException as error:
            await node.close()
            if isinstance(error, InputError):
                raise InputError(f"On the Ray node {member.host}: {error}") from None
            raise
        self._choice, self._nodes[member.id] = kind, node
        return node


async def _send_image(archive: Path, node: RemoteNode, progress: Progress) -> None:
    key = secrets.token_hex(8)
    try:
        with archive.open("rb") as source:
            while chunk := await in_thread(lambda: source.read(_CHUNK_BYTES)):
                progress(f"sending {archive.name} to {node.host}: {source.tell() / 1e6:,.0f} MB")
                await node.call("receive", key, chunk)
        await node.call("begin_load", key)
        await node.result_of(key, progress)
    finally:
        await node.call_ignoring_loss("discard", key)
