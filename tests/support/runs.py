"""Runs the real engine, in this process or as the command."""

import asyncio
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path
from unittest import mock

import pytest

from rsitax_tui.core.spec import RunSpec
from rsitax_tui.engine.jobs import Job, Resume, Start
from rsitax_tui.engine.worker.hosting import hosting
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.reports.render import render
from tests.support import in_memory

COMMAND = [sys.executable, "-m", "rsitax_tui"]


async def carry_out(*orders, **limits):
    """Each run's file and how it ended."""
    async with hosting(Job(runs=orders, **limits), attended=False) as hosted:
        return await hosted.run()


async def start(folder, **spec):
    """A new run's file in `folder`, and how the run ended."""
    path = next(path for n in count(1) if not (path := folder / f"run-{n}.rsitax").exists())
    return path, (await carry_out(Start(spec=RunSpec(**spec), out=path)))[path.resolve()]


async def resume(path, **order):
    return (await carry_out(Resume(path=path, **order)))[path.resolve()]


async def simulate(folder, **spec):
    """The file of a run that finished: by default SRN on terminal-mini with the simulated backbone."""
    path, halt = await start(folder, **spec)
    assert halt.status == "finished", halt.reason
    return path


def report(path):
    return json.loads(render([open_run(path)], "json"))


def results(path):
    """A run's outcomes and decisions, which luck in timing and faults must not change."""
    run = open_run(path)
    return {
        "tasks": [(task["name"], task["solved"], task["turns"]) for task in report(path)["tasks"]],
        "states": [update["state"] for update in report(path)["updates"]],
        "decisions": [(d.artifact, d.verdict, d.reason) for update in run.updates for d in update.decisions],
    }


def slow_except(values, *quick):
    """Parameters of which only `quick` are in the default selection."""
    marks = [[] if value in quick else pytest.mark.slow for value in values]
    rows = [value if isinstance(value, tuple) else [value] for value in values]
    return [pytest.param(*row, marks=mark) for row, mark in zip(rows, marks, strict=True)]


def command(*arguments, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, stdin=subprocess.DEVNULL, **options
    )


def spawn(*arguments, **options):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*COMMAND, *map(str, arguments)], text=True, **streams | options)


class Forked:
    """The command in a process of its own, forked from one that has already imported litellm."""

    def __init__(self, folder, *arguments, returning=None):
        """`returning` names functions of the product, each with the value that it returns there."""
        processes = multiprocessing.get_context("forkserver")
        processes.set_forkserver_preload(["tests.support.preloaded"])
        self._log = Path(tempfile.mkdtemp(dir=folder), "output")
        given = (folder, list(map(str, arguments)), dict(os.environ), self._log, returning or {})
        self._process = processes.Process(target=_run_command, args=(*given, in_memory.is_in_use()))
        self._process.start()
        self.pid = self._process.pid

    @property
    def output(self):
        return self._log.read_text()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def poll(self):
        return self._process.exitcode

    def wait(self):
        self._process.join()
        return self.poll()


def _run_command(folder, arguments, environment, log, returning, uses_memory):
    from rsitax_tui.cli import main
    from rsitax_tui.core.secrets import known_secrets
    from rsitax_tui.engine import failures

    os.chdir(folder)
    os.environ.update(environment)
    known_secrets.cache_clear()
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    failures.FIRST_WAIT_S = 0.001
    if uses_memory:
        in_memory.use_memory(pytest.MonkeyPatch())
    for name, value in returning.items():
        mock.patch(name, return_value=value).start()
    sys.stdout = sys.stderr = log.open("a", buffering=1)
    sys.exit(main(arguments))


def wait_until(condition, patience_s=120):
    give_up = time.monotonic() + patience_s
    while not (result := condition()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.02)
    return result


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(state.strip()) and not state.strip().startswith("Z")


async def until(condition):
    async with asyncio.timeout(120):
        while not condition():
            await asyncio.sleep(0.02)
