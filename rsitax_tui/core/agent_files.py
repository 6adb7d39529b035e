"""The files that coding agents read: their usual names, and where one agent looks for them."""

import posixpath
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
"""In the order in which they stand in for one that a project lacks."""
PERSONAL_FILES = ("AGENTS.override.md", "CLAUDE.local.md")
AGENT_FOLDERS = (".agents", ".claude", ".codex", ".gemini", ".opencode", ".pi", ".cursor", ".windsurf")
RULE_FOLDERS = ("rules", "instructions")
LISTED_FOLDERS = ("commands", "command", "agents", "agent", "prompts")
"""Both kinds lie in an agent's folder. Of a file in one of these, the model is first sent a description."""
SKILL_FILE = "SKILL.md"
PAGE_SUFFIXES = (".md", ".markdown", ".mdc", ".mdx", ".rst", ".txt")
HOME = "{home}"
TOP = "{top}"
"""Our own agent is told each file at the top of its state. Those for a task's top folder lie in this one."""
FIXTURE_FOLDERS = ("testdata", "fixtures", "__fixtures__", "test_data", "snapshots")
"""An agent's file in one of these is an input of a test, and instructs no agent."""


@dataclass(frozen=True)
class AgentPlaces:
    """What an agent has no place for comes with its task, as everything does for our own agent."""

    instructions: str | None = None
    skills: str | None = None
    """This folder and the file above are relative to the working directory."""
    memory: str | None = None
    """The folder in which the agent keeps notes of its own. It may hold `{home}`."""


class PartMarks(NamedTuple):
    """One part of a person's files, and phrases from the start, the middle and the end of what is sent."""

    name: str
    path: str
    marks: tuple[str, ...]


def is_page(path: str) -> bool:
    return path.lower().endswith(PAGE_SUFFIXES)


def is_instruction_file(path: str, places: AgentPlaces) -> bool:
    """Of any agent, for the whole project or for one folder."""
    return posixpath.basename(path) in (nested_name(places), *INSTRUCTION_FILES)


def in_agent_folder(path: str) -> bool:
    return any(name in AGENT_FOLDERS for name in path.split("/"))


def in_agent_subfolder(path: str, names: Collection[str]) -> bool:
    folders = path.split("/")[:-1]
    return any(outer in (*AGENT_FOLDERS, ".github") and inner in names for outer, inner in pairwise(folders))


def skill_folders(paths: Iterable[str]) -> list[str]:
    """A SKILL.md inside another skill, such as a template, is only one of that skill's files."""
    folders = {posixpath.dirname(path) for path in paths if path.endswith(f"/{SKILL_FILE}")}
    return sorted(inner for inner in folders if not any(inner.startswith(f"{outer}/") for outer in folders))


def nested_name(places: AgentPlaces) -> str:
    """The name of a file that holds the instructions for one folder of a project."""
    return posixpath.basename(places.instructions or INSTRUCTION_FILES[0])
