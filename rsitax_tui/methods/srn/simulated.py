"""How the simulated backbone rewrites the note."""

from rsitax_tui.backbones.simulated.roles import RoleRequest, SimulatedReply, failed_attempts, platitude
from rsitax_tui.backbones.simulated.scripts import Lesson
from rsitax_tui.backbones.simulated.uptake import take_up

_NOTE_HEADING = "# Lessons from earlier tasks"


def update_note(asked: RoleRequest) -> SimulatedReply:
    evidence = {
        mistake.lesson: f"In {task} I {mistake.route.summary}."
        for task, attempt in failed_attempts(asked).items()
        for mistake in asked.scripts.mistakes(attempt)
    }
    uptake = take_up(asked, evidence)
    if uptake.quality == "broken":
        return SimulatedReply("")
    lines = (asked.tagged("note") or f"{_NOTE_HEADING}\n").split("\n")
    note = "\n".join(line for line in lines if not uptake.contradicts(line))
    for lesson in uptake.lessons:
        note = _with_lesson(note, lesson, evidence.get(lesson, ""))
    if not uptake.lessons:
        advice = f"- {platitude(asked, besides=note)}"
        note = note if advice in note else f"{note}\n{advice}"
    return SimulatedReply(note)


def _with_lesson(note: str, lesson: Lesson, evidence: str) -> str:
    """A lesson that the note has already keeps its place, and takes the newer evidence."""
    entry = f"- **{lesson.title}.** {lesson.advice}"
    lines = note.split("\n")
    place = next((number for number, line in enumerate(lines) if line.startswith(entry)), len(lines))
    return "\n".join([*lines[:place], f"{entry} {evidence}".rstrip(), *lines[place + 1 :]])


ROLES = {"note_update": update_note}
