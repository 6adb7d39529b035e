"""Time from Enter in the launcher to the first request: python -m tests.benchmarks.first_request [SECONDS]

The first round may have to build the tasks' images, which the median leaves out.
The launcher is open for SECONDS (5) first. It then races its three default methods on terminal-mini, through
litellm to a server on loopback, in Docker if there is an engine and otherwise in bubblewrap.
"""

import asyncio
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
from dataclasses import replace

from rsitax_tui.core.folders import settings_path
from rsitax_tui.engine.remote import steer
from rsitax_tui.journal.library import saved_runs
from rsitax_tui.journal.lock import is_live
from rsitax_tui.ui.launcher.remembering import demo_draft, remember
from tests.support.billing_server import BillingServer, Raw, Reply
from tests.support.runs import COMMAND, wait_until

ROUNDS = 5


def show_until(screen, condition, patience_s=120):
    """Takes in the app's output, so that it is never held up by a full terminal."""
    shown, give_up = b"", time.perf_counter() + patience_s
    while not condition(shown):
        assert time.perf_counter() < give_up, shown[-2000:]
        if select.select([screen], [], [], 0.005)[0]:
            shown += os.read(screen, 65536)


def one_round(open_s):
    arrivals = []

    def answer(request):
        if not request.body.get("messages"):
            return Raw(404, {})
        arrivals.append(time.perf_counter())
        return Reply(fault="quota")

    with BillingServer(answer) as server:
        remember(replace(demo_draft(), backbone="local"))
        settings_path().parent.mkdir()
        settings_path().write_text(
            f'[backbones.local]\nmodel = "openai/my-local"\napi_base = "{server.url}"\n'
            "price = { input = 0, output = 0 }"
        )
        environment = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
        environment |= {"TERM": "xterm-256color", "OLLAMA_API_BASE": server.url}
        screen, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 140, 0, 0))
        app = subprocess.Popen(COMMAND, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
        try:
            show_until(screen, lambda shown: b"Backbone" in shown)
            opened = time.perf_counter()
            show_until(screen, lambda _: time.perf_counter() > opened + open_s)
            pressed = time.perf_counter()
            os.write(screen, b"\r")
            show_until(screen, lambda _: arrivals)
            return arrivals[0] - pressed
        finally:
            app.kill()
            app.wait()
            os.close(screen)
            os.close(theirs)
            for run in saved_runs():
                asyncio.run(steer(run, "stop"))
            wait_until(lambda: not any(map(is_live, saved_runs())))


if __name__ == "__main__":
    seconds = []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as home:
            os.environ["RSITAX_HOME"] = home
            seconds.append(one_round(float(sys.argv[1]) if sys.argv[1:] else 5))
    print(
        f"Enter to the first request: median {statistics.median(seconds):.2f} s, at most {max(seconds):.2f} s"
    )
