"""What a sandbox itself costs: `python -m tests.benchmarks.terminal [docker] [bubblewrap] [host]`."""

import asyncio
import resource
import sys
import time
from collections import defaultdict
from statistics import median

from rsitax_tui.sandboxes.providers import open_provider
from tests.sandboxes.support import LONG, quiet, task_spec

ROLLOUTS = 7
TURNS = 30
AT_ONCE = 32
FLOOD_MB = 200


async def measure(kind):
    provider = await open_provider(kind, simulated=True, portable=True)
    samples = defaultdict(list)

    async def timed(name, work):
        began = time.perf_counter()
        result = await work
        samples[name].append(time.perf_counter() - began)
        return result

    async def ready():
        sandbox = await provider.start(task_spec(), quiet)
        return sandbox, await sandbox.open_terminal()

    async def grade(sandbox):
        await sandbox.upload({"test.sh": b"echo 1 > reward.txt"}, sandbox.locate("/tests"))
        await sandbox.run(f"bash {sandbox.locate('/tests/test.sh')}", timeout_s=LONG)
        assert await sandbox.download("reward.txt", 10) == b"1\n"

    for _ in range(ROLLOUTS):
        sandbox, terminal = await timed("start, to the first prompt", ready())
        for _ in range(TURNS):
            assert (await timed("turn with `echo`", terminal.send("echo hi\n", LONG))).idle
        await timed("upload, verify, download", grade(sandbox))
        await timed("close", sandbox.close())
    (_, terminal), before = await ready(), peak_mb()
    flood = f"yes {'x' * 79} | head -c {FLOOD_MB}000000\n"
    assert (await timed(f"{FLOOD_MB} MB of output", terminal.send(flood, 10 * LONG))).idle
    growth = peak_mb() - before
    await timed(f"start {AT_ONCE} at once", asyncio.gather(*(ready() for _ in range(AT_ONCE))))
    await provider.close()

    print(f"{kind} (medians)")
    for name, seconds in samples.items():
        print(f"  {name:<28}{median(seconds) * 1000:>10,.1f} ms")
    print(f"  {'memory added by that output':<28}{growth:>10,.1f} MB")


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


if __name__ == "__main__":
    for name in sys.argv[1:] or ["docker", "bubblewrap", "host"]:
        asyncio.run(measure(name))
