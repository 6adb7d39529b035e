"""How the simulated backbone plays EvoSkill's proposer and generator."""

import json
import re

from rsitax_tui.backbones.simulated.roles import (
    RoleRequest,
    SimulatedCall,
    SimulatedReply,
    platitude,
    read,
    submit,
)

_GENERAL_SKILL = "work-with-care"
_EXAMPLE = "- The agent "
_MAX_EXAMPLES = 3


def propose_skill(asked: RoleRequest) -> SimulatedReply:
    traces = "\n".join(re.findall(r"(?s)<trace>.*?</trace>", asked.prompt))
    # A skill that the agent read tells of earlier mistakes, which are not this trace's.
    mistakes = asked.scripts.mistakes(re.sub(rf"{_EXAMPLE}.*", "", traces))
    skills = re.findall(r"^- ([\w-]+):", asked.tagged("skills"), re.MULTILINE)
    mistake = min(mistakes, key=lambda mistake: mistake.lesson.name in skills, default=None)
    name = mistake.lesson.name if mistake else _GENERAL_SKILL
    if name in skills and not asked.times_called("read_file"):
        return read("There is a skill that should have helped. Let me see what it says.", _path(name))
    return submit(
        "A stricter checklist or a helper script might do, but one short rule is the simplest general fix.",
        action="edit" if name in skills else "create",
        target_skill=name,
        proposed_skill=f"{name}: {mistake.lesson.advice if mistake else platitude(asked)}",
        justification=mistake.evidence if mistake else "The traces end too early to show a cause.",
        related_iterations=[],
    )


def write_skill(asked: RoleRequest) -> SimulatedReply:
    proposal = asked.tagged("proposal")
    lesson = next(iter(asked.scripts.quoted(proposal)), None)
    name = lesson.name if lesson else _GENERAL_SKILL
    if not asked.times_called("list_files"):
        return SimulatedReply("First, the skills that exist.", (SimulatedCall("list_files", {}),))
    if _path(name) in asked.results and not asked.times_called("read_file"):
        return read("This one is to be edited, so I should keep what it has.", _path(name))
    quality = asked.random.quality()
    known = lesson and lesson.advice in asked.results
    if lesson and (known or quality != "useless"):
        examples = [line for line in asked.results.split("\n") if line.startswith(_EXAMPLE)]
        examples += [f"- {mistake.evidence}" for mistake in asked.scripts.mistakes(proposal)]
        kept = "\n".join(list(dict.fromkeys(examples))[-_MAX_EXAMPLES:])
        rule = f"{lesson.advice} {platitude(asked)}" if quality == "useless" else lesson.advice
        body = f"# {lesson.title}\n\n{rule}\n\n## What went wrong without it\n\n{kept}\n"
    else:
        body = f"# Work with care\n\n{platitude(asked)}\n"
    description = f"Use when {lesson.when}." if lesson else "Use for any task at a terminal."
    front_matter = f"---\nname: {name}\ndescription: {json.dumps(description, ensure_ascii=False)}\n---\n"
    text = f"{front_matter}\n{body}"
    if quality == "broken":
        text = [body, front_matter][asked.random.pick("flaw", 2)]
    write = SimulatedCall("write_file", {"path": _path(name), "content": text})
    return submit("I will keep it to one rule.", write, generated_skill=name, reasoning=description)


def _path(name: str) -> str:
    return f"skills/{name}/SKILL.md"


ROLES = {"skill_proposal": propose_skill, "skill_materialization": write_skill}
