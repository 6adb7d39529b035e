"""The proposer and the generator for a small model, which is asked one short question at a time."""

from collections.abc import Sequence

from rsitax_tui.methods import Attempt, Conversation, State
from rsitax_tui.methods.evoskill.roles import SKILL_MATERIALIZATION, SKILL_PROPOSAL, Proposal, SkillWriter
from rsitax_tui.methods.toolkit import front_matter
from rsitax_tui.methods.toolkit.prompts import Prompts, Shorten, slug
from rsitax_tui.methods.toolkit.questions import (
    LIST_TOKENS,
    as_list,
    ask_for_lines,
    ask_for_words,
    traces_of,
)
from rsitax_tui.methods.toolkit.skills import path_of

DEPARTURE = (
    "With a small model, EvoSkill's proposer and generator have no tools and do not read the log of "
    "earlier attempts. They answer one question at a time, and a skill's lines are also its description."
)

_prompts = Prompts(__file__)


class CompactSkillWriter(SkillWriter):
    async def propose(self, failures: Sequence[Attempt], log: Sequence[str]) -> Proposal | None:
        self.lab.depart(DEPARTURE)

        def question(cut: Shorten) -> str:
            return _prompts("propose_compact", failures=traces_of(failures, cut))

        for _ in range(self.parameters.unusable_replies):
            conversation = self._conversation(SKILL_PROPOSAL)
            if lines := await ask_for_lines(self.lab, conversation, question, LIST_TOKENS):
                lesson = as_list(lines)
                target = await self._skill_to_edit(conversation, lesson)
                action = "edit" if target else "create"
                return Proposal.read(
                    {
                        "action": action,
                        "target_skill": target,
                        "proposed_skill": lesson,
                        "justification": lesson,
                    }
                )
        self.ending = "named nothing to teach"
        return None

    async def materialise(self, proposal: Proposal) -> State | None:
        conversation, lesson = self._conversation(SKILL_MATERIALIZATION), proposal.proposed_skill
        name = proposal.target_skill or await self._new_name(conversation, lesson)
        _, old_body = front_matter.split(self.parent.get(path_of(name), ""))

        def question(cut: Shorten) -> str:
            return _prompts("materialise_compact", lesson=cut(f"{old_body.strip()}\n{lesson}".strip()))

        lines = await ask_for_lines(self.lab, conversation, question, LIST_TOKENS)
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
