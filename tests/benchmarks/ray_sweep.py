"""A sweep on two Ray nodes, one killed midway, against a local one: python -m tests.benchmarks.ray_sweep"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rsitax_tui.ledger.loading import open_run
from rsitax_tui.methods.registry import BUILT_IN
from tests.support.ray_cluster import ray_cluster
from tests.support.runs import results, spawn

GRID = f"""
streams = ["terminal-mini", "repo-mini"]
backbones = ["simulated"]
methods = {json.dumps(list(BUILT_IN))}
seeds = [0, 1, 2]
sandbox = "bubblewrap"
parallel = 6
"""
CELLS = 2 * len(BUILT_IN) * 3


def sweep(grid, out, *options, midway=lambda: None):
    began = time.perf_counter()
    process = spawn("sweep", grid, "--out", out, *options, stdout=subprocess.DEVNULL, stderr=None)
    while process.poll() is None and len(list(out.glob("*.rsitax"))) < CELLS // 2:
        time.sleep(1)
    midway()
    assert process.wait() == 0
    print(f"{out.name}: {time.perf_counter() - began:.0f} s", flush=True)
    return {path.name: open_run(path) for path in out.glob("*.rsitax")}


def main(limit=None):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["RSITAX_HOME"] = scratch
        grid = Path(scratch, "grid.toml")
        grid.write_text(GRID + (f"limit = {limit}" if limit else ""))
        local = sweep(grid, Path(scratch, "local"))
        with ray_cluster(cpus=4) as cluster:
            options = ("--ray-address", cluster.address)
            spread = sweep(grid, Path(scratch, "ray"), *options, midway=cluster.kill_second_node)
        assert len(local) == len(spread) == CELLS
        assert [name for name in local if results(local[name].path) != results(spread[name].path)] == []
        lost = [step for run in spread.values() for step in run.steps.values() if step.abandoned]
        repeated = sum(step.spend.tokens for step in lost)
        extra = sum(spread[name].spend.tokens - local[name].spend.tokens for name in local)
        print(f"{CELLS} cells agree. {len(lost)} rollouts died with the node, after {repeated:,} tokens.")
        assert extra == repeated > 0, extra


if __name__ == "__main__":
    main(*sys.argv[1:])
