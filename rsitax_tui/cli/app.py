"""The commands that only open the interface: the launcher, `open` and `demo`."""

import argparse
import sys
import textwrap

from rsitax_tui.cli.options import RUN_HELP, Commands, add_command
from rsitax_tui.core.errors import InputError

_LINE = 80


def register(commands: Commands) -> None:
    demo = add_command(commands, "demo", "race the paper's six methods on the simulated backbone", _demo)
    demo.add_argument(
        "--recorded", action="store_true", help="replay a real model's recorded race instead; needs no key"
    )
    demo.add_argument("--headless", action="store_true", help="no interface: print only the final table")
    opening = add_command(commands, "open", "inspect a run, live or saved, or compare several", _open)
    opening.add_argument("runs", nargs="+", metavar="RUN", help=f"{RUN_HELP}; or a folder of runs")


def launcher(args: argparse.Namespace) -> int:
    _require_terminal("rsitax-tui run --headless")
    from rsitax_tui.ui.main import show

    return show()


def _demo(args: argparse.Namespace) -> int:
    if args.recorded:
        return _recorded_demo(headless=args.headless or not sys.stdout.isatty())
    from rsitax_tui.cli.carry import carry_out
    from rsitax_tui.engine.jobs import demo_job

    return carry_out(demo_job(), headless=args.headless)


def _recorded_demo(*, headless: bool) -> int:
    from rsitax_tui.core.folders import recorded_runs

    if not (paths := recorded_runs()):
        raise InputError("This copy of rsitax-tui has no recordings. For a simulated race: rsitax-tui demo")
    if not headless:
        from rsitax_tui.ui.main import show

        return show(runs=paths, replay=True)
    from rsitax_tui.cli.messages import say
    from rsitax_tui.ledger.loading import open_run
    from rsitax_tui.reports.render import render
    from rsitax_tui.reports.story import as_sentence, story_of

    runs = [open_run(path) for path in paths]
    say(f"A recording of a real model, {runs[0].backbone}. Nothing is run, and nothing is spent.")
    print(render(runs, "table"), end="")
    if sentence := as_sentence(story_of(runs)):
        print(f"\n{textwrap.fill(sentence, _LINE, break_on_hyphens=False)}")
    return 0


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
