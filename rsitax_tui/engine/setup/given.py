"""Reads the state that a run starts from: an export, a folder written by hand, or a person's own files."""

import os
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from rsitax_tui.agent.outside.description import read_description
from rsitax_tui.agent.outside.names import source_of
from rsitax_tui.core.agent_files import AgentPlaces
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import typed_path
from rsitax_tui.core.halves import HALVES
from rsitax_tui.core.spec import KIRA, RunSpec
from rsitax_tui.core.state import EACH_CHAIN, HARNESS_FILE, MAX_STATE_BYTES, MAX_STATE_FILES, State
from rsitax_tui.core.userfiles import LEFT_BY_OTHER_PROGRAMS, read_text
from rsitax_tui.methods.fixed.parts import part_names, without_part
from rsitax_tui.methods.fixed.reading import read_own_files
from rsitax_tui.methods.fixed.summary import summary_lines
from rsitax_tui.methods.registry import FoundMethod
from rsitax_tui.streams.listing import find_listing


class StartingState(NamedTuple):
    state: State
    without: str | None = None
    """The whole name of the part that `--without` leaves out."""
    whole_state: str | None = None
    """The digest of the state that still had that part."""
    taken: tuple[str, ...] = ()
    """A line on each of a person's files that the agent gets."""
    dealt_parts: tuple[str, ...] = ()
    """Those of which each task gets a random half."""


def places_of(spec: RunSpec) -> AgentPlaces:
    source = source_of(spec.agent)
    return AgentPlaces() if source == KIRA else read_description(source).places


def runs_harness(method: FoundMethod, state: State) -> bool:
    """Whether other code may take our agent's place: the method's edits, or a harness that it is given."""
    return method.cls.edits_harness or (HARNESS_FILE in state and HARNESS_FILE in method.cls.state_files)


def given_state(spec: RunSpec, method: FoundMethod) -> StartingState:
    if spec.state is None:
        return StartingState(State())
    path = typed_path(spec.state)
    if not method.cls.needs_own_files:
        state = read_state(path, method.name, method.cls.state_files)
        if HARNESS_FILE in state and runs_harness(method, state) and source_of(spec.agent) != KIRA:
            raise InputError(f"{path} holds {HARNESS_FILE}, which only our own agent can run. Remove it.")
        return StartingState(state)
    places = places_of(spec)
    if paths := _paths_by_chain(path, spec):
        if spec.without:
            raise InputError("--without needs one set of files, but --state gives each chain its own.")
        return _given_to_each_chain(paths, places)
    files = read_own_files(path, places)
    taken = tuple(summary_lines(files, places))
    if not spec.without:
        return StartingState(files.state, taken=taken)
    if spec.without in HALVES:
        parts = tuple(part_names(files.state, places))
        return StartingState(files.state, spec.without, taken=taken, dealt_parts=parts)
    name, rest = without_part(files.state, places, spec.without)
    return StartingState(rest, name, files.state.digest, (*taken, f"Left out of this run: {name}"))


def _paths_by_chain(path: Path, spec: RunSpec) -> dict[str, Path]:
    """Where each chain's own files are. Empty if all chains get the same."""
    # An export has the folder that such a state is stored in.
    is_export = os.path.isdir(path / EACH_CHAIN)  # noqa: PTH112
    if not is_export and EACH_CHAIN not in str(path):
        return {}
    listing = find_listing(spec.stream)
    paths = {
        chain: path / EACH_CHAIN / chain if is_export else Path(str(path).replace(EACH_CHAIN, chain))
        for chain in listing.chains
    }
    # Those that `--chain` leaves out are read too, so that all runs of one stream have the same state.
    needed = listing.only(spec.chain).chains
    return {chain: own for chain, own in paths.items() if chain in needed or os.path.exists(own)}  # noqa: PTH110


def _given_to_each_chain(paths: Mapping[str, Path], places: AgentPlaces) -> StartingState:
    files: dict[str, str] = {}
    taken: list[str] = []
    for chain, path in paths.items():
        own = read_own_files(path, places)
        files |= {f"{EACH_CHAIN}/{chain}/{name}": text for name, text in own.state.items()}
        taken += [f"{chain}: {line}" for line in summary_lines(own, places)]
    try:
        return StartingState(State(files), taken=tuple(taken))
    except ValueError as error:
        raise InputError(f"The files of all chains together cannot be a state: {error}.") from None


def read_state(given: Path, method: str, patterns: Sequence[str]) -> State:
    """Reads one file or a folder. It refuses a file that fits none of `patterns`, which would be ignored."""
    if not given.exists():
        raise InputError(
            f"{given}: no such file or folder. To get a run's state: rsitax-tui export RUN --state DIR"
        )
    folder, paths = (given, _files_below(given)) if given.is_dir() else (given.parent, iter([given]))
    files: dict[str, str] = {}
    size = 0
    for path in paths:
        name = path.relative_to(folder).as_posix()
        if not any(fnmatchcase(name, pattern) for pattern in patterns):
            holds = f"holds only {', '.join(patterns)}" if patterns else "is empty"
            raise InputError(
                f"{path} would not be used: the state of {method} {holds}. "
                "To give the agent a file as it is, use the method fixed."
            )
        files[name] = read_text(path, MAX_STATE_BYTES)
        size += len(files[name])
        if size > MAX_STATE_BYTES or len(files) > MAX_STATE_FILES:
            break
    try:
        return State(files)
    except ValueError as error:
        raise InputError(f"{given}: {error}.") from None


def _files_below(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}.")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = filter(_is_the_users, folders)
        for name in [*folders, *filter(_is_the_users, names)]:
            path = Path(parent, name)
            # A state from someone else must not be able to put this user's own files into a prompt.
            if path.is_symlink():
                raise InputError(f"{path} is a link. A state holds only plain files.")
            if not path.is_dir():
                yield path


def _is_the_users(name: str) -> bool:
    return not any(fnmatchcase(name, pattern) for pattern in LEFT_BY_OTHER_PROGRAMS)
