"""thrift: at each boundary keep the state, revise the note, or try one harness change, under a cap."""

from rsitax_tui.core.figures import counted, percent
from rsitax_tui.core.state import HARNESS_FILE
from rsitax_tui.methods import Artifact, Briefing, Lab, Method, State, TaskView, Window
from rsitax_tui.methods.meta_harness.proposer import PROPOSAL_EDIT
from rsitax_tui.methods.srn.method import NOTE_FILE, NOTE_UPDATE, Revision, failures_in, guidance_from
from rsitax_tui.methods.thrift.allowance import Allowance, CapReached, UpdateChoice
from rsitax_tui.methods.thrift.trial import FAILURE_TRIAGE, HarnessTrial, ThriftParameters
from rsitax_tui.methods.toolkit.harnesses import CANDIDATE_VALIDATION
from rsitax_tui.methods.toolkit.prompts import COUNTING_MARGIN


class Thrift(Method[ThriftParameters]):
    label = "thrift"
    summary = "Weighs each update's cost: keeps the state, revises a note or tries one harness change."
    learns = "note"
    state_files = (NOTE_FILE, HARNESS_FILE)
    stages = (NOTE_UPDATE, FAILURE_TRIAGE, PROPOSAL_EDIT, CANDIDATE_VALIDATION)
    edits_harness = True
    experimental = True
    parameters_type = ThriftParameters

    def __init__(self, parameters: ThriftParameters) -> None:
        super().__init__(parameters)
        self._deployed: dict[str, Artifact] = {}
        """By file."""
        self._tried: list[str] = []

    async def brief(self, task: TaskView, state: State, lab: Lab) -> Briefing:
        artifacts = tuple(self._deployed.values())
        return Briefing(
            guidance=guidance_from(state, lab), harness=state.get(HARNESS_FILE), artifacts=artifacts
        )

    async def update(self, window: Window, state: State, lab: Lab) -> State:
        account = await lab.account()
        cap = self.parameters.cap if account.max_tax is None else min(self.parameters.cap, account.max_tax)
        choice = UpdateChoice(Allowance(lab, cap), window)
        choice.facts |= {
            "tax_cap": cap,
            "task_tokens": account.task_tokens,
            "tax_tokens": account.tax_tokens,
        }
        choice.facts["allowance"] = await choice.allowance.left()
        if not failures_in(window):
            choice.choose("keep", "No support task failed.")
            return state
        try:
            trial = HarnessTrial(choice.allowance, self.parameters, window, state)
            if obstacle := await self._obstacle(trial, choice):
                return await self._revise_note(choice, state, obstacle)
            return await self._change_harness(trial, choice)
        except CapReached:
            lab.decide(
                choice.subject, "rejected", f"Stopped: one more call would pass the cap of {percent(cap)}."
            )
            return state

    async def forecast(self, window: Window, state: State, lab: Lab) -> int:
        """It keeps to `--max-tax` by itself, and can then still choose the cheaper update."""
        return 0

    async def _obstacle(self, trial: HarnessTrial, choice: UpdateChoice) -> str | None:
        """Why a harness change is out of the question, as far as that is free to know."""
        if not (trial.state.get(NOTE_FILE, "").strip() and trial.failures):
            return "no failure has outlived a note yet"
        remaining = trial.window.tasks_remaining
        if remaining < self.parameters.min_remaining:
            return f"only {counted(remaining, 'task')} would use a harness change"
        choice.facts["harness_forecast"] = forecast = trial.forecast()
        if forecast > await choice.allowance.left():
            return f"a harness change, at about {forecast:,} tokens, does not fit the cap"
        return None

    async def _change_harness(self, trial: HarnessTrial, choice: UpdateChoice) -> State:
        lab, number = choice.allowance.lab, trial.window.number
        triage = choice.work_on(f"triage {number}")
        kind, why_not = await trial.recurring_failure(triage)
        if not kind:
            return await self._revise_note(choice, trial.state, why_not)
        harness = choice.work_on(f"harness {number}")
        choice.choose("harness", f"This failure outlived the note, and a change fits the cap: {kind}")
        changed, account = await trial.run(harness, kind, self._tried)
        self._tried.append(f"- For '{kind}', {'deployed' if changed else 'rejected'}. {account}")
        lab.decide(harness, "deployed" if changed else "rejected", account)
        if changed is None:
            return trial.state
        self._deployed[HARNESS_FILE] = harness
        return changed

    async def _revise_note(self, choice: UpdateChoice, state: State, why_no_more: str) -> State:
        allowance, failures = choice.allowance, failures_in(choice.window)
        revision = Revision(allowance.lab, state, failures, self.parameters)
        choice.facts["note_forecast"] = forecast = int(revision.estimate() * COUNTING_MARGIN)
        if forecast > (left := await allowance.left()):
            choice.choose(
                "keep", f"A new note would cost about {forecast:,} tokens, and the cap leaves {left:,}."
            )
            return state
        note = choice.work_on(f"note {choice.window.number}")
        choice.choose("note", f"{counted(len(failures), 'task')} failed, and {why_no_more}.")
        if (revised := await revision.run(allowance.conversation(NOTE_UPDATE, note), note)) is None:
            return state
        self._deployed[NOTE_FILE] = note
        return revised
