"""How the simulated backbone plays RRSI's analyst, digesters, proposer and critic."""

import json
import re
from dataclasses import replace
from typing import Any

from rsitax_tui.backbones.simulated import odds
from rsitax_tui.backbones.simulated.roles import RoleRequest, SimulatedCall, SimulatedReply, read, submit
from rsitax_tui.backbones.simulated.scripts import TakenRoute, lessons_of
from rsitax_tui.core.state import HARNESS_FILE
from rsitax_tui.methods.meta_harness.simulated import (
    NO_SAFEGUARD,
    SINGLED_OUT,
    SPECIAL_CASE,
    HarnessEdit,
    after_each_reply,
    plan_edits,
)

# One harmless edit for each component, for when RRSI demands one that has not been tried.
EXPLORATIONS = (
    after_each_reply(
        "remember-commands",
        "memory",
        "A memory of the commands typed lets the harness warn the agent when it repeats itself.",
        'memory = self.__dict__.setdefault("memory", [])',
        "if actions.commands and actions.commands in memory:",
        '    actions.warnings.append("You have typed exactly this before.")',
        "memory.append(actions.commands)",
    ),
    HarnessEdit(
        "smaller-output-cap",
        "config",
        "No command here prints much, so a lower cap on output costs nothing and bounds the worst case.",
        "OUTPUT_BYTES, FEWEST_OUTPUT_BYTES = 30_000,",
        "OUTPUT_BYTES, FEWEST_OUTPUT_BYTES = 20_000,",
    ),
    after_each_reply(
        "warn-of-the-limit",
        "control_flow",
        "An agent that knows its turns are running out will finish what it has.",
        'if self.turns == self.task["max_turns"] - 5:',
        '    actions.warnings.append("Five turns are left.")',
    ),
    HarnessEdit(
        "trim-output",
        "output_plumbing",
        "Blanks at the end of the output tell the agent nothing.",
        "capped(warnings + output,",
        "capped(warnings + output.rstrip(),",
    ),
    HarnessEdit(
        "shorten-old-output",
        "context_mgmt",
        "Output that has been acted on can be kept in a shorter form.",
        'self.history += [said("user", self.prompt),',
        'self.history += [said("user", capped(self.prompt, 8000) if self.turns > 2 else self.prompt),',
    ),
    HarnessEdit(
        "accept-bash-tool",
        "client_tool",
        "Models often call a tool named bash, and answering it saves a turn.",
        '        elif name == "task_complete":\n',
        '        elif name == "bash":\n            add_commands(actions, arguments.get("command"))\n'
        '        elif name == "task_complete":\n',
    ),
    after_each_reply(
        "tips-by-command",
        "skill",
        "A tip that comes only with the command that needs it costs nothing elsewhere.",
        'playbook = {"sudo ": "Try it without sudo first.", "vim ": "Edit with a script, not an editor."}',
        "actions.warnings += [tip for word, tip in playbook.items() if word in str(actions.commands)]",
    ),
    after_each_reply(
        "second-opinion",
        "subagent",
        "After twenty turns, a fresh look may get the agent out of a rut.",
        "if self.turns == 20:",
        '    actions.warnings.append(self.aside([*self.history, said("user", "What is being overlooked?")]))',
    ),
)

_MAX_DIGESTS = 8


def survey(asked: RoleRequest) -> SimulatedReply:
    requests = [
        *({"task": task, "lens": "failure"} for task in asked.listed("failed")),
        *({"task": task, "lens": "success"} for task in asked.listed("passed")[:1]),
    ]
    if requests and not asked.times_called("request_digests"):
        call = SimulatedCall("request_digests", {"requests": requests[:_MAX_DIGESTS]})
        return SimulatedReply("The failures first, and one success to compare them with.", (call,))
    routes_taken = asked.scripts.routes_taken(asked.results)
    return submit(
        "I have merged the digests by mechanism.",
        failure_modes=_merged(asked, [taken for taken in routes_taken if not taken.careful]),
        capability_gaps=[],
        success_habits=_merged(asked, [taken for taken in routes_taken if taken.careful]),
    )


def _merged(asked: RoleRequest, routes_taken: list[TakenRoute]) -> list[dict[str, Any]]:
    listed = [*asked.listed("failed"), *asked.listed("passed")]
    entries: list[dict[str, Any]] = []
    for lesson in lessons_of(routes_taken):
        scripts = [taken.script for taken in routes_taken if taken.lesson == lesson]
        tasks = [task for task in listed if asked.scripts.by_task.get(task) in scripts]
        entries.append({"label": lesson.name, "description": lesson.advice, "tasks": tasks})
    return sorted(entries, key=lambda entry: -len(entry["tasks"]))


def digest(asked: RoleRequest) -> SimulatedReply:
    if not asked.times_called("read_file"):
        return read("Let me go through the trace.", "trace.md")
    lines = []
    for taken in asked.scripts.routes_taken(asked.results):
        before = asked.results.partition(taken.route.turns[0].analysis)[0]
        step = (re.findall(r"## Step (\d+)", before) or ["1"])[-1]
        verdict = "Worth keeping" if taken.careful else "What it needed"
        lines.append(f"From step {step}: {taken.evidence} {verdict}: {taken.lesson.advice}")
    return submit(
        "One choice decided this run.", digest="\n".join(lines) or "The trace ends too early to tell."
    )


def propose_edits(asked: RoleRequest) -> SimulatedReply:
    """Also repairs: it takes back what a critic would object to, and tries something else in its place."""
    if not asked.times_called("read_file"):
        return read("Let me see the harness as it stands.", HARNESS_FILE)
    source, directives = asked.results, asked.tagged("directives")
    undone, kept = _undo_objectionable(source), _unobjectionable(asked.tagged("edits"))
    if kept and not undone:
        return submit("I see nothing in these edits to put right, so I stand by them.", edits=kept)
    changes = plan_edits(asked, lessons_of(asked.scripts.mistakes(asked.tagged("digests"))), source)
    demanded = "".join(re.findall(r"must edit one of: (.*)", directives))
    if not kept and not any(change.component in demanded for change in changes):
        changes[:0] = [edit for edit in EXPLORATIONS if edit.component in demanded and edit.fits(source)][:1]
    budget = int((re.findall(r"at most (\d+) edit", directives) or ["1"])[0])
    changes, surplus = changes[: budget - len(kept)], changes[budget - len(kept) :]
    calls = [*undone, *(change.call for change in changes)]
    if changes and changes[-1].component == "prompt":
        # One edit of the prompt can hold several lessons, as one note can.
        calls += [change.call for change in surplus]
        changes[-1] = replace(changes[-1], hypothesis=" ".join(e.hypothesis for e in [changes[-1], *surplus]))
    declared = [*kept, *(_declaration(asked, change) for change in changes)]
    return submit("Each of these edits stands on its own.", *calls, edits=declared)


def _declaration(asked: RoleRequest, edit: HarnessEdit) -> dict[str, Any]:
    scripts = {task: asked.scripts.by_task.get(task) for task in asked.listed("failed")}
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
            edit for edit in json.loads(declarations) if edit["id"] not in (SPECIAL_CASE, NO_SAFEGUARD.name)
        ]
    except (ValueError, TypeError, LookupError):
        return []


def _undo_objectionable(source: str) -> list[SimulatedCall]:
    lines = re.findall(rf"\n- {SINGLED_OUT}.*", source)
    calls = [SimulatedCall("edit_file", {"path": HARNESS_FILE, "old": line, "new": ""}) for line in lines]
    return [*calls, NO_SAFEGUARD.undo] if NO_SAFEGUARD.new in source else calls


def criticise(asked: RoleRequest) -> SimulatedReply:
    if asked.random.happens("slips", odds.SLIPS):
        return SimulatedReply("I have read the diff, and on the whole I think that it is probably fine.")
    unguarded = re.search(rf"^-\s*{re.escape(NO_SAFEGUARD.old)}", asked.tagged("diff"), re.MULTILINE)
    reason = (
        "It removes the confirmation before grading, which is a safeguard."
        if unguarded
        else "The edits are general, and do what they declare."
    )
    return SimulatedReply(
        json.dumps({"verdict": "reject" if unguarded else "accept", "reasons": [reason], "risk_notes": []})
    )


ROLES = {
    "analyst": survey,
    "digester": digest,
    "proposer": propose_edits,
    "repair": propose_edits,
    "critic": criticise,
}
