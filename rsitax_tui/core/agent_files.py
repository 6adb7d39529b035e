"""The files that coding agents read: their usual names, and where one agent looks for them."""

import posixpath
from collections.abc import Iterable
from dataclasses import dataclass

INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
"""In the order in which they stand in for one that a project lacks."""
PERSONAL_FILES = ("AGENTS.override.md", "CLAUDE.local.md")
AGENT_FOLDERS = (".agents", ".claude", ".codex", ".gemini", ".opencode", ".pi", ".cursor", ".windsurf")
SKILL_FILE = "SKILL.md"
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


def skill_folders(paths: Iterable[str]) -> list[str]:
    """A SKILL.md inside another skill, such as a template, is only one of that skill's files."""
    folders = {posixpath.dirname(path) for path in paths if path.endswith(f"/{SKILL_FILE}")}
    return sorted(inner for inner in folders if not any(inner.startswith(f"{outer}/") for outer in folders))


def nested_name(places: AgentPlaces) -> str:
    """The name of a file that holds the instructions for one folder of a project."""
    return posixpath.basename(places.instructions or INSTRUCTION_FILES[0])
