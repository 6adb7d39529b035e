"""Sorts a briefing into what the agent is told, and what is put where it looks by itself."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from rsitax_tui.core.agent_files import (
    HOME,
    SKILL_FILE,
    AgentPlaces,
    in_agent_folder,
    is_instruction_file,
    is_page,
    skill_folders,
)
from rsitax_tui.core.state import is_binary
from rsitax_tui.journal.writer import JournalWriter
from rsitax_tui.methods.interface import SKILLS_FOLDER, Briefing
from rsitax_tui.methods.toolkit.skills import descriptions_in


@dataclass(frozen=True)
class RolloutFiles:
    places: AgentPlaces = field(default_factory=AgentPlaces)
    files: Mapping[str, str] = field(default_factory=dict)
    """By their paths from the working directory, or from `{home}`."""
    memory: Mapping[str, str] = field(default_factory=dict)
    """What the agent's memory folder starts with."""
    keeps_memory: bool = False
    """The folder is read back afterwards, and the calls that wrote it are tax."""

    def without_solution(self, solution_paths: Collection[str]) -> "RolloutFiles":
        """Today's copy of a page or script that the task is to write would give the task away."""
        files = {
            path: text
            for path, text in self.files.items()
            if path not in solution_paths or is_instruction_file(path, self.places) or in_agent_folder(path)
        }
        return replace(self, files=files)

    def record(self, briefing: Briefing, writer: JournalWriter) -> dict[str, Any]:
        """What the run file says was given, from which the ledger measures what reached the model."""
        skills = {**briefing.skills, **self.files}
        folders = skill_folders(skills)
        about, inside = descriptions_in(skills), tuple(f"{folder}/" for folder in folders)
        prose = (path for path in self.files if is_page(path) or is_instruction_file(path, self.places))
        others = dict.fromkeys(self.files[path] for path in prose if not path.startswith(inside))
        offered = "\n".join(text for text in (*others, *self.memory.values()) if not is_binary(text))
        record = {
            "listed": {folder.rpartition("/")[2]: about[folder] for folder in folders},
            "offered": offered and writer.put_text(offered),
            "file": self.files.get(self.places.instructions or "", "").strip() and self.places.instructions,
            "parts": list(briefing.parts),
        }
        return {key: value for key, value in record.items() if value}


def to_outside_agent(briefing: Briefing, given: RolloutFiles) -> tuple[Briefing, RolloutFiles]:
    """It has a system prompt of its own, so all of a method's text goes into its instruction file."""
    places, files = given.places, dict(given.files)
    text = f"{briefing.system}\n\n{briefing.guidance}".strip()
    skills = briefing.skills
    if places.skills:
        files |= {f"{places.skills}/{path}": content for path, content in skills.items()}
        text = without_listing(text, skills).replace(SKILLS_FOLDER, places.skills.replace(HOME, "~"))
        skills = {}
    if places.instructions and text:
        files[places.instructions] = f"{files.get(places.instructions, '')}\n{text}\n".lstrip("\n")
        text = ""
    return replace(briefing, system="", guidance=text, skills=skills), replace(given, files=files)


def without_listing(text: str, skills: Mapping[str, str]) -> str:
    """An agent lists the skills in its folder by itself, and every call would pay for a second list."""
    listed = [
        (f"{SKILLS_FOLDER}/{name}/{SKILL_FILE}", about) for name, about in descriptions_in(skills).items()
    ]
    lines = text.split("\n")
    return "\n".join(line for line in lines if not any(a in line and b in line for a, b in listed)).strip()
