"""The chaos test at length: python -m tests.benchmarks.chaos [KILLS] [SANDBOX] [FIRST_SEED]"""

import os
import sys
import tempfile
from collections import Counter
from dataclasses import asdict
from itertools import cycle
from pathlib import Path

from tests.support.chaos import survive
from tests.support.methods import METHODS

KILLS_PER_RUN = 15


def main(kills="200", sandbox="bubblewrap", first_seed="0"):
    totals = Counter()
    for seed, method in enumerate(cycle(METHODS), start=int(first_seed)):
        if not (left := min(int(kills) - totals["kills"], KILLS_PER_RUN)):
            break
        with tempfile.TemporaryDirectory() as folder:
            os.environ["RSITAX_HOME"] = folder
            survived = survive(Path(folder), method, seed, left, sandbox=sandbox, limit=5, parallel=3)
        print(f"seed {seed}, {method}: {survived}", flush=True)
        totals.update(asdict(survived), runs=1)
    print("Every run equalled an undisturbed one:", dict(totals))


if __name__ == "__main__":
    main(*sys.argv[1:])
