"""A Ray cluster of two nodes that stays on loopback.

    with ray_cluster() as cluster:
        ...  # run with --ray-address cluster.address
        cluster.kill_second_node()

The nodes are children of one process, which ends them when its input closes.
"""

import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

NODE_MEMORY_MB = 65_536

_ON_LOOPBACK = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Otherwise Ray swaps 127.0.0.1 for the machine's outward address.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32),
}
# Ray reads these once, on import, and any test may be the first to import it.
os.environ.update(_ON_LOOPBACK)


class Cluster:
    def __init__(self, keeper):
        self._keeper = keeper
        self.address = self._answer()

    def kill_second_node(self):
        print("kill", file=self._keeper.stdin, flush=True)
        self._answer()

    def _answer(self):
        for line in self._keeper.stdout:
            if line.startswith("done "):
                return line.split()[1]
        raise RuntimeError("The Ray cluster ended.")


@contextmanager
def ray_cluster(cpus=4):
    """Each node has `cpus` CPUs, whatever the machine has."""
    # Not under pytest's folder, since the paths of Ray's sockets must be short.
    folder = Path(tempfile.mkdtemp(prefix="ray", dir="/tmp"))
    # Without this file the head asks cloud metadata addresses where it runs, even with usage stats off.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    keeper = subprocess.Popen(
        [sys.executable, "-P", __file__, str(cpus)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env={**os.environ, "HOME": str(folder), "RAY_TMPDIR": str(folder)},
        start_new_session=True,
    )
    try:
        yield Cluster(keeper)
    finally:
        if ray := sys.modules.get("ray"):
            ray.shutdown()
        keeper.communicate()
        _end_session(keeper.pid)
        shutil.rmtree(folder, ignore_errors=True)


def _end_session(leader):
    """A node's helper processes notice its death only after a while."""
    listed = subprocess.run(["ps", "-A", "-o", "pid="], capture_output=True, check=True).stdout
    for pid in map(int, listed.split()):
        with suppress(OSError):
            if os.getsid(pid) == leader:
                os.kill(pid, signal.SIGKILL)


def _add_node(nodes, settings):
    """Ray gives a node a fixed 30 s to start, which a busy machine can miss."""
    try:
        return nodes.add_node(**settings)
    except Exception as error:
        if "timed out during startup" not in str(error):
            raise
        return nodes.add_node(**settings)


def _keep(cpus):
    from ray.cluster_utils import Cluster as Nodes

    size = {"num_cpus": cpus, "num_gpus": 0, "memory": NODE_MEMORY_MB << 20, "object_store_memory": 200 << 20}
    head = {
        "include_dashboard": False,
        "no_monitor": True,
        "_system_config": {
            "enable_worker_prestart": False,
            "health_check_initial_delay_ms": 0,
            "health_check_period_ms": 1000,
            "health_check_failure_threshold": 3,
        },
    }
    nodes = Nodes()
    try:
        _add_node(nodes, {**size, **head})
        second = _add_node(nodes, size)
        print("done", nodes.address, flush=True)
        for _ in sys.stdin:
            second.kill_all_processes(check_alive=False, allow_graceful=False, wait=True)
            print("done killing", flush=True)
    finally:
        for node in nodes.list_all_nodes()[::-1]:
            node.kill_all_processes(check_alive=False, allow_graceful=False, wait=True)


if __name__ == "__main__":
    _keep(int(sys.argv[1]))
