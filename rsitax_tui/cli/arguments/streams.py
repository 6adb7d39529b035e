"""The arguments of `streams` and its commands."""

import argparse

from rsitax_tui.cli.arguments.shared import Commands, add_command
from rsitax_tui.core.options import OPTIONS

_STREAM_HELP = "a bundled name, a stream.toml or its folder, a folder of Harbor tasks, or one task"


def add_streams(commands: Commands) -> None:
    streams = add_command(
        commands, "streams", "list, describe, check, download and build streams", "streams:list_all"
    )
    streams.set_defaults(format="table", parameters=None)
    actions = streams.add_subparsers(title="commands", metavar="COMMAND")

    listing = add_command(actions, "list", "list the bundled streams and what they need", "streams:list_all")
    show = add_command(
        actions, "show", "list a stream's tasks, without starting or downloading any", "streams:show"
    )
    check = add_command(
        actions, "check", "see that each solution scores 1 and doing nothing scores 0", "streams:check"
    )
    fetch = add_command(
        actions, "fetch", "download a stream's pinned revision into the cache folder", "streams:fetch"
    )
    for parser in (show, check, fetch):
        parser.add_argument("stream", metavar="STREAM", help=_STREAM_HELP)
        images = ", and its images too" if parser is fetch else ""
        parser.add_argument("--chain", metavar="NAME", help=f"only this chain{images}")
    for parser in (listing, show):
        parser.add_argument("--format", type=str.lower, choices=("table", "json"), default="table")
    for parser in (show, check):
        parser.add_argument("--shuffle", metavar="SEED", help="in the order that this seed gives a run")
        parser.add_argument(
            "--allow-env", action="append", metavar="NAME", help="let tasks have this variable; repeatable"
        )
    check.add_argument("--limit", metavar="N", help="only the first N tasks")
    check.add_argument("--skip-unsupported", action="store_true", help="leave out tasks that cannot run here")
    check.add_argument("--full-logs", action="store_true", help="print all of a broken task's verifier log")
    _add_sandbox_options(check)
    _add_make(actions)
    _add_from_git(actions)


def _add_make(actions: Commands) -> None:
    parser = add_command(
        actions, "make", "generate a stream whose rules no model knows in advance", "streams:make"
    )
    parser.add_argument(
        "kind",
        type=lambda name: name.strip().lower().replace("_", "-"),
        choices=("house-rules",),
        help="which stream to generate",
    )
    parser.add_argument("--out", metavar="DIR", required=True, help="a new folder for the stream")
    parser.add_argument("--tasks", metavar="N", help="how many tasks in a chain (48)")
    parser.add_argument("--chains", metavar="N", help="how many chains, each with its own rules (1)")
    parser.add_argument("--level", help="easy (default) for small models, or hard for strong ones")
    parser.add_argument("--seed", metavar="N", help="draws the rules and the tasks (0)")
    parser.add_argument("--change-at", metavar="N", help="change some of the rules from task N on")


def _add_from_git(actions: Commands) -> None:
    parser = add_command(
        actions, "from-git", "turn a repository's commits into a chain of tasks", "streams:from_git"
    )
    parser.add_argument("repo", metavar="REPO", help="a git repository on this machine")
    parser.add_argument(
        "--out",
        metavar="DIR",
        help="a new folder, or a stream to add to (in the data folder, where `run` finds it)",
    )
    commits = parser.add_argument_group("commits, newest first along first parents")
    commits.add_argument("--tasks", metavar="N", help="stop at N tasks (20, unless the commits are named)")
    which = commits.add_mutually_exclusive_group()
    which.add_argument("--last", metavar="N", help="the last N")
    which.add_argument("--range", metavar="OLD..NEW", help="those after OLD, up to NEW")
    which.add_argument("--commits", nargs="+", metavar="COMMIT", help="exactly these")
    tasks = parser.add_argument_group("tasks")
    tasks.add_argument(
        "--test",
        metavar="COMMAND",
        help="runs the tests, such as 'go test {folders}'; {tests} stands for the test files and {folders} "
        "for their folders (not needed with pip, uv, npm, pnpm, Go or Cargo)",
    )
    tasks.add_argument(
        "--changed-tests-only", action="store_true", help="run only the test files that a commit changed"
    )
    tasks.add_argument(
        "--keep-agent-files", action="store_true", help="leave AGENTS.md, .claude/ and the like in the tasks"
    )
    tasks.add_argument("--image", metavar="NAME", help="the image to start from (chosen by the project)")
    tasks.add_argument("--setup", metavar="COMMAND", help="runs in the tree while the image is built")
    tasks.add_argument(
        "--test-files",
        action="append",
        metavar="PATTERN",
        help="which paths are tests, as in .gitignore; repeatable (the usual names)",
    )
    tasks.add_argument("--test-timeout", metavar="SECONDS", help="time for the tests (600)")
    tasks.add_argument(
        "--network",
        action=argparse.BooleanOptionalAction,
        help="give the agent and the tests a network, where it may find the answer (off)",
    )
    tasks.add_argument(
        "--history", action="store_true", help="tell each task the earlier ones and their outcomes"
    )
    tasks.add_argument("--portable", action="store_true", help="the tests need only bash, git and python3")
    _add_sandbox_options(parser)


def _add_sandbox_options(parser: argparse.ArgumentParser) -> None:
    kinds = OPTIONS["sandbox"].choices
    parser.add_argument("--sandbox", type=str.lower, choices=kinds, help="where tests run (auto)")
    parser.add_argument("--parallel", metavar="N", help="sandboxes at once (4)")
