"""The roles that read traces and answer in one go: notes, judgments, memories and triage."""

import json
import re

from rsitax_tui.backbones.simulated import odds
from rsitax_tui.backbones.simulated.repertoire import lessons_of
from rsitax_tui.backbones.simulated.scene import Reply, Scene
from rsitax_tui.backbones.simulated.script import Lesson

_PLATITUDES = (
    "Work step by step, and think before each command.",
    "Make sure that the result is what the task asks for.",
    "Prefer simple commands to clever ones.",
    "Leave the workspace as tidy as you found it.",
)
_NOTE_HEADING = "# Lessons from earlier tasks"
_ATTEMPT = re.compile(r'^<attempt task="(.*?)" outcome="failed">$(.*?)^</attempt>', re.DOTALL | re.MULTILINE)


def platitude(scene: Scene, besides: str = "") -> str:
    """What a useless proposal says. It teaches no lesson."""
    fresh = [advice for advice in _PLATITUDES if advice not in besides] or list(_PLATITUDES)
    return fresh[scene.luck.pick("platitude", len(fresh))]


def failed_attempts(scene: Scene) -> dict[str, str]:
    return dict(_ATTEMPT.findall(scene.prompt))


def update_note(scene: Scene) -> Reply:
    quality, note = scene.luck.quality(), scene.tagged("note") or f"{_NOTE_HEADING}\n"
    if quality == "broken":
        return Reply("")
    if quality == "sound":
        for task, attempt in failed_attempts(scene).items():
            for mistake in scene.repertoire.mistakes(attempt):
                note = _with_lesson(note, mistake.lesson, f"In {task} I {mistake.route.summary}.")
    if quality == "useless" or not scene.repertoire.mistakes(scene.prompt):
        advice = f"- {platitude(scene, besides=note)}"
        note = note if advice in note else f"{note}\n{advice}"
    return Reply(note)


def _with_lesson(note: str, lesson: Lesson, evidence: str) -> str:
    """A lesson that the note has already keeps its place, and takes the newer evidence."""
    entry = f"- **{lesson.title}.** {lesson.advice}"
    lines = note.split("\n")
    place = next((number for number, line in enumerate(lines) if line.startswith(entry)), len(lines))
    return "\n".join([*lines[:place], f"{entry} {evidence}", *lines[place + 1 :]])


def judge(scene: Scene) -> Reply:
    findings = scene.repertoire.findings(scene.prompt)
    went_well = any(finding.careful for finding in findings)
    return Reply("success" if went_well != scene.luck.happens("misjudges", odds.MISJUDGES) else "fail")


def extract_memory(scene: Scene) -> Reply:
    quality, lessons = scene.luck.quality(), lessons_of(scene.repertoire.findings(scene.prompt))
    if quality == "broken":
        return Reply("")
    items = [(lesson.title, f"For when {lesson.when}.", lesson.advice) for lesson in lessons[:3]]
    if quality == "useless" or not items:
        items = [("Take care", "For any task at a terminal.", platitude(scene))]
    return Reply(
        "\n\n".join(
            f"# Memory Item {number}\n## Title {title}\n## Description {description}\n## Content {content}"
            for number, (title, description, content) in enumerate(items, start=1)
        )
    )


def triage(scene: Scene) -> Reply:
    note = scene.tagged("note")
    repeated: dict[str, list[str]] = {}
    for task, attempt in failed_attempts(scene).items():
        for lesson in lessons_of(scene.repertoire.mistakes(attempt)):
            if lesson.taught_by(note):
                repeated.setdefault(lesson.name, []).append(task)
    kind = max(repeated, key=lambda name: len(repeated[name]), default="")
    return Reply(json.dumps({"kind": kind, "tasks": repeated.get(kind, [])}))


def list_lessons(scene: Scene) -> Reply:
    """For a role that it does not know. Lessons that it is shown again stay, so that a list can grow."""
    shown = [*scene.repertoire.quoted(scene.shown), *lessons_of(scene.repertoire.findings(scene.shown))]
    lines = [f"- {lesson.advice}" for lesson in dict.fromkeys(shown)]
    return Reply("\n".join(lines) or "I see no lesson in what I was shown.")
