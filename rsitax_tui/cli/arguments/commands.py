"""The arguments of every command but `streams` and `usage`."""

import argparse
import re
from pathlib import Path
from typing import get_args

from rsitax_tui.cli.arguments.shared import (
    RUN_HELP,
    Commands,
    add_allow_changes,
    add_command,
    add_headless,
    add_limits,
    add_options,
    add_trust,
    options_in,
)
from rsitax_tui.cli.arguments.streams import add_streams
from rsitax_tui.cli.arguments.usage import add_usage
from rsitax_tui.core.folders import typed_path
from rsitax_tui.core.method_names import BUILT_IN
from rsitax_tui.core.options import Group
from rsitax_tui.core.platforms import PLATFORMS

FORMATS = ("table", "json", "csv", "markdown", "latex", "html")
ROWS = (
    *("runs", "tasks", "calls", "updates", "stages", "categories", "artifacts", "learning_curve"),
    *("verdicts", "comparisons", "cells", "means", "skills", "parts"),
)
_SPELLINGS = {"md": "markdown", "tex": "latex"}
_OUT_HELP = "where the run file goes (default: the data folder); never overwritten"
_METHOD_HELP = "a built-in name, or path/to/file.py:Class"


def add_commands(commands: Commands) -> None:
    """In the order of `--help`."""
    _add_run_resume_and_fork(commands)
    _add_demo_and_open(commands)
    add_usage(commands)
    _add_report_and_list(commands)
    _add_export(commands)
    _add_sweep(commands)
    _add_plan(commands)
    _add_methods(commands)
    add_streams(commands)
    _add_agents(commands)
    _add_doctor(commands)


def _add_run_resume_and_fork(commands: Commands) -> None:
    run = add_command(commands, "run", "start a run and show it live", "run:run")
    run.epilog = f"Built-in methods: {', '.join(BUILT_IN)}. `methods list` gives their parameters."
    for group in get_args(Group):
        add_options(
            run if group == "run" else run.add_argument_group(group), *options_in(group), new_run=True
        )
    run.add_argument(
        "--ablate", action="store_true", help="find what each skill and section of your files is worth"
    )
    run.add_argument("--out", metavar="PATH", help=f"{_OUT_HELP}; for a race, a folder")
    run.add_argument(
        "--dry-run", action="store_true", help="check everything and say what it would cost, but run nothing"
    )
    add_headless(run)

    resume = add_command(
        commands, "resume", "go on with a stopped, failed or killed run or race", "run:resume"
    )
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

    fork = add_command(commands, "fork", "start a new run that shares another's first tasks", "run:fork")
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


def _add_demo_and_open(commands: Commands) -> None:
    demo = add_command(commands, "demo", "race the paper's six methods on the simulated backbone", "run:demo")
    demo.add_argument(
        "--recorded", action="store_true", help="replay a real model's recorded race instead; needs no key"
    )
    demo.add_argument("--headless", action="store_true", help="no interface: print only the final table")
    opening = add_command(
        commands, "open", "inspect a run, live or saved, or compare several", "app:open_runs"
    )
    opening.add_argument("runs", nargs="+", metavar="RUN", help=f"{RUN_HELP}; or a folder of runs")


def _add_report_and_list(commands: Commands) -> None:
    summary = "print the figures of one run, or compare several"
    report = add_command(commands, "report", summary, "report:report")
    report.add_argument(
        "runs", nargs="+", metavar="RUN", help="a run file, a saved run's id or name, or a folder of runs"
    )
    report.add_argument("--format", type=_format, choices=FORMATS, default="table", help="default: table")
    report.add_argument(
        "--baseline",
        metavar="METHOD",
        help="judge the other runs against this one: a method, a label, or the path that --state had",
    )
    report.add_argument(
        "--fail-on",
        action="append",
        type=str.lower,
        choices=("worse", "costlier", "checks"),
        help="exit with status 4 if a method is found less accurate, costlier without being more accurate, "
        "or to pass a check less often; repeatable",
    )
    report.add_argument("--rows", type=str.lower, choices=ROWS, help="what a row of CSV is (default: runs)")
    report.add_argument(
        "--table", metavar="NAME", help="print only this LaTeX table, such as verdicts or runs"
    )
    report.add_argument("--caption", metavar="TEXT", help="that table's caption")
    report.add_argument("--label", type=_label, help="that table's label, such as tab:verdicts")
    report.add_argument(
        "--figures", metavar="DIR", type=typed_path, help="also write figures for a paper, as PDF and SVG"
    )
    report.add_argument(
        "--tasks-per-month", metavar="N", type=_tasks, help="add what a month of N tasks would cost"
    )

    saved = add_command(commands, "list", "list saved runs, newest first", "report:list_runs")
    saved.add_argument("--format", type=_format, choices=FORMATS[:2], default="table", help="default: table")
    saved.add_argument("--recorded", action="store_true", help="list the recordings of a real model instead")


def _format(name: str) -> str:
    return _SPELLINGS.get(name.lower(), name.lower())


def _label(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9:._-]+", text):
        raise argparse.ArgumentTypeError("use only letters, digits and : . _ -")
    return text


def _tasks(text: str) -> int:
    if not re.fullmatch(r"[1-9]\d{0,2}(,\d{3}){1,3}|[1-9]\d{0,11}", text):
        raise argparse.ArgumentTypeError("write a whole number of tasks, such as 5000")
    return int(text.replace(",", ""))


def _add_export(commands: Commands) -> None:
    summary = "write a run's trajectories or learned state to a new or empty folder"
    export = add_command(commands, "export", summary, "export:export")
    export.add_argument("run", metavar="RUN", help="a run file, or a saved run's id")
    export.add_argument("--atif", metavar="DIR", type=typed_path, help="one ATIF file for each rollout")
    export.add_argument(
        "--state", metavar="DIR", type=typed_path, help="the state, as `run --state` reads it"
    )
    export.add_argument(
        "--files",
        metavar="DIR",
        type=typed_path,
        help="the state as AGENTS.md or CLAUDE.md and skills, to commit",
    )
    export.add_argument(
        "--at", metavar="NAME", help="a version such as v3, or a candidate (default: the newest)"
    )


def _add_sweep(commands: Commands) -> None:
    sweep = add_command(
        commands, "sweep", "run a grid under one budget, or finish what it lacks", "run:sweep"
    )
    sweep.add_argument("file", metavar="FILE.toml", type=Path, help="streams, backbones, methods and seeds")
    sweep.add_argument("--out", metavar="DIR", type=Path, help="the folder for one run file per cell")
    sweep.add_argument(
        "--dry-run", action="store_true", help="list and check the cells, and say what they would cost"
    )
    add_options(sweep, "ray_address")
    add_allow_changes(sweep)
    add_trust(sweep)
    add_limits(sweep)


def _add_plan(commands: Commands) -> None:
    plan = add_command(commands, "plan", "say how many tasks and seeds it takes to show a gain", "plan:plan")
    plan.add_argument("--gain", required=True, help="the gain in accuracy to detect, such as 0.05 or 5%%")
    plan.add_argument("--stream", help="the stream to count seeds for (default: one chain of 100 tasks)")
    plan.add_argument(
        "--arms", metavar="N", type=int, default=1, help="how many methods or files race Static (default: 1)"
    )
    plan.add_argument("--power", help="the chance of detecting it (default: 80%%)")
    plan.add_argument(
        "--disagreement",
        metavar="SHARE",
        help="of the tasks, those that just one of two runs solves (default: 25%%)",
    )
    plan.add_argument(
        "--spread",
        metavar="SHARE",
        help="how much a learning method's gain differs between chains (default: 10%%)",
    )
    plan.add_argument("--format", choices=("table", "json"), default="table", type=str.lower)


def _add_methods(commands: Commands) -> None:
    methods = add_command(
        commands, "methods", "list the methods' parameters, or check your own method", "methods:list_methods"
    )
    methods.set_defaults(format="table", names=[])
    actions = methods.add_subparsers(title="commands", metavar="COMMAND")

    listing = add_command(
        actions, "list", "list methods, with the parameters that --set takes", "methods:list_methods"
    )
    listing.add_argument("names", metavar="METHOD", nargs="*", help=f"{_METHOD_HELP} (all the built-in ones)")
    listing.add_argument("--format", type=str.lower, choices=("table", "json"), default="table")

    check = add_command(
        actions, "check", "run a method for free, kill and resume it, and compare", "methods:check"
    )
    check.add_argument("method", metavar="METHOD", help=_METHOD_HELP)
    check.add_argument("--stream", help="a stream that the simulated backbone can play (terminal-mini)")
    add_options(check, "parameters")


def _add_agents(commands: Commands) -> None:
    agents = add_command(
        commands, "agents", "list and try agents such as Claude Code and Codex", "agents:list_all"
    )
    agents.set_defaults(format="table", parameters=None)
    actions = agents.add_subparsers(title="commands", metavar="COMMAND")
    listing = add_command(
        actions, "list", "list the described agents, and say which are installed", "agents:list_all"
    )
    listing.add_argument("--format", type=str.lower, choices=("table", "json"), default="table")
    show = add_command(
        actions, "show", "print an agent's description, to start your own from it", "agents:show"
    )
    check = add_command(
        actions, "check", "try an agent in a sandbox, for free, on a stand-in model", "agents:check"
    )
    fetch = add_command(
        actions, "fetch", "get the makers' Linux build of an agent with npm, for sandboxes", "agents:fetch"
    )
    fetch.add_argument(
        "--platform",
        action="append",
        type=str.lower,
        choices=PLATFORMS,
        metavar="P",
        help=f"one of {', '.join(PLATFORMS)}; repeatable (Docker's architecture, with glibc)",
    )
    for parser in (show, check, fetch):
        parser.add_argument("agent", metavar="AGENT", help="a name from `agents list`, or a .toml file")
    add_options(check, "sandbox")


def _add_doctor(commands: Commands) -> None:
    parser = add_command(
        commands, "doctor", "say what works on this machine, and how to fix the rest", "doctor:doctor"
    )
    parser.add_argument(
        "--backbone", metavar="B", help="test this model instead, with two calls of a few hundred tokens"
    )
    parser.add_argument("--api-base", metavar="URL", help="the server that has the model")
