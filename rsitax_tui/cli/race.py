"""The runs that one `run` command stands for: one for each method, each `--state` and each part left out."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from rsitax_tui.cli.messages import say
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted
from rsitax_tui.core.folders import exists_for_a_chain, repository_of, typed_path
from rsitax_tui.core.spec import KIRA, RunSpec
from rsitax_tui.methods.registry import built_in_name, find_method, gets_state
from rsitax_tui.streams.from_git.saved import newest_stream

MAX_PARTS = 40


def race_of(spec: RunSpec, states: Sequence[str], *, ablate: bool) -> list[RunSpec]:
    methods = [name.strip() for name in spec.method.split(",") if name.strip()] or [spec.method]
    has_fixed = "fixed" in map(built_in_name, methods)
    if (ablate or spec.without) and not (has_fixed and states):
        flag = "--ablate" if ablate else "--without"
        raise InputError(f"{flag} leaves out parts of your own files. Add --method fixed and --state PATH.")
    paths = list({os.path.abspath(typed_path(path)): path for path in _listed(states)}.values())  # noqa: PTH100
    if ablate and (len(paths) > 1 or spec.without):
        raise InputError("--ablate takes one --state, and no --without: it leaves out each part in turn.")
    race = []
    for method in methods:
        for path in paths if paths and gets_state(method, methods) else (None,):
            whole = spec.model_copy(update={"method": method, "state": path, "without": None})
            race.append(whole)
            if path and built_in_name(method) == "fixed":
                race += _with_own_files(whole, path, spec.without, ablate=ablate)
    # Under a budget, what the others are compared with must come first.
    return sorted(race, key=lambda run: run.without is not None)


def _listed(states: Sequence[str]) -> Iterator[str]:
    """Commas part them, as they do methods, unless they are in a file's name."""
    for typed in states:
        is_list = "," in typed and not exists_for_a_chain(typed_path(typed))
        yield from filter(None, map(str.strip, typed.split(","))) if is_list else [typed]


def _with_own_files(whole: RunSpec, path: str, without: str | None, *, ablate: bool) -> list[RunSpec]:
    """Says what the agent gets, and returns the runs that each lack a part of it."""
    from rsitax_tui.engine.setup.given import given_state, places_of
    from rsitax_tui.methods.fixed.parts import without_each_part

    given = given_state(whole, find_method(whole.method))
    say("\n  ".join([f"From {Path.cwd().name if path == '.' else path}, the agent gets:", *given.taken]))
    if ablate and given.state.differs_by_chain:
        raise InputError("--ablate needs one set of files, but --state gives each chain its own.")
    parts = list(without_each_part(given.state, places_of(whole))) if ablate else [without] if without else []
    if ablate and len(parts) < 2:
        raise InputError(
            f"{path} has only one part, so there is nothing to tell apart. Give it several headings or "
            "skills, or race it whole with --method static,fixed."
        )
    if len(parts) > MAX_PARTS:
        raise InputError(
            f"{path} has {len(parts):,} parts, and --ablate takes at most {MAX_PARTS}, since each costs a "
            "whole run. Name one file or folder in it, or leave out one part with --without."
        )
    if ablate:
        say("\n  ".join([f"{counted(len(parts), 'more run')} each leave out one part:", *parts]))
    return [whole.model_copy(update={"without": part}) for part in parts]


def own_stream(spec: RunSpec, states: Sequence[str]) -> str | None:
    """Without `--stream`: the one that `from-git` made of the repository that the command is about."""
    about = [*_listed(states), *["."] * (spec.agent != KIRA)]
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
