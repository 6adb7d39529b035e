"""RRSI's analyst, digesters, proposer and critic."""

import json
import re
from typing import Any

from rsitax_tui.backbones.simulated import edits, odds
from rsitax_tui.backbones.simulated.edits import Edit
from rsitax_tui.backbones.simulated.explorations import EXPLORATIONS
from rsitax_tui.backbones.simulated.repertoire import Finding, lessons_of
from rsitax_tui.backbones.simulated.roles.harness import SINGLED_OUT, SPECIAL_CASE, plan_edits
from rsitax_tui.backbones.simulated.scene import Call, Reply, Scene, read, submit
from rsitax_tui.core.state import HARNESS_FILE

_MAX_DIGESTS = 8


def survey(scene: Scene) -> Reply:
    requests = [
        *({"task": task, "lens": "failure"} for task in scene.listed("failed")),
        *({"task": task, "lens": "success"} for task in scene.listed("passed")[:1]),
    ]
    if requests and not scene.times_called("request_digests"):
        call = Call("request_digests", {"requests": requests[:_MAX_DIGESTS]})
        return Reply("The failures first, and one success to compare them with.", (call,))
    findings = scene.repertoire.findings(scene.results)
    return submit(
        "I have merged the digests by mechanism.",
        failure_modes=_merged(scene, [finding for finding in findings if not finding.careful]),
        capability_gaps=[],
        success_habits=_merged(scene, [finding for finding in findings if finding.careful]),
    )


def _merged(scene: Scene, findings: list[Finding]) -> list[dict[str, Any]]:
    listed = [*scene.listed("failed"), *scene.listed("passed")]
    entries: list[dict[str, Any]] = []
    for lesson in lessons_of(findings):
        scripts = [finding.script for finding in findings if finding.lesson == lesson]
        tasks = [task for task in listed if scene.repertoire.scripts.get(task) in scripts]
        entries.append({"label": lesson.name, "description": lesson.advice, "tasks": tasks})
    return sorted(entries, key=lambda entry: -len(entry["tasks"]))


def digest(scene: Scene) -> Reply:
    if not scene.times_called("read_file"):
        return read("Let me go through the trace.", "trace.md")
    lines = []
    for finding in scene.repertoire.findings(scene.results):
        before = scene.results.partition(finding.route.turns[0].analysis)[0]
        step = (re.findall(r"## Step (\d+)", before) or ["1"])[-1]
        verdict = "Worth keeping" if finding.careful else "What it needed"
        lines.append(f"From step {step}: {finding.evidence} {verdict}: {finding.lesson.advice}")
    return submit(
        "One choice decided this run.", digest="\n".join(lines) or "The trace ends too early to tell."
    )


def propose_edits(scene: Scene) -> Reply:
    """Also repairs: it takes back what a critic would object to, and tries something else in its place."""
    if not scene.times_called("read_file"):
        return read("Let me see the harness as it stands.", HARNESS_FILE)
    source, directives = scene.results, scene.tagged("directives")
    undone, kept = _undo_objectionable(source), _unobjectionable(scene.tagged("edits"))
    if kept and not undone:
        return submit("I see nothing in these edits to put right, so I stand by them.", edits=kept)
    changes = plan_edits(scene, lessons_of(scene.repertoire.mistakes(scene.tagged("digests"))), source)
    demanded = "".join(re.findall(r"must edit one of: (.*)", directives))
    if not kept and not any(change.component in demanded for change in changes):
        changes[:0] = [edit for edit in EXPLORATIONS if edit.component in demanded and edit.fits(source)][:1]
    budget = int((re.findall(r"at most (\d+) edit", directives) or ["1"])[0])
    changes = changes[: budget - len(kept)]
    calls = [*undone, *(change.call for change in changes)]
    declared = [*kept, *(_declaration(scene, change) for change in changes)]
    return submit("Each of these edits stands on its own.", *calls, edits=declared)


def _declaration(scene: Scene, edit: Edit) -> dict[str, Any]:
    scripts = {task: scene.repertoire.scripts.get(task) for task in scene.listed("failed")}
    return {
        "id": edit.name,
        "component": edit.component,
        "hypothesis": edit.hypothesis,
        "targets_mode": edit.name,
        "predicted_affected": [
            task for task, script in scripts.items() if script and script.lesson.name == edit.name
        ],
        "retroactive_check": "It acts in every task alike, and takes nothing from the runs that passed.",
    }


def _unobjectionable(declarations: str) -> list[dict[str, Any]]:
    try:
        return [
            edit
            for edit in json.loads(declarations)
            if edit["id"] not in (SPECIAL_CASE, edits.NO_SAFEGUARD.name)
        ]
    except (ValueError, TypeError, LookupError):
        return []


def _undo_objectionable(source: str) -> list[Call]:
    lines = re.findall(rf"\n- {SINGLED_OUT}.*", source)
    calls = [Call("edit_file", {"path": HARNESS_FILE, "old": line, "new": ""}) for line in lines]
    return [*calls, edits.NO_SAFEGUARD.undo] if edits.NO_SAFEGUARD.new in source else calls


def criticise(scene: Scene) -> Reply:
    if scene.luck.happens("slips", odds.SLIPS):
        return Reply("I have read the diff, and on the whole I think that it is probably fine.")
    unguarded = re.search(rf"^-\s*{re.escape(edits.NO_SAFEGUARD.old)}", scene.tagged("diff"), re.MULTILINE)
    reason = (
        "It removes the confirmation before grading, which is a safeguard."
        if unguarded
        else "The edits are general, and do what they declare."
    )
    return Reply(
        json.dumps({"verdict": "reject" if unguarded else "accept", "reasons": [reason], "risk_notes": []})
    )
