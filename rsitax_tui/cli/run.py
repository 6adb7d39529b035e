"""`run`, `resume` and `fork`."""

import argparse

from rsitax_tui.cli.options import (
    RUN_HELP,
    Commands,
    add_allow_changes,
    add_command,
    add_learning,
    add_limits,
    order_from,
)
from rsitax_tui.core.errors import InputError

_OUT_HELP = "where the run file goes (default: the data folder); never overwritten"


def register(commands: Commands) -> None:
    _add_run_options(add_command(commands, "run", "start a run and show it live", _run))

    resume = add_command(commands, "resume", "go on with a stopped, failed or killed run", _resume)
    resume.add_argument("run", metavar="RUN", help=RUN_HELP)
    _add_addresses(resume)
    add_allow_changes(resume)
    add_limits(resume)

    fork = add_command(commands, "fork", "start a new run that shares another's first tasks", _fork)
    fork.add_argument("run", metavar="RUN", help=RUN_HELP)
    fork.add_argument("--after", metavar="N", required=True, help="the last task that is shared")
    fork.add_argument("--out", metavar="FILE", help=_OUT_HELP)
    _add_addresses(fork)
    add_allow_changes(fork)
    add_learning(fork.add_argument_group("what differs from there on"))
    add_limits(fork)


def _add_addresses(command: argparse.ArgumentParser) -> None:
    moved = command.add_argument_group("if these have moved since the run began")
    moved.add_argument("--api-base", metavar="URL", help="the endpoint")
    moved.add_argument("--ray-address", metavar="ADDRESS", help="the cluster; '' for none")


def _add_run_options(run: argparse.ArgumentParser) -> None:
    stream = run.add_argument_group("tasks")
    stream.add_argument(
        "--stream",
        metavar="S",
        help="a bundled name, a stream.toml, or Harbor tasks (default: terminal-mini)",
    )
    stream.add_argument("--chain", metavar="NAME", help="only this chain")
    stream.add_argument("--limit", metavar="N", help="only the first N tasks")
    stream.add_argument("--shuffle", metavar="SEED", help="another order of independent tasks")
    stream.add_argument("--skip-unsupported", action="store_true", help="leave out tasks that cannot run")
    stream.add_argument(
        "--allow-env", action="append", metavar="NAME", help="let tasks have this variable; repeatable"
    )

    model = run.add_argument_group("models")
    model.add_argument(
        "--backbone", metavar="B", help="a preset or any litellm model id (default: simulated)"
    )
    model.add_argument("--update-backbone", metavar="B", help="another model to write and judge state")
    model.add_argument("--embedding-model", metavar="M", help="for methods that retrieve by embedding")
    model.add_argument("--api-base", metavar="URL", help="a local or proxied endpoint")
    model.add_argument(
        "--tool-protocol", metavar="P", help="auto (default), native, text, or compact for small models"
    )

    method = run.add_argument_group("method")
    method.add_argument(
        "--method",
        metavar="M",
        help="static, srn (default), reasoning-bank, evoskill, meta-harness, rrsi, thrift or file.py:Class; "
        "several, with commas, race under one budget",
    )
    method.add_argument("--window", metavar="N", help="tasks per update (default: 4)")
    add_learning(method)

    rollouts = run.add_argument_group("rollouts")
    rollouts.add_argument("--sandbox", metavar="KIND", help="auto (default), docker, bubblewrap or host")
    rollouts.add_argument("--ray-address", metavar="ADDRESS", help="place sandboxes on this Ray cluster")
    rollouts.add_argument("--max-turns", metavar="N", help="turns per rollout (default: 100)")
    rollouts.add_argument("--seed", metavar="N", help="default: 0")
    add_limits(run)
    run.add_argument("--out", metavar="FILE", help=_OUT_HELP)


def _run(args: argparse.Namespace) -> int:
    from rsitax_tui.cli.carry import carry_out
    from rsitax_tui.core.spec import RunSpec
    from rsitax_tui.engine.jobs import Job, Start

    spec = order_from(args, RunSpec)
    methods = [name.strip() for name in spec.method.split(",") if name.strip()] or [spec.method]
    if args.out and len(methods) > 1:
        raise InputError("--out names one file, but a race has one per method. Use a sweep for a folder.")
    runs = tuple(Start(spec=spec.model_copy(update={"method": name}), out=args.out) for name in methods)
    return carry_out(Job(runs=runs, max_tokens=spec.max_tokens, max_usd=spec.max_usd), headless=args.headless)


def _resume(args: argparse.Namespace) -> int:
    from rsitax_tui.cli.carry import carry_out
    from rsitax_tui.engine.jobs import Job, Resume
    from rsitax_tui.journal.library import find_run

    return carry_out(Job(runs=(order_from(args, Resume, path=find_run(args.run)),)), headless=args.headless)


def _fork(args: argparse.Namespace) -> int:
    from rsitax_tui.cli.carry import carry_out
    from rsitax_tui.engine.jobs import Fork, Job
    from rsitax_tui.journal.library import find_run

    return carry_out(Job(runs=(order_from(args, Fork, parent=find_run(args.run)),)), headless=args.headless)
