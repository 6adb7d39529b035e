"""RRSI: a few reviewed edits to the agent's code each round, admitted only if they earn their cost."""

from collections.abc import Iterator

from rsitax_tui.core.state import HARNESS_FILE
from rsitax_tui.methods import Briefing, Lab, Method, State, TaskView, Window
from rsitax_tui.methods.rrsi.analysis import ANALYST, DIGESTER, Analysis, AnalystReport
from rsitax_tui.methods.rrsi.compact import CompactAnalysis, CompactDrafter
from rsitax_tui.methods.rrsi.drafting import CRITIC, PROPOSER, REPAIR, Candidate, Directives, Drafter
from rsitax_tui.methods.rrsi.edits import MEASURED, EditHistory, EditRecord, edit_budget
from rsitax_tui.methods.rrsi.parameters import RRSIParameters
from rsitax_tui.methods.rrsi.selection import AdmissionRule, Selection, evaluate
from rsitax_tui.methods.toolkit.forecasts import Calibration, rerun_tokens, role_tokens
from rsitax_tui.methods.toolkit.harnesses import (
    CANDIDATE_SMOKE,
    CANDIDATE_VALIDATION,
    INCUMBENT_VALIDATION,
    by_trace_path,
    source_of,
    still_deployed,
)
from rsitax_tui.methods.toolkit.validation import (
    NOTHING_SCORED,
    PROPOSAL_FREE_SEARCH,
    STOP_EARLY,
    StateVersion,
    Validation,
    carried,
    only_scored,
    receipts_of,
)

_ROWS_SHOWN = 8
_DEPARTURE = (
    "RRSI's noise band was measured on 178 runs, so on a few runs one pass counts as a real change. "
    "Its harness cannot keep a memory from one task to the next."
)


class RRSI(Method[RRSIParameters]):
    label = "RRSI"
    summary = "Makes a few reviewed edits to the agent's code, and keeps those that earn their cost."
    learns = "harness"
    state_files = (HARNESS_FILE,)
    stages = (
        INCUMBENT_VALIDATION,
        ANALYST,
        DIGESTER,
        PROPOSER,
        CRITIC,
        REPAIR,
        CANDIDATE_SMOKE,
        CANDIDATE_VALIDATION,
    )
    rules = (PROPOSAL_FREE_SEARCH, STOP_EARLY)
    edits_harness = True
    parameters_type = RRSIParameters

    def __init__(self, parameters: RRSIParameters) -> None:
        super().__init__(parameters)
        self._incumbent: StateVersion | None = None
        self._best_score = 0.0
        self._report: AnalystReport | None = None
        self._history = EditHistory()
        self._task_names: dict[str, None] = {}
        self._calibration = Calibration()

    async def brief(self, task: TaskView, state: State, lab: Lab) -> Briefing:
        self._task_names[task.name] = None
        return Briefing(harness=state.get(HARNESS_FILE), artifacts=carried(self._incumbent, state))

    async def update(self, window: Window, state: State, lab: Lab) -> State:
        self._calibration.spend()
        self._incumbent = still_deployed(self._incumbent, state, lab)
        lab.depart(_DEPARTURE)
        # What the candidates share is charged to the winner, once there is one.
        shared = lab.artifact(f"round {window.number}")
        selection = await self._measure_incumbent(window, StateVersion(shared, state), lab)
        if selection.incumbent.is_void:
            lab.decide(None, "none", NOTHING_SCORED)
            lab.reassign(shared, self._incumbent.artifact)
            return self._incumbent.state
        attempts = only_scored(selection.incumbent.attempts)
        analysis = (CompactAnalysis if lab.compact else Analysis)(lab, self.parameters, shared, attempts)
        report = await analysis.run(self._report)
        self._report = report or self._report
        traces, names = by_trace_path("traces/incumbent", attempts), list(self._task_names)
        evidence = (traces, report, analysis.digests, self._history)
        kind = CompactDrafter if lab.compact else Drafter
        drafter = kind(lab, self.parameters, state, *evidence, names, str(selection.rule))
        candidates = []
        for name, directives in self._assignments(window, lab):
            candidates.append(candidate := await drafter.draft(lab.artifact(name), directives))
            if candidate.outcome is None:
                await selection.enter(candidate, self._history.novelty(candidate.edits))
        for candidate in candidates:
            self._record(window.number - 1, candidate, selection, lab)
        if all(candidate.outcome == "no_proposal" for candidate in candidates):
            spent = receipts_of(selection.incumbent.attempts + selection.incumbent.replaced)
            spent += analysis.receipts
            lab.flag(PROPOSAL_FREE_SEARCH, spent + [paid for each in candidates for paid in each.receipts])
        self._incumbent = selection.winner.version if selection.winner else self._incumbent
        lab.reassign(shared, self._incumbent.artifact)
        self._show(lab)
        return self._incumbent.state

    async def forecast(self, window: Window, state: State, lab: Lab) -> int:
        parameters, support = self.parameters, window.support
        validation = parameters.trials * rerun_tokens(support)
        analysis = role_tokens(lab) + sum(role_tokens(lab, [attempt.trace]) for attempt in support)
        smoke = rerun_tokens(support[::-1][: parameters.smoke_tasks])
        candidate = role_tokens(lab, [source_of(state, lab)]) + role_tokens(lab) + smoke + validation
        return await self._calibration.corrected(
            validation + analysis + parameters.candidates * candidate, lab
        )

    async def _measure_incumbent(self, window: Window, charged: StateVersion, lab: Lab) -> Selection:
        tasks = [attempt.task for attempt in window.support] * self.parameters.trials
        validation = Validation(lab, INCUMBENT_VALIDATION, charged, tasks)
        await evaluate(validation, self.parameters)
        score = validation.score or 0.0
        self._best_score = max(self._best_score, score)
        floor = self._best_score if self.parameters.floor == "best" else score
        return Selection(validation, AdmissionRule(self.parameters, score, floor, len(tasks)))

    def _assignments(self, window: Window, lab: Lab) -> Iterator[tuple[str, Directives]]:
        parameters, history, t = self.parameters, self._history, window.number - 1
        budget = edit_budget(t, parameters.rounds or window.updates_in_chain, parameters)
        # A small model edits only the prompt, so it cannot be sent to another component.
        untried = history.never_measured() if history.stalled(t, parameters) and not lab.compact else []
        for number in range(1, parameters.candidates + 1):
            name = f"harness {window.number}" + (f".{number}" if parameters.candidates > 1 else "")
            reserved = number > parameters.candidates - parameters.m_draft
            yield name, Directives(budget, history.prunable(t, parameters), untried if reserved else ())

    def _record(self, t: int, candidate: Candidate, selection: Selection, lab: Lab) -> None:
        history, outcome = self._history, candidate.outcome
        assert outcome is not None
        gain, cost_change = selection.changes(candidate)
        reason = "" if outcome in MEASURED else candidate.reason
        history.rows += [
            EditRecord(t, edit.component, edit.hypothesis, outcome, gain, cost_change, reason)
            for edit in candidate.edits
        ] or [EditRecord(t, None, "", outcome, reason=reason)]
        if outcome in MEASURED and candidate.validation:
            history.check_predictions(
                t, candidate.edits, selection.incumbent.attempts, candidate.validation.attempts
            )
        if candidate is selection.winner and gain is not None:
            history.gains[t] = gain
            self._best_score = max(self._best_score, selection.rule.incumbent_score + gain)
        facts = {
            "outcome": outcome,
            "components": ", ".join(dict.fromkeys(edit.component for edit in candidate.edits)) or None,
            "score_change": gain,
            "cost_change_rate": cost_change,
            "repairs": candidate.repairs or None,
            "risks": " ".join(candidate.risks) or None,
        }
        known = {name: fact for name, fact in facts.items() if fact is not None}
        won = candidate is selection.winner
        lab.decide(candidate.version.artifact, "deployed" if won else "rejected", candidate.reason, **known)

    def _show(self, lab: Lab) -> None:
        rows = [
            {
                "update": row.round + 1,
                "component": row.component,
                "outcome": row.outcome.lower().replace("_", " "),
            }
            for row in reversed(self._history.rows[-_ROWS_SHOWN:])
        ]
        lab.show("Latest edits", rows)
