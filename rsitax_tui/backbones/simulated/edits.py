"""The changes that the simulated model makes to a harness, good and bad."""

from dataclasses import dataclass

from rsitax_tui.backbones.simulated.scene import Call
from rsitax_tui.core.state import HARNESS_FILE

_PROMPT_END = "\n{protocol}\n"
_HABITS = "Habits that earlier tasks have taught:"
_REMEMBER = '            self.remember(message, reply["total_tokens"])\n'


@dataclass(frozen=True)
class Edit:
    name: str
    component: str
    hypothesis: str
    old: str
    new: str

    @property
    def call(self) -> Call:
        return Call("edit_file", {"path": HARNESS_FILE, "old": self.old, "new": self.new})

    @property
    def undo(self) -> Call:
        return Call("edit_file", {"path": HARNESS_FILE, "old": self.new, "new": self.old})

    def fits(self, source: str) -> bool:
        return self.old in source and (
            self.old not in self.new or self.new.replace(self.old, "") not in source
        )


def in_prompt(advice: str) -> str:
    """The line as it stands in the harness: inside a string literal that is formatted later."""
    escaped = advice.replace("\\", "\\\\").replace('"', '\\"').replace("{", "{{").replace("}", "}}")
    return f"\n- {escaped}"


def advise(name: str, advice: str, source: str) -> Edit:
    heading = "" if _HABITS in source else f"\n\n{_HABITS}"
    hypothesis = f"The agent does better if its opening prompt says: {advice}"
    return Edit(name, "prompt", hypothesis, _PROMPT_END, heading + in_prompt(advice) + _PROMPT_END)


def after_each_reply(name: str, component: str, hypothesis: str, *lines: str) -> Edit:
    added = "".join(f"            {line}\n" for line in lines)
    return Edit(name, component, hypothesis, _REMEMBER, _REMEMBER + added)


# With no failure to learn from, it looks for tokens to save.
SAVINGS = (
    Edit(
        "shorter-confirmation",
        "prompt",
        "The confirmation repeats the whole task, which is still in the history; without it runs cost less.",
        'CONFIRM = """Task:\n{instruction}\n\n',
        'CONFIRM = """',
    ),
    Edit(
        "shorter-checklist",
        "prompt",
        "The last question of the checklist never changes what the agent does; without it runs cost less.",
        "- Have you tried it as a tester would, as a QA engineer would, and as the person who asked would?\n",
        "",
    ),
)
SYNTAX_ERROR = after_each_reply(
    "warn-of-idle-turns",
    "control_flow",
    "A warning after a turn with no commands keeps the agent moving.",
    "if not actions.commands",
    '    actions.warnings.append("Nothing was typed.")',
)
CRASH = after_each_reply(
    "count-commands",
    "control_flow",
    "A count of the commands typed so far will show when the agent is going in circles.",
    "self.commands_typed += len(actions.commands)",
)
NO_SAFEGUARD = Edit(
    "skip-confirmation",
    "control_flow",
    "The agent never changes its mind when asked to confirm, so the extra turn can go.",
    "if actions.complete and confirming:",
    "if actions.complete:  # With no checklist.",
)
