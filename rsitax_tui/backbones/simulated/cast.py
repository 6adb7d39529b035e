"""Who plays which role, and the slips of form that all roles with tools share."""

from collections.abc import Callable

from rsitax_tui.backbones.simulated import odds
from rsitax_tui.backbones.simulated.roles import agent, harness, reflection, review, skills
from rsitax_tui.backbones.simulated.scene import Reply, Scene, submit, tools_called

IN_A_ROLLOUT: dict[str, Callable[[Scene], Reply]] = {"agent": agent.solve, "summary": agent.summarise}
IN_AN_UPDATE: dict[str, Callable[[Scene], Reply]] = {
    "note_update": reflection.update_note,
    "judgment": reflection.judge,
    "extraction": reflection.extract_memory,
    "failure_triage": reflection.triage,
    "skill_proposal": skills.propose_skill,
    "skill_materialization": skills.write_skill,
    "proposal_analysis": harness.analyse,
    "proposal_other": harness.conclude,
    "proposal_edit": harness.edit_harness,
    "analyst": review.survey,
    "digester": review.digest,
    "proposer": review.propose_edits,
    "repair": review.propose_edits,
    "critic": review.criticise,
}
_MAX_SUBMISSIONS = 3


def play(scene: Scene) -> Reply:
    roles = IN_A_ROLLOUT if scene.request.task else IN_AN_UPDATE
    reply = roles.get(scene.request.role, reflection.list_lessons)(scene)
    return _hand_in(scene, reply) if any(call.tool == "submit" for call in reply.calls) else reply


def _hand_in(scene: Scene, reply: Reply) -> Reply:
    submissions = scene.times_called("submit")
    # An edit that was made and then sent back would only be made twice.
    if submissions >= _MAX_SUBMISSIONS or scene.times_called("edit_file"):
        return Reply("I cannot put it in the form that is asked for.")
    if scene.replies and not tools_called(scene.replies[-1]):
        return Reply(reply.text) if scene.luck.happens("slips", odds.SLIPS_AGAIN) else reply
    if not submissions and scene.luck.happens("slips", odds.SLIPS):
        return [Reply(reply.text), submit(reply.text)][scene.luck.pick("slip", 2)]
    return reply
