"""Time from launch to the launcher's first frame, against an empty Textual app's, in a real terminal.

python -m tests.benchmarks.first_frame [ROUNDS]
"""

import fcntl
import os
import pty
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path

ROUNDS = 9
EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("Painted")
Empty().run()
"""


def cpu_seconds(pid):
    """Steadier than the clock on a busy machine. Linux only."""
    try:
        return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9
    except OSError:
        return float("nan")


def time_until_shown(arguments, words, home):
    """Seconds on the clock and on the main thread's CPU until `words` reach the terminal."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 140, 0, 0))
    environment = {**os.environ, "RSITAX_HOME": home, "TERM": "xterm-256color"}
    began, shown = time.perf_counter(), b""
    app = subprocess.Popen(
        [sys.executable, *arguments], stdin=theirs, stdout=theirs, stderr=theirs, env=environment
    )
    try:
        while words not in shown:
            assert select.select([ours], [], [], 120)[0], shown
            shown += os.read(ours, 65536)
        return time.perf_counter() - began, cpu_seconds(app.pid)
    finally:
        app.kill()
        app.wait()
        os.close(ours)
        os.close(theirs)
        time.sleep(1)  # The launcher's spare worker ends by itself, and must not slow the next launch.


def main():
    count = int(sys.argv[1]) if sys.argv[1:] else ROUNDS
    with tempfile.TemporaryDirectory() as bare, tempfile.TemporaryDirectory() as configured:
        Path(configured, "settings").mkdir()
        Path(configured, "settings", "settings.toml").write_text('theme = "light"\n')
        cases = {
            "empty Textual app": (["-c", EMPTY_APP], b"Painted", bare),
            "launcher, first frame": (["-m", "rsitax_tui"], b"Backbone", bare),
            "the same, with a settings file": (["-m", "rsitax_tui"], b"Backbone", configured),
        }
        rounds = [{name: time_until_shown(*case) for name, case in cases.items()} for _ in range(count)]
    medians = {name: [statistics.median(r[name][kind] for r in rounds) for kind in (0, 1)] for name in cases}
    empty_clock, empty_cpu = medians["empty Textual app"]
    for name, (clock, cpu) in medians.items():
        print(
            f"{name:32}{clock:6.2f} s {clock / empty_clock:5.2f}x"
            f"    main thread {cpu:5.2f} s {cpu / empty_cpu:5.2f}x"
        )


if __name__ == "__main__":
    main()
