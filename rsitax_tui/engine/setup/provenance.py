"""What a run records so that it can be reproduced, and whether all of that still holds later."""

import platform
from collections.abc import Iterator
from importlib.metadata import version

from rsitax_tui import __version__
from rsitax_tui.agent.host import seed_source
from rsitax_tui.agent.outside.installed import InstalledAgent
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import percent
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.core.state import State
from rsitax_tui.engine.history import RELEASE
from rsitax_tui.engine.loop.context import TEXT_PROTOCOL, plan_chains
from rsitax_tui.engine.release import release_digest
from rsitax_tui.engine.setup.resources import RunResources
from rsitax_tui.journal.events import AgentInfo, MethodInfo, PlannedTask, RunStarted
from rsitax_tui.journal.writer import JournalWriter
from rsitax_tui.methods.registry import BUILT_IN

_NAMED_TASKS = 5


def run_started(
    writer: JournalWriter,
    run_id: str,
    spec: RunSpec,
    resources: RunResources,
    method: MethodInfo,
    state: State,
) -> RunStarted:
    tasks = [
        PlannedTask(
            position=slot.position,
            chain=slot.chain,
            name=slot.task.name,
            digest=slot.task.digest,
            instruction=writer.put_text(slot.task.instruction),
            update_follows=slot.update_follows,
            rules_change=slot.task.name == resources.stream.rules_change_with,
        )
        for chain in plan_chains(resources.stream, resources.method.cls.schedule, spec.window)
        for slot in chain
    ]
    versions = {
        "rsitax-tui": __version__,
        RELEASE: release_digest(),
        "python": platform.python_version(),
        "system": platform.system(),
    }
    if resources.agent and resources.agent.version:
        versions["agent"] = f"{resources.agent.name} {resources.agent.version}"
    harness = seed_source(compact=resources.models["agent"].compact)
    return RunStarted(
        id=run_id,
        spec=spec,
        stream=resources.stream.name,
        tasks=tuple(tasks),
        method=method,
        models=resources.models,
        sandbox=resources.provider.name,
        state=writer.put_state(state),
        versions=versions | {name: version(name) for name in ("litellm", "tiktoken")},
        seed_harness=None if resources.agent else writer.put_text(harness),
        agent=_agent_info(resources.agent) if resources.agent else None,
    )


def _agent_info(agent: InstalledAgent) -> AgentInfo:
    described = agent.description.model_dump(mode="json", exclude_defaults=True)
    return AgentInfo(name=agent.name, version=agent.version, digest=agent.digest, description=described)


def departures(spec: RunSpec, resources: RunResources) -> Iterator[str]:
    """How the spec differs from the paper's protocol. Methods add their own as they go."""
    published = RunSpec()
    yield from resources.stream.departures
    if spec.window != published.window and resources.method.cls.schedule == "window":
        yield f"Updates come every {spec.window} tasks, not every {published.window}."
    if spec.max_turns != published.max_turns:
        yield f"A rollout has at most {spec.max_turns} turns, not {published.max_turns}."
    if resources.agent:
        yield f"The agent is {resources.agent.name}, not the paper's KIRA."
    elif resources.models["agent"].compact:
        yield "The agent is the compact one for small models, not the paper's KIRA."
    elif not resources.models["agent"].native_tools:
        yield TEXT_PROTOCOL
    if resources.clients["update"].model.info.compact and resources.method.cls.schedule != "never":
        yield "Updates use a small model, so they read only commands and output, in shorter prompts."
    if "update" in resources.models:
        yield f"Updates use {resources.models['update'].name}, not the agent's own model."
    if resources.provider.name != "docker":
        yield f"Tasks run in the {resources.provider.name} sandbox, not in their Docker images."
    if spec.parameters:
        yield f"Method parameters are set: {', '.join(map('='.join, spec.parameters.items()))}."
    if spec.relief:
        yield "Reliefs are on, so the tax is lower than the published method's."
    if spec.max_tax is not None:
        yield f"Updates are skipped where they would take the tax past {percent(spec.max_tax)}."
    if spec.state:
        yield "The state was given, not learned from an empty start."
    if spec.freeze:
        yield "Updates are frozen."


def changes_since(started: RunStarted, method: MethodInfo, resources: RunResources) -> list[str]:
    """What differs from when the run began. Raises InputError if the stream is no longer the same list."""
    now = [(chain.name, task.name) for chain in resources.stream.chains for task in chain.tasks]
    if now != [(task.chain, task.name) for task in started.tasks]:
        raise InputError(
            f"The stream {resources.stream.source} no longer has this run's tasks in this run's order. "
            "Restore it, or start a new run."
        )
    changes = []
    if edited := [
        task.name
        for planned, task in zip(started.tasks, resources.stream.tasks, strict=True)
        if planned.digest != task.digest
    ]:
        more = f" and {len(edited) - _NAMED_TASKS} more" if len(edited) > _NAMED_TASKS else ""
        changes.append(f"the stream (in {', '.join(edited[:_NAMED_TASKS])}{more})")
    # A built-in method changes only with the release, which the run notes by itself.
    if not resources.method.digest.startswith(method.digest) and method.name not in BUILT_IN:
        changes.append(f"the method {method.name}")
    if (old := started.agent) and (new := resources.agent) and old.digest != new.digest:
        updated = old.version and new.version and old.version != new.version
        versions = f" (from {old.version} to {new.version})" if updated else ""
        changes.append(f"the agent {old.name}{versions}")
    if missing := started.models.keys() - resources.clients.keys():
        raise InputError(f"The run used {started.models[missing.pop()].name}, which is no longer set up.")
    return changes


def changed_models(started: RunStarted, resources: RunResources) -> Iterator[str]:
    for slot, old in started.models.items():
        # Prices and the choice of agent stay as the run has them, whatever they are now.
        kept = {"price": old.price, "compact": old.compact}
        if old != resources.clients[slot].model.info.model_copy(update=kept):
            yield f"the settings of {old.name}"
