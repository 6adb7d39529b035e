"""Turns what `--state` names into the files that one agent is given."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from rsitax_tui.core.agent_files import (
    AGENT_FOLDERS,
    INSTRUCTION_FILES,
    SKILL_FILE,
    AgentPlaces,
    is_page,
    nested_name,
    skill_folders,
)
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import repository_of
from rsitax_tui.core.state import State
from rsitax_tui.methods.fixed.collecting import Collector, holds_code
from rsitax_tui.methods.fixed.converting import Converter, finds_by_itself
from rsitax_tui.methods.fixed.method import LISTED_SKILLS
from rsitax_tui.methods.fixed.project import Project, is_private


@dataclass(frozen=True)
class OwnFiles:
    state: State
    sources: Mapping[str, str]
    """For each file that was taken, by its path in the project, what it is to the agent."""
    left_out: Mapping[str, str]
    converted: list[str]
    """The files that became the agent's instructions under another name, or in another way."""
    moved_skills: bool


def read_own_files(given: Path, places: AgentPlaces) -> OwnFiles:
    if not given.exists():
        raise InputError(f"{given}: no such file or folder.")
    path = Path(os.path.abspath(given))  # noqa: PTH100  A link keeps its own name.
    if path.name.lower() == SKILL_FILE.lower():
        path = path.parent
    real = path.resolve()
    if not real.is_dir() and is_private(real) and real.suffix.lower() != ".md":
        raise InputError(f"{given} may hold secrets, so it is not sent to a model.")
    found, named = _collect(path, real, places)
    found.follow_pointers()

    converter = Converter(found, places)
    keeps_skills = finds_by_itself(places.skills, found.files, places)
    if named:
        keeps_instructions = named == [places.instructions]
    else:
        keeps_instructions = finds_by_itself(places.instructions, found.files, places)
    converted = [] if keeps_instructions else converter.instructions(named)
    moved_skills = not keeps_skills and converter.skills()

    left_out = found.project.left_out
    if not any(text.strip() for text in found.files.values()):
        why = "".join(f" {name} is left out: {why}." for name, why in list(left_out.items())[:3])
        lacks = f"no {', '.join(INSTRUCTION_FILES)} or skill with any text" if real.is_dir() else "no text"
        raise InputError(f"{given} holds {lacks}, so the method fixed would give the agent nothing.{why}")
    try:
        return OwnFiles(State(found.files), found.roles, left_out, converted, moved_skills)
    except ValueError as error:
        raise InputError(f"{given}: {error}.") from None


def _collect(path: Path, real: Path, places: AgentPlaces) -> tuple[Collector, list[str]]:
    """Also returns the files that are instructions only because `--state` names them or their folder."""
    # What the user names is read wherever its link leads.
    project = Project(_root_of(real if real.is_dir() else real.parent), named=real)
    found = Collector(project, project.root, places)
    name = path.name if path.name in AGENT_FOLDERS else real.name
    if not real.is_dir():
        return found, [path.name] if found.take(real, path.name, "instructions") else []
    marks = (nested_name(places), *INSTRUCTION_FILES, *AGENT_FOLDERS)
    has_agent_files = any(project.child(real, mark) for mark in marks)
    if project.child(real, SKILL_FILE) and not (has_agent_files and holds_code(real)):
        found.take_skills(real, _skills_path(project, real, f"{LISTED_SKILLS}/{name}"))
    elif name in AGENT_FOLDERS:
        found.take_agent_folder(real, name)
    elif has_agent_files or project.child(real, ".git"):
        found = Collector(project, real, places)
        found.take_project()
        if not (skill_folders(found.files) or finds_by_itself(places.skills, found.files, places)):
            found.take_skills(real / "skills", "skills")
    else:
        return found, _take_plain_folder(found, real)
    return found, []


def _take_plain_folder(found: Collector, folder: Path) -> list[str]:
    project = found.project
    found.take_skills(folder, _skills_path(project, folder, LISTED_SKILLS))
    loose = [path for path in project.files_below(folder, skills=True) if path.is_file()]
    # Beside skills or code, a README is about them and is not meant for the agent.
    if found.files:
        for path in loose:
            project.leave_out(path, "it is in no skill")
    elif all(is_page(path.name) for path in loose):
        targets = {path: path.relative_to(folder).as_posix() for path in loose}
        return [target for path, target in targets.items() if found.take(path, target, "instructions")]
    return []


def _skills_path(project: Project, folder: Path, otherwise: str) -> str:
    """Skills stay where they are if that is in an agent's folder at the project's top."""
    name = project.name(folder)
    return name if name.partition("/")[0] in AGENT_FOLDERS else otherwise


def _root_of(folder: Path) -> Path:
    beside_agent_folder = (each.parent for each in (folder, *folder.parents) if each.name in AGENT_FOLDERS)
    return repository_of(folder) or next(beside_agent_folder, folder)
