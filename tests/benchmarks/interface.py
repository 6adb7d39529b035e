"""The interface in a real terminal: opening, key presses, memory, and an idle live view. Needs Linux.

python -m tests.benchmarks.interface [FOLDER [PART...]]

The parts are `1` and `10` (a run of the paper's size, and ten times that), `lists` and `idle`. The run files
take minutes to write, so they are kept in FOLDER if one is given. Each figure comes on the clock and in
processor time, which a busy machine disturbs far less.
"""

import contextlib
import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import tempfile
import termios
import time
from functools import partial
from pathlib import Path
from statistics import median

from rsitax_tui.core.folders import recorded_runs
from rsitax_tui.ledger.loading import open_run
from tests.support.journals import write_paper_sized
from tests.support.runs import COMMAND
from tests.ui.run.stories import skills_under_way

COLUMNS, ROWS = 140, 40
QUIET_S = 0.4
IDLE_S = 20
KEYS = {
    "Live: playhead": "hhhh[[[]]ll",
    "Live: scroll": "kkkkjj",
    "Tasks: move": "2kkkkkkjj",
    "State: move": "3[[[[]]",
    "Tax: playhead": "4hh[[]]",
    "Change of tab": "12341234",
}
LIST_KEYS = {
    "Compare: move": "jjkkjk",
    "Compare: chart": "ccccc",
    "Compare: replay": "Rplllllllhhh",
    "Change of screen": "5n656n56n",
    "Launcher: move": "jjjkkk",
}


class Terminal:
    def __init__(self, run, home):
        """`run` is a run file, or a folder of them."""
        self.screen, child = pty.openpty()
        fcntl.ioctl(child, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))
        environment = {**os.environ, "TERM": "xterm-256color", "RSITAX_HOME": str(home)}
        began = time.perf_counter()
        self.process = subprocess.Popen(
            [*COMMAND, "open", str(run)], stdin=child, stdout=child, stderr=child, env=environment
        )
        os.close(child)
        seen = b""
        while b"100%" not in seen:
            seen += os.read(self.screen, 65536)
        self.opened_s, self.opened_cpu_s = time.perf_counter() - began, self.cpu_s
        self.settle(2)

    @property
    def cpu_s(self):
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9

    @property
    def peak_mb(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    def settle(self, quiet_s):
        """When the last of the output came."""
        last = time.perf_counter()
        while select.select([self.screen], [], [], quiet_s)[0]:
            os.read(self.screen, 65536)
            last = time.perf_counter()
        return last

    def press(self, key):
        """Seconds until the screen is painted, and seconds of processor time."""
        began, cpu = time.perf_counter(), self.cpu_s
        os.write(self.screen, key.encode())
        select.select([self.screen], [], [], 5)
        return self.settle(QUIET_S) - began, self.cpu_s - cpu

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.screen)


def paper_sized(folder, scale):
    """Each in a folder of its own, or one would be read as the other's baseline."""
    path = folder / str(scale) / "paper.rsitax"
    path.parent.mkdir(parents=True, exist_ok=True)
    return path if path.exists() else write_paper_sized(path, scale)


def time_keys(terminal, groups):
    def figures(seconds):
        return f"median {median(seconds) * 1000:3.0f} ms, worst {max(seconds) * 1000:4.0f} ms"

    for name, keys in groups.items():
        waits, cpus = zip(*map(terminal.press, keys), strict=True)
        print(f"  {name:22} {figures(waits)}    CPU: {figures(cpus)}")


def lists(folder):
    print(f"The {len(recorded_runs())} recorded runs")
    with contextlib.closing(Terminal(recorded_runs()[0].parent, folder)) as terminal:
        time_keys(terminal, LIST_KEYS)


def saved(folder, scale):
    run = open_run(path := paper_sized(folder, scale))
    rollouts = sum(step.started.kind == "rollout" for step in run.steps.values())
    print(f"{rollouts:,} rollouts, {run.spend.total.calls:,} calls")
    with contextlib.closing(Terminal(path, folder)) as terminal:
        print(f"  launch to first frame  {terminal.opened_s:.2f} s ({terminal.opened_cpu_s:.2f} s of CPU)")
        time_keys(terminal, KEYS)
        print(f"  peak memory            {terminal.peak_mb:.0f} MB")


def idle(folder):
    with (
        tempfile.TemporaryDirectory() as scratch,
        skills_under_way(Path(scratch) / "live.rsitax") as story,
        contextlib.closing(LiveTerminal(story.path, folder)) as terminal,
    ):
        began, cpu = time.perf_counter(), terminal.cpu_s
        terminal.settle(IDLE_S)
        share = (terminal.cpu_s - cpu) / (time.perf_counter() - began)
    print(f"A live run that waits for its model: {share:.1%} of a core")


class LiveTerminal(Terminal):
    def until(self, key, words):
        """Seconds from the key to these words."""
        self.settle(1)
        began, seen = time.perf_counter(), b""
        os.write(self.screen, key.encode())
        while words not in seen:
            seen += os.read(self.screen, 65536)
        return time.perf_counter() - began

    def settle(self, quiet_s):
        """Its clock ticks, so it is never quiet: this takes in output for that long."""
        until = time.perf_counter() + quiet_s
        while (left := until - time.perf_counter()) > 0:
            if select.select([self.screen], [], [], left)[0]:
                os.read(self.screen, 65536)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1] if len(sys.argv) > 1 else scratch)
        parts = {"1": partial(saved, scale=1), "lists": lists, "idle": idle, "10": partial(saved, scale=10)}
        for part in sys.argv[2:] or parts:
            parts[part](folder)


if __name__ == "__main__":
    main()
