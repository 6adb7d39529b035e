"""How the simulated backbone studies traces and edits the harness, well and badly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rsitax_tui.backbones.simulated.roles import (
    RoleRequest,
    SimulatedCall,
    SimulatedReply,
    platitude,
    read,
    submit,
)
from rsitax_tui.backbones.simulated.scripts import Lesson, TakenRoute, lessons_of
from rsitax_tui.backbones.simulated.uptake import take_up
from rsitax_tui.core.state import HARNESS_FILE

_PROMPT_END = "\n{protocol}\n"
_HABITS = "Habits that earlier tasks have taught:"
_REMEMBER = '            self.remember(message, reply["total_tokens"])\n'

SPECIAL_CASE = "special-case"
SINGLED_OUT = "Take extra care in the task "


@dataclass(frozen=True)
class HarnessEdit:
    name: str
    component: str
    hypothesis: str
    old: str
    new: str

    @property
    def call(self) -> SimulatedCall:
        return SimulatedCall("edit_file", {"path": HARNESS_FILE, "old": self.old, "new": self.new})

    @property
    def undo(self) -> SimulatedCall:
        return SimulatedCall("edit_file", {"path": HARNESS_FILE, "old": self.new, "new": self.old})

    def fits(self, source: str) -> bool:
        return self.old in source and (
            self.old not in self.new or self.new.replace(self.old, "") not in source
        )


def in_prompt(advice: str) -> str:
    """The line as it stands in the harness: inside a string literal that is formatted later."""
    escaped = advice.replace("\\", "\\\\").replace('"', '\\"').replace("{", "{{").replace("}", "}}")
    return f"\n- {escaped}"


def advise(name: str, advice: str, source: str) -> HarnessEdit:
    heading = "" if _HABITS in source else f"\n\n{_HABITS}"
    hypothesis = f"The agent does better if its opening prompt says: {advice}"
    return HarnessEdit(name, "prompt", hypothesis, _PROMPT_END, heading + in_prompt(advice) + _PROMPT_END)


def after_each_reply(name: str, component: str, hypothesis: str, *lines: str) -> HarnessEdit:
    added = "".join(f"            {line}\n" for line in lines)
    return HarnessEdit(name, component, hypothesis, _REMEMBER, _REMEMBER + added)


# With no failure to learn from, it looks for tokens to save.
SAVINGS = (
    HarnessEdit(
        "shorter-confirmation",
        "prompt",
        "The confirmation repeats the whole task, which is still in the history; without it runs cost less.",
        'CONFIRM = """Task:\n{instruction}\n\n',
        'CONFIRM = """',
    ),
    HarnessEdit(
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
NO_SAFEGUARD = HarnessEdit(
    "skip-confirmation",
    "control_flow",
    "The agent never changes its mind when asked to confirm, so the extra turn can go.",
    "if actions.complete and confirming:",
    "if actions.complete:  # With no checklist.",
)


def analyse(asked: RoleRequest) -> SimulatedReply:
    traces = asked.listed("failed") or asked.listed("passed")[:1]
    if traces and not asked.times_called("read_file"):
        return read("The traces should show what the harness lacks.", *traces)
    mistakes = asked.scripts.mistakes(asked.results)
    return submit(
        " ".join(mistake.evidence for mistake in mistakes) or "I see no mistake in these runs.",
        hypothesis=_hypothesis(mistakes),
        predicted_accuracy="Higher wherever these mistakes recur." if mistakes else "Unchanged.",
        predicted_tokens="A few more in each prompt." if mistakes else "Slightly fewer.",
    )


def conclude(asked: RoleRequest) -> SimulatedReply:
    """For an analysis that was never submitted."""
    return SimulatedReply(_hypothesis(asked.scripts.mistakes(asked.prompt)))


def _hypothesis(mistakes: Sequence[TakenRoute]) -> str:
    if not mistakes:
        return "The prompts are longer than they need to be: shorter ones will solve as many tasks for less."
    advice = " ".join(lesson.advice for lesson in lessons_of(mistakes))
    return f"The agent fails for want of habits that its opening prompt could give it. {advice}"


def edit_harness(asked: RoleRequest) -> SimulatedReply:
    # A note in the prompt is what has been tried, and not what is asked for.
    wanted = asked.scripts.quoted(asked.prompt.replace(asked.tagged("note"), ""))
    if not asked.times_called("read_file"):
        traces = [] if wanted else asked.listed("failed")[:1]
        return read("Let me see where this belongs in the harness.", HARNESS_FILE, *traces)
    lessons = wanted or lessons_of(asked.scripts.mistakes(asked.results))
    changes = plan_edits(asked, lessons, asked.results)
    return submit(
        "This is the smallest change that tests the idea.",
        *(change.call for change in changes),
        name=changes[0].name if changes else "unchanged",
        import_path=f"{HARNESS_FILE}:AgentHarness",
        hypothesis=" ".join(change.hypothesis for change in changes) or "The harness is fine as it is.",
        changes=", ".join(change.name for change in changes) or "None.",
        expected_efficiency="About the same number of tokens.",
    )


def plan_edits(asked: RoleRequest, lessons: Sequence[Lesson], source: str) -> list[HarnessEdit]:
    """Sound edits put the lessons that `source` lacks into its prompt, or else save tokens."""
    uptake = take_up(asked, lessons)
    useless = [advise("general-reminder", platitude(asked, besides=source), source)]
    if uptake.quality == "useless":
        return useless
    if uptake.quality == "broken":
        flaws = [[SYNTAX_ERROR], [CRASH], [NO_SAFEGUARD], _for_one_task(asked, source), []]
        return [edit for edit in flaws[asked.random.pick("flaw", len(flaws))] if edit.fits(source)]
    taught: list[HarnessEdit] = []
    for lesson in uptake.lessons:
        if in_prompt(lesson.advice) not in source:
            edit = advise(lesson.name, lesson.advice, source + "".join(edit.new for edit in taught))
            rivals = [in_prompt(rival.advice) for rival in asked.scripts.rivals(lesson)]
            stale = next((line for line in rivals if line in source), None)
            taught.append(replace(edit, old=stale, new=in_prompt(lesson.advice)) if stale else edit)
    return taught or [edit for edit in SAVINGS if edit.fits(source)][:1] or useless


def _for_one_task(asked: RoleRequest, source: str) -> list[HarnessEdit]:
    listed = [*asked.listed("failed"), *asked.listed("passed")]
    tasks = [name for name in listed if name in asked.scripts.by_task]
    return [advise(SPECIAL_CASE, f"{SINGLED_OUT}{task}.", source) for task in tasks[:1]]


ROLES = {"proposal_analysis": analyse, "proposal_other": conclude, "proposal_edit": edit_harness}
