"""Instructions that a person wrote, given to the agent as they are."""

from rsitax_tui.methods import SKILLS_FOLDER, Briefing, Lab, Method, Parameters, State, TaskView
from rsitax_tui.methods.evoskill.skills import descriptions_in, path_of

_SKILLS = "Skills. If one fits the task, read its file first:"


class Fixed(Method[Parameters]):
    label = "Fixed"
    summary = "Gives the agent your own file, such as AGENTS.md, and never changes it. Needs --state."
    learns = "nothing"
    schedule = "never"

    async def brief(self, task: TaskView, state: State, lab: Lab) -> Briefing:
        """A folder with a SKILL.md is copied into the sandbox and listed. Any other file is sent whole."""
        skills = descriptions_in(state)
        folders = tuple(f"{name}/" for name in skills)
        copied = {path: text for path, text in state.items() if path.startswith(folders)}
        sent = {path: text.strip() for path, text in state.items() if path not in copied and text.strip()}
        parts = [text if len(sent) == 1 else f"{path}:\n{text}" for path, text in sent.items()]
        if skills:
            listed = [f"- {SKILLS_FOLDER}/{path_of(name)}: {about}" for name, about in skills.items()]
            parts.append("\n".join([_SKILLS, *listed]))
        return Briefing(guidance="\n\n".join(parts), skills=copied)
