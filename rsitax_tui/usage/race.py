"""From a finding to a test: the commands of the race that would tell whether something learnt helps."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rsitax_tui.core.agent_files import AGENT_FOLDERS, SKILL_FILE
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import repository_of
from rsitax_tui.streams.from_git.saved import newest_stream
from rsitax_tui.usage.items import Item
from rsitax_tui.usage.readers import claude_code, codex, pi
from rsitax_tui.usage.summary import Summary

_AGENTS = {claude_code.NAME: "claude-code", codex.NAME: "codex", pi.NAME: "pi"}
_PROVIDERS = {"claude": "anthropic", "gpt": "openai"}
_PERSONAL_FOLDERS = (*AGENT_FOLDERS, ".pi/agent", ".hermes")


@dataclass(frozen=True)
class Race:
    question: str
    advice: str
    commands: list[str]


def race_for(summary: Summary, projects: Sequence[str], item: Item | None = None) -> Race:
    """In the largest of `projects` that is a repository here, with the agent and model used most in it."""
    ranked = [project for project in summary.projects if project in projects]
    found = ((project, repository) for project in ranked if (repository := _repository(project)))
    project, repository = next(found, (ranked[0], None))
    agent, model = summary.usual[project]
    advice = ["Nothing has been started. The race needs Docker and an API key."]
    if repository is None:
        advice.append("These logs' repository is not on this machine, so run this at the top of a clone.")
    if agent not in _AGENTS:
        advice.append(f"{agent} cannot be raced, so our own agent stands in.")

    if item and item.kind == "skill":
        question, arms = f"Does the skill {item.name} help?", _skill_arms(item.name, repository)
        if arms is None:
            arms = ["--method", "static,fixed", "--state", "FOLDER"]
            advice.append("The skill was not found. Put its folder in place of FOLDER.")
    elif item and item.kind == "memory":
        if agent != claude_code.NAME:
            raise InputError(f"Only Claude Code's memory can be raced, and this project is {agent}'s.")
        question, arms = "Does the agent's memory help?", ["--method", "static,agent-memory"]
    else:
        question = "Do this repository's instructions and skills help?"
        arms = ["--method", "static,fixed", "--state", "."]
    advice.append("Add --dry-run to see the likely cost first.")

    commands = [["cd", str(repository)]] if repository else []
    if not _has_tasks(repository):
        commands.append(["rsitax-tui", "streams", "from-git", "."])
    outside = ["--agent", _AGENTS[agent]] if agent in _AGENTS else []
    commands.append(["rsitax-tui", "run", *outside, *arms, "--backbone", _backbone(model)])
    return Race(question, " ".join(advice), [shlex.join(words) for words in commands])


def _repository(project: str) -> Path | None:
    folder = Path(project)
    try:
        return repository_of(folder) if folder.is_absolute() and folder.is_dir() else None
    except OSError:
        return None


def _has_tasks(repository: Path | None) -> bool:
    try:
        return bool(repository and newest_stream(repository))
    except InputError:
        return False


def _skill_arms(name: str, repository: Path | None) -> list[str] | None:
    """A repository's skill is taken from among its other files. A personal one is raced against nothing."""

    def folder_in(root: Path, agent_folders: Sequence[str]) -> Path | None:
        skills = (
            file.parent for each in agent_folders for file in root.glob(f"{each}/skills/*/{SKILL_FILE}")
        )
        return next((skill for skill in skills if skill.name == name), None)

    if repository and folder_in(repository, AGENT_FOLDERS):
        return ["--method", "static,fixed", "--state", ".", "--without", f"skill {name}"]
    if personal := folder_in(Path.home(), _PERSONAL_FOLDERS):
        return ["--method", "static,fixed", "--state", str(personal)]
    return None


def _backbone(model: str) -> str:
    """The provider in a log may be a plan or a proxy, so a well-known model goes to its maker."""
    name = model.rpartition("/")[2]
    provider = _PROVIDERS.get(name.partition("-")[0])
    return f"{provider}/{name}" if provider else model or "MODEL"
