"""What a run learned, as the instruction file and skills that its agent reads in a repository."""

import contextlib
from dataclasses import dataclass
from pathlib import PurePosixPath

from rsitax_tui.core.agent_files import AGENT_FOLDERS, HOME, INSTRUCTION_FILES, TOP, is_page, skill_folders
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.state import HARNESS_FILE, State
from rsitax_tui.journal.events import StateRef
from rsitax_tui.journal.reader import Journal
from rsitax_tui.journal.transcript import briefing_of
from rsitax_tui.ledger.run import Run
from rsitax_tui.methods import SKILLS_FOLDER
from rsitax_tui.methods.toolkit import front_matter

_SHARED_SKILLS = ".agents/skills"
_PROSE = (".md", ".markdown", ".mdc", ".txt")


@dataclass(frozen=True)
class AgentFiles:
    files: dict[str, str]
    remarks: list[str]
    """How these files differ from what was measured."""


def agent_files(run: Run, version: StateRef) -> AgentFiles:
    journal = Journal(run.path)
    state = journal.state(version)
    if state.differs_by_chain:
        raise InputError(
            "Each chain had files of its own, so there is no one set to commit. --state DIR writes them all."
        )
    described = run.started.agent.description if run.started.agent else {}
    remarks: list[str] = []
    main = _place(described.get("instructions"), _PROSE, INSTRUCTION_FILES[0], remarks)
    home = _place(described.get("skills"), ("skills", "skill"), _SHARED_SKILLS, remarks)
    files, rest = {}, dict(state)
    for folder in skill_folders(state):
        # In the agent's own folder it would load these, which in the run it did not.
        if run.method.own_files and _is_another_agents(folder, home):
            continue
        for path in [path for path in rest if path.startswith(f"{folder}/")]:
            files[f"{home}/{PurePosixPath(folder).name}{path.removeprefix(folder)}"] = rest.pop(path)
    if run.method.own_files:
        own = described.get("instructions")
        others = [path for path in rest if path != own and ("/" in path or own)]
        pages = [path for path in others if is_page(path) and not path.startswith(HOME)]
        files |= {path.removeprefix(f"{TOP}/"): state[path] for path in pages}
        rest = {path: text for path, text in rest.items() if path not in others}
        if programs := [path for path in others if path not in pages]:
            remarks.append(f"Left out, since they may be programs or settings: {', '.join(programs[:8])}.")
    prose = [path for path in rest if path.lower().endswith(_PROSE) or run.method.own_files]
    texts = (rest.pop(path) for path in prose)
    text = "\n\n".join(filter(None, (front_matter.split(each)[1].strip() for each in texts)))
    if len(prose) > 1:
        remarks.append(
            f"{main} joins {len(prose):,} files, and every task will be sent all of them. The run may "
            "have sent only some, so race it with the method fixed before you rely on it."
        )
    if rest.pop(HARNESS_FILE, None) is not None:
        remarks.append(f"{HARNESS_FILE} is left out, since only our own agent can run it.")
    if rest and not (text or files):
        text = _last_told(run, journal, version)
        remarks.append(f"The state is not Markdown, so {main} has what its last task was told.")
    elif rest:
        remarks.append(f"Left out, since no agent reads them: {', '.join(list(rest)[:8])}.")
    if text:
        files[main] = text.replace(SKILLS_FOLDER, home) + "\n"
    if not files:
        why = "is code for our own agent" if run.method.learns == "harness" else "holds no notes or skills"
        raise InputError(f"This state {why}, so there is nothing to commit. --state DIR writes it as it is.")
    return AgentFiles(files, remarks)


def _is_another_agents(skill: str, home: str) -> bool:
    return skill.partition("/")[0] in AGENT_FOLDERS and not skill.startswith(f"{home}/")


def _place(described: object, endings: tuple[str, ...], usual: str, remarks: list[str]) -> str:
    """A run file may be a stranger's, so it cannot name a place outside the folder, or one that is run."""
    path = str(described or usual)
    if path.startswith(HOME):
        return usual
    with contextlib.suppress(ValueError):
        if State({path: ""}) and path.lower().endswith(endings):
            return path
    remarks.append(
        f"The agent looks in {path!r}, which is no usual place. If that is right, move {usual} there."
    )
    return usual


def _last_told(run: Run, journal: Journal, version: StateRef) -> str:
    given = (task.step.started for task in reversed(run.tasks) if task.step)
    last = next((step for step in given if step.state and step.state.digest == version.digest), None)
    if last is None:
        return ""
    told = briefing_of(journal, last)
    offered = journal.text(told.offered) if told.offered else ""
    return "\n\n".join(filter(None, [told.system, told.guidance, offered])).strip()
