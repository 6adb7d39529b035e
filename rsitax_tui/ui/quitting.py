"""Quitting: what becomes of live runs, and how to find them again."""

import asyncio
import contextlib
import shlex
from collections.abc import Sequence
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted, percent
from rsitax_tui.core.folders import runs_folder
from rsitax_tui.core.text import one_line
from rsitax_tui.engine.exits import exit_status
from rsitax_tui.engine.remote import steer
from rsitax_tui.journal.library import shared_reference
from rsitax_tui.journal.lock import is_live
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ledger.run import Run
from rsitax_tui.ui.base import BaseApp, in_background
from rsitax_tui.ui.dialogs import ChoiceDialog, Dialog
from rsitax_tui.ui.labels import name_of, status_of

_STOP_PATIENCE_S = 30
_MOST_LISTED = 12


def ask_to_quit(app: BaseApp) -> None:
    live = [path for path in app.opened if is_live(path)]
    if not live:
        app.exit()
        return

    def answered(answer: str | None) -> None:
        if answer == "leave":
            app.exit()
        elif answer == "stop":
            in_background(app, _stop_and_exit, app, live)

    them, are = ("it", "is") if len(live) == 1 else ("them", "are")
    options = {
        "leave": f"Leave {them} running, and attach again later",
        "stop": f"Stop {them}, and resume later without paying twice",
    }
    app.push_screen(
        ChoiceDialog("Quit", f"{counted(len(live), 'run')} {are} still going.", options), answered
    )


async def _stop_and_exit(app: BaseApp, paths: Sequence[Path]) -> None:
    waiting = Dialog[None]("Stopping", "Waiting for the calls under way, so that their tokens are counted.")
    app.push_screen(waiting, lambda _: app.exit())
    await asyncio.gather(*(steer(path, "stop") for path in paths))
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_STOP_PATIENCE_S):
            while any(map(is_live, paths)):
                await asyncio.sleep(0.1)
    app.exit()


def print_exit_summary(started: Sequence[Path], opened: Sequence[Path]) -> int:
    """Prints the runs that were started or are still live, and returns the exit status of the former."""
    paths = [path for path in opened if path in started or is_live(path)]
    if not paths:
        return 0
    runs = []
    for path in paths:
        # It may have been deleted since.
        with contextlib.suppress(InputError):
            runs.append(open_run(path))
    for line in _summary_lines(runs):
        print(line)
    return exit_status(run for run in runs if run.path in started)


def _summary_lines(runs: Sequence[Run]) -> list[str]:
    lines = []
    unfinished = [run for run in runs if not run.active and run.status != "finished"]
    race = shared_reference([run.path for run in runs])
    for run in runs[-_MOST_LISTED:]:
        facts = [status_of(run).plain, f"{run.solved}/{run.scored} solved", f"tax {percent(run.tax_rate)}"]
        lines.append(f"{name_of(run)}{' (SIMULATED)' if run.simulated else ''}: {', '.join(facts)}")
        lines.append(f"  {one_line(str(run.path))}")
        if run in unfinished and not race:
            lines.append(f"  Resume: rsitax-tui resume {reference(run.path)}")
    if len(runs) > _MOST_LISTED:
        lines.append(f"And {len(runs) - _MOST_LISTED} more.")
    if race and unfinished:
        lines.append(f"Resume: rsitax-tui resume {shlex.quote(one_line(race))}")
    if runs:
        live = [run for run in runs if run.active]
        paths = [run.path for run in live or runs]
        folders = dict.fromkeys(path.parent for path in paths)
        words = " ".join(map(reference, folders if len(paths) > _MOST_LISTED else paths))
        words = shlex.quote(one_line(race)) if race else words
        lines.append(f"{'Attach' if live else 'Open'}: rsitax-tui open {words}")
    return lines


def reference(path: Path) -> str:
    """How a command names this run."""
    return shlex.quote(one_line(path.stem if path.parent == runs_folder() else str(path)))
