"""The engine's overhead, through litellm and in Docker: python -m tests.benchmarks.engine [PART...]"""

import asyncio
import contextlib
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

from rsitax_tui.backbones.litellm_setup import load_litellm
from tests.benchmarks.interface import LiveTerminal
from tests.support.billing_server import BillingServer
from tests.support.methods import METHODS
from tests.support.model import as_options, completing, job_of, served, turn_of, typing, write_stream
from tests.support.runs import command, wait_until


def timed(*arguments):
    began = time.perf_counter()
    ran = command(*arguments)
    assert ran.returncode == 0, ran.stderr
    return time.perf_counter() - began


def scripted(folder, tasks, turns, keystrokes, latency_s=0, **spec):
    """Each request, with the time at which it came."""
    arrivals = []

    def answer(request):
        arrivals.append((time.perf_counter(), request))
        turn = turn_of(request)
        return typing(keystrokes(turn), delay_s=latency_s) if turn <= turns else completing(delay_s=latency_s)

    with BillingServer(answer) as server:
        spec |= {"sandbox": "docker", "max_turns": 1000, "max_tokens": "none"}
        options = served(server, write_stream(folder, tasks), **spec)
        timed("run", *as_options(options))
    return arrivals


def milliseconds_between(times):
    return statistics.median(later - earlier for earlier, later in pairwise(times)) * 1000


def start_up(folder):
    print(f"--help: {statistics.median(timed('--help') for _ in range(9)):.3f} s")


def simulated(folder):
    for method in METHODS:
        for sandbox in ("bubblewrap", "docker"):
            seconds = timed("run", "--method", method, "--sandbox", sandbox)
            print(f"terminal-mini, {method}, {sandbox}: {seconds:.1f} s")


def short_turn(folder):
    arrivals = scripted(folder, 1, 30, lambda turn: f"echo {turn}\n")
    print(f"a turn with a short history: {milliseconds_between([at for at, _ in arrivals]):.1f} ms")


def long_turn(folder):
    def keystrokes(turn):
        """The timed turns have the trivial command of `short_turn`, so that only the history differs."""
        filler = f"seq {turn}0000 {turn}9999 | tr '\\n' ' ' | head -c 3600\n"
        return filler if turn < 100 else f"echo {turn}\n"

    arrivals = scripted(folder, 1, 130, keystrokes)
    request = arrivals[99][1]
    ours = milliseconds_between([at for at, _ in arrivals[99:130]])
    bare = asyncio.run(bare_litellm(request))
    print(f"turn 100, {len(request.text) / 1000:.0f} kB: {ours:.1f} ms; a bare litellm call: {bare:.1f} ms")


async def bare_litellm(request):
    litellm, times = load_litellm(), []
    with BillingServer(lambda request: completing()) as server:
        for _ in range(25):
            times.append(time.perf_counter())
            await litellm.acompletion(
                "openai/my-local", request.messages, tools=request.tools, api_base=server.url, api_key="none"
            )
    return milliseconds_between(times[5:])


def watch(folder):
    """Seconds from each key to its view, in an interface attached to the live run."""
    path = wait_until(lambda: next(folder.rglob("*.rsitax"), None))
    time.sleep(20)
    with contextlib.closing(LiveTerminal(path, folder)) as terminal:
        return [terminal.until(*step) for step in [("4", b"What the tax bought"), ("1", b"Trajectory")] * 10]


def many_at_once(folder, rollouts=32, turns=30, latency_s=2):
    with ThreadPoolExecutor() as pool:
        watching = pool.submit(watch, folder)
        arrivals = scripted(
            folder, rollouts, turns, lambda turn: f"echo {turn}\n", latency_s, parallel=rollouts
        )
    print(f"meanwhile a change of tab: median {statistics.median(watching.result()) * 1000:.0f} ms")
    times = [at for at, _ in arrivals]
    ideal_s = (turns + 1) * latency_s
    each = [[at for at, request in arrivals if job_of(request) == job] for job in range(1, rollouts + 1)]
    steady = statistics.mean(ideal_s / (own[-1] - own[0]) for own in each)
    print(
        f"{rollouts} rollouts at {latency_s} s a call: {steady:.1%} of the ideal rate once started, "
        f"{ideal_s / (times[-1] - times[0]):.1%} from the first request to the last"
    )


PARTS = {part.__name__: part for part in (start_up, simulated, short_turn, long_turn, many_at_once)}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["RSITAX_HOME"] = scratch
            PARTS[name](Path(scratch))
