"""Replies with which each role does its job well."""

import json

from tests.methods.fakes import calls, edit, submit


def skill_file(name, body="Check the result before you finish."):
    return f"---\nname: {name}\ndescription: When to use {name}.\n---\n{body}\n"


def writes_skill(name, text=None):
    content = skill_file(name) if text is None else text
    write = ("write_file", {"path": f"skills/{name}/SKILL.md", "content": content})
    return calls(write, submit(generated_skill=name, reasoning="As proposed."))


def a_change(step):
    """A different one for each candidate."""
    return edit('PROMPT = "', f'PROMPT = "Advice of {step.artifact}. ')


def declared(component="prompt", id="e1", **fields):
    reasons = {
        "hypothesis": f"A {component} edit helps.",
        "targets_mode": "haste",
        "retroactive_check": "Fine.",
    }
    return {"id": id, "component": component, "predicted_affected": []} | reasons | fields


def adds(*contents):
    operations = [{"type": "ADD", "section": "strategies_and_insights", "content": each} for each in contents]
    return json.dumps({"reasoning": "They are missing.", "operations": operations})


PROPOSAL = {"action": "create", "proposed_skill": "Verify the work.", "justification": "It did not."}
SUBMISSION = {
    "name": "care",
    "hypothesis": "Care helps.",
    "changes": "A line.",
    "expected_efficiency": "Same.",
}
REPORT = {"failure_modes": [], "capability_gaps": [], "success_habits": []}
ACCEPT = '{"verdict": "accept", "reasons": [], "risk_notes": []}'

SOUND = {
    "note_update": lambda step: f"Lessons of {step.artifact}.",
    "judgment": "success",
    "extraction": lambda step: f"# Memory Item 1\n## Title From {step.artifact}\n\n# Memory Item 2",
    "skill_proposal": calls(submit(**PROPOSAL)),
    "skill_materialization": lambda step: writes_skill(step.artifact.replace("program ", "skill-")),
    "proposal_analysis": calls(
        submit(hypothesis="Care helps.", predicted_accuracy="Up.", predicted_tokens="Same.")
    ),
    "proposal_edit": lambda step: calls(a_change(step), submit(**SUBMISSION)),
    "analyst": calls(submit(**REPORT)),
    "digester": calls(submit(digest="Step 2 went wrong.")),
    "proposer": lambda step: calls(a_change(step), submit(edits=[declared()])),
    "repair": lambda step: calls(a_change(step), submit(edits=[declared()])),
    "critic": ACCEPT,
    "reflective_mutation": lambda step: f"```\nLessons of {step.artifact}.\n```",
    "playbook_reflection": '{"key_insight": "Look first.", "bullet_tags": []}',
    "playbook_curation": lambda step: adds(f"Lesson of {step.artifact}."),
}


def passing(**passes):
    """Re-runs in which a stage, or an artifact (`_` for a space), passes its first n support tasks."""

    def result(step):
        return (step.task.position - 1) % 4 < passes.get(
            step.stage, passes.get(step.artifact.replace(" ", "_"), 0)
        )

    return result
