"""A sweep on two Ray nodes, one killed midway, against a local one.

python -m tests.benchmarks.ray_sweep [TASKS_PER_CELL]
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from rsitax_tui.ledger.loading import open_run
from tests.support.billing_server import BillingServer
from tests.support.methods import METHODS
from tests.support.model import is_agent, simulating, turn_of
from tests.support.ray_cluster import ray_cluster
from tests.support.runs import results, spawn, wait_until

SEATS, NODE_CPUS = 6, 4
CELLS = 2 * len(METHODS) * 3
GRID = f"""
streams = ["terminal-mini", "repo-mini"]
backbones = ["openai/my-local"]
methods = {json.dumps(list(METHODS))}
seeds = [0, 1, 2]
sandbox = "bubblewrap"
parallel = {SEATS}
max_tokens = "none"
"""


def sweep(folder, limit, cluster=None):
    """The runs by name. The model is the simulated one, behind a server that keeps a bill."""
    held, go_on = [], threading.Event()

    def answer(request):
        midway = cluster and len(list(folder.glob("*-lock"))) <= CELLS // 2
        if midway and is_agent(request) and turn_of(request) > 1 and not go_on.is_set():
            held.append(request)
            go_on.wait()
        return simulating(request)

    with BillingServer(answer) as server:
        grid = folder.with_suffix(".toml")
        grid.write_text(f'{GRID}limit = {limit}\napi_base = "{server.url}"')
        options = ["--ray-address", cluster.address] if cluster else []
        process = spawn("sweep", grid, "--out", folder, *options, stdout=subprocess.DEVNULL, stderr=None)
        if cluster:
            # More rollouts than one node holds are under way, so the second node has some.
            wait_until(lambda: len(held) > NODE_CPUS or process.poll() is not None, patience_s=3600)
            cluster.kill_second_node()
            go_on.set()
        assert process.wait() == 0
    runs = {path.name: open_run(path) for path in folder.glob("*.rsitax")}
    assert (len(runs), sum(run.spend.tokens for run in runs.values())) == (CELLS, server.billed())
    return runs


def main(limit="16"):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["RSITAX_HOME"] = scratch
        with ray_cluster(cpus=NODE_CPUS) as cluster:
            spread = sweep(Path(scratch, "ray"), limit, cluster)
        local = sweep(Path(scratch, "local"), limit)
        assert [name for name in local if results(local[name].path) != results(spread[name].path)] == []
        lost = [step for run in spread.values() for step in run.steps.values() if step.abandoned]
        repeated = sum(step.spend.tokens for step in lost)
        print(f"{CELLS} cells agree. {len(lost)} rollouts died with the node, after {repeated:,} tokens.")
        extra = sum(spread[name].spend.tokens - local[name].spend.tokens for name in local)
        assert extra == repeated > 0, extra


if __name__ == "__main__":
    main(*sys.argv[1:])
