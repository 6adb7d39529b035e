"""How the simulated backbone sorts failures. The note and the edit are those of SRN and Meta-Harness."""

import json

from rsitax_tui.backbones.simulated.roles import RoleRequest, SimulatedReply, failed_attempts
from rsitax_tui.backbones.simulated.scripts import lessons_of


def triage(asked: RoleRequest) -> SimulatedReply:
    note = asked.tagged("note")
    repeated: dict[str, list[str]] = {}
    for task, attempt in failed_attempts(asked).items():
        for lesson in lessons_of(asked.scripts.mistakes(attempt)):
            if lesson.taught_by(note):
                repeated.setdefault(lesson.name, []).append(task)
    kind = max(repeated, key=lambda name: len(repeated[name]), default="")
    return SimulatedReply(json.dumps({"kind": kind, "tasks": repeated.get(kind, [])}))


ROLES = {"failure_triage": triage}
