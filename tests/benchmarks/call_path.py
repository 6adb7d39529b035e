"""The files that one model call crosses: python -m tests.benchmarks.call_path

A file counts if any of its code runs between two requests in the middle of a rollout, through litellm to a
server on loopback, with one command typed in the host sandbox. The harness's own process always adds two.
"""

import asyncio
import os
import sys
import tempfile
import threading
from pathlib import Path

import rsitax_tui
from tests.support.billing_server import BillingServer
from tests.support.model import completing, served, turn_of, typing, write_stream
from tests.support.runs import simulate, until
from tests.support.screens import using

PACKAGE = f"{Path(rsitax_tui.__file__).parent}/"
HARNESS_PROCESS = {"agent/kira.py", "agent/runtime.py"}
COUNTED_TURN = 4


async def files_crossed(folder, *, watched):
    files, counting, ready = set(), threading.Event(), threading.Event()

    def note(frame, event, _):
        if counting.is_set() and frame.f_code.co_filename.startswith(PACKAGE):
            files.add(frame.f_code.co_filename.removeprefix(PACKAGE))

    def answer(request):
        ready.wait()
        turn = turn_of(request)
        counting.set() if turn == COUNTED_TURN else counting.clear()
        # The delay lets the interface draw the turn before.
        return typing(f"echo {turn}\n", delay_s=3 * watched) if turn <= COUNTED_TURN + 1 else completing()

    threading.setprofile(note)
    sys.setprofile(note)
    with BillingServer(answer) as server:
        run = asyncio.create_task(simulate(folder, **served(server, write_stream(folder, 1))))
        if watched:
            await until((folder / "run-1.rsitax").exists)
            async with using(runs=[folder / "run-1.rsitax"]):
                ready.set()
                await run
        ready.set()
        await run
    return files


async def main():
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        os.environ["RSITAX_HOME"] = first
        worker = await files_crossed(Path(first), watched=False)
        interface = await files_crossed(Path(second), watched=True) - worker
    for name, files in {
        "worker": worker,
        "harness": HARNESS_PROCESS,
        "only the interface": interface,
    }.items():
        print(f"{name}: {len(files)}\n  {' '.join(sorted(files))}")
    print(f"in all: {len(worker | HARNESS_PROCESS | interface)}")


if __name__ == "__main__":
    asyncio.run(main())
