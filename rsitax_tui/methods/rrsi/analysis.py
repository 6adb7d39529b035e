"""The analyst, who never sees a trace, and the digesters who read them on its behalf."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from rsitax_tui.methods import Artifact, Attempt, Category, Conversation, Lab, Stage
from rsitax_tui.methods.rrsi.parameters import RRSIParameters
from rsitax_tui.methods.toolkit.forms import JsonForm, Refused, Text
from rsitax_tui.methods.toolkit.harnesses import results_table, trace_text
from rsitax_tui.methods.toolkit.prompts import Prompts, Shorten, clipped, outcome_of
from rsitax_tui.methods.toolkit.roles import Role, RoleTool, page_characters
from rsitax_tui.methods.toolkit.workspace import Workspace

ANALYST = Stage("analyst", Category.EXPLORE)
DIGESTER = Stage("digester", Category.EXPLORE)

_prompts = Prompts(__file__)


class ReportedPattern(JsonForm):
    label: Text = Field(description="A few words. Reuse an earlier label for the same mechanism.")
    description: Text
    tasks: list[str] = Field(default=[], description="The tasks that show it.")


class AnalystReport(JsonForm):
    """Submit your report. This ends your work."""

    failure_modes: list[ReportedPattern] = Field(
        description="Why tasks failed. The one with the most tasks first."
    )
    capability_gaps: list[ReportedPattern] = Field(
        description="What the agent tried to do, and had no means for."
    )
    success_habits: list[ReportedPattern] = Field(description="What worked, and must be kept.")

    def labels(self) -> str:
        kinds: dict[str, list[ReportedPattern]] = dict(self)
        return "\n".join(f"- {kind}: {found.label}" for kind, findings in kinds.items() for found in findings)


class _Request(JsonForm):
    task: Text = Field(description="Its name, as the table gives it.")
    lens: Literal["failure", "capability_gap", "success"]
    questions: list[str] = Field(default=[], description="Up to five that the digester must answer.")


class _Requests(JsonForm):
    """Have some tasks' traces read, each through one lens, and get a digest of each."""

    requests: list[_Request] = Field(min_length=1)


class _Digest(JsonForm):
    """Submit your digest. This ends your work."""

    digest: Text = Field(description="Your evidence, citing steps by number.")


@dataclass
class Analysis:
    lab: Lab
    parameters: RRSIParameters
    artifact: Artifact
    attempts: Sequence[Attempt]

    def __post_init__(self) -> None:
        self.digests: list[str] = []
        self.receipts: list[str] = []

    async def run(self, previous: AnalystReport | None) -> AnalystReport | None:
        def prompt(cut: Shorten) -> str:
            table = results_table((attempt.task.name, attempt) for attempt in self.attempts)
            labels = previous.labels() if previous else ""
            most = self.parameters.digests_at_once
            return _prompts("analyst", tasks=cut(table), labels=cut(labels or "None."), most=most)

        tools = [RoleTool("request_digests", _Requests, self._digest_all)]
        turns, unusable = self.parameters.analyst_turns, self.parameters.unusable_replies
        report = await Role(self._conversation(ANALYST), prompt, AnalystReport, tools, turns, unusable).run(
            self.lab
        )
        if report is None:
            return None
        modes = sorted(report.failure_modes, key=lambda mode: -len(set(mode.tasks)))
        return report.model_copy(update={"failure_modes": modes})

    async def _digest_all(self, call: _Requests) -> str:
        if len(call.requests) > self.parameters.digests_at_once:
            raise Refused(f"ask for at most {self.parameters.digests_at_once} digests at once.")
        wanted = [(self._attempt_for(request), request) for request in call.requests]
        async with asyncio.TaskGroup() as group:
            running = [
                group.create_task(self._digest(self._conversation(DIGESTER), attempt, request))
                for attempt, request in sorted(wanted, key=lambda pair: pair[0].solved)
            ]
        digests = [task.result() for task in running]
        self.digests += digests
        share = page_characters(self.parameters.tool_output, self.lab) // len(digests)
        return "\n\n".join(clipped(digest, share) for digest in digests)

    def _attempt_for(self, request: _Request) -> Attempt:
        """Of several trials, one whose outcome suits the lens."""
        trials = [attempt for attempt in self.attempts if attempt.task.name == request.task.strip()]
        if not trials:
            raise Refused(f"there is no task {request.task!r} in the table.")
        return max(trials, key=lambda attempt: attempt.solved == (request.lens == "success"))

    async def _digest(self, conversation: Conversation, attempt: Attempt, request: _Request) -> str:
        limits, task, lens = self.parameters, attempt.task.name, request.lens
        page = page_characters(limits.digester_output, self.lab)
        tools = Workspace({"trace.md": trace_text(attempt)}, page_characters=page).tools_with_shell(
            self.lab, conversation
        )
        brief = {"task": task, "outcome": outcome_of(attempt), "most": f"{limits.digest_characters:,}"}
        questions = "".join(f"\nThe analyst asks: {clipped(each, 500)}" for each in request.questions[:5])
        prompt = _prompts("digester", lens=_prompts(f"lens_{lens}") + questions, **brief)
        role = Role(
            conversation, lambda _: prompt, _Digest, tools, limits.digester_turns, limits.unusable_replies
        )
        found = await role.run(self.lab)
        digest = found.digest[: limits.digest_characters] if found else ""
        return f'<digest task="{task}" lens="{lens}">\n{digest}\n</digest>'

    def _conversation(self, stage: Stage) -> Conversation:
        conversation = self.lab.conversation(stage, self.artifact)
        self.receipts.append(conversation.receipt)
        return conversation
