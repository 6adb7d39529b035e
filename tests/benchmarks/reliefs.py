"""What `--relief` saves on the simulated backbone: python -m tests.benchmarks.reliefs"""

import asyncio
import os
import tempfile
from pathlib import Path

from rsitax_tui.ledger.loading import open_run
from tests.support.runs import simulate

SEEDS = range(3)
METHODS = ("reasoning-bank", "evoskill", "meta-harness", "rrsi")


async def totals(folder, **spec):
    runs = [open_run(await simulate(folder, seed=seed, **spec)) for seed in SEEDS]
    tax, task = (sum(getattr(run.spend, part).tokens for run in runs) for part in ("tax", "task"))
    solved = f"{sum(run.solved for run in runs)}/{sum(run.done for run in runs)}"
    return tax, f"tax {tax:,} ({tax / task:.1%}), solved {solved}"


async def main(folder):
    print(f"SIMULATED: terminal-mini, summed over seeds {list(SEEDS)}")
    for method in METHODS:
        (before, published), (after, relieved) = [
            await totals(folder, method=method, relief=relief) for relief in (False, True)
        ]
        print(f"{method}: {published}; with --relief {relieved}; saves {1 - after / before:.1%}", flush=True)
    print("thrift:", (await totals(folder, method="thrift"))[1])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["RSITAX_HOME"] = scratch
        asyncio.run(main(Path(scratch)))
