"""What `streams show` says of each task, with no sandbox and also before a download."""

from dataclasses import dataclass, replace
from pathlib import Path

from rsitax_tui.core.spec import RunSpec
from rsitax_tui.streams.harbor.config import read_config
from rsitax_tui.streams.listing import TASK_FILE, Listing
from rsitax_tui.streams.loading import in_order, open_tasks, tasks_folder
from rsitax_tui.streams.protocol import Unsupported
from rsitax_tui.streams.swe import containers
from rsitax_tui.streams.swe.instance import listed_id, published_image, read_instance


@dataclass(frozen=True)
class TaskFacts:
    """None is unset, or not known before the download."""

    position: int
    chain: str
    name: str
    image: str | None = None
    cpus: float | None = None
    memory_mb: int | None = None
    agent_timeout_s: float | None = None
    verifier_timeout_s: float | None = None
    portable: bool = False
    unsupported: str | None = None
    notes: tuple[str, ...] = ()


def describe_tasks(listing: Listing, spec: RunSpec) -> list[TaskFacts]:
    """Raises InputError for a broken task, as a run would."""
    fetched, folder = listing.fetched, tasks_folder(listing)
    opened = {path: task for _, path, task in open_tasks(listing, spec)} if fetched else {}
    facts = _harbor_facts if listing.format == "harbor" else _swe_facts
    described = []
    for position, (chain, path) in enumerate(in_order(listing, spec.shuffle), start=1):
        known = facts(position, chain, folder / path, fetched)
        if isinstance(task := opened.get(path), Unsupported):
            known = replace(known, name=task.task, unsupported=str(task))
        elif task:
            known = replace(known, name=task.name, portable=task.portable, notes=task.notes)
        described.append(known)
    return described


def _harbor_facts(position: int, chain: str, folder: Path, fetched: bool) -> TaskFacts:
    if not fetched:
        return TaskFacts(position, chain, folder.name)
    config = read_config(folder / TASK_FILE, pinned=True)
    return TaskFacts(
        position,
        chain,
        folder.name,
        image=config.environment.docker_image,
        cpus=_plain(config.environment.cpus),
        memory_mb=config.environment.memory_mb,
        agent_timeout_s=_plain(config.agent.timeout_sec),
        verifier_timeout_s=_plain(config.verifier.timeout_sec),
    )


def _swe_facts(position: int, chain: str, file: Path, fetched: bool) -> TaskFacts:
    return TaskFacts(
        position,
        chain,
        listed_id(file),
        image=read_instance(file).image if fetched else published_image(listed_id(file)),
        cpus=containers.CPUS,
        memory_mb=containers.MEMORY_MB,
        agent_timeout_s=containers.AGENT_TIMEOUT_S,
        verifier_timeout_s=containers.TESTS_TIMEOUT_S,
    )


def _plain(number: float | None) -> float | None:
    return int(number) if number and number == int(number) else number
