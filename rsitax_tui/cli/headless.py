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
from rsitax_tui.journal.library import shared_reference
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.reports.render import render

_NAMED_RUNS = 6


def run_in_foreground(job: Job) -> int:
    # Standard output is the table's alone, whatever a library or a user's method prints.
    with contextlib.redirect_stdout(sys.stderr):
        paths, halts = run_loop(_host(job))
    if saved := [path for path in paths if path.exists()]:
        with contextlib.suppress(OSError):
            print(render(list(map(open_run, saved)), "table"), end="", flush=True)
    _say_what_next(saved, halts, is_sweep=job.folder is not None)
    return BAD_INPUT if any(halt.bad_input for halt in halts.values()) else exit_status(halts.values())


async def _host(job: Job) -> tuple[list[Path], dict[Path, Halt]]:
    async with hosting(job, attended=False) as hosted:
        if hosted.default_budget:
            say(hosted.default_budget)
        async with show_progress([run.path for run in hosted.runners]):
            return hosted.paths, await hosted.run()


def _say_what_next(saved: Sequence[Path], halts: Mapping[Path, Halt], *, is_sweep: bool) -> None:
    for reason in dict.fromkeys(halt.reason for halt in halts.values() if halt.reason):
        say(f"rsitax-tui: {reason}")
    unfinished = [path for path in saved if path in halts and halts[path].status != "finished"]
    more = (
        " with a higher --max-tokens or --max-usd" if any(h.cause == "budget" for h in halts.values()) else ""
    )
    together = None if is_sweep else shared_reference(saved)
    if len(saved) > _NAMED_RUNS:
        say(f"Saved in {saved[0].parent}.")
    else:
        for path in saved:
            if together or is_sweep or path not in unfinished:
                _say_where_it_is(path, was_run=path in halts)
    if is_sweep and unfinished:
        say(f"To finish the rest, run the same command again{more}.")
    elif together and not unfinished:
        say(f"See the race again: rsitax-tui report {shlex.quote(together)}")
    else:
        for reference in [together] if together else map(str, unfinished):
            say(f"Go on{more}: rsitax-tui resume {shlex.quote(reference)}")


def _say_where_it_is(path: Path, *, was_run: bool) -> None:
    say(f"{'Saved' if was_run else 'Already finished'}: {path}")
    if errors := sum(bool(task.outcome and task.outcome.error) for task in open_run(path).tasks):
        again = f"rsitax-tui resume {shlex.quote(str(path))} --redo-errors"
        say(f"{counted(errors, 'task')} ended in an error. To try again: {again}")
