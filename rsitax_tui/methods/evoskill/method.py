"""EvoSkill: keep a frontier of skill sets, and write the best one's child from its failures.

Its makers call a skill set a program. Users are shown the frontier as the shortlist, since reports use
that word for the best runs.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from rsitax_tui.core.figures import counted
from rsitax_tui.core.text import one_line
from rsitax_tui.methods import (
    SKILLS_FOLDER,
    Briefing,
    Category,
    Lab,
    Method,
    Rule,
    Stage,
    State,
    TaskView,
    Window,
)
from rsitax_tui.methods.evoskill.roles import (
    SKILL_MATERIALIZATION,
    SKILL_PROPOSAL,
    CompactSkillWriter,
    EvoSkillParameters,
    Proposal,
    SkillWriter,
)
from rsitax_tui.methods.toolkit.forecasts import Calibration, rerun_tokens, role_tokens
from rsitax_tui.methods.toolkit.prompts import Prompts
from rsitax_tui.methods.toolkit.skills import descriptions_in, path_of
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

BASELINE_VALIDATION = Stage("baseline_validation", Category.VERIFY)
FRONTIER_REFRESH = Stage("frontier_refresh", Category.VERIFY)
EXTRA_ROLLOUT = Stage("extra_rollout", Category.EXPLORE)
NEW_SKILL_VALIDATION = Stage("new_skill_validation", Category.VERIFY)
SHORT_REFRESH = Rule("short_refresh", "relief", "Re-run the shortlist only as far as ranking it needs")

_prompts = Prompts(__file__)


@dataclass
class Frontier:
    """The best programs so far, and how they rank on one support set."""

    members: list[Validation]
    """Oldest first."""
    parameters: EvoSkillParameters

    async def run_all(self) -> None:
        async with asyncio.TaskGroup() as group:
            for member in self.members:
                group.create_task(member.run_all())

    async def best(self) -> Validation:
        best, *others = self._in_tie_order(self.members)
        for other in others:
            if await leads(other, best, by=1):
                best = other
        return best

    async def admit(self, child: Validation, parent: Validation) -> bool:
        """A full frontier takes it only if it is strictly better than the lowest, who then leaves."""
        if len(self.members) >= self.parameters.frontier:
            lowest = await self._lowest(parent)
            if not await leads(child, lowest, by=1):
                return False
            self.members.remove(lowest)
        self.members.append(child)
        return True

    async def outranks(self, child: Validation, parent: Validation) -> bool:
        wins_ties = self._in_tie_order([parent, child])[0] is child
        is_ahead = await leads(child, parent, by=0 if wins_ties else 1)
        return is_ahead and bool(child.beside(parent).tasks)

    async def _lowest(self, best: Validation) -> Validation:
        rest = [member for member in self.members if member is not best] or [best]
        lowest, *others = reversed(self._in_tie_order(rest))
        for other in others:
            if await leads(lowest, other, by=1):
                lowest = other
        return lowest

    def _in_tie_order(self, oldest_first: Sequence[Validation]) -> list[Validation]:
        """The winner of a tie comes first."""
        if self.parameters.tie_break == "name":
            return sorted(oldest_first, key=lambda member: member.version.name, reverse=True)
        return list(reversed(oldest_first))


@dataclass(frozen=True)
class _Child:
    proposal: Proposal
    version: StateVersion


class EvoSkill(Method[EvoSkillParameters]):
    label = "EvoSkill"
    summary = "Writes skills from failures, and keeps the sets that score best on re-runs."
    learns = "skills"
    state_files = (path_of("*"),)
    stages = (
        BASELINE_VALIDATION,
        FRONTIER_REFRESH,
        EXTRA_ROLLOUT,
        SKILL_PROPOSAL,
        SKILL_MATERIALIZATION,
        NEW_SKILL_VALIDATION,
    )
    rules = (PROPOSAL_FREE_SEARCH, STOP_EARLY, SHORT_REFRESH)
    parameters_type = EvoSkillParameters

    def __init__(self, parameters: EvoSkillParameters) -> None:
        super().__init__(parameters)
        self._programs: list[StateVersion] = []
        self._deployed: StateVersion | None = None
        self._log: list[str] = []
        self._calibration = Calibration()

    async def brief(self, task: TaskView, state: State, lab: Lab) -> Briefing:
        lines = [
            f"- {name}: {description} ({SKILLS_FOLDER}/{path_of(name)})"
            for name, description in descriptions_in(state).items()
        ]
        template = "guidance_compact" if lab.compact else "guidance"
        guidance = _prompts(template, skills="\n".join(lines)) if lines else ""
        return Briefing(guidance=guidance, skills=state, artifacts=carried(self._deployed, state))

    async def update(self, window: Window, state: State, lab: Lab) -> State:
        self._calibration.spend()
        lab.depart("EvoSkill's proposer and generator cannot search the web, and their shell has no network.")
        tasks = [attempt.task for attempt in window.support]
        frontier = await self._refreshed(tasks, state, lab)
        refreshed = list(frontier.members)
        best = await frontier.best()
        if best.is_void:
            lab.decide(None, "none", NOTHING_SCORED)
            return state
        if child := await self._search(window, best, refreshed, lab):
            validation = Validation(lab, NEW_SKILL_VALIDATION, child.version, tasks)
            best = await self._select(child.proposal, validation, best, frontier, lab)
        else:
            self._announce(best, lab)
        for member in refreshed:
            member.flag_unseen(SHORT_REFRESH)
        self._programs, self._deployed = [member.version for member in frontier.members], best.version
        _show(frontier, best, lab)
        return best.version.state

    async def forecast(self, window: Window, state: State, lab: Lab) -> int:
        validations = (max(len(self._programs), 1) + 1) * rerun_tokens(window.support)
        oldest = window.support[: self.parameters.extra_rollouts]
        roles = role_tokens(lab, [attempt.trace for attempt in oldest]) + role_tokens(lab)
        return await self._calibration.corrected(validations + rerun_tokens(oldest) + roles, lab)

    async def _refreshed(self, tasks: list[TaskView], state: State, lab: Lab) -> Frontier:
        stage = FRONTIER_REFRESH if self._programs else BASELINE_VALIDATION
        if not self._programs:
            self._programs = [StateVersion(lab.artifact("base"), state)]
            started = f"The skill set that the chain started with, which has {counted(len(state), 'skill')}."
            lab.propose(self._programs[0].artifact, state, started)
        frontier = Frontier(
            [Validation(lab, stage, program, tasks) for program in self._programs], self.parameters
        )
        if not self.parameters.short_refresh:
            await frontier.run_all()
        return frontier

    async def _search(
        self, window: Window, best: Validation, refreshed: list[Validation], lab: Lab
    ) -> _Child | None:
        parent, rollouts = best.version, lab.artifact(f"rollouts {window.number}")
        attempts = await lab.rerun(
            EXTRA_ROLLOUT, rollouts, parent.state, best.tasks[: self.parameters.extra_rollouts]
        )
        spent = receipts_of(attempts + [attempt for member in refreshed for attempt in member.attempts])
        if not (failures := [attempt for attempt in only_scored(attempts) if not attempt.solved]):
            lab.reassign(rollouts, parent.artifact)
            lab.flag(PROPOSAL_FREE_SEARCH, spent)
            tried = counted(len(only_scored(attempts)), "task")
            reason = f"No proposal: re-run with {parent.name}, the agent failed none of {tried}."
            lab.decide(None, "none", reason)
            return None
        kind = CompactSkillWriter if lab.compact else SkillWriter
        writer = kind(lab, self.parameters, parent.state, lab.artifact(f"program {window.number}"))
        if (proposal := await writer.propose(failures, self._log)) is None:
            lab.reassign(rollouts, parent.artifact)
            lab.flag(PROPOSAL_FREE_SEARCH, spent + writer.receipts)
            tries = counted(len(writer.receipts), "try", "tries")
            lab.decide(
                writer.child,
                "rejected",
                f"The proposer gave no valid proposal in {tries}. It {writer.ending}.",
            )
            return None
        lab.reassign(rollouts, writer.child)
        if (program := await writer.materialise(proposal)) is None:
            self._record(StateVersion(writer.child, parent.state), proposal, "discarded", "not built")
            reason = "The generator wrote no usable skill, so nothing was tested."
            lab.decide(writer.child, "rejected", f"{reason} It {writer.ending}." if writer.ending else reason)
            return None
        [path] = [path for path in program if program[path] != parent.state.get(path)]
        change = "edited" if path in parent.state else "added"
        made = f"It is {parent.name} with the skill {path.partition('/')[0]} {change}."
        lab.propose(writer.child, program, f"{made} {one_line(proposal.proposed_skill)}")
        return _Child(proposal, StateVersion(writer.child, program))

    async def _select(
        self, proposal: Proposal, child: Validation, parent: Validation, frontier: Frontier, lab: Lab
    ) -> Validation:
        if not self.parameters.stop_early:
            await child.run_all()
        admitted = await frontier.admit(child, parent)
        best = child if admitted and await frontier.outranks(child, parent) else parent
        child.flag_unseen(STOP_EARLY)
        new, old = child.beside(parent), parent.beside(child)
        outcome = "discarded" if not admitted else "improved" if new.passes > old.most_passes else "kept"
        scores = f"Passed {new} against {old} for {parent.version.name}, which it was made from."
        gain = "" if new.score is None or old.score is None else f" ({new.score - old.score:+.2f})"
        self._record(child.version, proposal, outcome, f"{new}, parent {old}{gain}")
        facts = {"passed": str(new), "parent_passed": str(old)}
        if best is child:
            why = "No skill set did better" if outcome == "improved" else "It wins the tie"
            lab.decide(child.version.artifact, "deployed", f"{scores} {why}, so the agent gets it.", **facts)
            return child
        if admitted:
            reason = f"{scores} The agent does not get it, but it is shortlisted for the next update's test."
            lab.decide(child.version.artifact, "kept", reason, **facts)
        else:
            reason = f"{scores} The shortlist of skill sets is full, and it did not beat the lowest."
            lab.decide(child.version.artifact, "rejected", reason, **facts)
        self._announce(parent, lab)
        return parent

    def _announce(self, best: Validation, lab: Lab) -> None:
        if self._deployed and best.version is not self._deployed:
            reason = f"Passed {best} of the latest tasks, and now leads the shortlist of skill sets. "
            reason += f"The agent gets it in place of {self._deployed.name}."
            lab.decide(best.version.artifact, "deployed", reason, passed=str(best))

    def _record(self, child: StateVersion, proposal: Proposal, outcome: str, score: str) -> None:
        self._log += [
            f"## {child.name}: {outcome}",
            f"Proposal: {proposal.action} {proposal.target_skill}".strip()
            + f": {one_line(proposal.proposed_skill)}",
            f"Justification: {one_line(proposal.justification)}",
            f"Score: {score}",
            f"Active skills: {', '.join(descriptions_in(child.state)) or 'none'}",
        ]


def _show(frontier: Frontier, best: Validation, lab: Lab) -> None:
    newest_first = reversed(frontier.members)
    ranked = sorted(newest_first, key=lambda member: (member is not best, -member.passes))
    rows: list[dict[str, str | int]] = [
        {
            "skill set": member.version.name + (" (deployed)" if member is best else ""),
            "passed": str(member),
            "skills": len(member.version.state),
        }
        for member in ranked
    ]
    lab.show("Shortlist", rows)
