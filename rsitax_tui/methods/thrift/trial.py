"""One verified change to the harness, for a failure that the note did not stop."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import Field

from rsitax_tui.core.figures import counted
from rsitax_tui.core.spec import Rate
from rsitax_tui.core.state import HARNESS_FILE
from rsitax_tui.core.text import one_line
from rsitax_tui.methods import Artifact, Attempt, Category, Stage, State, Window
from rsitax_tui.methods.meta_harness.proposer import PROPOSAL_EDIT, Proposer, ProposerParameters
from rsitax_tui.methods.srn.method import NOTE_FILE, NoteParameters
from rsitax_tui.methods.thrift.allowance import Allowance
from rsitax_tui.methods.toolkit.forecasts import rerun_tokens, role_tokens
from rsitax_tui.methods.toolkit.forms import JsonForm
from rsitax_tui.methods.toolkit.harnesses import (
    CANDIDATE_VALIDATION,
    INCUMBENT_VALIDATION,
    by_trace_path,
    source_of,
)
from rsitax_tui.methods.toolkit.prompts import (
    COUNTING_MARGIN,
    Prompts,
    Shorten,
    ask_fitted,
    attempt_block,
    clipped,
    plain_text,
    why_unusable,
)
from rsitax_tui.methods.toolkit.validation import StateVersion, Validation

FAILURE_TRIAGE = Stage("failure_triage", Category.EXPLORE)

# A line end, or a placeholder that is filled in before the text is used.
_BREAK = re.compile(r"\n|\{\w*\}|%s")
_RECOGNISABLE_CHARACTERS = 12

_prompts = Prompts(__file__)


class ThriftParameters(NoteParameters, ProposerParameters):
    cap: Rate = Field(default=0.1, description="Tax rate to stay under, as 10% or 0.1.")
    patience: int = Field(default=16, ge=1, description="Tasks that a line may go without helping.")
    min_remaining: int = Field(default=8, ge=1, description="Tasks that must remain for a harness change.")
    triage_characters: int = Field(
        default=8_000, ge=200, description="Characters of each trace in the triage."
    )


def added_texts(old: str, new: str) -> list[str]:
    """The lines of text that only the new harness can tell the model or type."""
    known = set(_texts_in(old))
    return [text for text in _texts_in(new) if text not in known]


def _texts_in(source: str) -> list[str]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return []
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = (node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
    parts = (part.strip() for text in constants if isinstance(text, str) for part in _BREAK.split(text))
    return list(dict.fromkeys(part for part in parts if len(part) >= _RECOGNISABLE_CHARACTERS))


class _Recurrence(JsonForm):
    kind: str
    tasks: list[str] = Field(default=[])


@dataclass(frozen=True)
class HarnessTrial:
    allowance: Allowance
    parameters: ThriftParameters
    window: Window
    state: State

    @property
    def failures(self) -> list[Attempt]:
        """Only those since the last update were made with the present note."""
        latest = {run.task for run in self.window.attempts}
        return [run for run in self.window.support if not run.solved and run.task in latest]

    def forecast(self) -> int:
        """Its cost if every support task has to be run again, and one failure under the old harness too."""
        lab = self.allowance.lab
        edit = role_tokens(lab, [source_of(self.state, lab), self.failures[0].trace])
        reruns = rerun_tokens([*self.window.support, self.failures[0]])
        estimate = lab.count_tokens(self._triage_prompt(str)) + edit + reruns
        return int(estimate * COUNTING_MARGIN)

    async def recurring_failure(self, artifact: Artifact) -> tuple[str | None, str]:
        """The kind of failure that happened although the note warns of it, or else None and why."""
        conversation = self.allowance.conversation(FAILURE_TRIAGE, artifact)
        reply = await ask_fitted(self.allowance.lab, conversation, self._triage_prompt)
        if (found := _Recurrence.found_in(plain_text(reply, self.allowance.lab))) is None:
            return None, f"in the triage {why_unusable(reply, 'answer that could be read')}"
        recurs = any(failure.task.name in found.tasks for failure in self.failures)
        kind = one_line(found.kind)[:200] if recurs else None
        return kind, "the failures are not ones that the note warns of"

    async def run(self, artifact: Artifact, kind: str, tried: Sequence[str]) -> tuple[State | None, str]:
        """The state to deploy, if the change won, and an account of it."""
        lab = self.allowance.lab
        traces = by_trace_path("traces/scored", self.window.support)
        proposer = Proposer(lab, self.parameters, source_of(self.state, lab), traces, {}, "\n".join(tried))
        hypothesis = _prompts("hypothesis", kind=kind, note=self.state[NOTE_FILE])
        if not (
            edited := await proposer.edit(self.allowance.conversation(PROPOSAL_EDIT, artifact), hypothesis)
        ):
            return None, f"No candidate: the proposer {proposer.ending}."
        submission, source = edited
        candidate = StateVersion(artifact, self.state.with_files({HARNESS_FILE: source}))
        lab.propose(artifact, candidate.state, one_line(f"{submission.name}: {submission.changes}"))
        if problem := await lab.check_harness(source):
            won, result = False, f"It failed the import check. {problem}"
        elif not (added := added_texts(source_of(self.state, lab), source)):
            won, result = False, "It tells the model nothing new and types nothing new, so it was not run."
        else:
            won, result = await self._verify(candidate, added)
        return candidate.state if won else None, f"Tried '{one_line(submission.name)}'. {result}"

    async def _verify(self, candidate: StateVersion, added: Sequence[str]) -> tuple[bool, str]:
        """The scored outcomes stand for the incumbent. Its failures go first, since one must be fixed."""
        scored: list[Attempt] = sorted(self.window.support, key=lambda attempt: attempt.solved)
        lab, tasks = self.allowance.lab, [run.task for run in scored]
        validation = Validation(lab, CANDIDATE_VALIDATION, candidate, tasks)
        incumbent = replace(validation, attempts=scored, looked=len(scored))
        new, old = validation, incumbent
        while new.least <= old.least < new.least + new.unseen:
            left = int(await self.allowance.left() / COUNTING_MARGIN)
            if left < scored[validation.looked].tokens:
                return False, "The cap left too little to finish its re-runs."
            await validation.look(1, max_tokens=left)
            if (latest := validation.seen[-1]).crashed:
                return False, f"It crashed. {latest.ending}"
            new, old = validation.beside(incumbent), incumbent.beside(validation)
        scores = f"Passed {new} against {old} as scored"
        scores += f", known after {counted(validation.looked, 're-run')}."
        if new.least <= old.least:
            return False, scores
        fixed = [run for first, run in zip(old.seen, new.seen, strict=False) if run.solved > first.solved]
        doubt = await self._doubt(candidate.artifact, fixed, added)
        return not doubt, f"{scores} {doubt}".strip()

    async def _doubt(self, artifact: Artifact, fixed: Sequence[Attempt], added: Sequence[str]) -> str:
        """Why the gain may be luck. A failed task often passes when it is simply tried again."""
        acted = next((run for run in fixed if any(map(run.trace.__contains__, added))), None)
        if acted is None:
            return "But the change never acted in a task that it seemed to fix."
        left = int(await self.allowance.left() / COUNTING_MARGIN)
        if left < acted.tokens:
            return "But the cap left too little to try the old harness again."
        (control,) = await self.allowance.lab.rerun(
            INCUMBENT_VALIDATION, artifact, self.state, [acted.task], max_tokens=left
        )
        if not control.scored:
            return "But the old harness's second try could not be scored."
        if control.solved:
            return "But the old harness passed that task too when it was tried again."
        return "But the cap cut short the old harness's second try." if control.tokens >= left else ""

    def _triage_prompt(self, cut: Shorten) -> str:
        size = self.parameters.triage_characters
        blocks = [
            attempt_block(
                failure, cut(clipped(failure.task.instruction, size)), cut(clipped(failure.trace, size))
            )
            for failure in self.failures
        ]
        return _prompts("triage", note=cut(self.state[NOTE_FILE]), failures="\n\n".join(blocks))
