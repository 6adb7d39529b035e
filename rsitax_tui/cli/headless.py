"""The engine in the foreground: progress on standard error, the final table on standard output."""

import contextlib
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from rsitax_tui.cli.messages import say
from rsitax_tui.cli.progress import show_progress
from rsitax_tui.core.figures import counted
from rsitax_tui.engine.control import Halt
from rsitax_tui.engine.exits import BAD_INPUT, exit_status
from rsitax_tui.engine.jobs import Job
from rsitax_tui.engine.worker.hosting import hosting
from rsitax_tui.engine.worker.process import run_loop
from rsitax_tui.ledger.loading import open_run

_NAMED_RUNS = 6


def run_in_foreground(job: Job) -> int:
    # Standard output is the table's alone, whatever a library or a user's method prints.
    with contextlib.redirect_stdout(sys.stderr):
        paths, halts = run_loop(_host(job))
    if saved := [path for path in paths if path.exists()]:
        from rsitax_tui.reports.render import render

        with contextlib.suppress(OSError):
            print(render(list(map(open_run, saved)), "table"), end="", flush=True)
    _say_what_next(saved, halts)
    return BAD_INPUT if any(halt.bad_input for halt in halts.values()) else exit_status(halts.values())


async def _host(job: Job) -> tuple[list[Path], dict[Path, Halt]]:
    async with hosting(job, attended=False) as hosted, show_progress([run.path for run in hosted.runners]):
        return hosted.paths, await hosted.run()


def _say_what_next(saved: Sequence[Path], halts: Mapping[Path, Halt]) -> None:
    for reason in dict.fromkeys(halt.reason for halt in halts.values() if halt.reason):
        say(f"rsitax-tui: {reason}")
    unfinished = [path for path in saved if path in halts and halts[path].status != "finished"]
    if len(saved) > _NAMED_RUNS:
        again = " Run the same command again to finish the rest." if unfinished else ""
        say(f"Saved in {saved[0].parent}.{again}")
        return
    for path in saved:
        if path in unfinished:
            more = " with a higher --max-tokens or --max-usd" if halts[path].cause == "budget" else ""
            say(f"Go on{more}: rsitax-tui resume {shlex.quote(str(path))}")
        else:
            say(f"{'Saved' if path in halts else 'Already finished'}: {path}")
            if errors := sum(bool(task.outcome and task.outcome.error) for task in open_run(path).tasks):
                again = f"rsitax-tui resume {shlex.quote(str(path))} --redo-errors"
                say(f"{counted(errors, 'task')} ended in an error. To try again: {again}")
