"""The commands that only open the interface: the launcher, `open` and `demo`."""

import argparse
import sys

from rsitax_tui.cli.options import RUN_HELP, Commands, add_command
from rsitax_tui.core.errors import InputError


def register(commands: Commands) -> None:
    add_command(commands, "demo", "race three methods on the simulated backbone", _demo).add_argument(
        "--headless", action="store_true", help="no interface, and at full speed"
    )
    opening = add_command(commands, "open", "inspect a run, live or saved, or compare several", _open)
    opening.add_argument("runs", nargs="+", metavar="RUN", help=f"{RUN_HELP}; or a folder of runs")


def launcher(args: argparse.Namespace) -> int:
    _require_terminal("rsitax-tui run --headless")
    from rsitax_tui.ui.main import show

    return show()


def _demo(args: argparse.Namespace) -> int:
    from rsitax_tui.cli.carry import carry_out
    from rsitax_tui.engine.jobs import demo_job

    return carry_out(demo_job(), headless=args.headless)


def _open(args: argparse.Namespace) -> int:
    from rsitax_tui.journal.library import find_runs
    from rsitax_tui.journal.reader import Journal

    runs = [Journal(path).path for path in find_runs(args.runs)]
    _require_terminal("rsitax-tui report RUN")
    from rsitax_tui.ui.main import show

    return show(runs=runs)


def _require_terminal(instead: str) -> None:
    if not sys.stdout.isatty():
        raise InputError(f"The interface needs a terminal. In a script, use: {instead}")
