"""Joins a cluster, and reserves room on it."""

import logging
import os
import socket
import threading
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.core.text import one_line
from rsitax_tui.sandboxes.protocol import SandboxSpec

_PROBE_TIMEOUT_S = 10
_joining = threading.Lock()
_joined: list[str] = []


@dataclass(frozen=True)
class NodeInfo:
    id: str
    host: str
    resources: dict[str, float]


def join(address: str) -> None:
    """A process stays in the one cluster that it has joined."""
    with _joining:
        if ray.is_initialized():
            if _joined != [address]:
                raise InputError(f"One worker can use only one Ray cluster, so it cannot also use {address}.")
            return
        if address != "auto":
            _probe(address)
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        # Even without `log_to_driver`, Ray prints pages on a lost node to where the report goes.
        ray._private.worker._worker_logs_enabled = False
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, RuntimeError, ValueError, RayError) as error:
            raise InputError(
                f"Could not join the Ray cluster at {address}: {one_line(str(error))[:400]} "
                "It must run the same versions of Ray and Python as this machine."
            ) from None
        _joined[:] = [address]


def members() -> list[NodeInfo]:
    """The live nodes that take work."""
    try:
        nodes = ray.nodes()
    except (RayError, OSError) as error:
        raise Outage(f"The Ray cluster does not answer: {one_line(str(error))[:200]}") from None
    return [
        NodeInfo(node["NodeID"], node["NodeManagerHostname"], node["Resources"])
        for node in nodes
        if node["Alive"] and node["Resources"].get("CPU")
    ]


def share_for(spec: SandboxSpec, nodes: list[NodeInfo]) -> dict[str, float]:
    if not nodes:
        raise Outage("The Ray cluster has no live node with CPUs.")
    needs = {"memory": float((spec.memory_mb or 0) << 20), "GPU": float(spec.gpus)}
    fitting = [node for node in nodes if all(node.resources.get(kind, 0) >= needs[kind] for kind in needs)]
    if not fitting:
        gpus = f" and {spec.gpus} GPU" if spec.gpus else ""
        raise InputError(f"No Ray node has {spec.memory_mb or 0:,} MB of memory{gpus}. Add a larger one.")
    # As on one machine, a task gets what there is when it asks for more CPUs.
    cpus = min(max(spec.cpus or 1, 0.01), max(node.resources["CPU"] for node in fitting))
    return {"CPU": cpus, **{kind: amount for kind, amount in needs.items() if amount}}


class Reservation:
    """Ray also gives it back when this process dies."""

    def __init__(self, share: dict[str, float]) -> None:
        self._group = ray.util.placement_group([share])
        inside = PlacementGroupSchedulingStrategy(self._group)
        self.node_id: Any = _node_id.options(scheduling_strategy=inside).remote()
        """To be awaited, once some node has room."""

    def release(self) -> None:
        ray.util.remove_placement_group(self._group)


def _probe(address: str) -> None:
    """Ray itself tries a dead address for minutes."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError("it needs a host and a port")
        socket.create_connection((parts.hostname, parts.port), _PROBE_TIMEOUT_S).close()
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Ray cluster answers at {address} ({error}). "
            "Give the HOST:PORT that `ray start --head` printed."
        ) from None


# A lambda travels by value, so it also runs on a node that lacks this package.
_node_id = ray.remote(num_cpus=0)(lambda: ray.get_runtime_context().get_node_id())
