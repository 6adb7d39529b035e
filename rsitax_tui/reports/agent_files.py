"""What a run learned, as the instruction file and skills that its agent reads in a repository."""

import json
from dataclasses import dataclass
from pathlib import PurePosixPath

from rsitax_tui.core.agent_files import INSTRUCTION_FILES, skill_folders
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.state import HARNESS_FILE
from rsitax_tui.journal.events import StateRef
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.run import Run
from rsitax_tui.methods import SKILLS_FOLDER
from rsitax_tui.methods.toolkit import front_matter

_SHARED_SKILLS = ".agents/skills"
_PROSE = (".md", ".txt")


@dataclass(frozen=True)
class AgentFiles:
    files: dict[str, str]
    remarks: list[str]
    """How these files differ from what was measured."""


def agent_files(run: Run, version: StateRef) -> AgentFiles:
    journal = Journal(run.path)
    state = journal.state(version)
    described = run.started.agent.description if run.started.agent else {}
    main, home = (
        usual if (path := described.get(key) or usual).startswith("{home}") else path
        for key, usual in (("instructions", INSTRUCTION_FILES[0]), ("skills", _SHARED_SKILLS))
    )
    files, rest = {}, dict(state)
    for folder in skill_folders(state):
        for path in [path for path in rest if path.startswith(f"{folder}/")]:
            files[f"{home}/{PurePosixPath(folder).name}{path.removeprefix(folder)}"] = rest.pop(path)
    if run.method.name == "fixed":
        others = (path for path in state if path in rest and path != described.get("instructions"))
        files |= {path: rest.pop(path) for path in others if "/" in path or described.get("instructions")}
    prose = [path for path in rest if path.lower().endswith(_PROSE) or run.method.name == "fixed"]
    texts = (rest.pop(path) for path in prose)
    text = "\n\n".join(filter(None, (front_matter.split(each)[1].strip() for each in texts)))
    remarks = []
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


def _last_told(run: Run, journal: Journal, version: StateRef) -> str:
    given = (task.step.started for task in reversed(run.tasks) if task.step)
    briefing = next(
        (step.briefing for step in given if step.state and step.state.digest == version.digest), None
    )
    told = json.loads(journal.text(briefing)) if briefing else {}
    offered = journal.text(told["offered"]) if "offered" in told else ""
    return "\n\n".join(filter(None, [told.get("system"), told.get("guidance"), offered])).strip()
