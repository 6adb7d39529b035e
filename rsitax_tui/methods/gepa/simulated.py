"""How the simulated backbone answers the package's request for a new note."""

import re

from rsitax_tui.backbones.simulated.roles import RoleRequest, SimulatedReply, platitude
from rsitax_tui.backbones.simulated.scripts import lessons_of
from rsitax_tui.backbones.simulated.uptake import take_up

_FIRST_BLOCK = re.compile(r"^```\n(.*?)\n```$", re.DOTALL | re.MULTILINE)


def mutate(asked: RoleRequest) -> SimulatedReply:
    uptake = take_up(asked, lessons_of(asked.scripts.mistakes(asked.prompt)))
    if uptake.quality == "broken":
        return SimulatedReply("")
    note = found[1] if (found := _FIRST_BLOCK.search(asked.prompt)) else ""
    kept = [line for line in note.splitlines() if not uptake.contradicts(line)]
    advice = [lesson.advice for lesson in uptake.lessons] or [platitude(asked, besides=note)]
    return SimulatedReply(
        "\n".join(["```", *kept, *(f"- {each}" for each in advice if each not in note), "```"])
    )


ROLES = {"reflective_mutation": mutate}
