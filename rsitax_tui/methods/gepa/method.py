"""GEPA: after each window, evolve the note in a pool of candidates, and deploy the best."""

from functools import partial
from math import ceil

from rsitax_tui.methods import Briefing, Lab, Method, State, TaskView, Window
from rsitax_tui.methods.gepa.blocking import in_thread
from rsitax_tui.methods.gepa.search import (
    CHILD_MINIBATCH,
    CHILD_VALIDATION,
    MUTATION,
    PARENT_MINIBATCH,
    SEED_VALIDATION,
    STOP_AT_PERFECT,
    Search,
    SearchParameters,
)
from rsitax_tui.methods.srn.method import NOTE_FILE
from rsitax_tui.methods.toolkit.forecasts import Calibration, rerun_tokens
from rsitax_tui.methods.toolkit.prompts import Prompts, input_room
from rsitax_tui.methods.toolkit.validation import PROPOSAL_FREE_SEARCH, StateVersion, carried

DEPARTURES = (
    "GEPA searches anew after each window, and the support set is both its training and its validation set. "
    "The original searches once, and validates on other tasks.",
    "GEPA's feedback says only whether a task passed, and how its rollout ended.",
    "GEPA evolves a note beside the agent's prompt, not the prompt itself, and tests no reply that is empty "
    "or cut off.",
)

_PROMPT_AND_REPLY_TOKENS = 800

_prompts = Prompts(__file__)


class GeneticPareto(Method[SearchParameters]):
    label = "GEPA"
    summary = "Evolves a note in a pool of candidates, with the gepa package, and deploys the best."
    learns = "note"
    state_files = (NOTE_FILE,)
    stages = (SEED_VALIDATION, PARENT_MINIBATCH, MUTATION, CHILD_MINIBATCH, CHILD_VALIDATION)
    rules = (PROPOSAL_FREE_SEARCH, STOP_AT_PERFECT)
    needs_extra = "gepa"
    parameters_type = SearchParameters

    def __init__(self, parameters: SearchParameters) -> None:
        super().__init__(parameters)
        self._deployed: StateVersion | None = None
        self._calibration = Calibration()

    async def brief(self, task: TaskView, state: State, lab: Lab) -> Briefing:
        note = state.get(NOTE_FILE, "").strip()
        guidance = _prompts("guidance", note=note) if note and not lab.compact else note
        return Briefing(guidance=guidance, artifacts=carried(self._deployed, state))

    async def update(self, window: Window, state: State, lab: Lab) -> State:
        from rsitax_tui.methods.gepa.adapter import optimize  # The package is optional.

        self._calibration.spend()
        for departure in DEPARTURES:
            lab.depart(departure)
        if self._deployed is None or not carried(self._deployed, state):
            self._deployed = StateVersion(lab.artifact("base"), state)
        tasks = [attempt.task for attempt in window.support]
        search = Search(lab, window.number, self._deployed, tasks, self.parameters)
        self._deployed = search.finish(await in_thread(partial(optimize, search)))
        return self._deployed.state

    async def forecast(self, window: Window, state: State, lab: Lab) -> int:
        """For the longest search that the budget allows."""
        support, minibatch = window.support, self.parameters.minibatch
        _, rollouts = self.parameters.rollout_range(len(support))
        reflections = max(ceil((self.parameters.rollouts - len(support)) / (2 * minibatch)), 0)
        traces = sum(lab.count_tokens(attempt.trace) for attempt in support) * minibatch // len(support)
        note = 2 * lab.count_tokens(state.get(NOTE_FILE, ""))
        reflection = min(traces, input_room(lab)) + note + _PROMPT_AND_REPLY_TOKENS
        estimate = rollouts * rerun_tokens(support) // len(support) + reflections * reflection
        return await self._calibration.corrected(estimate, lab)

    @classmethod
    def tasks_an_update_costs(cls, parameters: SearchParameters, window: int) -> tuple[float, float]:
        fewest, most = parameters.rollout_range(parameters.support)
        # Reading a trace costs less than the rollout did, and at most half of the rollouts are read.
        return fewest, most + parameters.rollouts / 2
