"""The state that a run starts from, and whether its method can work with its agent."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from rsitax_tui.agent.outside.description import read_description
from rsitax_tui.agent.outside.names import source_of
from rsitax_tui.core.agent_files import AgentPlaces
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import typed_path
from rsitax_tui.core.spec import KIRA, RunSpec
from rsitax_tui.core.state import EACH_CHAIN, HARNESS_FILE, State
from rsitax_tui.core.text import one_line
from rsitax_tui.engine.setup.statefolder import read_state
from rsitax_tui.journal.events import MethodInfo
from rsitax_tui.methods.fixed.parts import without_part
from rsitax_tui.methods.fixed.reading import read_own_files
from rsitax_tui.methods.fixed.summary import summary_lines
from rsitax_tui.methods.registry import FoundMethod
from rsitax_tui.streams.listing import find_listing


class Given(NamedTuple):
    state: State
    without: str | None = None
    """The whole name of the part that `--without` leaves out."""
    whole_state: str | None = None
    """The digest of the state that still had that part."""
    taken: tuple[str, ...] = ()


def places_of(spec: RunSpec) -> AgentPlaces:
    source = source_of(spec.agent)
    return AgentPlaces() if source == KIRA else read_description(source).places


def runs_harness(method: FoundMethod, state: State) -> bool:
    """Whether other code may take our agent's place: the method's edits, or a harness that it is given."""
    return method.cls.edits_harness or (HARNESS_FILE in state and HARNESS_FILE in method.cls.state_files)


def check_method_fits(spec: RunSpec, method: FoundMethod) -> None:
    agent = Path(source_of(spec.agent)).stem
    if method.cls.edits_harness and not method.cls.harness_optional and source_of(spec.agent) != KIRA:
        raise InputError(
            f"{method.cls.label or method.name} learns by rewriting the code of our own agent, and the code "
            f"of {agent} is not ours to change. Leave out --agent, or choose a method that writes notes or "
            "skills, such as srn or evoskill."
        )
    if method.cls.needs_agent_memory and not places_of(spec).memory:
        raise InputError(
            f"The method {method.name} keeps an agent's own memory folder, and {agent} has none. "
            "Use --agent claude-code, or name the folder with the key 'memory' in your agent's description."
        )
    if method.cls.needs_own_files and not spec.state:
        raise InputError(
            f"The method {method.name} needs a file or folder of instructions for the agent. "
            "Set the option state, as in --state AGENTS.md."
        )
    if spec.without and not method.cls.needs_own_files:
        raise InputError("--without leaves out a part of the files of the method fixed, and of no other.")


def given_state(spec: RunSpec, method: FoundMethod) -> Given:
    if spec.state is None:
        return Given(State())
    path = typed_path(spec.state)
    if not method.cls.needs_own_files:
        state = read_state(path, method.name, method.cls.state_files)
        if HARNESS_FILE in state and runs_harness(method, state) and source_of(spec.agent) != KIRA:
            raise InputError(f"{path} holds {HARNESS_FILE}, which only our own agent can run. Remove it.")
        return Given(state)
    places = places_of(spec)
    if paths := _paths_by_chain(path, spec):
        if spec.without:
            raise InputError("--without needs one set of files, but --state gives each chain its own.")
        return _given_to_each_chain(paths, places)
    files = read_own_files(path, places)
    taken = tuple(summary_lines(files, places))
    if not spec.without:
        return Given(files.state, taken=taken)
    name, rest = without_part(files.state, places, spec.without)
    return Given(rest, name, files.state.digest, (*taken, f"Left out of this run: {name}"))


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


def _given_to_each_chain(paths: Mapping[str, Path], places: AgentPlaces) -> Given:
    files: dict[str, str] = {}
    taken: list[str] = []
    for chain, path in paths.items():
        own = read_own_files(path, places)
        files |= {f"{EACH_CHAIN}/{chain}/{name}": text for name, text in own.state.items()}
        taken += [f"{chain}: {line}" for line in summary_lines(own, places)]
    try:
        return Given(State(files), taken=tuple(taken))
    except ValueError as error:
        raise InputError(f"The files of all chains together cannot be a state: {error}.") from None


def named_for_its_files(
    info: MethodInfo, method: FoundMethod, spec: RunSpec, race: Sequence[RunSpec] = ()
) -> MethodInfo:
    """They are all that tells one run of `fixed` from another. A name has as many folders as that takes."""
    if not method.cls.needs_own_files or not spec.state:
        return info
    own, *others = (typed_path(each.state).absolute().parts for each in (spec, *race) if each.state)
    others = [other for other in others if os.path.normpath(Path(*other)) != spec.state]
    depth = next((n for n in range(1, len(own)) if all(own[-n:] != other[-n:] for other in others)), 1)
    name = "/".join(own[-depth:])
    label = f"{info.label} {name}"
    if spec.without:
        label = f"{name} without {spec.without}" if others else f"Without {spec.without}"
    return info.model_copy(update={"label": one_line(label)})
