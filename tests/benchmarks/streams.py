"""Listing and loading streams, and the time that a task's start and verifier take in each sandbox."""

import asyncio
import statistics
import tempfile
import time
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.sandboxes.providers import open_provider
from rsitax_tui.streams.catalog import list_streams
from rsitax_tui.streams.checking import started
from rsitax_tui.streams.swe.testlogs import read_statuses
from tests.streams.support import load, quiet, write_task

ROUNDS = 10


def timed(label, work):
    began = time.perf_counter()
    work()
    print(f"{label}: {(time.perf_counter() - began) * 1000:,.0f} ms")


async def start_and_grade(task, sandbox_name):
    provider = await open_provider(sandbox_name, simulated=True, portable=True)
    starts, grades = [], []
    try:
        for _ in range(ROUNDS):
            began = time.perf_counter()
            async with started(task, provider, quiet) as sandbox:
                await sandbox.open_terminal()
                ready = time.perf_counter()
                assert (await task.grade(sandbox, provider, quiet)).reward == 0
                starts.append(ready - began)
                grades.append(time.perf_counter() - ready)
    finally:
        await provider.close()
    start_ms, grade_ms = (statistics.median(times) * 1000 for times in (starts, grades))
    print(f"{sandbox_name}: start {start_ms:,.0f} ms, verifier {grade_ms:,.0f} ms (medians of {ROUNDS})")


def main():
    timed("list the bundled streams", list_streams)
    log = "".join(f"=== RUN   Test{n}\n--- PASS: Test{n} (0.00s)\n" for n in range(200_000))
    timed("read 200,000 test results", lambda: read_statuses(log))
    with tempfile.TemporaryDirectory() as folder:
        for number in range(1000):
            write_task(Path(folder) / str(number))
        timed("load and digest 1,000 tasks", lambda: [task.digest for task in load(folder).tasks])
        for sandbox_name in ("host", "bubblewrap", "docker"):
            try:
                asyncio.run(start_and_grade(load(folder, limit=1).tasks[0], sandbox_name))
            except InputError as error:
                print(f"{sandbox_name}: {error}")


if __name__ == "__main__":
    main()
