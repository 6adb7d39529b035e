"""`streams list`, `show`, `check`, `fetch`, `make` and `from-git`."""

import argparse
import asyncio
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict

from rsitax_tui.cli.messages import print_json, print_table, print_text
from rsitax_tui.cli.options import order_from
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted
from rsitax_tui.core.folders import repository_of, typed_path
from rsitax_tui.core.secrets import redact
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.core.state import EACH_CHAIN
from rsitax_tui.core.text import one_line
from rsitax_tui.engine.exits import FAILED, FINISHED
from rsitax_tui.sandboxes.protocol import Provider
from rsitax_tui.sandboxes.providers import open_provider
from rsitax_tui.streams.catalog import list_streams
from rsitax_tui.streams.checking import TaskCheck, check_tasks
from rsitax_tui.streams.describing import describe_tasks
from rsitax_tui.streams.fetching import fetch_images, fetch_tasks
from rsitax_tui.streams.from_git.building import Tally, build_stream
from rsitax_tui.streams.from_git.options import FromGitOptions
from rsitax_tui.streams.from_git.trial import CommitVerdict
from rsitax_tui.streams.house_rules.making import HouseRulesOptions, make_stream
from rsitax_tui.streams.listing import find_listing
from rsitax_tui.streams.loading import TERMINAL_DEPARTURE, fit_to_provider, load_stream, tasks_folder
from rsitax_tui.streams.protocol import Stream
from rsitax_tui.streams.sandboxing import provider_for

_LOG_LINES_SHOWN = 15


def list_all(args: argparse.Namespace) -> int:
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


def show(args: argparse.Namespace) -> int:
    spec = order_from(args, RunSpec)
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


def check(args: argparse.Namespace) -> int:
    spec = order_from(args, RunSpec)
    stream = load_stream(spec)

    def found(finding: TaskCheck) -> None:
        if finding.problem:
            log = finding.log.rstrip().splitlines()[0 if args.full_logs else -_LOG_LINES_SHOWN :]
            tell("\n        ".join([f"BROKEN  {finding.task}: {finding.problem}", *log]))
        else:
            tell(f"ok      {finding.task}{'' if finding.has_solution else ' (it has no solution to try)'}")

    async def check_all() -> tuple[list[TaskCheck], str]:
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
        findings, sandbox = asyncio.run(check_all())
    broken = [finding.task for finding in findings if finding.problem]
    unsolved = sum(not finding.has_solution for finding in findings)
    verdict = f"{len(broken):,} broken: {', '.join(broken)}" if broken else "none broken"
    untried = f" {unsolved:,} had no reference solution." if unsolved else ""
    print_text(f"Checked {counted(len(findings), 'task')} in the {sandbox} sandbox; {verdict}.{untried}")
    return FAILED if broken else FINISHED


async def _provider_for(spec: RunSpec, stream: Stream) -> Provider:
    """Where a real model would run, or else where the simulated one would."""
    try:
        return await provider_for(stream, spec, scripted=False)
    except InputError:
        return await provider_for(stream, spec, scripted=True)


def fetch(args: argparse.Namespace) -> int:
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


def make(args: argparse.Namespace) -> int:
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


def from_git(args: argparse.Namespace) -> int:
    so_far: Tally | None = None

    def decided(verdict: CommitVerdict, tally: Tally) -> None:
        nonlocal so_far
        so_far, commit = tally, verdict.commit
        word = "kept   " if verdict.kept else "dropped"
        is_counted = verdict.kept and tally.wanted and tally.tasks <= tally.wanted
        count = f" (task {tally.tasks:,} of {tally.wanted:,})" if is_counted else ""
        tell(f"{word} {commit.id[:8]} {commit.subject[:100]}{count}\n        {verdict.reason}")

    options = order_from(args, FromGitOptions)
    with _reporting() as (tell, progress):
        try:
            tally = asyncio.run(build_stream(options, decided, tell, progress))
        except KeyboardInterrupt:
            if so_far and so_far.tasks:
                tell(f"{so_far.folder} has {counted(so_far.tasks, 'task')}. Run this again to go on.")
            raise
    commits, folder = counted(tally.tried, "commit"), shlex.quote(args.out or str(tally.folder))
    if not tally.tasks:
        offline = " The tests had no network: fetch what they need in --setup, or pass --network."
        raise InputError(
            f"No task came of {commits}, so nothing was written. The reasons are above."
            + ("" if options.network else offline)
        )
    in_all = f", so the stream has {tally.tasks:,}" if tally.tasks > tally.made else ""
    made = f"Made {counted(tally.made, 'task')} of {commits}" if tally.tried else "No commit is new"
    print_text(f"{made}{in_all}. Read each instruction.md, then run:")
    print_text(f"  rsitax-tui streams check {folder}")
    repo = typed_path(args.repo).resolve()
    if top := repository_of(repo):
        stream = f" --stream {folder}" if args.out else ""
        state = shlex.quote(args.repo if top == repo else str(top))
        print_text("To see what its AGENTS.md, CLAUDE.md and skills are worth to your agent:")
        print_text(
            f"  rsitax-tui run{stream} --agent AGENT --backbone MODEL --method static,fixed --state {state}"
        )
    return FINISHED


@contextmanager
def _reporting() -> Iterator[tuple[Callable[[str], None], Callable[[str], None]]]:
    """A way to print a line that stays, and one to show what is going on in a terminal's last line."""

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
