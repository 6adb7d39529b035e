"""`run`, `resume` and `fork`."""

import argparse
from typing import get_args

from rsitax_tui.cli.options import (
    RUN_HELP,
    Commands,
    add_allow_changes,
    add_command,
    add_headless,
    add_limits,
    add_options,
    add_trust,
    options_in,
    order_from,
)
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.method_names import BUILT_IN
from rsitax_tui.core.options import Group

_OUT_HELP = "where the run file goes (default: the data folder); never overwritten"


def register(commands: Commands) -> None:
    run = add_command(commands, "run", "start a run and show it live", _run)
    run.epilog = f"Built-in methods: {', '.join(BUILT_IN)}. `methods list` gives their parameters."
    for group in get_args(Group):
        add_options(
            run if group == "run" else run.add_argument_group(group), *options_in(group), new_run=True
        )
    run.add_argument(
        "--ablate", action="store_true", help="race your files against copies without one skill or section"
    )
    run.add_argument("--out", metavar="FILE", help=_OUT_HELP)
    run.add_argument(
        "--dry-run", action="store_true", help="check everything and say what it would cost, but run nothing"
    )
    add_headless(run)

    resume = add_command(commands, "resume", "go on with a stopped, failed or killed run or race", _resume)
    resume.add_argument("run", metavar="RUN", help=f"{RUN_HELP}; or a race's name, or a folder of runs")
    resume.add_argument(
        "--redo-errors",
        action="store_true",
        help="run tasks that ended in an error again, also in a finished run",
    )
    _add_addresses(resume)
    add_allow_changes(resume)
    add_trust(resume)
    add_limits(resume)

    fork = add_command(commands, "fork", "start a new run that shares another's first tasks", _fork)
    fork.add_argument("run", metavar="RUN", help=RUN_HELP)
    fork.add_argument("--after", metavar="N", required=True, help="the last task that is shared")
    fork.add_argument("--out", metavar="FILE", help=_OUT_HELP)
    _add_addresses(fork)
    add_allow_changes(fork)
    add_trust(fork)
    add_options(fork, "name")
    differs = fork.add_argument_group("what differs from there on")
    add_options(differs, "parameters", "state", "freeze", "relief", "max_tax")
    add_limits(fork)


def _add_addresses(command: argparse.ArgumentParser) -> None:
    moved = command.add_argument_group("if these have moved since the run began")
    add_options(moved, "api_base", "ray_address")
    moved.description = "Give --ray-address '' to go on without the cluster."


def _run(args: argparse.Namespace) -> int:
    from rsitax_tui.cli.carry import carry_out
    from rsitax_tui.cli.race import own_stream, race_of
    from rsitax_tui.core.spec import RunSpec
    from rsitax_tui.engine.jobs import Job, Start

    spec, states = order_from(args, RunSpec, state=None), args.state or []
    if args.stream is None and (stream := own_stream(spec, states)):
        spec = spec.model_copy(update={"stream": stream})
    race = race_of(spec, states, ablate=args.ablate)
    if args.out and len(race) > 1:
        raise InputError("--out names one file, but a race has one per method. Use a sweep for a folder.")
    runs = tuple(Start(spec=each, out=args.out) for each in race)
    # So many runs take turns, or they would start more sandboxes than a machine holds.
    parallel = spec.parallel if args.ablate else None
    job = Job(runs=runs, max_tokens=spec.max_tokens, max_usd=spec.max_usd, parallel=parallel)
    if args.dry_run:
        from rsitax_tui.cli.dry_run import dry_run

        return dry_run(job)
    return carry_out(job, headless=args.headless)


def _resume(args: argparse.Namespace) -> int:
    from rsitax_tui.cli.carry import carry_out
    from rsitax_tui.engine.jobs import Job, Resume
    from rsitax_tui.engine.setup.races import resumed_race
    from rsitax_tui.journal.library import find_runs

    paths = find_runs([args.run])
    order = order_from(args, Resume, path=paths[0])
    job = resumed_race(paths, order) if len(paths) > 1 else Job(runs=(order,))
    return carry_out(job, headless=args.headless)


def _fork(args: argparse.Namespace) -> int:
    from rsitax_tui.cli.carry import carry_out
    from rsitax_tui.engine.jobs import Fork, Job
    from rsitax_tui.journal.library import find_run

    return carry_out(Job(runs=(order_from(args, Fork, parent=find_run(args.run)),)), headless=args.headless)
