"""Works out what a job would run. It opens no model, task or sandbox, and writes nothing.

A real start, a dry run and the launcher's estimate all begin with `plan`, whether the job is one run, a race
or a sweep.
"""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rsitax_tui.agent.outside.names import source_of
from rsitax_tui.backbones.catalog import describe_backbone
from rsitax_tui.core.agent_files import skill_folders
from rsitax_tui.core.categories import Category
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import typed_path
from rsitax_tui.core.options import CAPS
from rsitax_tui.core.settings import load_settings
from rsitax_tui.core.spec import KIRA, RunSpec
from rsitax_tui.core.state import HARNESS_FILE, State
from rsitax_tui.core.text import one_line
from rsitax_tui.engine.jobs import Fork, Job, Resume, Start
from rsitax_tui.engine.setup.given import given_state, places_of
from rsitax_tui.journal.events import MethodInfo, RuleInfo
from rsitax_tui.journal.reader import Journal
from rsitax_tui.journal.upgrade import upgraded_spec
from rsitax_tui.ledger.choice import MOST_TASKS
from rsitax_tui.ledger.estimate import Workload
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.methods.registry import FoundMethod, find_method, parse_parameters
from rsitax_tui.methods.toolkit.skills import descriptions_in
from rsitax_tui.streams.catalog import summarize
from rsitax_tui.streams.listing import find_listing

# In the paper, an update that re-ran four tasks cost as much as 5 to 18 tasks.
_MOST_RUNS_OF_A_SUPPORT_TASK = 4
_CHARACTERS_A_TOKEN = 4


@dataclass(frozen=True)
class NewRun:
    """An order to start, with everything settled that needs no model and no sandbox."""

    spec: RunSpec
    out: Path | None
    method: FoundMethod
    info: MethodInfo
    state: State


def plan(job: Job) -> list[NewRun | Resume | Fork]:
    """One entry for each order. Raises InputError.

    A resume or a fork stays an order: what it does depends on a file that may change until it is locked.
    """
    race = [order.spec for order in job.runs if isinstance(order, Start)]
    planned = [_new_run(job, order, race) if isinstance(order, Start) else order for order in job.runs]
    if any(spec.until_decided for spec in race):
        _check_that_it_can_decide(job, [entry for entry in planned if isinstance(entry, NewRun)])
    return planned


def _check_that_it_can_decide(job: Job, arms: Sequence[NewRun]) -> None:
    for arm in arms:
        if arm.method.cls.schedule != "never" and not arm.spec.freeze:
            raise InputError(
                f"--until-decided cannot race {arm.info.label} while it learns, since its first tasks say "
                "little about its later ones. Let it learn in a run of its own, and save its state with "
                "'rsitax-tui export RUN --state DIR'. Then race that on new tasks with --state DIR --freeze."
            )
        if arm.state.differs_by_chain and not arm.spec.chain:
            raise InputError(
                "--until-decided mixes the tasks of all chains, but --state gives each chain its own files. "
                "Choose one with --chain."
            )
    if len({arm.spec.seed for arm in arms}) > 1:
        raise InputError("--until-decided takes one seed, since it goes on for as many tasks as it needs.")
    if job.folder or len(job.runs) != 2 or len(arms) != 2:
        raise InputError(
            "--until-decided chooses between the two arms of one `run` command, as with "
            "--method static,fixed --state PATH, or with --method fixed --state OLD --state NEW."
        )


def _new_run(job: Job, order: Start, race: Sequence[RunSpec]) -> NewRun:
    method = find_method(order.spec.method)
    own = order.spec.model_dump(include={*CAPS, "state"})
    spec = spec_in_job(job, order.spec, own | {"method": method.name})
    _check_method_fits(spec, method)
    given = given_state(spec, method)
    spec = spec.model_copy(update={"without": given.without, "agent": source_of(spec.agent)})
    info = method_info(method, spec, race)
    info = info.model_copy(
        update={"whole_state": given.whole_state, "taken": given.taken, "dealt_parts": given.dealt_parts}
    )
    return NewRun(spec, order.out, method, info, given.state)


def _check_method_fits(spec: RunSpec, method: FoundMethod) -> None:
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


def spec_in_job(job: Job, spec: RunSpec, changes: Mapping[str, Any]) -> RunSpec:
    """`spec` with the changes that are not None.

    A run keeps the job's budget as its own, so that resuming it alone is never uncapped.
    """
    shared = job.model_dump(include=set(CAPS), exclude_none=True)
    given = {name: value for name, value in changes.items() if value is not None}
    if state := given.get("state"):
        # A link keeps its own name, as CLAUDE.md does for AGENTS.md.
        given["state"] = os.path.abspath(typed_path(state))  # noqa: PTH100
    return spec.model_copy(update=shared | given)


def method_info(method: FoundMethod, spec: RunSpec, race: Sequence[RunSpec] = ()) -> MethodInfo:
    """What a run records about its method."""
    cls, label = method.cls, method.cls.label or method.cls.__name__
    return MethodInfo(
        name=method.name,
        label=_named_for_its_files(label, spec, race) if cls.needs_own_files and spec.state else label,
        learns=cls.learns,
        digest=method.digest,
        parameters=parse_parameters(cls, spec.parameters, relief=spec.relief).model_dump(mode="json"),
        stages={stage.name: stage.category for stage in cls.stages},
        rules=tuple(RuleInfo(name=rule.name, kind=rule.kind, label=rule.label) for rule in cls.rules),
        experimental=cls.experimental,
        own_files=cls.needs_own_files,
    )


def _named_for_its_files(label: str, spec: RunSpec, race: Sequence[RunSpec]) -> str:
    """Adds a person's files to a label, with as many folders as it takes to tell the runs apart."""
    own, *others = (typed_path(each.state).absolute().parts for each in (spec, *race) if each.state)
    others = [other for other in others if os.path.normpath(Path(*other)) != spec.state]
    depth = next((n for n in range(1, len(own)) if all(own[-n:] != other[-n:] for other in others)), 1)
    name = "/".join(own[-depth:])
    if spec.without:
        return one_line(f"{name} without {spec.without}" if others else f"Without {spec.without}")
    return one_line(f"{label} {name}")


def workload_of(entry: NewRun | Resume | Fork, lengths: Sequence[int] | None = None) -> Workload:
    """What an entry of a plan has left to do. Raises InputError.

    `lengths` are those of a new run's chains, once its stream is loaded and the tasks to skip are known.
    """
    if isinstance(entry, NewRun):
        return replace(_workload(entry.spec, entry.method, entry.state, lengths), label=entry.info.label)
    assert isinstance(entry, Resume), "No command estimates a fork."
    run = open_run(entry.path)
    state = Journal(entry.path).state(run.started.state)
    whole = _workload(upgraded_spec(run.spec), find_method(run.spec.method), state, None)
    updates = sum(not update.ended for update in run.updates)
    return replace(whole, tasks=len(run.tasks) - run.done, updates=updates)


def _workload(spec: RunSpec, method: FoundMethod, state: State, lengths: Sequence[int] | None) -> Workload:
    settings, listing = load_settings(), find_listing(spec.stream).only(spec.chain)
    agent = describe_backbone(spec.backbone, settings, spec.api_base)
    updater = describe_backbone(spec.update_backbone or spec.backbone, settings, spec.api_base)
    if lengths is None:
        lengths = []
        for paths in listing.chains.values():
            lengths = [*lengths, min(len(paths), (spec.limit or len(listing.paths)) - sum(lengths))]
    return Workload(
        spec,
        label=method.cls.label or method.cls.__name__,
        stream=listing.name,
        backbone=agent.name,
        simulated=agent.simulated,
        needs_docker=not agent.simulated and not summarize(spec.stream).portable,
        tasks=min(sum(lengths), MOST_TASKS) if spec.until_decided else sum(lengths),
        updates=_count_updates(spec, method, lengths),
        state_tokens=_state_tokens(state, listing.chains),
        tasks_per_update=_tasks_per_update(spec, method),
        price=agent.price,
        update_price=updater.price,
    )


def _count_updates(spec: RunSpec, method: FoundMethod, lengths: Sequence[int]) -> int:
    if spec.freeze or method.cls.schedule == "never":
        return 0
    if method.cls.schedule == "task":
        return sum(lengths)
    return sum((length - 1) // spec.window for length in lengths if length)


def _state_tokens(state: State, chains: Collection[str]) -> int:
    """In the mean over the chains, each of which may have files of its own."""
    return sum(_sent_tokens(state.for_chain(chain)) for chain in chains) // len(chains)


def _sent_tokens(state: State) -> int:
    """A harness is run and not sent, and of a skill only a line is."""
    skills = tuple(f"{folder}/" for folder in skill_folders(state))
    sent = [text for path, text in state.items() if not path.startswith((HARNESS_FILE, *skills))]
    return sum(map(len, [*sent, *descriptions_in(state).values()])) // _CHARACTERS_A_TOKEN


def _tasks_per_update(spec: RunSpec, method: FoundMethod) -> tuple[float, float]:
    """What the method states. One that states nothing is taken to re-run tasks, so it never looks free."""
    parameters = parse_parameters(method.cls, spec.parameters, relief=spec.relief)
    if stated := method.cls.tasks_an_update_costs(parameters, spec.window):
        return stated
    verifies = any(stage.category == Category.VERIFY for stage in method.cls.stages)
    return parameters.support if verifies else 0, _MOST_RUNS_OF_A_SUPPORT_TASK * parameters.support
