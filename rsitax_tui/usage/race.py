"""From a finding to a test: the race that would tell whether something learnt helps."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rsitax_tui.core.agent_files import AGENT_FOLDERS, SKILL_FILE
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import repository_of
from rsitax_tui.core.spec import KIRA
from rsitax_tui.usage.items import Item
from rsitax_tui.usage.readers import claude_code, codex, pi
from rsitax_tui.usage.summary import Summary

_AGENTS = {claude_code.NAME: "claude-code", codex.NAME: "codex", pi.NAME: "pi"}
_PROVIDERS = {"claude": "anthropic", "gpt": "openai"}
_PERSONAL_FOLDERS = (*AGENT_FOLDERS, ".pi/agent", ".hermes")


@dataclass(frozen=True)
class Race:
    """Static against what was learnt."""

    question: str
    repository: Path | None
    """None if it is not on this machine."""
    agent: str
    """Our own stands in for one that cannot be raced."""
    backbone: str
    """Empty if the logs name no model."""
    item: Item | None
    """None for all of the repository's instructions and skills."""

    @property
    def methods(self) -> list[str]:
        return ["static", "agent-memory" if self.item and self.item.kind == "memory" else "fixed"]

    def options_in(self, repository: Path) -> dict[str, str]:
        """Those of `run`. A skill that is not found leaves `state` for the user to give."""
        if self.item and self.item.kind == "skill":
            return _skill_options(self.item.name, repository)
        return {"state": str(repository)} if "fixed" in self.methods else {}


def race_for(summary: Summary, projects: Sequence[str], item: Item | None = None) -> Race:
    """In the largest of `projects` that is a repository here, with the agent and model used most in it."""
    ranked = [project for project in summary.projects if project in projects]
    found = ((project, repository) for project in ranked if (repository := _repository(project)))
    project, repository = next(found, (ranked[0], None))
    agent, model = summary.usual[project]
    if item and item.kind == "skill":
        question = f"Does the skill {item.name} help?"
    elif item and item.kind == "memory":
        if agent != claude_code.NAME:
            raise InputError(f"Only Claude Code's memory can be raced, and this project is {agent}'s.")
        question = "Does the agent's memory help?"
    else:
        question = "Do this repository's instructions and skills help?"
    return Race(question, repository, _AGENTS.get(agent, KIRA), _backbone(model), item)


def _repository(project: str) -> Path | None:
    folder = Path(project)
    try:
        return repository_of(folder) if folder.is_absolute() and folder.is_dir() else None
    except OSError:
        return None


def _skill_options(name: str, repository: Path) -> dict[str, str]:
    """A repository's skill is taken from among its other files. A personal one is raced against nothing."""

    def folder_in(root: Path, agent_folders: Sequence[str]) -> Path | None:
        skills = (
            file.parent for each in agent_folders for file in root.glob(f"{each}/skills/*/{SKILL_FILE}")
        )
        return next((skill for skill in skills if skill.name == name), None)

    if folder_in(repository, AGENT_FOLDERS):
        return {"state": str(repository), "without": f"skill {name}"}
    personal = folder_in(Path.home(), _PERSONAL_FOLDERS)
    return {"state": str(personal)} if personal else {}


def _backbone(model: str) -> str:
    """The provider in a log may be a plan or a proxy, so a well-known model goes to its maker."""
    name = model.rpartition("/")[2]
    provider = _PROVIDERS.get(name.partition("-")[0])
    return f"{provider}/{name}" if provider else model
