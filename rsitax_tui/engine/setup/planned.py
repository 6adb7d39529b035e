"""What a job would run, as far as its cost goes. It opens no model, task or sandbox, so it is quick."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from rsitax_tui.agent.outside.names import source_of
from rsitax_tui.backbones.catalog import describe_backbone
from rsitax_tui.core.agent_files import skill_folders
from rsitax_tui.core.folders import recorded_runs, typed_path
from rsitax_tui.core.settings import load_settings
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.core.state import HARNESS_FILE, State
from rsitax_tui.engine.jobs import Job, Resume, Start
from rsitax_tui.engine.setup.given import given_state
from rsitax_tui.journal.library import saved_runs
from rsitax_tui.journal.upgrade import upgraded_spec
from rsitax_tui.ledger.expectation import PlannedRun, Precedent, read_precedents
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.methods.registry import FoundMethod, find_method, parse_parameters
from rsitax_tui.methods.toolkit.skills import descriptions_in
from rsitax_tui.streams.catalog import summarize
from rsitax_tui.streams.listing import find_listing

_CHARACTERS_A_TOKEN = 4


def precedents(folder: Path | None = None) -> list[Precedent]:
    """From the shipped recordings, then the newest runs in `folder` and in the library."""
    return read_precedents([*recorded_runs(), *(saved_runs(folder) if folder else ()), *saved_runs()])


def planned_runs(job: Job) -> list[PlannedRun]:
    """For each order that starts or resumes a run, what is left of it. Raises InputError."""
    small: dict[str, bool] = {}
    planned = []
    for order in job.runs:
        if isinstance(order, Start):
            planned.append(_planned(order.spec, small))
        elif isinstance(order, Resume):
            run = open_run(order.path)
            tasks, updates = len(run.tasks) - run.done, sum(not update.ended for update in run.updates)
            planned.append(replace(_planned(upgraded_spec(run.spec), small), tasks=tasks, updates=updates))
    return planned


def _planned(spec: RunSpec, small: dict[str, bool]) -> PlannedRun:
    """`small` remembers which streams are, since finding out reads a file for each task."""
    settings, method = load_settings(), find_method(spec.method)
    listing = find_listing(spec.stream).only(spec.chain)
    if spec.stream not in small:
        small[spec.stream] = summarize(spec.stream).portable
    agent, updater = (
        describe_backbone(name, settings, spec.api_base)
        for name in (spec.backbone, spec.update_backbone or spec.backbone)
    )
    parameters = parse_parameters(method.cls, spec.parameters, relief=spec.relief)
    lengths: list[int] = []
    for paths in listing.chains.values():
        lengths.append(min(len(paths), (spec.limit or len(listing.paths)) - sum(lengths)))
    state = spec.state and os.path.abspath(typed_path(spec.state))  # noqa: PTH100
    return PlannedRun(
        spec.model_copy(update={"method": method.name, "state": state, "agent": source_of(spec.agent)}),
        listing.name,
        agent.name,
        method.cls.label,
        tasks=sum(lengths),
        updates=count_updates(lengths, method, spec),
        small_tasks=small[spec.stream],
        simulated=agent.simulated,
        price=agent.price,
        update_price=updater.price,
        state_tokens=_state_tokens(spec, method, listing.chains),
        update_size=method.cls.tasks_an_update_costs(parameters, spec.window),
    )


def count_updates(lengths: Sequence[int], method: FoundMethod, spec: RunSpec) -> int:
    if spec.freeze or method.cls.schedule == "never":
        return 0
    if method.cls.schedule == "task":
        return sum(lengths)
    return sum((length - 1) // spec.window for length in lengths if length)


def _state_tokens(spec: RunSpec, method: FoundMethod, chains: Collection[str]) -> int:
    """In the mean over the chains, each of which may have files of its own."""
    state = given_state(spec, method).state
    return sum(_sent_tokens(state.for_chain(chain)) for chain in chains) // len(chains)


def _sent_tokens(state: State) -> int:
    """A harness is run and not sent, and of a skill only a line is."""
    skills = tuple(f"{folder}/" for folder in skill_folders(state))
    sent = [text for path, text in state.items() if not path.startswith((HARNESS_FILE, *skills))]
    return sum(map(len, [*sent, *descriptions_in(state).values()])) // _CHARACTERS_A_TOKEN
