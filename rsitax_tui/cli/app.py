"""The commands that only open the interface: the launcher and `open`."""

import argparse
import sys

from rsitax_tui.core.errors import InputError
from rsitax_tui.journal.library import find_runs
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ui.main import show


def launcher(args: argparse.Namespace) -> int:
    _require_terminal("rsitax-tui run --headless")
    return show()


def open_runs(args: argparse.Namespace) -> int:
    runs = [Journal(path).path for path in find_runs(args.runs)]
    _require_terminal("rsitax-tui report RUN")
    return show(runs=runs)


def _require_terminal(instead: str) -> None:
    if not sys.stdout.isatty():
        raise InputError(f"The interface needs a terminal. In a script, use: {instead}")
