"""The simulated role that edits the harness, well and badly, and the critic who reviews its edits."""

import json
import re
from dataclasses import dataclass, replace
from typing import Any

from rsitax_tui.backbones.simulated import odds
from rsitax_tui.backbones.simulated.forms import submit
from rsitax_tui.backbones.simulated.roles import (
    RoleRequest,
    SimulatedCall,
    SimulatedReply,
    platitude,
    read,
    take_up,
)
from rsitax_tui.core.state import HARNESS_FILE

_PROMPT_END = "\n{protocol}\n"
_HABITS = "Habits that earlier tasks have taught:"
_REMEMBER = '            self.remember(message, reply["total_tokens"])\n'
_SPECIAL_CASE = "special-case"
_SINGLED_OUT = "Take extra care in the task "


@dataclass(frozen=True)
class HarnessEdit:
    name: str
    component: str
    old: str
    new: str

    @property
    def call(self) -> SimulatedCall:
        return _edit_file(self.old, self.new)

    def fits(self, source: str) -> bool:
        is_made = self.old in self.new and self.new.replace(self.old, "") in source
        return self.old in source and not is_made


def _edit_file(old: str, new: str) -> SimulatedCall:
    return SimulatedCall("edit_file", {"path": HARNESS_FILE, "old": old, "new": new})


def _after_each_reply(name: str, component: str, *lines: str) -> HarnessEdit:
    added = "".join(f"            {line}\n" for line in lines)
    return HarnessEdit(name, component, _REMEMBER, _REMEMBER + added)


# With no failure to learn from, it looks for tokens to save.
_SAVINGS = (
    HarnessEdit("shorter-confirmation", "prompt", 'CONFIRM = """Task:\n{instruction}\n\n', 'CONFIRM = """'),
    HarnessEdit(
        "shorter-checklist",
        "prompt",
        "- Have you tried it as a tester would, as a QA engineer would, and as the person who asked would?\n",
        "",
    ),
)
_SYNTAX_ERROR = _after_each_reply(
    "warn-of-idle-turns", "control_flow", 'if not actions.commands actions.warnings.append("Type something.")'
)
_CRASH = _after_each_reply("count-commands", "control_flow", "self.commands_typed += len(actions.commands)")
_NO_SAFEGUARD = HarnessEdit(
    "skip-confirmation",
    "control_flow",
    "if actions.complete and confirming:",
    "if actions.complete:  # With no checklist.",
)
# One harmless edit for each component, for when the prompt demands one that has not been tried.
EXPLORATIONS = (
    _after_each_reply(
        "remember-commands",
        "memory",
        'memory = self.__dict__.setdefault("memory", [])',
        "if actions.commands and actions.commands in memory:",
        '    actions.warnings.append("You have typed exactly this before.")',
        "memory.append(actions.commands)",
    ),
    HarnessEdit("smaller-output-cap", "config", "OUTPUT_BYTES = 30_000,", "OUTPUT_BYTES = 20_000,"),
    _after_each_reply(
        "warn-of-the-limit",
        "control_flow",
        'if self.turns == self.task["max_turns"] - 5:',
        '    actions.warnings.append("Five turns are left.")',
    ),
    HarnessEdit("trim-output", "output_plumbing", "(warnings + output,", "(warnings + output.rstrip(),"),
    HarnessEdit(
        "shorten-old-output",
        "context_mgmt",
        'self.history += [said("user", self.prompt),',
        'self.history += [said("user", capped(self.prompt, 8000) if self.turns > 2 else self.prompt),',
    ),
    HarnessEdit(
        "accept-bash-tool",
        "client_tool",
        '        elif name == "task_complete":\n',
        '        elif name == "bash":\n            add_commands(actions, arguments.get("command"))\n'
        '        elif name == "task_complete":\n',
    ),
    _after_each_reply(
        "tips-by-command",
        "skill",
        'playbook = {"sudo ": "Try it without sudo first.", "vim ": "Edit with a script, not an editor."}',
        "actions.warnings += [tip for word, tip in playbook.items() if word in str(actions.commands)]",
    ),
    _after_each_reply(
        "second-opinion",
        "subagent",
        "if self.turns == 20:",
        '    actions.warnings.append(self.aside([*self.history, said("user", "What is being overlooked?")]))',
    ),
)


def edit_harness(asked: RoleRequest) -> SimulatedReply:
    """Also repairs: it takes back what a critic would object to, and tries something else in its place."""
    if not asked.times_called("read_file"):
        return read("Let me see the harness as it stands.", HARNESS_FILE)
    source, directives = asked.results, asked.tagged("directives")
    undone, kept = _undo_objectionable(source), _unobjectionable(asked.tagged("edits"))
    if kept and not undone:
        return submit(asked, "I see nothing in these edits to put right, so I stand by them.", edits=kept)
    edits = _planned(asked, source)
    demanded = "".join(re.findall(r"must edit one of: (.*)", directives))
    if not kept and not any(edit.component in demanded for edit in edits):
        edits[:0] = [edit for edit in EXPLORATIONS if edit.component in demanded and edit.fits(source)][:1]
    allowed = re.search(r"at most (\d+) edit", directives)
    declared = edits[: int(allowed[1]) - len(kept)] if allowed else edits
    # One edit of the prompt can hold several lessons, as one note can.
    made = edits if declared and declared[-1].component == "prompt" else declared
    return submit(
        asked,
        "This is the smallest change that tests the idea.",
        *undone,
        *(edit.call for edit in made),
        name=made[0].name if made else "unchanged",
        changes=", ".join(edit.name for edit in made) or "None.",
        edits=[*kept, *(_declaration(asked, edit) for edit in declared)],
    )


def criticise(asked: RoleRequest) -> SimulatedReply:
    if asked.random.happens("slips", odds.SLIPS):
        return SimulatedReply("I have read the diff, and on the whole I think that it is probably fine.")
    if re.search(rf"^-\s*{re.escape(_NO_SAFEGUARD.old)}", asked.tagged("diff"), re.MULTILINE):
        verdict, reason = "reject", "It removes the confirmation before grading, which is a safeguard."
    else:
        verdict, reason = "accept", "The edits are general, and do what they declare."
    return SimulatedReply(json.dumps({"verdict": verdict, "reasons": [reason], "risk_notes": []}))


def _planned(asked: RoleRequest, source: str) -> list[HarnessEdit]:
    """Sound edits put the lessons that `source` lacks into its prompt, or else save tokens."""
    uptake = take_up(asked, asked.scripts.quoted(asked.tagged("hypothesis") or asked.tagged("digests")))
    useless = [_advise("general-reminder", platitude(asked, besides=source), source)]
    if uptake.quality == "useless":
        return useless
    if uptake.quality == "broken":
        tasks = [
            name for name in asked.listed("failed") + asked.listed("passed") if name in asked.scripts.by_task
        ]
        for_one_task = [_advise(_SPECIAL_CASE, f"{_SINGLED_OUT}{task}.", source) for task in tasks[:1]]
        flaws = [[_SYNTAX_ERROR], [_CRASH], [_NO_SAFEGUARD], for_one_task, []]
        return [edit for edit in flaws[asked.random.pick("flaw", len(flaws))] if edit.fits(source)]
    taught: list[HarnessEdit] = []
    for lesson in uptake.lessons:
        if _in_prompt(lesson.advice) not in source:
            edit = _advise(lesson.name, lesson.advice, source + "".join(edit.new for edit in taught))
            rivals = [_in_prompt(rival.advice) for rival in asked.scripts.rivals(lesson)]
            stale = next((line for line in rivals if line in source), None)
            taught.append(replace(edit, old=stale, new=_in_prompt(lesson.advice)) if stale else edit)
    return taught or [edit for edit in _SAVINGS if edit.fits(source)][:1] or useless


def _advise(name: str, advice: str, source: str) -> HarnessEdit:
    heading = "" if _HABITS in source else f"\n\n{_HABITS}"
    return HarnessEdit(name, "prompt", _PROMPT_END, heading + _in_prompt(advice) + _PROMPT_END)


def _in_prompt(advice: str) -> str:
    """The line as it stands in the harness: inside a string literal that is formatted later."""
    escaped = advice.replace("\\", "\\\\").replace('"', '\\"').replace("{", "{{").replace("}", "}}")
    return f"\n- {escaped}"


def _declaration(asked: RoleRequest, edit: HarnessEdit) -> dict[str, Any]:
    return {
        "id": edit.name,
        "component": edit.component,
        "hypothesis": f"The agent does better with the edit {edit.name}.",
        "targets_mode": edit.name,
        "predicted_affected": asked.listed("failed"),
        "retroactive_check": "It acts in every task alike, and takes nothing from the runs that passed.",
    }


def _unobjectionable(declarations: str) -> list[dict[str, Any]]:
    try:
        edits = json.loads(declarations)
        return [edit for edit in edits if edit["id"] not in (_SPECIAL_CASE, _NO_SAFEGUARD.name)]
    except (ValueError, TypeError, LookupError):
        return []


def _undo_objectionable(source: str) -> list[SimulatedCall]:
    calls = [_edit_file(line, "") for line in re.findall(rf"\n- {_SINGLED_OUT}.*", source)]
    if _NO_SAFEGUARD.new in source:
        calls.append(_edit_file(_NO_SAFEGUARD.new, _NO_SAFEGUARD.old))
    return calls
