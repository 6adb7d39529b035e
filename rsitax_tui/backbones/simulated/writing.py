"""The simulated roles that judge a trace, or write its lessons down as a note, a memory or a skill."""

import json
import re

from rsitax_tui.backbones.simulated import odds
from rsitax_tui.backbones.simulated.forms import findings, submit
from rsitax_tui.backbones.simulated.roles import (
    RoleRequest,
    SimulatedCall,
    SimulatedReply,
    Uptake,
    platitude,
    read,
    take_up,
)
from rsitax_tui.backbones.simulated.scripts import Lesson, lessons_of

_NOTE_HEADING = "# Lessons from earlier tasks"
_FAILURE = re.compile(r'^<attempt task="(.*?)" outcome="failed">$(.*?)^</attempt>', re.DOTALL | re.MULTILINE)
_FIRST_BLOCK = re.compile(r"^```\n(.*?)\n```$", re.DOTALL | re.MULTILINE)
_BULLET = re.compile(r"^- \[(\S+)\] .*? :: (.*)", re.MULTILINE)
_SKILL = re.compile(r"^name: ([\w-]+)$(.*?)(?=^name: |\Z)", re.DOTALL | re.MULTILINE)


def list_lessons(asked: RoleRequest) -> SimulatedReply:
    """For a stage that it does not know. Lessons that it is shown again stay, so that a list can grow."""
    uptake = take_up(asked, lessons_of(asked.scripts.routes_taken(asked.shown)))
    lines = [f"- {lesson.advice}" for lesson in uptake.added_to(asked.scripts.quoted(asked.shown))]
    return SimulatedReply("\n".join(lines) or "I see no lesson in what I was shown.")


def sum_up(asked: RoleRequest) -> SimulatedReply:
    return SimulatedReply(findings(asked, asked.prompt))


def judge(asked: RoleRequest) -> SimulatedReply:
    went_well = any(taken.careful for taken in asked.scripts.routes_taken(asked.prompt))
    misjudges = asked.random.happens("misjudges", odds.MISJUDGES)
    return SimulatedReply("success" if went_well != misjudges else "fail")


def update_note(asked: RoleRequest) -> SimulatedReply:
    """Writes the whole note again, or only its changes if the prompt numbers its lines."""
    evidence = {
        mistake.lesson: f"In {task} I {mistake.route.summary}."
        for task, attempt in dict(_FAILURE.findall(asked.prompt)).items()
        for mistake in asked.scripts.mistakes(attempt)
    }
    uptake = take_up(asked, evidence)
    if uptake.quality == "broken":
        return SimulatedReply("")
    if "\n<lines>\n" in asked.prompt.partition("<attempt ")[0]:
        return SimulatedReply(_changes(asked, asked.tagged("lines"), uptake))
    return SimulatedReply(_revised(asked, asked.tagged("note") or f"{_NOTE_HEADING}\n", uptake, evidence))


def update_fenced_note(asked: RoleRequest) -> SimulatedReply:
    uptake = take_up(asked, lessons_of(asked.scripts.mistakes(asked.prompt)))
    if uptake.quality == "broken":
        return SimulatedReply("")
    note = found[1] if (found := _FIRST_BLOCK.search(asked.prompt)) else ""
    return SimulatedReply(f"```\n{_revised(asked, note, uptake, {}).strip()}\n```")


def _revised(asked: RoleRequest, note: str, uptake: Uptake, evidence: dict[Lesson, str]) -> str:
    """A lesson that the note has already keeps its place, and takes the newer evidence."""
    lines = [line for line in note.split("\n") if not uptake.contradicts(line)]
    for lesson in uptake.lessons:
        entry = _entry(lesson)
        place = next((number for number, line in enumerate(lines) if line.startswith(entry)), len(lines))
        lines[place : place + 1] = [f"{entry} {evidence.get(lesson, '')}".rstrip()]
    if not uptake.lessons and (advice := f"- {platitude(asked, besides=note)}") not in note:
        lines.append(advice)
    return "\n".join(lines)


def _changes(asked: RoleRequest, note: str, uptake: Uptake) -> str:
    if uptake.quality == "useless":
        return f"add: {platitude(asked, besides=note)}"
    changes = [f"drop: {line.partition('.')[0]}" for line in note.splitlines() if uptake.contradicts(line)]
    changes += [f"add: {lesson.advice}" for lesson in uptake.lessons if not lesson.taught_by(note)]
    return "\n".join(changes) or "nothing"


def _entry(lesson: Lesson) -> str:
    return f"- **{lesson.title}.** {lesson.advice}"


def extract_memory(asked: RoleRequest) -> SimulatedReply:
    uptake = take_up(asked, lessons_of(asked.scripts.routes_taken(asked.prompt)))
    if uptake.quality == "broken":
        return SimulatedReply("")
    items = [(lesson.title, f"For when {lesson.when}.", lesson.advice) for lesson in uptake.lessons]
    if not items:
        items = [("Take care", "For any task at a terminal.", platitude(asked))]
    return SimulatedReply(
        "\n\n".join(
            f"# Memory Item {number}\n## Title {title}\n## Description {description}\n## Content {content}"
            for number, (title, description, content) in enumerate(items, start=1)
        )
    )


def reflect(asked: RoleRequest) -> SimulatedReply:
    """Says only what happened. The lesson is drawn by the curator, so that luck has one say in it."""
    routes_taken = asked.scripts.routes_taken(asked.prompt)
    tags = []
    for bullet, text in _BULLET.findall(asked.tagged("playbook")):
        for taken in routes_taken:
            if taken.lesson.taught_by(text):
                tags.append({"id": bullet, "tag": "helpful" if taken.careful else "neutral"})
            elif any(rival.taught_by(text) for rival in asked.scripts.rivals(taken.lesson)):
                tags.append({"id": bullet, "tag": "neutral" if taken.careful else "harmful"})
    reasoning = " ".join(taken.evidence for taken in routes_taken) or "The trace shows no clear cause."
    return SimulatedReply(json.dumps({"reasoning": reasoning, "bullet_tags": tags}, ensure_ascii=False))


def curate(asked: RoleRequest) -> SimulatedReply:
    playbook = asked.tagged("playbook")
    uptake = take_up(asked, lessons_of(asked.scripts.routes_taken(asked.tagged("reflection"))))
    if uptake.quality == "broken":
        return SimulatedReply("")
    operations = [
        {"type": "ADD", "section": "strategies_and_insights", "content": advice}
        for advice in [lesson.advice for lesson in uptake.lessons] or [platitude(asked, besides=playbook)]
        if advice not in playbook
    ]
    reasoning = "The playbook lacks this." if operations else "The playbook says this already."
    return SimulatedReply(json.dumps({"reasoning": reasoning, "operations": operations}, ensure_ascii=False))


def write_skill(asked: RoleRequest) -> SimulatedReply:
    """Rewrites a skill that misleads, or else the one that is named for the first lesson proposed."""
    names = re.findall(r"^- ([\w-]+):", asked.tagged("skills"), re.MULTILINE)
    if names and not asked.times_called("read_file"):
        return read("First, the skills that exist.", *map(_skill_path, names))
    skills = dict(_SKILL.findall(asked.results))
    proposed = asked.scripts.quoted(asked.tagged("proposal"))
    rivals = [rival for lesson in proposed for rival in asked.scripts.rivals(lesson)]
    misleading = [name for name, text in skills.items() if any(rival.advice in text for rival in rivals)]
    name = [*misleading, *(lesson.name for lesson in proposed), "work-with-care"][0]
    uptake, held = take_up(asked, proposed), asked.scripts.quoted(skills.get(name, ""))
    lessons = uptake.added_to(held)
    lines = list(map(_entry, lessons))
    if lessons == held:
        lines.append(f"- {platitude(asked, besides=skills.get(name, ''))}")
    occasions = ", or when ".join(dict.fromkeys(lesson.when for lesson in lessons or proposed))
    description = f"Use when {occasions}." if occasions else "Use for any task at a terminal."
    parts = [
        f"---\nname: {name}\ndescription: {json.dumps(description, ensure_ascii=False)}\n---",
        "\n".join(lines),
    ]
    if uptake.quality == "broken":
        del parts[asked.random.pick("flaw", 2)]
    write = SimulatedCall("write_file", {"path": _skill_path(name), "content": "\n\n".join(parts) + "\n"})
    return submit(asked, "I have kept it short.", write, generated_skill=name)


def _skill_path(name: str) -> str:
    return f"skills/{name}/SKILL.md"
