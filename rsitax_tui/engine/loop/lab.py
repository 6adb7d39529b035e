"""The engine's side of the method interface, for one chain."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import asdict, replace
from textwrap import indent
from typing import Any

from rsitax_tui.agent.host import check_harness
from rsitax_tui.backbones.tokens import count_text, truncate
from rsitax_tui.core.agent_files import AgentPlaces
from rsitax_tui.core.categories import Category
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.place import Place
from rsitax_tui.core.state import State
from rsitax_tui.core.text import one_line
from rsitax_tui.engine.history import RELEASE
from rsitax_tui.engine.loop.context import RunContext, TaskSlot
from rsitax_tui.engine.loop.conversation import Conversations, RecordedConversation
from rsitax_tui.engine.loop.role_shell import run_once
from rsitax_tui.engine.loop.rollout import Rollout, briefed, roll_out
from rsitax_tui.engine.loop.rollout_files import RolloutFiles, to_outside_agent
from rsitax_tui.engine.recorder import digest_of
from rsitax_tui.journal import events
from rsitax_tui.journal.events import Event, StateRef, StepStarted, ValueRecorded
from rsitax_tui.journal.upgrade import began_without_compact_roles
from rsitax_tui.methods.interface import (
    Account,
    Artifact,
    Attempt,
    Briefing,
    Conversation,
    Fact,
    Files,
    Method,
    Reply,
    Rule,
    Stage,
    TaskView,
    Vector,
    Verdict,
)
from rsitax_tui.methods.own import check_returned

SCORED = Stage("task", Category.TASK)


class ChainLab:
    def __init__(
        self, context: RunContext, slots: Sequence[TaskSlot], method: Method[Any], *, chain_history: bool
    ) -> None:
        self.method = method
        self.solved: dict[int, bool | None] = {}
        """The outcomes so far, by position. None for a task that was not scored."""
        self.max_tax: float | None = None
        self.frozen = False
        self._context = context
        self._recorder = context.recorder
        self.chain = slots[0].chain
        self._slots = {slot.position: slot for slot in slots}
        self._chain_history = chain_history
        self._conversations = Conversations(context, self._step)
        self._counts: Counter[str] = Counter()
        self._stored_state: StateRef | None = None
        self._position = slots[0].position
        self._update: int | None = None

    def at_task(self, position: int) -> None:
        self._position, self._update = position, None

    def at_update(self, update: int, after: int) -> None:
        self._position, self._update = after, update

    @property
    def place(self) -> Place:
        return Place.of_task(self._position) if self._update is None else Place.of_update(self._position)

    @property
    def context_tokens(self) -> int:
        return self._context.gateway.info("update").context_tokens

    @property
    def output_tokens(self) -> int:
        return self._context.gateway.info("update").output_tokens

    @property
    def native_tools(self) -> bool:
        return self._conversations.native_tools

    @property
    def compact(self) -> bool:
        started = self._recorder.started
        if began_without_compact_roles(started.versions.get(RELEASE), started.method.name):
            return False
        return self._context.gateway.info("update").compact

    @property
    def can_embed(self) -> bool:
        return "embedding" in self._recorder.started.models

    @property
    def seed_harness(self) -> str:
        return self._context.seed_harness

    @property
    def seed_name(self) -> str:
        return "the compact agent" if self._context.gateway.info("agent").compact else "KIRA"

    @property
    def agent_places(self) -> AgentPlaces:
        agent = self._context.agent
        return agent.description.places if agent else AgentPlaces()

    def count_tokens(self, text: str) -> int:
        return count_text(text)

    def truncate(self, text: str, tokens: int) -> str:
        return truncate(text, tokens)

    def artifact(self, name: str, *, key: str | None = None) -> Artifact:
        name = one_line(name)
        artifact = Artifact(self._numbered(f"{self.chain}/{one_line(key or name)}").removesuffix("#1"), name)
        self.say(events.ArtifactNamed(artifact=artifact.id, name=name, chain=self.chain, update=self._update))
        return artifact

    def propose(self, artifact: Artifact, state: State, summary: str = "") -> None:
        stored = self.store(state)
        self.say(
            events.ArtifactProposed(artifact=artifact.id, state=stored, summary=summary, update=self._update)
        )

    def reassign(self, artifact: Artifact, to: Artifact) -> None:
        self.say(events.SpendReassigned(artifact=artifact.id, to=to.id))

    def decide(self, artifact: Artifact | None, verdict: Verdict, reason: str, **facts: Fact) -> None:
        about = artifact.id if artifact else None
        self.say(
            events.Decided(update=self._update, artifact=about, verdict=verdict, reason=reason, facts=facts)
        )

    def show(self, title: str, rows: Sequence[Mapping[str, Fact]]) -> None:
        self.say(events.TableShown(chain=self.chain, title=title, rows=tuple(map(dict, rows))))

    def flag(self, rule: Rule, receipts: Sequence[str], *, unless_used: Artifact | None = None) -> None:
        unless = unless_used.id if unless_used else None
        self.say(events.SpendFlagged(rule=rule.name, receipts=tuple(receipts), unless_used=unless))

    def depart(self, how: str) -> None:
        self._recorder.notice(events.Noticed(kind="departure", text=how), self.place)

    def conversation(self, stage: Stage, artifact: Artifact) -> RecordedConversation:
        return self._conversations.thread(self._thread_key(stage, artifact), stage, artifact)

    async def ask(
        self, stage: Stage, artifact: Artifact, prompt: str, *, temperature: float | None = None
    ) -> Reply:
        return await self.conversation(stage, artifact).ask(prompt, temperature=temperature)

    async def embed(self, stage: Stage, artifact: Artifact, text: str) -> Vector:
        if not self.can_embed:
            raise ValueError(
                "this run has no embedding model: set `embeds = True`, and check `lab.can_embed`"
            )
        return await self.conversation(stage, artifact).embed(text)

    async def rerun(
        self,
        stage: Stage,
        artifact: Artifact,
        state: State,
        tasks: Sequence[TaskView],
        *,
        max_tokens: int | None = None,
    ) -> list[Attempt]:
        if unfinished := [task.name for task in tasks if task.position not in self.solved]:
            raise ValueError(f"only finished tasks of this chain can be run again, not {unfinished}")
        thread = self._thread_key(stage, artifact, "reruns")
        keys = [self._thread_key(stage, artifact, f"task {task.position}") for task in tasks]
        rollouts = []
        for task, key in zip(tasks, keys, strict=True):
            fields = {"key": key, "artifact": artifact.id, "thread": thread, "thread_size": len(tasks)}
            rollout = await self.briefed(self._slots[task.position], state, stage, **fields)
            rollouts.append(replace(rollout, max_tokens=max_tokens))
        async with asyncio.TaskGroup() as group:
            running = [group.create_task(roll_out(self._context, rollout)) for rollout in rollouts]
        return [attempt.result() for attempt in running]

    async def check_harness(self, source: str) -> str | None:
        async def check() -> str | None:
            if problem := await check_harness(source, await self._context.jail_for(source)):
                await self._context.check_that_harnesses_start(source)
            return problem

        problem: str | None = await self._recorded(f"check {digest_of(source)}", check)
        return problem

    async def run_command(
        self, conversation: Conversation, command: str, files: Files
    ) -> tuple[str, dict[str, str]]:
        key = self._numbered(f"{conversation.receipt}/command {digest_of(command)}")
        return await run_once(self._recorder, key, self.place, command, files)

    async def account(self) -> Account:
        async def count() -> dict[str, Any]:
            tax = self._recorder.history.tax_tokens
            earlier = sorted(update for update in +tax if update and update != self._update)
            scored = self._position - (self._update is None)
            costs = tuple(tax[update] for update in earlier)
            return asdict(
                Account(self._recorder.history.task_tokens, tax.total(), scored, costs, self.max_tax)
            )

        recorded = await self._recorded("account", count)
        return Account(**{**recorded, "update_tokens": tuple(recorded["update_tokens"])})

    async def briefed(self, slot: TaskSlot, state: State, stage: Stage, **fields: Any) -> Rollout:
        """Has the method brief a task under `state`. `fields` are those of the rollout's StepStarted."""
        briefing = await self.method.brief(slot.view, state, self)
        check_returned(self.method.brief, briefing, Briefing)
        return self.rollout(slot, state, briefing, stage, **fields)

    def rollout(
        self, slot: TaskSlot, state: State, briefing: Briefing, stage: Stage, **fields: Any
    ) -> Rollout:
        briefing, files = self._with_files(briefing)
        if self._context.gateway.info("agent").compact and not self._context.agent:
            # A small model acts on whatever it read last, so the task must come after the guidance.
            system = f"{briefing.system}\n\n{briefing.guidance}".strip()
            briefing = replace(briefing, system=system, guidance="")
        instruction = slot.task.instruction + self._history_before(slot.position)
        given = {
            "instruction": briefed(instruction, briefing),
            "guidance": briefing.guidance,
            "system": briefing.system,
            "skills": list(State(briefing.skills)),
            **files.record(briefing, self._recorder.writer),
        }
        digest = digest_of([slot.position, briefing.guidance, briefing.system, state.digest])
        digest += digest_of([dict(briefing.skills), briefing.harness])
        started, place = self._step(
            stage,
            kind="rollout",
            input_digest=digest + (digest_of(files.files) if files.files else ""),
            position=slot.position,
            state=self.store(state),
            carries=self._carried_artifacts(briefing),
            briefing=self._recorder.writer.put_json(given),
            **fields,
        )
        return Rollout(slot.task, slot.view, instruction, briefing, started, place, given=files)

    def _carried_artifacts(self, briefing: Briefing) -> tuple[str, ...]:
        """Those that the briefing names, and that of a harness which another release deployed."""
        named = tuple(artifact.id for artifact in briefing.artifacts)
        earlier = self._recorder.earlier.artifact_of(self.chain, briefing.harness)
        return (*named, earlier) if earlier and earlier not in named else named

    def _with_files(self, briefing: Briefing) -> tuple[Briefing, RolloutFiles]:
        agent = self._context.agent
        keeps_memory = briefing.memory is not None and not self.frozen
        files = RolloutFiles(self.agent_places, briefing.files, briefing.memory or {}, keeps_memory)
        if agent and briefing.harness:
            raise InputError(
                f"The method gave a harness, which would replace our own agent, but this run's agent is "
                f"{agent.name}. Leave out --agent, or have the method write notes or skills."
            )
        return to_outside_agent(briefing, files) if agent else (briefing, files)

    def store(self, state: State) -> StateRef:
        if self._stored_state is None or self._stored_state.digest != state.digest:
            self._stored_state = self._recorder.writer.put_state(state)
        return self._stored_state

    def say(self, event: Event) -> None:
        self._recorder.append_once(event, self.place)

    def _step(self, stage: Stage, **fields: Any) -> tuple[StepStarted, Place]:
        fields.setdefault("position", self._position if self._update is None else None)
        started = StepStarted(
            stage=stage.name, category=stage.category, chain=self.chain, update=self._update, **fields
        )
        return started, self.place

    def _thread_key(self, stage: Stage, artifact: Artifact, *more: str) -> str:
        """Says nothing of when the work is done, so work that a relief puts off meets the same luck."""
        if stage not in self.method.stages or stage.category is Category.TASK:
            raise ValueError(f"'{stage.name}' must be a tax stage that the method lists in `stages`")
        return self._numbered("/".join([artifact.id, stage.name, *more]))

    def _numbered(self, name: str) -> str:
        self._counts[name] += 1
        return f"{name}#{self._counts[name]}"

    async def _recorded(self, name: str, compute: Callable[[], Awaitable[Any]]) -> Any:
        key, place = self._numbered(f"{self.place}/{name}"), self.place
        recorded = self._recorder.history.values.pop(key, None)
        if recorded is None:
            recorded = ValueRecorded(key=key, value=await compute())
            self._recorder.append(recorded, place)
        return recorded.value

    def _history_before(self, position: int) -> str:
        earlier = (
            [slot for slot in self._slots.values() if slot.position < position] if self._chain_history else []
        )
        entries = [
            f"### Earlier task {number} ({_OUTCOMES[self.solved[slot.position]]})\n\n"
            + indent(slot.task.instruction.strip(), "> ", lambda _: True)
            for number, slot in enumerate(earlier, start=1)
        ]
        return "\n\n".join(["", _HISTORY_HEADING, *entries, _HISTORY_END]) if entries else ""


_OUTCOMES = {True: "passed", False: "failed", None: "not scored"}
_HISTORY_HEADING = (
    "## Earlier tasks in this project\n\n"
    "These are over, and are quoted only as background. Your own edits for them were not kept, "
    "though the project may have been given what they asked for since."
)
_HISTORY_END = "Do not work on those. Your task is the one above the heading 'Earlier tasks in this project'."
