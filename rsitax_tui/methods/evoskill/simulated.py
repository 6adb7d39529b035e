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
from rsitax_tui.backbones.simulated.scripts import Lesson, lessons_of
from rsitax_tui.backbones.simulated.uptake import take_up
from rsitax_tui.methods.evoskill.roles import BRAINSTORMING

_GENERAL_SKILL = "work-with-care"
_EXAMPLE = "- The agent "
_MAX_EXAMPLES = 3
_SKILL = re.compile(r"^name: ([\w-]+)$(.*?)(?=^name: |\Z)", re.DOTALL | re.MULTILINE)


def propose_skill(asked: RoleRequest) -> SimulatedReply:
    traces = "\n".join(re.findall(r"(?s)<trace>.*?</trace>", asked.prompt))
    # A skill that the agent read tells of earlier mistakes, which are not this trace's.
    mistakes = asked.scripts.mistakes(re.sub(rf"{_EXAMPLE}.*", "", traces))
    names = re.findall(r"^- ([\w-]+):", asked.tagged("skills"), re.MULTILINE)
    if not asked.times_called("read_file"):
        return read("First my own skill, and any that the agent has.", BRAINSTORMING, *map(_path, names))
    lessons = lessons_of(mistakes)
    name = _skill_for(asked, lessons)
    advice = " ".join(lesson.advice for lesson in lessons) or platitude(asked)
    return submit(
        "A stricter checklist or a helper script might do, but a short rule is the simplest general fix.",
        action="edit" if name in names else "create",
        target_skill=name,
        proposed_skill=f"{name}: {advice}",
        justification=" ".join(each.evidence for each in mistakes) or "The traces do not show a cause.",
        related_iterations=[],
    )


def _skill_for(asked: RoleRequest, lessons: list[Lesson]) -> str:
    """A skill that misleads comes first, then a new one, then one that should have helped."""
    holder = {
        lesson: name for name, text in _SKILL.findall(asked.results) for lesson in asked.scripts.quoted(text)
    }
    misleading = [
        holder[rival] for each in lessons for rival in asked.scripts.rivals(each) if rival in holder
    ]
    new = [lesson.name for lesson in lessons if lesson not in holder]
    return next(iter([*misleading, *new, *filter(None, map(holder.get, lessons))]), _GENERAL_SKILL)


def write_skill(asked: RoleRequest) -> SimulatedReply:
    proposal = asked.tagged("proposal")
    name = (re.findall(r'"target_skill": "([\w-]+)"', proposal) or [_GENERAL_SKILL])[0]
    if not asked.times_called("list_files"):
        return SimulatedReply("First, the skills that exist.", (SimulatedCall("list_files", {}),))
    if _path(name) in asked.results and not asked.times_called("read_file"):
        return read("This one is to be edited, so I should keep what it has.", _path(name))
    proposed = asked.scripts.quoted(proposal)
    uptake = take_up(asked, proposed)
    kept = [lesson for lesson in asked.scripts.quoted(asked.results) if lesson not in uptake.contradicted]
    lessons = list(dict.fromkeys([*kept, *uptake.lessons]))
    sections = [f"# {lesson.title}\n\n{lesson.advice}" for lesson in lessons]
    examples = [line for line in asked.results.split("\n") if line.startswith(_EXAMPLE)]
    if uptake.lessons:
        examples += [f"- {mistake.evidence}" for mistake in asked.scripts.mistakes(proposal)]
    else:
        sections.append(f"# Work with care\n\n{platitude(asked)}")
    if examples:
        sections += [
            "## What went wrong without it",
            "\n".join(list(dict.fromkeys(examples))[-_MAX_EXAMPLES:]),
        ]
    body = "\n\n".join(sections) + "\n"
    occasions = ", or when ".join(dict.fromkeys(lesson.when for lesson in lessons or proposed))
    description = f"Use when {occasions}." if occasions else "Use for any task at a terminal."
    front_matter = f"---\nname: {name}\ndescription: {json.dumps(description, ensure_ascii=False)}\n---\n"
    text = f"{front_matter}\n{body}"
    if uptake.quality == "broken":
        text = [body, front_matter][asked.random.pick("flaw", 2)]
    write = SimulatedCall("write_file", {"path": _path(name), "content": text})
    return submit("I will keep it short.", write, generated_skill=name, reasoning=description)


def _path(name: str) -> str:
    return f"skills/{name}/SKILL.md"


ROLES = {"skill_proposal": propose_skill, "skill_materialization": write_skill}
