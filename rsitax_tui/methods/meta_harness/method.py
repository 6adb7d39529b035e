"""Meta-Harness: a proposer rewrites the agent's code, and the rewrite must beat the incumbent on re-runs."""

from collections.abc import Callable, Sequence

from pydantic import Field

from rsitax_tui.core.state import HARNESS_FILE
from rsitax_tui.core.text import one_line
from rsitax_tui.methods import Artifact, Attempt, Briefing, Lab, Method, Rule, State, TaskView, Window
from rsitax_tui.methods.meta_harness.proposer import (
    PROPOSAL_ANALYSIS,
    PROPOSAL_EDIT,
    PROPOSAL_OTHER,
    CompactProposer,
    Proposer,
    ProposerParameters,
)
from rsitax_tui.methods.toolkit.forecasts import Calibration, rerun_tokens, role_tokens
from rsitax_tui.methods.toolkit.harnesses import (
    CANDIDATE_SMOKE,
    CANDIDATE_VALIDATION,
    INCUMBENT_VALIDATION,
    by_trace_path,
    new_crash,
    results_table,
    source_of,
    still_deployed,
    trace_files,
    with_crashes,
)
from rsitax_tui.methods.toolkit.prompts import slug
from rsitax_tui.methods.toolkit.validation import (
    NOTHING_SCORED,
    PROPOSAL_FREE_SEARCH,
    STOP_EARLY,
    StateVersion,
    Validation,
    carried,
    leads,
    only_scored,
    receipts_of,
)

DECISION_INVARIANT = Rule("decision_invariant_evaluation", "diagnostic", "Decision-invariant evaluation")
SKIP_HOPELESS = Rule("skip_hopeless", "relief", "Do not evaluate a candidate that cannot win")

_ROWS_SHOWN = 8
_SUMMARY_CHARACTERS = 200


class MetaHarnessParameters(ProposerParameters):
    skip_hopeless: bool = Field(
        default=False, description="Relief: do not evaluate a candidate that cannot win."
    )
    stop_early: bool = Field(
        default=False, description="Relief: stop a validation once its result is decided."
    )


class MetaHarness(Method[MetaHarnessParameters]):
    label = "Meta-Harness"
    summary = "Rewrites the agent's code, and deploys a rewrite that beats the incumbent on re-runs."
    learns = "harness"
    state_files = (HARNESS_FILE,)
    stages = (
        INCUMBENT_VALIDATION,
        PROPOSAL_ANALYSIS,
        PROPOSAL_EDIT,
        PROPOSAL_OTHER,
        CANDIDATE_SMOKE,
        CANDIDATE_VALIDATION,
    )
    rules = (PROPOSAL_FREE_SEARCH, DECISION_INVARIANT, SKIP_HOPELESS, STOP_EARLY)
    edits_harness = True
    parameters_type = MetaHarnessParameters

    def __init__(self, parameters: MetaHarnessParameters) -> None:
        super().__init__(parameters)
        self._incumbent: StateVersion | None = None
        self._archive = Archive()
        self._calibration = Calibration()

    async def brief(self, task: TaskView, state: State, lab: Lab) -> Briefing:
        return Briefing(harness=state.get(HARNESS_FILE), artifacts=carried(self._incumbent, state))

    async def update(self, window: Window, state: State, lab: Lab) -> State:
        self._calibration.spend()
        lab.depart(
            "Meta-Harness's candidates are one file of standard-library Python, and its proposer's shell "
            "has no network."
        )
        known, self._incumbent = self._incumbent, still_deployed(self._incumbent, state, lab)
        if self._incumbent is not known:
            self._archive.add(
                self._incumbent.name, source_of(state, lab), "The harness that the chain started with."
            )
            self._archive.conclude(self._incumbent.name, "the start", "It was the first incumbent.")
        incumbent = Validation(
            lab, INCUMBENT_VALIDATION, self._incumbent, [run.task for run in window.support]
        )
        await incumbent.look(len(incumbent.tasks))
        if incumbent.is_void:
            lab.decide(None, "none", NOTHING_SCORED)
            return self._incumbent.state
        self._archive.add_runs(self._incumbent.name, window.number, incumbent.attempts)
        candidate = await self._propose(window, incumbent, lab)
        if candidate and await self._wins(window, candidate, incumbent, lab):
            self._incumbent = candidate
        self._archive.show(lab)
        return self._incumbent.state

    async def forecast(self, window: Window, state: State, lab: Lab) -> int:
        source, traces = source_of(state, lab), [attempt.trace for attempt in window.support]
        roles = role_tokens(lab, [source, *traces]) + role_tokens(lab, [source])
        return await self._calibration.corrected(2 * rerun_tokens(window.support) + roles, lab)

    async def _propose(self, window: Window, incumbent: Validation, lab: Lab) -> StateVersion | None:
        artifact, state = lab.artifact(f"harness {window.number}"), incumbent.version.state
        traces = by_trace_path("traces/scored", window.support) | by_trace_path(
            "traces/incumbent", only_scored(incumbent.attempts)
        )
        history = f"{self._archive.history()}\nThe incumbent is {incumbent.version.name}."
        kind = CompactProposer if lab.compact else Proposer
        proposer = kind(lab, self.parameters, source_of(state, lab), traces, self._archive.files, history)
        conversations = [
            lab.conversation(stage, artifact) for stage in (PROPOSAL_ANALYSIS, PROPOSAL_OTHER, PROPOSAL_EDIT)
        ]
        analysis, other, edit = conversations
        hypothesis = await proposer.analyse(analysis) or await proposer.hand_over(other)
        if not hypothesis or not (edited := await proposer.edit(edit, hypothesis)):
            spent = receipts_of(incumbent.attempts) + [conversation.receipt for conversation in conversations]
            lab.flag(PROPOSAL_FREE_SEARCH, spent)
            self._archive.add(artifact.name, None, hypothesis or "No hypothesis.")
            self._reject(artifact, "not submitted", f"No candidate: the proposer {proposer.ending}.", lab)
            return None
        submission, source = edited
        idea = one_line(f"{submission.name}: {submission.changes}")
        self._archive.add(
            artifact.name, source, idea, f"{hypothesis}\n\n{submission.model_dump_json(indent=1)}"
        )
        candidate = StateVersion(artifact, state.with_files({HARNESS_FILE: source}))
        lab.propose(artifact, candidate.state, idea)
        if problem := await lab.check_harness(source):
            self._reject(artifact, "did not import", f"It failed the import check. {problem}", lab)
            return None
        return candidate

    async def _wins(self, window: Window, candidate: StateVersion, incumbent: Validation, lab: Lab) -> bool:
        hopeless = incumbent.score == 1
        if hopeless and self.parameters.skip_hopeless:
            reason = f"Not evaluated: the incumbent passed {incumbent}, so nothing could beat it."
            self._reject(candidate.artifact, "not evaluated", reason, lab)
            return False
        *older, newest = incumbent.tasks
        [smoke] = await lab.rerun(CANDIDATE_SMOKE, candidate.artifact, candidate.state, [newest])
        validation = Validation(lab, CANDIDATE_VALIDATION, candidate, [newest, *older], [smoke], looked=1)
        if not (smoke.crashed or self.parameters.stop_early):
            await validation.run_all()
        wins = not smoke.crashed and await leads(validation, incumbent, by=1)
        if wins:
            # Any run that is left could still show a crash.
            await validation.look(validation.unseen)
        validation.flag_unseen(STOP_EARLY)
        for rule in (DECISION_INVARIANT, SKIP_HOPELESS) if hopeless else ():
            lab.flag(rule, receipts_of(validation.attempts))
        self._archive.add_runs(candidate.name, window.number, validation.attempts)
        if smoke.crashed:
            self._reject(candidate.artifact, "crashed", f"It crashed in the smoke run. {smoke.ending}", lab)
            return False
        if crash := new_crash(validation.attempts, incumbent.attempts):
            self._reject(candidate.artifact, "crashed", crash, lab)
            return False
        new, old = validation.beside(incumbent), incumbent.beside(validation)
        reason = f"Passed {new} against {old} for {incumbent.version.name}"
        reason += "." if wins else ", and had to pass more."
        reason = with_crashes(reason, validation.attempts, incumbent.attempts)
        self._archive.conclude(candidate.name, f"{'won' if wins else 'lost'}, {new} against {old}", reason)
        facts = {"passed": str(new), "incumbent_passed": str(old)}
        lab.decide(candidate.artifact, "deployed" if wins else "rejected", reason, **facts)
        return wins

    def _reject(self, artifact: Artifact, result: str, reason: str, lab: Lab) -> None:
        self._archive.conclude(artifact.name, result, reason, error=reason)
        lab.decide(artifact, "rejected", reason)


class Archive:
    """Every attempt so far, as the files that the proposer reads."""

    def __init__(self) -> None:
        self.files: dict[str, str | Callable[[], str]] = {}
        self._rows: list[dict[str, str]] = []

    def add(self, name: str, source: str | None, idea: str, account: str = "") -> None:
        if source is not None:
            self.files[f"{_folder(name)}/{HARNESS_FILE}"] = source
        self.files[f"{_folder(name)}/summary.md"] = f"# {name}\n\n{account or idea}\n"
        self._rows.append({"harness": name, "idea": one_line(idea)[:_SUMMARY_CHARACTERS]})

    def add_runs(self, name: str, update: int, attempts: Sequence[Attempt]) -> None:
        traces = by_trace_path(f"{_folder(name)}/update-{update}", only_scored(attempts))
        self.files |= trace_files(traces)
        self._append(name, f"## Runs in update {update}\n\n{results_table(traces.items()) or 'None.'}")

    def conclude(self, name: str, result: str, reason: str, *, error: str = "") -> None:
        """For the attempt that was added last. The next proposer is told an `error` without asking."""
        self._rows[-1] |= {"result": result, "error": one_line(error)}
        self._append(name, f"## Verdict\n\n{reason}")

    def history(self) -> str:
        return "\n".join(
            f"- {_folder(row['harness'])}/: {row['result']}. {row['idea']} {row['error']}".rstrip()
            for row in self._rows
        )

    def show(self, lab: Lab) -> None:
        rows = [
            {"harness": row["harness"], "result": row["result"]} for row in self._rows[::-1][:_ROWS_SHOWN]
        ]
        lab.show("Latest in the archive", rows)

    def _append(self, name: str, section: str) -> None:
        path = f"{_folder(name)}/summary.md"
        self.files[path] = f"{self.files[path]}\n{section}\n"


def _folder(name: str) -> str:
    return f"archive/{slug(name)}"
