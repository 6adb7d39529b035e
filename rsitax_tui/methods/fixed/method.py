"""Instructions and skills that a person wrote, given to the agent as they are."""

import posixpath
import re
from dataclasses import replace

from rsitax_tui.core.agent_files import TOP, AgentPlaces, nested_name, skill_folders
from rsitax_tui.methods import SKILLS_FOLDER, Briefing, Lab, Method, Parameters, State, TaskView
from rsitax_tui.methods.fixed.parts import part_marks
from rsitax_tui.methods.toolkit import front_matter
from rsitax_tui.methods.toolkit.skills import descriptions_in, path_of

LISTED_SKILLS = "skills"
"""Where the state keeps the skills of an agent that has no folder for them."""

_SKILLS = "Skills. If one fits the task, read its file first:"
_NESTED = "Some folders have instructions of their own. Before you work in one, read its file:"
_FOR_PEOPLE_ONLY = re.compile(r"""^disable-model-invocation:\s*["']?true""", re.MULTILINE | re.IGNORECASE)


class Fixed(Method[Parameters]):
    label = "Fixed"
    summary = "Gives the agent your own AGENTS.md, CLAUDE.md or skills, unchanged. Needs --state."
    learns = "nothing"
    schedule = "never"
    needs_own_files = True

    async def brief(self, task: TaskView, state: State, lab: Lab) -> Briefing:
        return replace(give(state, lab.agent_places), parts=part_marks(state, lab.agent_places))


def give(state: State, places: AgentPlaces) -> Briefing:
    """What the agent is told, and the files for its working directory.

    `state` is laid out for this agent already, so only what the agent cannot find by itself is told.
    """
    files, told, skills = dict(state), [], {}
    if not places.instructions:
        told += [files.pop(path).strip() for path in state if "/" not in path]
        if nested := [f"- {path}" for path in state if _is_nested(path, state, places)]:
            told.append("\n".join([_NESTED, *nested]))
    if not places.skills:
        start = f"{LISTED_SKILLS}/"
        folders = tuple(f"{folder}/" for folder in skill_folders(state) if folder.startswith(start))
        skills = {path.removeprefix(start): files.pop(path) for path in state if path.startswith(folders)}
        about = descriptions_in(skills)
        offered = [name for name in skill_folders(skills) if not _is_for_people(skills[path_of(name)])]
        if listed := [f"- {SKILLS_FOLDER}/{path_of(name)}: {about[name]}" for name in offered]:
            told.append("\n".join([_SKILLS, *listed]))
    files = {path.removeprefix(f"{TOP}/"): text for path, text in files.items()}
    return Briefing(guidance="\n\n".join(filter(None, told)), skills=skills, files=files)


def _is_for_people(skill: str) -> bool:
    return bool(_FOR_PEOPLE_ONLY.search(front_matter.split(skill)[0]))


def _is_nested(path: str, state: State, places: AgentPlaces) -> bool:
    """Whether it holds the instructions for one folder of the project."""
    folder, name = posixpath.split(path)
    in_skill = any(path.startswith(f"{skill}/") for skill in skill_folders(state))
    return (
        folder not in ("", TOP)
        and name == nested_name(places)
        and path != places.instructions
        and not in_skill
    )
