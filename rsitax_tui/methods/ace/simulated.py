"""How the simulated backbone reflects on an attempt and curates the playbook."""

import json

from rsitax_tui.backbones.simulated.roles import RoleRequest, SimulatedReply, platitude
from rsitax_tui.backbones.simulated.scripts import TakenRoute, lessons_of
from rsitax_tui.backbones.simulated.uptake import take_up
from rsitax_tui.methods.ace.playbook import Playbook


def reflect(asked: RoleRequest) -> SimulatedReply:
    """It says only what happened. The lesson is drawn by the curator, so that luck has one say in it."""
    taken = asked.scripts.routes_taken(asked.prompt)
    tags = [
        {"id": bullet.id, "tag": tag}
        for bullet in Playbook(asked.tagged("playbook")).bullets
        for route in taken
        if (tag := _tag(asked, bullet.text, route))
    ]
    reasoning = " ".join(route.evidence for route in taken) or "The trace shows no clear cause."
    return SimulatedReply(json.dumps({"reasoning": reasoning, "bullet_tags": tags}, ensure_ascii=False))


def _tag(asked: RoleRequest, bullet: str, taken: TakenRoute) -> str | None:
    if taken.lesson.taught_by(bullet):
        return "helpful" if taken.careful else "neutral"
    if any(rival.taught_by(bullet) for rival in asked.scripts.rivals(taken.lesson)):
        return "neutral" if taken.careful else "harmful"
    return None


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


ROLES = {"playbook_reflection": reflect, "playbook_curation": curate}
