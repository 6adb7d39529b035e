"""How the simulated backbone reflects on an attempt and curates the playbook."""

import json

from rsitax_tui.backbones.simulated.roles import RoleRequest, SimulatedReply, platitude
from rsitax_tui.methods.ace.playbook import Playbook


def reflect(asked: RoleRequest) -> SimulatedReply:
    quality = asked.random.quality()
    if quality == "broken":
        return SimulatedReply("")
    taken = asked.scripts.routes_taken(asked.prompt) if quality == "sound" else []
    tags = [
        {"id": bullet.id, "tag": "helpful" if route.careful else "neutral"}
        for bullet in Playbook(asked.tagged("playbook")).bullets
        for route in taken
        if route.lesson.taught_by(bullet.text)
    ]
    reflection = {
        "reasoning": " ".join(route.evidence for route in taken) or "The trace shows no clear cause.",
        "key_insight": " ".join(route.lesson.advice for route in taken) or platitude(asked),
        "bullet_tags": tags,
    }
    return SimulatedReply(json.dumps(reflection, ensure_ascii=False))


def curate(asked: RoleRequest) -> SimulatedReply:
    playbook, reflection = asked.tagged("playbook"), asked.tagged("reflection")
    advice = [lesson.advice for lesson in asked.scripts.quoted(reflection)]
    operations = [
        {"type": "ADD", "section": "strategies_and_insights", "content": content}
        for content in advice or [json.loads(reflection)["key_insight"]]
        if content not in playbook
    ]
    reasoning = "The playbook lacks this." if operations else "The playbook says this already."
    return SimulatedReply(json.dumps({"reasoning": reasoning, "operations": operations}, ensure_ascii=False))


ROLES = {"playbook_reflection": reflect, "playbook_curation": curate}
