"""`sweep`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from rsitax_tui.cli.options import (
    Commands,
    add_allow_changes,
    add_command,
    add_limits,
    add_options,
    add_trust,
    order_from,
)
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import typed_path

if TYPE_CHECKING:
    from rsitax_tui.engine.jobs import Job


def register(commands: Commands) -> None:
    sweep = add_command(commands, "sweep", "run a grid under one budget, or finish what it lacks", _sweep)
    sweep.add_argument("file", metavar="FILE.toml", type=Path, help="streams, backbones, methods and seeds")
    sweep.add_argument("--out", metavar="DIR", type=Path, help="the folder for one run file per cell")
    sweep.add_argument(
        "--dry-run", action="store_true", help="list and check the cells, and say what they would cost"
    )
    add_options(sweep, "ray_address")
    add_allow_changes(sweep)
    add_trust(sweep)
    add_limits(sweep)


def _sweep(args: argparse.Namespace) -> int:
    from rsitax_tui.cli.carry import carry_out
    from rsitax_tui.core.figures import counted
    from rsitax_tui.core.text import one_line
    from rsitax_tui.engine.setup.sweep import SweepLimits, place_cells, read_grid, sweep_job

    if not (args.out or args.dry_run):
        raise InputError("Say where the runs go with --out DIR, or list the cells with --dry-run.")
    grid = read_grid(typed_path(args.file), order_from(args, SweepLimits))
    cells = place_cells(grid, typed_path(args.out) if args.out else None, allow_changes=args.allow_changes)
    job = sweep_job(cells, grid.whole, allow_changes=args.allow_changes, trust=args.trust)
    if not args.dry_run:
        return carry_out(job, headless=args.headless, pace=None)
    from rsitax_tui.cli.dry_run import dry_run

    for cell in cells:
        print(f"{cell.status:<11} {one_line(cell.path.name)}")
    print()
    try:
        return dry_run(job if args.out else _without_folder(job))
    finally:
        print(f"{counted(len(cells), 'cell')}, {sum(cell.status != 'finished' for cell in cells)} to run")


def _without_folder(job: "Job") -> "Job":
    """With no --out there is no folder to check."""
    orders = tuple(order.model_copy(update={"out": None}) for order in job.runs)
    return job.model_copy(update={"runs": orders, "folder": None})
