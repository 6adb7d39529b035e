"""The proposer for a small model: one question for the hypothesis, and one for the edit."""

from collections.abc import Sequence

from rsitax_tui.methods import Attempt, Conversation
from rsitax_tui.methods.meta_harness.proposer import Proposer, Submission
from rsitax_tui.methods.toolkit.harness_prompt import NO_PROMPT, HarnessPrompt
from rsitax_tui.methods.toolkit.prompts import Prompts, Shorten
from rsitax_tui.methods.toolkit.questions import LIST_TOKENS, as_list, ask_for_lines, traces_of

DEPARTURE = (
    "With a small model, Meta-Harness's proposer has no tools and does not read the archive. It answers "
    "two questions, and its edit can only add lines to the harness's prompt."
)

_prompts = Prompts(__file__)


class CompactProposer(Proposer):
    async def analyse(self, conversation: Conversation) -> str | None:
        self.lab.depart(DEPARTURE)
        evidence = self._evidence()

        def question(cut: Shorten) -> str:
            kind = "Successful" if evidence[0].solved else "Failed"
            return _prompts("analyse_compact", kind=kind, traces=traces_of(evidence, cut))

        for _ in range(self.parameters.unusable_replies):
            if lines := await ask_for_lines(self.lab, conversation, question, LIST_TOKENS):
                return as_list(lines)
        self.ending = "gave no hypothesis"
        return None

    async def edit(self, conversation: Conversation, hypothesis: str) -> tuple[Submission, str] | None:
        if (prompt := HarnessPrompt.of(self.source)) is None:
            self.ending = NO_PROMPT
            return None

        def question(cut: Shorten) -> str:
            return _prompts("edit_compact", hypothesis=cut(hypothesis))

        for _ in range(self.parameters.unusable_replies):
            if lines := prompt.lacks(await ask_for_lines(self.lab, conversation, question, LIST_TOKENS)):
                changes = "; ".join(lines)
                submission = Submission(
                    name=f"Added to {prompt.name}",
                    hypothesis=hypothesis,
                    changes=changes,
                    expected_efficiency="",
                )
                return submission, prompt.with_lines(lines)
        self.ending = "wrote no line that the harness's prompt lacked"
        return None

    def _evidence(self) -> Sequence[Attempt]:
        """The latest failure of each task. If none failed, the latest pass of each."""
        attempts = list(self.traces.values())
        failures = [attempt for attempt in attempts if not attempt.solved]
        return list({attempt.task.position: attempt for attempt in failures or attempts}.values())
