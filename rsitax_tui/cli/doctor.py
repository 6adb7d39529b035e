"""`doctor`."""

import argparse

from rsitax_tui.cli.options import Commands, add_command


def register(commands: Commands) -> None:
    add_command(commands, "doctor", "say what works on this machine, and how to fix the rest", _doctor)


def _doctor(args: argparse.Namespace) -> int:
    from rsitax_tui.cli.checkup import checks
    from rsitax_tui.core.secrets import redact
    from rsitax_tui.core.text import one_line
    from rsitax_tui.engine.exits import FAILED, FINISHED

    status = FINISHED
    for check in checks():
        verdict = "ok" if check.works else "FAIL" if check.essential else "no"
        print(f"{verdict:<5}{one_line(check.subject):<22} {one_line(redact(check.finding))}", flush=True)
        if check.essential and not check.works:
            status = FAILED
    return status
