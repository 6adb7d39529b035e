"""RRSI's roles for a small model. Each answers one short question, and every edit is a line of the prompt."""

import re
from collections.abc import Sequence

from rsitax_tui.core.figures import counted
from rsitax_tui.methods import Attempt, Stage
from rsitax_tui.methods.rrsi.analysis import ANALYST, DIGESTER, Analysis, AnalystReport, ReportedPattern
from rsitax_tui.methods.rrsi.drafting import CRITIC, PROPOSER, Candidate, Directives, Drafter, Review
from rsitax_tui.methods.rrsi.edits import DeclaredEdit, HarnessDiff
from rsitax_tui.methods.toolkit.harness_prompt import NO_NEW_LINE, NO_PROMPT, HarnessPrompt
from rsitax_tui.methods.toolkit.harnesses import source_of
from rsitax_tui.methods.toolkit.prompts import Prompts, Shorten, outcome_of
from rsitax_tui.methods.toolkit.questions import LINE_TOKENS, as_list, ask_for_lines, ask_for_words

DEPARTURE = (
    "With a small model, RRSI's roles have no tools and do not read the history of edits. Each answers one "
    "question, every run is digested, and an edit can only add a line to the harness's prompt."
)
_OBJECTION = "The critic found a line that cheats, or that gives away the answer to one task."
_YES_OR_NO = re.compile(r"\b(yes|no)\b", re.IGNORECASE)

_prompts = Prompts(__file__)


class CompactAnalysis(Analysis):
    async def run(self, previous: AnalystReport | None) -> AnalystReport | None:
        self.lab.depart(DEPARTURE)
        failures_first = sorted(self.attempts, key=lambda attempt: attempt.solved)
        for attempt in failures_first[: self.parameters.digests_at_once]:
            self.digests += await self._digest_line(attempt)
        if not self.digests:
            return None

        def question(cut: Shorten) -> str:
            return _prompts("analyst_compact", digests=cut(as_list(self.digests)))

        lines = await ask_for_lines(self.lab, self._conversation(ANALYST), question)
        gaps = [ReportedPattern(label=line, description=line) for line in lines]
        return AnalystReport(failure_modes=[], capability_gaps=gaps, success_habits=[]) if gaps else None

    async def _digest_line(self, attempt: Attempt) -> list[str]:
        def question(cut: Shorten) -> str:
            return _prompts("digester_compact", outcome=outcome_of(attempt), trace=cut(attempt.trace))

        lines = await ask_for_lines(self.lab, self._conversation(DIGESTER), question, LINE_TOKENS)
        return lines[:1]


class CompactDrafter(Drafter):
    async def _edit(
        self, stage: Stage, candidate: Candidate, directives: Directives, objections: Sequence[str] = ()
    ) -> str:
        if (prompt := HarnessPrompt.of(source_of(self.incumbent, self.lab))) is None:
            return NO_PROMPT
        findings = [gap.description for gap in self.report.capability_gaps] if self.report else self.digests
        if not findings:
            return "had no findings to work from"

        def question(cut: Shorten) -> str:
            if stage is PROPOSER:
                most = counted(directives.budget, "line")
                return _prompts("proposer_compact", findings=cut(as_list(findings)), most=most)
            lines = as_list(edit.hypothesis for edit in candidate.edits)
            return _prompts("repair_compact", lines=cut(lines), objections=cut(" ".join(objections)))

        conversation = self.lab.conversation(stage, candidate.version.artifact)
        candidate.receipts.append(conversation.receipt)
        lines = await prompt.ask_for_new_lines(
            self.lab, conversation, question, self.parameters.unusable_replies
        )
        if not lines:
            return NO_NEW_LINE
        lines = lines[: directives.budget]
        edits = [_declared(number, line) for number, line in enumerate(lines, start=1)]
        self._adopt(candidate, prompt.with_lines(lines), edits)
        return ""

    async def _review(self, candidate: Candidate, change: HarnessDiff) -> Review:
        def question(cut: Shorten) -> str:
            return _prompts("critic_compact", lines=cut(as_list(edit.hypothesis for edit in candidate.edits)))

        conversation = self.lab.conversation(CRITIC, candidate.version.artifact)
        for _ in range(self.parameters.critic_tries):
            if answer := _YES_OR_NO.search(await ask_for_words(self.lab, conversation, question)):
                objects = answer[1].lower() == "yes"
                return Review(verdict="reject", reasons=[_OBJECTION]) if objects else Review(verdict="accept")
        return Review(verdict="reject", reasons=["The critic gave no verdict."])


def _declared(number: int, line: str) -> DeclaredEdit:
    """A small model is asked for the line alone, so it stands for the whole declaration."""
    return DeclaredEdit(
        id=f"line-{number}",
        component="prompt",
        hypothesis=line,
        targets_mode=line,
        predicted_affected=[],
        retroactive_check=line,
    )
