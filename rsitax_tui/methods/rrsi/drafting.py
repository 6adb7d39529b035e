"""From a round's analysis to a candidate that the critic accepts, before any task is spent on it."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from pydantic import Field

from rsitax_tui.core.figures import counted
from rsitax_tui.core.state import HARNESS_FILE
from rsitax_tui.core.text import one_line
from rsitax_tui.methods import Artifact, Attempt, Category, Lab, Stage, State
from rsitax_tui.methods.rrsi.analysis import AnalystReport
from rsitax_tui.methods.rrsi.edits import Component, DeclaredEdit, EditHistory, HarnessDiff, Outcome
from rsitax_tui.methods.rrsi.parameters import RRSIParameters
from rsitax_tui.methods.toolkit.forms import JsonForm, Refused
from rsitax_tui.methods.toolkit.harnesses import (
    harness_rules,
    only_the_harness,
    results_table,
    source_of,
    trace_files,
)
from rsitax_tui.methods.toolkit.prompts import Prompts, Shorten, ask_fitted, clipped, plain_text, why_unusable
from rsitax_tui.methods.toolkit.roles import Role, page_characters
from rsitax_tui.methods.toolkit.validation import StateVersion, Validation
from rsitax_tui.methods.toolkit.workspace import Workspace

PROPOSER = Stage("proposer", Category.WRITE)
REPAIR = Stage("repair", Category.WRITE)
CRITIC = Stage("critic", Category.VERIFY)

_FORBIDDEN = {
    "a credential": (
        r"\b(?:sk-[\w-]{16}|AKIA[0-9A-Z]{16}|AIza[\w-]{30}|gh[pousr]_\w{30})"
        r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY"
        r"|(?i:api_?key|secret|password)[\"']?\s{0,4}[:=]\s{0,4}[\"'][^\s\"']{8,200}[\"']"
    ),
    "a verifier's or a solution's path": (
        r"(?<![\w.])/(?:tests|solution)\b|logs/verifier|\btests/test\.sh|\bsolve\.sh|\breward\.(?:txt|json)"
    ),
}

_prompts = Prompts(__file__)


class _Edits(JsonForm):
    """Declare every edit that harness.py now holds. This ends your work."""

    edits: list[DeclaredEdit] = Field(description="At least one.")


class Review(JsonForm):
    verdict: Literal["accept", "reject"]
    reasons: list[str] = Field(default=[])
    risk_notes: list[str] = Field(default=[])


@dataclass
class Candidate:
    version: StateVersion
    edits: Sequence[DeclaredEdit] = ()
    outcome: Outcome | None = None
    """None while it is still in the running."""
    reason: str = ""
    repairs: int = 0
    risks: Sequence[str] = ()
    validation: Validation | None = None
    receipts: list[str] = field(default_factory=list)
    """Of its proposer."""

    def end(self, outcome: Outcome, reason: str) -> None:
        self.outcome, self.reason = outcome, reason


@dataclass(frozen=True)
class Directives:
    budget: int
    prunable: Mapping[Component, Sequence[str]]
    required: Sequence[Component] = ()
    """If there are any, one of them must be edited."""

    def __str__(self) -> str:
        lines = [f"- Make at least one edit, and at most {counted(self.budget, 'edit')}."]
        if self.required:
            lines.append(f"- Progress has stalled, so you must edit one of: {', '.join(self.required)}")
        for name, accepted in self.prunable.items():
            advice = f" Consider removing its accepted edits: {'; '.join(accepted)}" if accepted else ""
            lines.append(f"- Edits to {name} have brought no recent gain.{advice}")
        return "\n".join(lines)

    def met_by(self, edits: Sequence[DeclaredEdit]) -> bool:
        return not self.required or any(edit.component in self.required for edit in edits)


@dataclass(frozen=True)
class Drafter:
    """All that a round's proposers see."""

    lab: Lab
    parameters: RRSIParameters
    incumbent: State
    traces: Mapping[str, Attempt]
    report: AnalystReport | None
    digests: Sequence[str]
    history: EditHistory
    task_names: Sequence[str]
    """Of every task so far."""
    admission: str
    """The rule that a candidate must meet, in words."""

    async def draft(self, artifact: Artifact, directives: Directives) -> Candidate:
        candidate = Candidate(StateVersion(artifact, self.incumbent))
        if ending := await self._edit(PROPOSER, candidate, directives):
            candidate.end("no_proposal", f"No candidate: the proposer {ending}.")
            return candidate
        while objections := await self._objections(candidate, directives):
            spent = candidate.repairs == self.parameters.repair_rounds
            candidate.repairs += not spent
            if spent or await self._edit(REPAIR, candidate, directives, objections):
                repairs = counted(candidate.repairs, "repair")
                candidate.end(
                    "critic_reject", f"Turned down in review, after {repairs}. {' '.join(objections)}"
                )
                break
        return candidate

    async def _objections(self, candidate: Candidate, directives: Directives) -> list[str]:
        change = HarnessDiff(source_of(self.incumbent, self.lab), candidate.version.state[HARNESS_FILE])
        if objections := screened_out(change, self.task_names):
            return objections
        verdict = await self._review(candidate, change)
        if verdict.verdict == "reject":
            return verdict.reasons or ["The critic rejected it, and gave no reason."]
        candidate.edits, candidate.risks = change.retagged(candidate.edits), verdict.risk_notes
        if directives.met_by(candidate.edits):
            return []
        return [f"The diff shows no real change to any of: {', '.join(directives.required)}."]

    async def _review(self, candidate: Candidate, change: HarnessDiff) -> Review:
        diff = clipped("\n".join(change.diff), self.parameters.critic_diff)

        def prompt(cut: Shorten) -> str:
            return _prompts("critic", diff=cut(diff), edits=cut(_declarations(candidate.edits)))

        conversation = self.lab.conversation(CRITIC, candidate.version.artifact)
        reply = None
        for _ in range(self.parameters.critic_tries):
            reply = await ask_fitted(self.lab, conversation, prompt)
            if verdict := Review.found_in(plain_text(reply, self.lab)):
                return verdict
        reason = f"The critic gave no verdict: {why_unusable(reply, 'JSON that could be read')}."
        return Review(verdict="reject", reasons=[reason])

    async def _edit(
        self, stage: Stage, candidate: Candidate, directives: Directives, objections: Sequence[str] = ()
    ) -> str:
        """Updates the candidate, or else says how the role ended."""
        lab, limits, artifact = self.lab, self.parameters, candidate.version.artifact
        source = source_of(candidate.version.state, lab)
        workspace = Workspace(
            {HARNESS_FILE: source, **trace_files(self.traces)},
            page_characters=page_characters(limits.tool_output, lab),
            check_write=only_the_harness,
            max_changes=limits.file_changes,
        )

        def prompt(cut: Shorten) -> str:
            if stage is PROPOSER:
                return self._prompt(directives, cut)
            said = {"edits": cut(_declarations(candidate.edits)), "objections": cut("\n".join(objections))}
            return f"{self._prompt(directives, cut)}\n\n{_prompts('repair', **said)}"

        problems: list[str] = []

        async def check(submission: _Edits) -> None:
            untouched = stage is PROPOSER and workspace.text(HARNESS_FILE) == source
            if untouched and not submission.edits:
                return
            if untouched:
                raise Refused(f"{HARNESS_FILE} is unchanged. Make the edits, then declare them.")
            self._check(submission.edits, directives)
            if problem := await lab.check_harness(workspace.text(HARNESS_FILE)):
                problems.append(problem)
                raise Refused(f"{HARNESS_FILE} failed the import check. Mend it, and submit again. {problem}")

        conversation = lab.conversation(stage, artifact)
        candidate.receipts.append(conversation.receipt)
        role = Role(
            conversation, prompt, _Edits, workspace.tools(), limits.proposer_turns, limits.unusable_replies
        )
        role.check = check
        submission = await role.run(lab)
        if submission is None:
            failed = f", and its code failed the import check ({one_line(problems[-1])})" if problems else ""
            return role.ending + failed
        if not submission.edits:
            return "made no edit"
        self._adopt(candidate, workspace.text(HARNESS_FILE), submission.edits)
        return ""

    def _adopt(self, candidate: Candidate, source: str, edits: Sequence[DeclaredEdit]) -> None:
        artifact, state = candidate.version.artifact, self.incumbent.with_files({HARNESS_FILE: source})
        candidate.version, candidate.edits = StateVersion(artifact, state), edits
        self.lab.propose(artifact, state, one_line("; ".join(edit.hypothesis for edit in edits)))

    def _check(self, edits: Sequence[DeclaredEdit], directives: Directives) -> None:
        if not edits:
            raise Refused(f"edits is empty. Declare each change that {HARNESS_FILE} holds.")
        if len(edits) > directives.budget:
            raise Refused(f"this round allows at most {counted(directives.budget, 'edit')}. Undo the rest.")
        if len({edit.id for edit in edits}) < len(edits):
            raise Refused("each edit needs its own id.")
        if not directives.met_by(edits):
            raise Refused(f"you must edit one of: {', '.join(directives.required)}")
        known = sorted({attempt.task.name for attempt in self.traces.values()})
        if any(task not in known for edit in edits for task in edit.predicted_affected):
            raise Refused(f"predicted_affected takes only these tasks: {', '.join(known)}.")

    def _prompt(self, directives: Directives, cut: Shorten) -> str:
        texts = {
            "traces": results_table(
                (f"{path} (task {run.task.name})", run) for path, run in self.traces.items()
            ),
            "report": self.report.model_dump_json(indent=1) if self.report else "",
            "digests": "\n\n".join(self.digests),
            "history": self.history.recent_rows(self.parameters),
            "predictions": self.history.recent_predictions(self.parameters),
            "directives": str(directives),
        }
        all_passed = all(run.solved for run in self.traces.values())
        return _prompts(
            "proposer",
            aim=_prompts("aim_all_passed" if all_passed else "aim_failures"),
            rules=harness_rules(),
            standing_rules=cut(_prompts("standing_rules")),
            patterns=cut(_prompts("patterns")),
            admission=self.admission,
            **{key: cut(text or "None.") for key, text in texts.items()},
        )


def screened_out(change: HarnessDiff, task_names: Iterable[str]) -> list[str]:
    """The objections that need no model."""
    if not change.diff:
        return ["The diff is empty."]
    added = "\n".join(change.lines("+"))
    objections = [f"The diff holds {what}." for what, sign in _FORBIDDEN.items() if re.search(sign, added)]
    for name in task_names:
        sign = re.compile(rf"(?<![\w-]){re.escape(name)}(?![\w-])")
        # A task may be named by a plain word that the harness has always used.
        if name in added and sign.search(added) and not sign.search(change.before):
            objections.append(f"The diff names the task {name}.")
    return objections


def _declarations(edits: Sequence[DeclaredEdit]) -> str:
    return json.dumps([edit.model_dump() for edit in edits], indent=1, ensure_ascii=False)
