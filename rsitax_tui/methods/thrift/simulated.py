"""How the simulated backbone edits the note."""

from rsitax_tui.backbones.simulated.roles import RoleRequest, SimulatedReply, failed_attempts, platitude
from rsitax_tui.backbones.simulated.scripts import lessons_of
from rsitax_tui.backbones.simulated.uptake import take_up
from rsitax_tui.methods.srn.simulated import update_note


def edit_note(asked: RoleRequest) -> SimulatedReply:
    """The stage has the same name in SRN, whose prompt has no numbered lines."""
    if "\n<lines>\n" not in asked.prompt.partition("<attempt ")[0]:
        return update_note(asked)
    note, failures = asked.tagged("lines"), "\n".join(failed_attempts(asked).values())
    uptake = take_up(asked, lessons_of(asked.scripts.mistakes(failures)))
    if uptake.quality == "broken":
        return SimulatedReply("")
    if uptake.quality == "useless":
        return SimulatedReply(f"add: {platitude(asked, besides=note)}")
    changes = [f"drop: {line.partition('.')[0]}" for line in note.splitlines() if uptake.contradicts(line)]
    changes += [f"add: {lesson.advice}" for lesson in uptake.lessons if not lesson.taught_by(note)]
    return SimulatedReply("\n".join(changes) or "nothing")


ROLES = {"note_update": edit_note}
