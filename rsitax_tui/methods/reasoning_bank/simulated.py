"""How the simulated backbone judges a trace and extracts memories."""

from rsitax_tui.backbones.simulated import odds
from rsitax_tui.backbones.simulated.roles import RoleRequest, SimulatedReply, platitude
from rsitax_tui.backbones.simulated.scripts import lessons_of
from rsitax_tui.backbones.simulated.uptake import take_up


def judge(asked: RoleRequest) -> SimulatedReply:
    routes_taken = asked.scripts.routes_taken(asked.prompt)
    went_well = any(taken.careful for taken in routes_taken)
    return SimulatedReply(
        "success" if went_well != asked.random.happens("misjudges", odds.MISJUDGES) else "fail"
    )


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


ROLES = {"judgment": judge, "extraction": extract_memory}
