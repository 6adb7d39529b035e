"""Opening, rewinding and reporting a run of the paper's size, and one of ten times that. Needs Linux.

python -m tests.benchmarks.opening [FOLDER]

The run files take minutes to write, so they are kept in FOLDER if one is given.
"""

import contextlib
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.loading import Follower
from tests.benchmarks.interface import Terminal, paper_sized
from tests.support.runs import COMMAND

REPEATS = 3
GOALS_S = {1: 1, 10: 3}


def cpu_s():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(work):
    began, cpu = time.perf_counter(), cpu_s()
    work()
    return time.perf_counter() - began, cpu_s() - cpu


def first_frame(path):
    with contextlib.closing(Terminal(path, path.parent)) as terminal:
        return terminal.opened_s, terminal.opened_cpu_s


def show(name, measure):
    waits, cpus = zip(*(measure() for _ in range(REPEATS)), strict=True)
    print(f"  {name:34} {median(waits) * 1000:8,.1f} ms ({median(cpus) * 1000:,.1f} ms of CPU)")


def measure(path, goal_s):
    follower = Follower(Journal(path))
    run = follower.run
    rollouts = sum(step.started.kind == "rollout" for step in run.steps.values())
    print(f"{rollouts:,} rollouts, {run.spend.total.calls:,} calls, {path.stat().st_size / 1e6:.0f} MB")

    def report(format):
        subprocess.run([*COMMAND, "report", path, "--format", format], check=True, stdout=subprocess.DEVNULL)

    show(f"`open` to first frame (goal {goal_s} s)", lambda: first_frame(path))
    show("of which reading the file", lambda: timed(lambda: Follower(Journal(path))))
    show("playhead to the last task", lambda: timed(lambda: follower.through(2 * len(run.tasks))))
    show("a poll that finds nothing", lambda: timed(follower.poll))
    show("`report --format json`", lambda: timed(lambda: report("json")))
    show("`report --format html`", lambda: timed(lambda: report("html")))


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1] if len(sys.argv) > 1 else scratch)
        for scale, goal_s in GOALS_S.items():
            measure(paper_sized(folder, scale), goal_s)


if __name__ == "__main__":
    main()
