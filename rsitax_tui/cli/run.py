"""The commands that carry out a job: `run`, `resume`, `fork`, `sweep` and `demo`."""

import argparse
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path

from rsitax_tui.cli.messages import say
from rsitax_tui.cli.options import order_from
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted
from rsitax_tui.core.folders import recorded_runs, repository_of, typed_path
from rsitax_tui.core.spec import KIRA, RunSpec
from rsitax_tui.core.state import State
from rsitax_tui.core.text import one_line
from rsitax_tui.engine.exits import FINISHED
from rsitax_tui.engine.jobs import Fork, Job, Resume, demo_job
from rsitax_tui.engine.setup.given import given_state, places_of
from rsitax_tui.engine.setup.races import listed_seeds, listed_states, race_job, resumed_race
from rsitax_tui.engine.setup.sweep import SweepLimits, place_cells, read_grid, sweep_job
from rsitax_tui.journal.library import find_run, find_runs
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.methods.fixed.parts import part_names
from rsitax_tui.methods.registry import find_method, needs_own_files
from rsitax_tui.reports.render import render
from rsitax_tui.reports.story import as_sentence, story_of
from rsitax_tui.streams.from_git.saved import newest_stream

MAX_PARTS = 40
_LINE = 80


def carry_out(job: Job, args: argparse.Namespace, pace: float | None = 1) -> int:
    """Checks the job, runs it in the foreground, or shows it. `pace` is the simulation's when it is shown.

    Each way is imported only when it is taken: the engine would delay the interface, and Textual a script.
    """
    if getattr(args, "dry_run", False):
        from rsitax_tui.cli.dry_run import dry_run

        return dry_run(job)
    if args.headless or not sys.stdout.isatty():
        from rsitax_tui.cli.headless import run_in_foreground

        return run_in_foreground(job.model_copy(update={"speed": None}))
    from rsitax_tui.ui.main import show

    return show(job.model_copy(update={"speed": pace}))


def run(args: argparse.Namespace) -> int:
    spec, states = order_from(args, RunSpec, state=None, seed=None), listed_states(args.state or [])
    seeds = [] if args.seed is None else listed_seeds(args.seed)
    if args.stream is None and (stream := own_stream(spec, states)):
        spec = spec.model_copy(update={"stream": stream})
    methods = [name.strip() for name in spec.method.split(",") if name.strip()] or [spec.method]
    giver = next(filter(needs_own_files, methods), "")
    own_files = states if giver else []
    if (args.ablate or spec.without) and not own_files:
        flag = "--ablate" if args.ablate else "--without"
        raise InputError(f"{flag} leaves out parts of your own files. Add --method fixed and --state PATH.")
    if args.ablate and (len(own_files) > 1 or spec.without or spec.until_decided):
        raise InputError("--ablate takes one --state, and neither --without nor --until-decided.")
    for path in own_files:
        whole = spec.model_copy(update={"state": path, "without": None})
        given = given_state(whole, find_method(giver))
        say("\n  ".join([f"From {Path.cwd().name if path == '.' else path}, the agent gets:", *given.taken]))
        if args.ablate:
            _announce_ablation(whole, given.state)
    specs = [spec.model_copy(update={"method": name}) for name in methods]
    return carry_out(race_job(specs, states, args.out, seeds=seeds, ablate=args.ablate), args)


def _announce_ablation(spec: RunSpec, state: State) -> None:
    """Lists the skills and sections of a person's files. Raises InputError if they cannot be ablated."""
    if state.differs_by_chain:
        raise InputError("--ablate needs one set of files, but --state gives each chain its own.")
    parts = part_names(state, places_of(spec))
    if len(parts) < 2:
        raise InputError(
            f"{spec.state} has only one part, so there is nothing to tell apart. Give it several headings or "
            "skills, or race it whole with --method static,fixed."
        )
    if len(parts) > MAX_PARTS:
        raise InputError(
            f"{spec.state} has {len(parts):,} parts, and --ablate takes at most {MAX_PARTS}, since among "
            "so many none would stand out. Name one file or folder, or leave out one part with --without."
        )
    say("\n  ".join([f"On each task, two runs share out these {len(parts)} parts at random:", *parts]))


def own_stream(spec: RunSpec, states: Sequence[str]) -> str | None:
    """Without `--stream`: the one that `from-git` made of the repository that the command is about."""
    about = states if spec.agent == KIRA else [*states, "."]
    repositories = filter(None, (repository_of(typed_path(path).resolve()) for path in about))
    if not (repository := next(repositories, None)):
        return None
    if made := newest_stream(repository):
        say(f"The tasks are those that from-git made of {repository.name}, in {made}.")
        return str(made)
    if any(typed_path(path).resolve() == repository for path in states):
        raise InputError(
            f"No --stream is given, and no tasks have been made of {repository.name}. Make them with "
            f"'rsitax-tui streams from-git {states[0]}', or name a stream, as in --stream {spec.stream}."
        )
    return None


def resume(args: argparse.Namespace) -> int:
    paths = find_runs([args.run])
    order = order_from(args, Resume, path=paths[0])
    return carry_out(resumed_race(paths, order) if len(paths) > 1 else Job(runs=(order,)), args)


def fork(args: argparse.Namespace) -> int:
    return carry_out(Job(runs=(order_from(args, Fork, parent=find_run(args.run)),)), args)


def sweep(args: argparse.Namespace) -> int:
    if not (args.out or args.dry_run):
        raise InputError("Say where the runs go with --out DIR, or list the cells with --dry-run.")
    grid = read_grid(typed_path(args.file), order_from(args, SweepLimits))
    folder = typed_path(args.out) if args.out else None
    cells = place_cells(grid, folder, allow_changes=args.allow_changes)
    job = sweep_job(cells, grid.whole, folder, allow_changes=args.allow_changes, trust=args.trust)
    if not args.dry_run:
        return carry_out(job, args, pace=None)
    for cell in cells:
        print(f"{cell.status:<11} {one_line(cell.path.name)}")
    print()
    try:
        return carry_out(job, args)
    finally:
        print(f"{counted(len(cells), 'cell')}, {sum(cell.status != 'finished' for cell in cells)} to run")


def demo(args: argparse.Namespace) -> int:
    if not args.recorded:
        return carry_out(demo_job(), args)
    if not (paths := recorded_runs()):
        raise InputError("This copy of rsitax-tui has no recordings. For a simulated race: rsitax-tui demo")
    if sys.stdout.isatty() and not args.headless:
        from rsitax_tui.ui.main import show

        return show(runs=paths, replay=True)
    runs = [open_run(path) for path in paths]
    say(f"A recording of a real model, {runs[0].backbone}. Nothing is run, and nothing is spent.")
    print(render(runs, "table"), end="")
    if sentence := as_sentence(story_of(runs)):
        print(f"\n{textwrap.fill(sentence, _LINE, break_on_hyphens=False)}")
    return FINISHED
