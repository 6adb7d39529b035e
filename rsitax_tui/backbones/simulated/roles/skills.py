"""EvoSkill's proposer and generator."""

import json
import re

from rsitax_tui.backbones.simulated.roles.reflection import platitude
from rsitax_tui.backbones.simulated.scene import Call, Reply, Scene, read, submit

_GENERAL_SKILL = "work-with-care"
_EXAMPLE = "- The agent "
_MAX_EXAMPLES = 3


def propose_skill(scene: Scene) -> Reply:
    traces = "\n".join(re.findall(r"(?s)<trace>.*?</trace>", scene.prompt))
    # A skill that the agent read tells of earlier mistakes, which are not this trace's.
    mistakes = scene.repertoire.mistakes(re.sub(rf"{_EXAMPLE}.*", "", traces))
    skills = re.findall(r"^- ([\w-]+):", scene.tagged("skills"), re.MULTILINE)
    mistake = min(mistakes, key=lambda mistake: mistake.lesson.name in skills, default=None)
    name = mistake.lesson.name if mistake else _GENERAL_SKILL
    if name in skills and not scene.times_called("read_file"):
        return read("There is a skill that should have helped. Let me see what it says.", _path(name))
    return submit(
        "A stricter checklist or a helper script might do, but one short rule is the simplest general fix.",
        action="edit" if name in skills else "create",
        target_skill=name,
        proposed_skill=f"{name}: {mistake.lesson.advice if mistake else platitude(scene)}",
        justification=mistake.evidence if mistake else "The traces end too early to show a cause.",
        related_iterations=[],
    )


def write_skill(scene: Scene) -> Reply:
    proposal = scene.tagged("proposal")
    lesson = next(iter(scene.repertoire.quoted(proposal)), None)
    name = lesson.name if lesson else _GENERAL_SKILL
    if not scene.times_called("list_files"):
        return Reply("First, the skills that exist.", (Call("list_files", {}),))
    if _path(name) in scene.results and not scene.times_called("read_file"):
        return read("This one is to be edited, so I should keep what it has.", _path(name))
    quality = scene.luck.quality()
    known = lesson and lesson.advice in scene.results
    if lesson and (known or quality != "useless"):
        examples = [line for line in scene.results.split("\n") if line.startswith(_EXAMPLE)]
        examples += [f"- {mistake.evidence}" for mistake in scene.repertoire.mistakes(proposal)]
        kept = "\n".join(list(dict.fromkeys(examples))[-_MAX_EXAMPLES:])
        rule = f"{lesson.advice} {platitude(scene)}" if quality == "useless" else lesson.advice
        body = f"# {lesson.title}\n\n{rule}\n\n## What went wrong without it\n\n{kept}\n"
    else:
        body = f"# Work with care\n\n{platitude(scene)}\n"
    description = f"Use when {lesson.when}." if lesson else "Use for any task at a terminal."
    front_matter = f"---\nname: {name}\ndescription: {json.dumps(description, ensure_ascii=False)}\n---\n"
    text = f"{front_matter}\n{body}"
    if quality == "broken":
        text = [body, front_matter][scene.luck.pick("flaw", 2)]
    write = Call("write_file", {"path": _path(name), "content": text})
    return submit("I will keep it to one rule.", write, generated_skill=name, reasoning=description)


def _path(name: str) -> str:
    return f"skills/{name}/SKILL.md"
