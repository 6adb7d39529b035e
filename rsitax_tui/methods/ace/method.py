"""ACE: reflect on every task, try a failed one again, and add what was learned to a playbook."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import Field

from rsitax_tui.core.figures import counted
from rsitax_tui.core.text import one_line
from rsitax_tui.methods import (
    Artifact,
    Attempt,
    Briefing,
    Category,
    Lab,
    Method,
    Parameters,
    Rule,
    Stage,
    State,
    TaskView,
    Window,
)
from rsitax_tui.methods.ace.playbook import PLAYBOOK_FILE, Playbook
from rsitax_tui.methods.ace.roles import (
    COMPACT_REPLY_TOKENS,
    CURATION,
    REFLECTION,
    Unusable,
    curate,
    reflect,
)
from rsitax_tui.methods.toolkit.forecasts import Calibration
from rsitax_tui.methods.toolkit.prompts import Prompts, input_room

REFLECTION_FILE = "reflection.md"
"""Only the state of a retry has it."""

RETRY = Stage("playbook_retry", Category.EXPLORE)
SKIP_LAST_RETRY = Rule("skip_last_retry", "relief", "Skip a task's last retry, which nothing reads")

DEPARTURES = (
    "ACE reflects on the scored attempt. The original first solves the task again, and once more after "
    "curating, for its statistics.",
    "ACE's reflector works out which bullets were used. In the original the agent names them.",
    "ACE's reflector is told only whether the task passed. By default the original is given the answer.",
    "ACE's replies are not stopped at 4,096 tokens, an unusable reflection ends a task's retries, and its "
    "curator sees the task's instruction, but no statistics by section.",
)
COMPACT_DEPARTURE = (
    "With a compact model, ACE's reflector writes one line and tags no bullet, its roles do not see the "
    "task, the playbook is shown without headings, ids or counts, and an exact repeat is not added."
)

_CALL_TOKENS = 700
"""A role's own prompt, and its reply."""

_prompts = Prompts(__file__)


class PlaybookParameters(Parameters):
    retries: int = Field(default=3, ge=0, description="Most new attempts at a failed task.")
    playbook_tokens: int = Field(
        default=80_000, ge=16, description="Size that the curator is told to stay under. Nothing enforces it."
    )
    skip_last_retry: bool = Field(
        default=False, description="Relief: skip a task's last retry, whose result nothing reads."
    )


@dataclass
class Training:
    """Learning from one scored attempt. `playbook` changes as it goes."""

    lab: Lab
    artifact: Artifact
    parameters: PlaybookParameters
    playbook: Playbook
    reflection: str = ""
    retried: list[Attempt] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    async def run(self, scored: Attempt, given: Playbook, progress: str) -> None:
        """`given` is the playbook that `scored` had, before this window's earlier tasks changed it."""
        reflected = await self._reflect(scored, given)
        attempt, retries = scored, self.parameters.retries
        for number in range(1, retries + 1):
            if attempt.solved or not reflected or (number == retries and self.parameters.skip_last_retry):
                break
            state = State({PLAYBOOK_FILE: self.playbook.text, REFLECTION_FILE: self.reflection})
            [attempt] = await self.lab.rerun(RETRY, self.artifact, state, [scored.task])
            if number == retries:
                self.lab.flag(SKIP_LAST_RETRY, [attempt.receipt])
            if not attempt.scored:
                break
            self.retried.append(attempt)
            if number < retries and not attempt.solved:
                reflected = await self._reflect(attempt, self.playbook)
        if self.reflection:
            await self._curate(scored, progress)

    async def _reflect(self, attempt: Attempt, given: Playbook) -> bool:
        """Whether there is a new reflection to act on."""
        try:
            reflection = await reflect(self.lab, self.artifact, attempt, given)
        except Unusable as cause:
            self.problems.append(f"The reflector gave nothing, because {cause}.")
            return False
        self.playbook = self.playbook.tagged(reflection.tags)
        self.reflection = reflection.text
        return True

    async def _curate(self, attempt: Attempt, progress: str) -> None:
        told = {"budget": f"{self.parameters.playbook_tokens:,}", "progress": progress}
        try:
            additions = await curate(self.lab, self.artifact, attempt, self.reflection, self.playbook, **told)
        except Unusable as cause:
            self.problems.append(f"The curator gave nothing, because {cause}.")
            return
        for addition in additions:
            self.playbook = self.playbook.added(addition.section, addition.content)
            self.added.append(addition.content)

    def story(self, scored: Attempt, before: Playbook) -> str:
        outcome = "passed" if scored.solved else "failed"
        if self.retried:
            last = len(self.retried)
            won = self.retried[-1].solved
            outcome += (
                f", then passed on retry {last}" if won else f", as did {counted(last, 'retry', 'retries')}"
            )
        recounted = len(set(before.bullets) - set(self.playbook.bullets))
        change = f"Added {counted(len(self.added), 'bullet')}" if self.added else "Added nothing"
        change += f", and changed the counts of {counted(recounted, 'bullet')}." if recounted else "."
        return " ".join([f"{scored.task.name} {outcome}.", *self.problems, change])


def playbook_in(state: Mapping[str, str]) -> Playbook:
    return Playbook(state.get(PLAYBOOK_FILE, ""))


def as_given(playbook: Playbook, lab: Lab) -> str:
    return playbook.plain if lab.compact else playbook.text.strip()


class AgenticContextEngineering(Method[PlaybookParameters]):
    label = "ACE"
    summary = "Reflects on every task, retries the failed ones, and adds bullets to a playbook."
    learns = "playbook"
    state_files = (PLAYBOOK_FILE,)
    stages = (REFLECTION, RETRY, CURATION)
    rules = (SKIP_LAST_RETRY,)
    parameters_type = PlaybookParameters

    def __init__(self, parameters: PlaybookParameters) -> None:
        super().__init__(parameters)
        self._deployed: tuple[Artifact, ...] = ()
        self._trained = 0
        self._calibration = Calibration()

    async def brief(self, task: TaskView, state: State, lab: Lab) -> Briefing:
        texts = {"guidance": as_given(playbook_in(state), lab), "retry": state.get(REFLECTION_FILE, "")}
        suffix = "_compact" if lab.compact else ""
        guidance = "\n\n".join(_prompts(name + suffix, text=text) for name, text in texts.items() if text)
        return Briefing(guidance=guidance, artifacts=() if REFLECTION_FILE in state else self._deployed)

    async def update(self, window: Window, state: State, lab: Lab) -> State:
        self._calibration.spend()
        for departure in (*DEPARTURES, COMPACT_DEPARTURE) if lab.compact else DEPARTURES:
            lab.depart(departure)
        given = playbook = playbook_in(state)
        deployed = []
        total = self._trained + len(window.attempts) + window.tasks_remaining
        for scored in window.attempts:
            self._trained += 1
            training = Training(lab, lab.artifact(f"delta {scored.task.position}"), self.parameters, playbook)
            await training.run(scored, given, f"{self._trained} of {total}")
            if self._decide(training, scored, playbook):
                deployed.append(training.artifact)
            playbook = training.playbook
        self._deployed = tuple(deployed) or self._deployed
        return state if playbook == given else State({PLAYBOOK_FILE: playbook.text})

    async def forecast(self, window: Window, state: State, lab: Lab) -> int:
        """As if every retry failed, so that an update which is let through keeps to the cap."""
        playbook = lab.count_tokens(as_given(playbook_in(state), lab))
        call = playbook + (2 * COMPACT_REPLY_TOKENS if lab.compact else _CALL_TOKENS)
        estimate = 0
        for attempt in window.attempts:
            rounds = 0 if attempt.solved else self.parameters.retries
            reflection = min(call + lab.count_tokens(attempt.trace), input_room(lab))
            retries = max(rounds - self.parameters.skip_last_retry, 0)
            estimate += max(rounds, 1) * reflection + retries * attempt.tokens + call
        return await self._calibration.corrected(estimate, lab)

    @classmethod
    def tasks_an_update_costs(cls, parameters: PlaybookParameters, window: int) -> tuple[float, float]:
        # A reflection reads a trace once, which costs from a small part of the rollout to about all of it.
        rounds = parameters.retries
        return window * 0.1, window * (max(rounds - parameters.skip_last_retry, 0) + max(rounds, 1))

    def _decide(self, training: Training, scored: Attempt, before: Playbook) -> bool:
        """Whether it changed the playbook."""
        lab, after = training.lab, training.playbook
        if changed := after != before:
            summary = one_line(" ".join(training.added)) or "Only counts changed."
            lab.propose(training.artifact, State({PLAYBOOK_FILE: after.text}), summary)
        lab.decide(
            training.artifact,
            "deployed" if changed else "none",
            training.story(scored, before),
            tokens=lab.count_tokens(as_given(after, lab)),
            limit=self.parameters.playbook_tokens,
        )
        return changed
