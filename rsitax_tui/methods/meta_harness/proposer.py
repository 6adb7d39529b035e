"""The proposer's two halves: an analysis that ends in a hypothesis, and an edit that tests it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import Field

from rsitax_tui.core.state import HARNESS_FILE
from rsitax_tui.methods import Attempt, Category, Conversation, Lab, Stage
from rsitax_tui.methods.interface import Files
from rsitax_tui.methods.toolkit.forms import FormT, JsonForm, Refused, Text
from rsitax_tui.methods.toolkit.harness_prompt import NO_NEW_LINE, NO_PROMPT, HarnessPrompt
from rsitax_tui.methods.toolkit.harnesses import harness_rules, only_the_harness, results_table, trace_files
from rsitax_tui.methods.toolkit.prompts import (
    PromptBuilder,
    Prompts,
    Shorten,
    ask_fitted,
    plain_text,
    why_unusable,
)
from rsitax_tui.methods.toolkit.questions import as_list, ask_for_lines, traces_of
from rsitax_tui.methods.toolkit.roles import Role, RoleParameters, page_characters
from rsitax_tui.methods.toolkit.workspace import Workspace

PROPOSAL_ANALYSIS = Stage("proposal_analysis", Category.EXPLORE)
PROPOSAL_EDIT = Stage("proposal_edit", Category.WRITE)
PROPOSAL_OTHER = Stage("proposal_other", Category.OTHER)
_COMPACT_DEPARTURE = (
    "With a small model, Meta-Harness's proposer has no tools and does not read the archive. It answers "
    "two questions, and its edit can only add lines to the harness's prompt."
)

_prompts = Prompts(__file__)


class ProposerParameters(RoleParameters):
    proposer_seconds: float = Field(default=2_400, gt=0, description="Model time of the whole proposer.")
    proposer_turns: int = Field(
        default=100, ge=1, description="Turns of each of the proposer's conversations."
    )


class _Hypothesis(JsonForm):
    """Submit your one hypothesis. This ends your work."""

    hypothesis: Text = Field(
        description="The mechanism to change, the evidence, and what would prove it wrong."
    )
    predicted_accuracy: str = Field(description="The effect that you expect on accuracy.")
    predicted_tokens: str = Field(description="The effect that you expect on tokens per task.")


class Submission(JsonForm):
    """Submit, once harness.py holds your change. This ends your work."""

    name: Text = Field(description="A few words that name the mechanism.")
    import_path: str = Field(default=f"{HARNESS_FILE}:AgentHarness", description="The file and class to run.")
    hypothesis: Text
    changes: Text = Field(description="What you changed in the code.")
    expected_efficiency: str = Field(description="The effect that you expect on tokens per task.")


@dataclass
class Proposer:
    lab: Lab
    parameters: ProposerParameters
    source: str
    traces: Mapping[str, Attempt]
    """By path."""
    archive: Files
    history: str
    """A line on each earlier attempt."""

    def __post_init__(self) -> None:
        self.ending = ""
        """Why there is no result, when there is none."""
        self._seconds = self.parameters.proposer_seconds
        self._remarks: list[str] = []

    async def analyse(self, conversation: Conversation) -> str | None:
        workspace = Workspace(self._files(), page_characters=self._page())
        found = await self._run(self._role(conversation, self._draft("analyse"), _Hypothesis, workspace))
        if found is None:
            return None
        return (
            f"{found.hypothesis}\nPredicted accuracy: {found.predicted_accuracy}\n"
            f"Predicted tokens: {found.predicted_tokens}"
        )

    async def hand_over(self, conversation: Conversation) -> str | None:
        """For an analysis that wrote down its thinking, but never submitted it."""
        if not self._remarks or self._seconds < 0:
            return None
        notes = "\n\n".join(self._remarks)
        reply = await ask_fitted(self.lab, conversation, lambda cut: _prompts("hand_over", notes=cut(notes)))
        self._seconds -= reply.seconds if reply else 0
        if not (hypothesis := plain_text(reply, self.lab)):
            self.ending += f", and when asked to sum up, {why_unusable(reply, 'hypothesis')}"
        return hypothesis or None

    async def edit(self, conversation: Conversation, hypothesis: str) -> tuple[Submission, str] | None:
        """What was submitted, and the edited source. It imports, unless the proposer could not mend it."""
        workspace = Workspace(self._files(), page_characters=self._page(), check_write=only_the_harness)

        submitted: list[tuple[Submission, str]] = []

        async def check(submission: Submission) -> None:
            if workspace.text(HARNESS_FILE) == self.source:
                raise Refused(f"{HARNESS_FILE} is unchanged. You may not decline: implement the hypothesis.")
            if not submission.import_path.strip().removeprefix("./").startswith("harness"):
                raise Refused(f"import_path must be {HARNESS_FILE}:AgentHarness.")
            submitted.append((submission, workspace.text(HARNESS_FILE)))
            if problem := await self.lab.check_harness(workspace.text(HARNESS_FILE)):
                raise Refused(f"{HARNESS_FILE} failed the import check. Mend it, and submit again. {problem}")

        role = self._role(conversation, self._draft("edit", hypothesis), Submission, workspace)
        role.check = check
        await self._run(role)
        return submitted[-1] if submitted else None

    def _draft(self, prompt: str, hypothesis: str = "") -> PromptBuilder:
        def draft(cut: Shorten) -> str:
            traces, history = cut(results_table(self.traces.items())), cut(self.history or "None yet.")
            workspace = _prompts("workspace", traces=traces, history=history)
            return _prompts(prompt, rules=harness_rules(), workspace=workspace, hypothesis=cut(hypothesis))

        return draft

    def _files(self) -> Files:
        return {HARNESS_FILE: self.source, **trace_files(self.traces), **self.archive}

    def _page(self) -> int:
        return page_characters(self.parameters.tool_output, self.lab)

    def _role(
        self, conversation: Conversation, prompt: PromptBuilder, form: type[FormT], workspace: Workspace
    ) -> Role[FormT]:
        turns, unusable = self.parameters.proposer_turns, self.parameters.unusable_replies
        return Role(
            conversation,
            prompt,
            form,
            workspace.tools_with_shell(self.lab, conversation),
            turns,
            unusable,
            self._seconds,
        )

    async def _run(self, role: Role[FormT]) -> FormT | None:
        submission = await role.run(self.lab)
        self.ending, self._seconds, self._remarks = role.ending, role.seconds, role.remarks
        return submission


class CompactProposer(Proposer):
    """For a small model: one question for the hypothesis, and one for the edit."""

    async def analyse(self, conversation: Conversation) -> str | None:
        self.lab.depart(_COMPACT_DEPARTURE)
        evidence = self._evidence()

        def question(cut: Shorten) -> str:
            kind = "Successful" if evidence[0].solved else "Failed"
            return _prompts("analyse_compact", kind=kind, traces=traces_of(evidence, cut))

        for _ in range(self.parameters.unusable_replies):
            if lines := await ask_for_lines(self.lab, conversation, question):
                return as_list(lines)
        self.ending = "gave no hypothesis"
        return None

    async def edit(self, conversation: Conversation, hypothesis: str) -> tuple[Submission, str] | None:
        if (prompt := HarnessPrompt.of(self.source)) is None:
            self.ending = NO_PROMPT
            return None

        def question(cut: Shorten) -> str:
            return _prompts("edit_compact", hypothesis=cut(hypothesis))

        lines = await prompt.ask_for_new_lines(
            self.lab, conversation, question, self.parameters.unusable_replies
        )
        if not lines:
            self.ending = NO_NEW_LINE
            return None
        submission = Submission(
            name=f"Added to {prompt.name}",
            hypothesis=hypothesis,
            changes="; ".join(lines),
            expected_efficiency="",
        )
        return submission, prompt.with_lines(lines)

    def _evidence(self) -> Sequence[Attempt]:
        """The latest failure of each task. If none failed, the latest pass of each."""
        attempts = list(self.traces.values())
        failures = [attempt for attempt in attempts if not attempt.solved]
        return list({attempt.task.position: attempt for attempt in failures or attempts}.values())
