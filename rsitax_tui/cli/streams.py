"""`streams list`, `show`, `check`, `fetch`, `make` and `from-git`."""

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rsitax_tui.cli.messages import print_json, print_table, print_text
from rsitax_tui.cli.options import Commands, add_command, order_from
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted
from rsitax_tui.engine.exits import FAILED, FINISHED

if TYPE_CHECKING:
    from rsitax_tui.core.spec import RunSpec
    from rsitax_tui.sandboxes.protocol import Provider
    from rsitax_tui.streams.checking import TaskCheck
    from rsitax_tui.streams.from_git.building import CommitVerdict
    from rsitax_tui.streams.protocol import Stream

_STREAM_HELP = "a bundled name, a stream.toml or its folder, a folder of Harbor tasks, or one task"
_SANDBOXES = ("auto", "docker", "bubblewrap", "host")
_LOG_LINES_SHOWN = 15


def register(commands: Commands) -> None:
    streams = add_command(commands, "streams", "list, describe, check, download and build streams", _list)
    streams.set_defaults(format="table", parameters=None)
    actions = streams.add_subparsers(title="commands", metavar="COMMAND")

    listing = add_command(actions, "list", "list the bundled streams and what they need", _list)
    show = add_command(actions, "show", "list a stream's tasks, without starting or downloading any", _show)
    check = add_command(
        actions, "check", "see that each solution scores 1 and doing nothing scores 0", _check
    )
    fetch = add_command(actions, "fetch", "download a stream's pinned revision into the cache folder", _fetch)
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
    _register_make(actions)
    _register_from_git(actions)


def _register_make(actions: Commands) -> None:
    parser = add_command(actions, "make", "generate a stream whose rules no model knows in advance", _make)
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


def _register_from_git(actions: Commands) -> None:
    parser = add_command(actions, "from-git", "turn a repository's commits into a chain of tasks", _from_git)
    parser.add_argument("repo", metavar="REPO", help="a git repository on this machine")
    parser.add_argument(
        "--out", metavar="DIR", help="a new folder for the stream (in the data folder, where `run` finds it)"
    )
    which = parser.add_argument_group("commits, along first parents").add_mutually_exclusive_group()
    which.add_argument("--last", metavar="N", help="the last N (20)")
    which.add_argument("--range", metavar="OLD..NEW", help="those after OLD, up to NEW")
    which.add_argument("--commits", nargs="+", metavar="COMMIT", help="exactly these")
    tasks = parser.add_argument_group("tasks")
    tasks.add_argument(
        "--test",
        metavar="COMMAND",
        help="runs the tests, such as 'go test {folders}'; {tests} stands for the test files and {folders} "
        "for their folders (by default the project is installed with pip and tested with pytest)",
    )
    tasks.add_argument(
        "--changed-tests-only", action="store_true", help="run only the test files that a commit changed"
    )
    tasks.add_argument(
        "--keep-agent-files", action="store_true", help="leave AGENTS.md, .claude/ and the like in the tasks"
    )
    tasks.add_argument("--image", metavar="NAME", help="the image to start from (python:3.12-slim)")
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
    parser.add_argument("--sandbox", type=str.lower, choices=_SANDBOXES, help="where tests run (auto)")
    parser.add_argument("--parallel", metavar="N", help="sandboxes at once (4)")


def _list(args: argparse.Namespace) -> int:
    from dataclasses import asdict

    from rsitax_tui.streams.catalog import list_streams

    streams = list_streams()
    if args.format == "json":
        return print_json({"streams": [asdict(stream) for stream in streams]})
    for stream in streams:
        print_text(
            f"{stream.name}: {counted(stream.tasks, 'task')} in {counted(len(stream.chains), 'chain')}"
        )
        print_text(f"  {stream.description}")
        print_text(f"  Needs {stream.needs}." if stream.needs else "  Runs without Docker or a download.")
    return FINISHED


def _show(args: argparse.Namespace) -> int:
    from dataclasses import asdict

    from rsitax_tui.streams.describing import describe_tasks
    from rsitax_tui.streams.listing import find_listing

    spec = _spec(args)
    listing = find_listing(spec.stream).only(spec.chain)
    tasks = describe_tasks(listing, spec)
    if args.format == "json":
        about = {"name": listing.name, "description": listing.description, "ready": listing.fetched}
        more = {"chain_history": listing.chain_history, "notes": listing.notes}
        return print_json({**about, **more, "tasks": [asdict(task) for task in tasks]})
    print_text(f"{listing.name}: {listing.description}".removesuffix(": "))
    print_table(
        ("#", "chain", "task", "cpus", "memory MB", "agent s", "verifier s"),
        [
            (t.position, t.chain, t.name, t.cpus, t.memory_mb, t.agent_timeout_s, t.verifier_timeout_s)
            for t in tasks
        ],
    )
    for note in [
        *listing.notes,
        *(note for task in tasks for note in (task.unsupported, *task.notes) if note),
    ]:
        print_text(note)
    if not listing.fetched:
        print_text(f"Not downloaded yet. Run: rsitax-tui streams fetch {spec.stream}")
    return FINISHED


def _check(args: argparse.Namespace) -> int:
    import asyncio

    from rsitax_tui.streams.checking import check_tasks
    from rsitax_tui.streams.loading import TERMINAL_DEPARTURE, fit_to_provider, load_stream

    spec = _spec(args)
    stream = load_stream(spec)

    def found(finding: "TaskCheck") -> None:
        if finding.problem:
            log = finding.log.rstrip().splitlines()[0 if args.full_logs else -_LOG_LINES_SHOWN :]
            tell("\n        ".join([f"BROKEN  {finding.task}: {finding.problem}", *log]))
        else:
            tell(f"ok      {finding.task}{'' if finding.has_solution else ' (it has no solution to try)'}")

    async def check() -> tuple[list["TaskCheck"], str]:
        provider = await _provider_for(spec, stream)
        try:
            fitted = await fit_to_provider(stream, spec, provider)
            for departure in fitted.departures:
                if departure != TERMINAL_DEPARTURE:
                    tell(departure)
            return await check_tasks(fitted.tasks, provider, spec.parallel, found, progress), provider.name
        finally:
            await provider.close()

    with _reporting() as (tell, progress):
        findings, sandbox = asyncio.run(check())
    broken = [finding.task for finding in findings if finding.problem]
    unsolved = sum(not finding.has_solution for finding in findings)
    verdict = f"{len(broken):,} broken: {', '.join(broken)}" if broken else "none broken"
    untried = f" {unsolved:,} had no reference solution." if unsolved else ""
    print_text(f"Checked {counted(len(findings), 'task')} in the {sandbox} sandbox; {verdict}.{untried}")
    return FAILED if broken else FINISHED


async def _provider_for(spec: "RunSpec", stream: "Stream") -> "Provider":
    """Where a real model would run, or else where the simulated one would."""
    from rsitax_tui.streams.sandboxing import provider_for

    try:
        return await provider_for(stream, spec, scripted=False)
    except InputError:
        return await provider_for(stream, spec, scripted=True)


def _fetch(args: argparse.Namespace) -> int:
    import asyncio

    from rsitax_tui.sandboxes.providers import open_provider
    from rsitax_tui.streams.fetching import fetch_images, fetch_tasks
    from rsitax_tui.streams.listing import find_listing
    from rsitax_tui.streams.loading import tasks_folder

    listing = find_listing(args.stream).only(args.chain)

    async def images() -> None:
        provider = await open_provider("docker", simulated=False, portable=False)
        try:
            await fetch_images(listing, provider, tell, progress)
        finally:
            await provider.close()

    with _reporting() as (tell, progress):
        fetch_tasks(listing, tell, progress)
        if listing.images and args.chain:
            asyncio.run(images())
    print_text(f"{listing.name} is ready: {counted(len(listing.paths), 'task')} in {tasks_folder(listing)}")
    if listing.images and not args.chain:
        print_text(
            "A run downloads each image when it needs it. To get one chain's now, add --chain with one of: "
            f"{', '.join(listing.chains)}."
        )
    return FINISHED


def _make(args: argparse.Namespace) -> int:
    import shlex

    from rsitax_tui.core.state import EACH_CHAIN
    from rsitax_tui.streams.house_rules.making import HouseRulesOptions, make_stream

    options = order_from(args, HouseRulesOptions)
    make_stream(options, args.out)
    folder = args.out.rstrip("/")
    # A bare name could be a bundled stream's, which would win over the folder.
    stream, oracle = (
        shlex.quote(folder if "/" in folder else f"./{folder}"),
        shlex.quote(f"{folder}/{EACH_CHAIN}/oracle.md" if options.chains > 1 else f"{folder}/oracle.md"),
    )
    tasks = counted(options.chains * options.tasks, "task")
    print_text(f"Made {tasks} in {folder}. To see what knowing its rules is worth, run:")
    print_text(f"  rsitax-tui run --stream {stream} --method static,fixed --state {oracle} --backbone MODEL")
    return FINISHED


def _from_git(args: argparse.Namespace) -> int:
    import asyncio
    import shlex

    from rsitax_tui.core.folders import repository_of, typed_path
    from rsitax_tui.streams.from_git.building import build_stream
    from rsitax_tui.streams.from_git.options import FromGitOptions
    from rsitax_tui.streams.from_git.saved import next_stream

    def decided(verdict: "CommitVerdict") -> None:
        word, commit = "kept   " if verdict.kept else "dropped", verdict.commit
        tell(f"{word} {commit.id[:8]} {commit.subject[:100]}\n        {verdict.reason}")

    repo = typed_path(args.repo).resolve()
    options = order_from(args, FromGitOptions, out=args.out or str(next_stream(repository_of(repo) or repo)))
    with _reporting() as (tell, progress):
        verdicts = asyncio.run(build_stream(options, decided, tell, progress))
    kept, commits = sum(verdict.kept for verdict in verdicts), counted(len(verdicts), "commit")
    if not kept:
        offline = " The tests had no network: fetch what they need in --setup, or pass --network."
        raise InputError(
            f"No task came of {commits}, so nothing was written. The reasons are above."
            + ("" if options.network else offline)
        )
    print_text(f"Made {counted(kept, 'task')} of {commits}. Read each instruction.md, then run:")
    print_text(f"  rsitax-tui streams check {shlex.quote(options.out)}")
    if top := repository_of(repo):
        stream = f" --stream {shlex.quote(options.out)}" * bool(args.out)
        state = shlex.quote(args.repo if top == repo else str(top))
        print_text("To see what its AGENTS.md, CLAUDE.md and skills are worth to your agent:")
        print_text(
            f"  rsitax-tui run{stream} --agent AGENT --backbone MODEL --method static,fixed --state {state}"
        )
    return FINISHED


def _spec(args: argparse.Namespace) -> "RunSpec":
    from rsitax_tui.core.spec import RunSpec

    return order_from(args, RunSpec)


@contextmanager
def _reporting() -> Iterator[tuple[Callable[[str], None], Callable[[str], None]]]:
    """A way to print a line that stays, and one to show what is going on in a terminal's last line."""
    import shutil

    from rsitax_tui.core.secrets import redact
    from rsitax_tui.core.text import one_line

    def progress(line: str) -> None:
        if sys.stderr.isatty():
            shown = one_line(redact(line))[: shutil.get_terminal_size().columns - 1]
            print(f"\r\x1b[K{shown}", end="", file=sys.stderr, flush=True)

    def tell(text: str) -> None:
        progress("")
        print_text(text)

    try:
        yield tell, progress
    finally:
        progress("")
