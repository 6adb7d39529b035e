"""Turns the stream options of a run into tasks, and refuses up front whatever could not run."""

import random
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted
from rsitax_tui.core.settings import load_settings
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.sandboxes.protocol import Provider
from rsitax_tui.streams.harbor.task import HarborTask
from rsitax_tui.streams.house_rules.bundled import made_tasks
from rsitax_tui.streams.listing import Listing, find_listing
from rsitax_tui.streams.protocol import Chain, Stream, Task, Unsupported
from rsitax_tui.streams.swe.instance import read_instance
from rsitax_tui.streams.swe.task import SweTask

TERMINAL_DEPARTURE = (
    "Unlike Harbor's, the agent's terminal opens no pager or editor unless the image sets one, "
    "and keeps the folders that the image put on PATH."
)

_NAMED_AT_MOST = 10


def load_stream(spec: RunSpec, *, has_gpus: bool = True, began_with: Collection[str] = ()) -> Stream:
    """Picks the chain, shuffles, skips and then limits. Tasks past the limit are not read.

    `began_with` names the tasks of a run that goes on, which gets none that `from-git` has added since.
    """
    listing = find_listing(spec.stream).only(spec.chain)
    if listing.ordered and began_with:
        listing = _as_it_was(listing, set(began_with))
    if not listing.fetched:
        raise InputError(
            f"'{listing.name}' is not downloaded yet. Run: rsitax-tui streams fetch {spec.stream}"
        )
    chains: defaultdict[str, list[Task]] = defaultdict(list)
    refused: list[str] = []
    rules_change_with = None
    for chain, path, task in open_tasks(listing, spec, has_gpus=has_gpus):
        if isinstance(task, Unsupported):
            refused.append(str(task))
        else:
            chains[chain].append(task)
            if path == listing.rules_change_with:
                rules_change_with = task.name
    if refused and not (spec.skip_unsupported and chains):
        none_left = len(refused) == len(listing.paths)
        advice = "No task is left to run." if none_left else "Pass --skip-unsupported to run the others."
        heading = f"{counted(len(refused), 'task')} of '{listing.name}' cannot run here:"
        raise InputError("\n".join([heading, *(f"- {line}" for line in _first_few(refused)), advice]))
    notes = [note for tasks in chains.values() for task in tasks for note in task.notes]
    shuffled = [] if spec.shuffle is None else [f"The tasks are shuffled with the seed {spec.shuffle}."]
    stream = Stream(
        name=listing.name,
        description=listing.description,
        source=listing.source,
        chains=tuple(Chain(name, tuple(tasks)) for name, tasks in chains.items()),
        chain_history=listing.chain_history,
        rules_change_with=rules_change_with,
        departures=(
            *listing.notes,
            *shuffled,
            *_first_few([f"Skipped: {line}" for line in refused]),
            *_first_few(notes),
        ),
    )
    return _in_racing_order(stream, spec.seed) if spec.until_decided else stream


def _in_racing_order(stream: Stream, seed: int) -> Stream:
    """One chain, whose first tasks are a fair sample of them all. Nothing learns, so their order is free."""
    if stream.chain_history:
        raise InputError(
            f"--until-decided takes tasks in a random order, but each task of '{stream.name}' is told of "
            "those before it. Leave the option out, or set chain_history = false in the stream."
        )
    tasks = stream.tasks
    random.Random(seed).shuffle(tasks)
    name = stream.chains[0].name if len(stream.chains) == 1 else "all"
    departure = "The tasks come in a random order, and the race stops once there is a choice."
    return replace(
        stream,
        chains=(Chain(name, tuple(tasks)),),
        rules_change_with=None,
        departures=(*stream.departures, departure),
    )


async def fit_to_provider(stream: Stream, spec: RunSpec, provider: Provider) -> Stream:
    """Refuses or skips the tasks that need a GPU that is not there, and notes Docker's departures."""
    if any(task.gpus for task in stream.tasks) and not await provider.has_gpus():
        stream = load_stream(spec, has_gpus=False)
    if provider.name != "docker":
        return stream
    return replace(stream, departures=(*stream.departures, TERMINAL_DEPARTURE, *await provider.departures()))


def tasks_folder(listing: Listing) -> Path:
    """Where the paths of its tasks start. Generated tasks are made if they are not there."""
    return made_tasks() if listing.generated else listing.root


def open_tasks(
    listing: Listing, spec: RunSpec, *, has_gpus: bool = True
) -> Iterator[tuple[str, str, Task | Unsupported]]:
    """Each task after its chain and path. Ends with an InputError that names all broken ones, if any are."""
    allowed = {*spec.allow_env, *load_settings().allow_env}
    folder = tasks_folder(listing)
    paths_by_name: dict[str, str] = {}
    broken: list[str] = []
    taken = 0
    for chain, path in in_order(listing, spec.shuffle):
        if taken == spec.limit:
            break
        taken += 1
        try:
            task = _open(listing, folder / path, allowed)
            if task.gpus and not has_gpus:
                raise Unsupported(task.name, ["a GPU, which the sandbox does not have"])
        except Unsupported as unsupported:
            taken -= spec.skip_unsupported
            yield chain, path, unsupported
        except InputError as error:
            broken.append(str(error))
        else:
            if (first := paths_by_name.setdefault(task.name, path)) != path:
                broken.append(
                    f"{listing.source}: '{first}' and '{path}' are both named '{task.name}'. Rename one."
                )
            yield chain, path, task
    if broken:
        raise InputError("\n".join(_first_few(broken)))


def in_order(listing: Listing, shuffle: int | None) -> Iterator[tuple[str, str]]:
    """Each task's chain and path."""
    if shuffle is not None and (listing.chain_history or listing.ordered):
        raise InputError(
            f"--shuffle reorders independent tasks, but each task of '{listing.name}' follows from "
            "those before it in its chain. Leave the option out; --seed still varies the run."
        )
    if shuffle is not None and listing.rules_change_with:
        raise InputError(
            f"--shuffle would mix the tasks of '{listing.name}' from before and after its rules change. "
            "Leave the option out; --seed still varies the run."
        )
    generator = random.Random(shuffle)
    for chain, listed in listing.chains.items():
        paths = list(listed)
        if shuffle is not None:
            generator.shuffle(paths)
        yield from ((chain, path) for path in paths)


def _as_it_was(listing: Listing, names: set[str]) -> Listing:
    if not names <= {Path(path).name for path in listing.paths}:
        return listing
    chains = {
        chain: tuple(path for path in paths if Path(path).name in names)
        for chain, paths in listing.chains.items()
    }
    return replace(listing, chains=chains)


def _open(listing: Listing, path: Path, allowed: Collection[str]) -> Task:
    try:
        if listing.format == "harbor":
            return HarborTask(path, allowed, pinned=listing.download is not None)
        return SweTask(read_instance(path, listing.sha256.get(path.name)), listing.images)
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror}.") from None


def _first_few(lines: list[str]) -> list[str]:
    rest = len(lines) - _NAMED_AT_MOST
    return lines if rest <= 1 else [*lines[:_NAMED_AT_MOST], f"And {rest:,} more like these."]
