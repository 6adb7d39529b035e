"""The proposer, who says what skill is missing, and the generator, who writes it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

from pydantic import Field

from rsitax_tui.methods import Artifact, Attempt, Category, Conversation, Lab, Stage, State
from rsitax_tui.methods.toolkit import front_matter
from rsitax_tui.methods.toolkit.forms import FormT, JsonForm, Refused, Text
from rsitax_tui.methods.toolkit.prompts import (
    PromptBuilder,
    Prompts,
    Shorten,
    attempt_block,
    excerpt,
    scaled,
    slug,
)
from rsitax_tui.methods.toolkit.questions import as_list, ask_for_lines, ask_for_words, traces_of
from rsitax_tui.methods.toolkit.roles import Role, RoleParameters, page_characters
from rsitax_tui.methods.toolkit.skills import descriptions_in, path_of, repaired
from rsitax_tui.methods.toolkit.workspace import Workspace

SKILL_PROPOSAL = Stage("skill_proposal", Category.EXPLORE)
SKILL_MATERIALIZATION = Stage("skill_materialization", Category.WRITE)

_FOLDER = "skills/"
BRAINSTORMING = "your-skills/brainstorming/SKILL.md"
_COMPACT_DEPARTURE = (
    "With a small model, EvoSkill's proposer and generator have no tools and do not read the log of "
    "earlier attempts. They answer one question at a time, and a skill's lines are also its description."
)

_prompts = Prompts(__file__)


class EvoSkillParameters(RoleParameters):
    frontier: int = Field(default=3, ge=1, description="Most skill sets on the shortlist.")
    extra_rollouts: int = Field(
        default=2, ge=1, description="Oldest support tasks that the parent runs afresh."
    )
    tie_break: Literal["newer", "name"] = Field(
        default="newer", description="Which of two equal programs ranks higher. The original: the later name."
    )
    role_turns: int = Field(default=100, ge=1, description="Turns of the proposer, and of the generator.")
    role_seconds: float = Field(
        default=7_200, gt=0, description="Model time of the proposer, and of the generator."
    )
    stop_early: bool = Field(
        default=False, description="Relief: stop validating a child once its place is known."
    )
    short_refresh: bool = Field(
        default=False, description="Relief: re-run the shortlist only as far as ranking it needs."
    )


class Proposal(JsonForm):
    """Submit your proposal. This ends your work."""

    action: Literal["create", "edit"]
    target_skill: str = Field(default="", description="The existing skill's name. Required for an edit.")
    proposed_skill: Text = Field(description="What the skill should teach, and when it applies.")
    justification: Text = Field(description="The evidence, and why this beats the other approaches.")
    related_iterations: list[str] = Field(
        default=[], description="Earlier attempts in the log that bear on it."
    )


class _Written(JsonForm):
    """Submit, once the skill's file is saved. This ends your work."""

    generated_skill: Text = Field(description="The name of the skill that you wrote or edited.")
    reasoning: str = Field(description="How it carries out the proposal.")


class _Evidence(NamedTuple):
    failures: Sequence[Attempt]
    log: Sequence[str]
    ends: tuple[int, int] | None = None
    """Characters kept from each trace's start and end."""


@dataclass
class SkillWriter:
    """Makes one child of `parent`."""

    lab: Lab
    parameters: EvoSkillParameters
    parent: State
    child: Artifact

    def __post_init__(self) -> None:
        self.receipts: list[str] = []
        self.ending = ""
        """How the latest role ended, if it submitted nothing."""
        self._skills = descriptions_in(self.parent)

    async def propose(self, failures: Sequence[Attempt], log: Sequence[str]) -> Proposal | None:
        for evidence in _ever_less(failures, log):
            role = self._role(
                SKILL_PROPOSAL, partial(self._proposer_prompt, evidence), Proposal, self._workspace()
            )
            role.check = self._check_target
            if proposal := await role.run(self.lab):
                return proposal
            self.ending = role.ending
        return None

    async def materialise(self, proposal: Proposal) -> State | None:
        """None if no skill with a body was changed. The files count, whether or not the role submits."""

        def check_write(path: str) -> None:
            name = path.removeprefix(_FOLDER).rpartition("/")[0]
            if not name or path != _FOLDER + path_of(name if name in self._skills else slug(name)):
                raise Refused(f"a skill's path is {_FOLDER}{path_of('<lowercase-hyphenated-name>')}.")
            if proposal.action == "edit" and name != proposal.target_skill:
                raise Refused(f"the proposal is to edit {proposal.target_skill}, and nothing else.")
            if workspace.written.keys() - {path}:
                raise Refused(f"change one skill only. You have already changed {min(workspace.written)}.")

        def check_saved(_: _Written) -> None:
            if not workspace.written:
                raise Refused("you have not changed any file yet. Save the skill first.")

        def prompt(cut: Shorten) -> str:
            asked = cut(proposal.model_dump_json(indent=1))
            return _prompts("materialise", proposal=asked, skills=cut(self._skill_list()))

        workspace = self._workspace(check_write)
        role = self._role(SKILL_MATERIALIZATION, prompt, _Written, workspace)
        role.check = check_saved
        await role.run(self.lab)
        self.ending = role.ending
        return self._child_with(*workspace.written.popitem(), proposal) if workspace.written else None

    def _child_with(self, path: str, text: str, proposal: Proposal) -> State | None:
        name = path.removeprefix(_FOLDER).rpartition("/")[0]
        skill = repaired(name, text, self._skills.get(name) or proposal.proposed_skill)
        if skill is None or skill == self.parent.get(path_of(name)):
            return None
        try:
            return self.parent.with_files({path_of(name): skill})
        except ValueError:
            return None

    def _proposer_prompt(self, evidence: _Evidence, cut: Shorten) -> str:
        blocks = []
        for failure in evidence.failures:
            trace = failure.trace
            if evidence.ends:
                trace = excerpt(trace, *(scaled(size, self.lab) for size in evidence.ends))
            blocks.append(attempt_block(failure, cut(failure.task.instruction), cut(trace)))
        log = cut("\n".join(evidence.log) or "No attempts yet.")
        return _prompts("propose", failures="\n\n".join(blocks), skills=cut(self._skill_list()), log=log)

    def _check_target(self, proposal: Proposal) -> None:
        if proposal.action == "edit" and proposal.target_skill not in self._skills:
            known = ", ".join(self._skills) or "none yet, so the action must be create"
            raise Refused(f"target_skill must name an existing skill ({known}).")

    def _skill_list(self) -> str:
        return "\n".join(f"- {name}: {about}" for name, about in self._skills.items()) or "No skills yet."

    def _workspace(self, check_write: Callable[[str], None] | None = None) -> Workspace:
        files = {_FOLDER + path: text for path, text in self.parent.items()}
        files[BRAINSTORMING] = _prompts("brainstorming")
        page = page_characters(self.parameters.tool_output, self.lab)
        return Workspace(files, page_characters=page, check_write=check_write)

    def _role(
        self, stage: Stage, prompt: PromptBuilder, form: type[FormT], workspace: Workspace
    ) -> Role[FormT]:
        conversation, limits = self._conversation(stage), self.parameters
        tools = workspace.tools_with_shell(self.lab, conversation)
        return Role(
            conversation, prompt, form, tools, limits.role_turns, limits.unusable_replies, limits.role_seconds
        )

    def _conversation(self, stage: Stage) -> Conversation:
        conversation = self.lab.conversation(stage, self.child)
        self.receipts.append(conversation.receipt)
        return conversation


def _ever_less(failures: Sequence[Attempt], log: Sequence[str]) -> Iterator[_Evidence]:
    """What the proposer is shown at its first try, and at each retry."""
    yield _Evidence(failures, log)
    yield _Evidence(failures[:3], log[-20:], (20_000, 10_000))
    yield _Evidence(failures[:2], log[-5:], (5_000, 2_000))
    if len(failures) > 1:
        yield _Evidence([min(failures, key=lambda failure: len(failure.trace))], log[-5:], (5_000, 2_000))


class CompactSkillWriter(SkillWriter):
    """For a small model, which is asked one short question at a time."""

    async def propose(self, failures: Sequence[Attempt], log: Sequence[str]) -> Proposal | None:
        self.lab.depart(_COMPACT_DEPARTURE)

        def question(cut: Shorten) -> str:
            return _prompts("propose_compact", failures=traces_of(failures, cut))

        for _ in range(self.parameters.unusable_replies):
            conversation = self._conversation(SKILL_PROPOSAL)
            if lines := await ask_for_lines(self.lab, conversation, question):
                lesson = as_list(lines)
                target = await self._skill_to_edit(conversation, lesson)
                proposed = {"target_skill": target, "proposed_skill": lesson, "justification": lesson}
                return Proposal.read({"action": "edit" if target else "create", **proposed})
        self.ending = "named nothing to teach"
        return None

    async def materialise(self, proposal: Proposal) -> State | None:
        conversation, lesson = self._conversation(SKILL_MATERIALIZATION), proposal.proposed_skill
        name = proposal.target_skill or await self._new_name(conversation, lesson)
        _, old_body = front_matter.split(self.parent.get(path_of(name), ""))

        def question(cut: Shorten) -> str:
            return _prompts("materialise_compact", lesson=cut(f"{old_body.strip()}\n{lesson}".strip()))

        lines = await ask_for_lines(self.lab, conversation, question)
        # A small agent seldom opens a file, so the description says all that the skill does.
        skill = front_matter.joined({"name": name, "description": "; ".join(lines)}, as_list(lines) + "\n")
        return self._child_with(path_of(name), skill, proposal) if name else None

    async def _skill_to_edit(self, conversation: Conversation, lesson: str) -> str:
        """The name of the skill that is about the same thing, if there is one."""
        if not self._skills:
            return ""

        def question(cut: Shorten) -> str:
            return _prompts("target_compact", skills=cut(self._skill_list()), lesson=lesson)

        answer = slug(await ask_for_words(self.lab, conversation, question))
        return answer if answer in self._skills else ""

    async def _new_name(self, conversation: Conversation, lesson: str) -> str:
        """If it is the name of a skill that exists, that skill is edited."""
        return slug(
            await ask_for_words(self.lab, conversation, lambda _: _prompts("name_compact", lesson=lesson))
        )
