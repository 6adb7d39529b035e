"""`export`."""

import argparse

from rsitax_tui.cli.messages import say
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted
from rsitax_tui.journal.library import find_run
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.reports.exports import export_atif, export_files, export_state, find_state, require_empty


def export(args: argparse.Namespace) -> int:
    if args.at and not (args.state or args.files):
        raise InputError("--at chooses which state to write. Add --state DIR or --files DIR.")
    if not (args.atif or args.state or args.files):
        raise InputError("Say what to export: --atif DIR, --state DIR or --files DIR.")
    for flag, other in (("--atif", args.atif), ("--files", args.files)):
        if other and args.state and other.resolve().is_relative_to(args.state.resolve()):
            raise InputError(f"A state's folder holds nothing else. Give {flag} a folder outside it.")
    run = open_run(find_run(args.run))
    name, state = find_state(run, args.at)
    for folder in filter(None, (args.atif, args.state)):
        require_empty(folder)
    if args.atif:
        trajectories = counted(export_atif(run, args.atif), "trajectory", "trajectories")
        say(f"Wrote {trajectories} to {args.atif}.")
    if args.state:
        say(f"Wrote state {name} ({counted(export_state(run, state, args.state), 'file')}) to {args.state}.")
    if args.files:
        exported = export_files(run, state, args.files)
        say("\n  ".join([f"Wrote state {name} to {args.files}, ready to commit:", *sorted(exported.files)]))
        for remark in exported.remarks:
            say(remark)
    return 0
