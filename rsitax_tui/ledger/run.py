"""A run, as its events so far describe it."""

from bisect import insort
from pathlib import Path, PurePath

from rsitax_tui.core.categories import Category
from rsitax_tui.core.place import Place
from rsitax_tui.core.spec import KIRA
from rsitax_tui.journal import events
from rsitax_tui.journal.events import Cause, Detail, Entry, Spend, StateRef, Status, StepId
from rsitax_tui.ledger.formulas import ratio
from rsitax_tui.ledger.memory_writes import MEMORY_STAGE, memory_key
from rsitax_tui.ledger.parts import Artifact, Clock, Stage, Task, Update, Version
from rsitax_tui.ledger.steps import NOTHING, Step, Tally

_SHARED = "shared"
_KILLED = "Its process ended without warning."


class Run:
    """Starts from a journal's first entry, and is brought up to date by `apply`."""

    def __init__(self, path: Path, first: Entry) -> None:
        started = first.event
        assert isinstance(started, events.RunStarted)
        self.path = path
        self.started = started
        self.id, self.spec, self.method = started.id, started.spec, started.method
        self.name = started.spec.name
        """What the user calls it, if anything."""
        self.fork: events.RunForked | None = None
        self.fork_places: dict[str, Place] = {}
        """For this run and each fork among its ancestors, by id: the first place that is its own."""
        self.status: Status = "running"
        self.cause: Cause | None = None
        self.reason = ""
        self.seq, self.at, self.started_at = first.seq, first.at, first.at
        self.revision = 0
        """Rises with every change."""
        self.rewritten_seq = 0
        """The last event that changed a step after its end. Checkpoints share such steps."""

        self.tasks = [
            Task(t.position, t.chain, t.name, t.digest, t.instruction, t.rules_change) for t in started.tasks
        ]
        self.versions = [Version(0, started.state)]
        self.version = self.versions[0]
        """The one that is deployed now."""
        self.artifacts: dict[str, Artifact] = {}
        self.stages = {name: Stage(name, category) for name, category in self.method.stages.items()}
        self.steps: dict[StepId, Step] = {}
        self.spend = Tally()
        self.inherited = NOTHING
        """The part of the spend that a fork's parent paid."""
        self.flags: list[events.SpendFlagged] = []
        self.notices: list[events.Noticed] = []
        self.notices_of_calls: list[events.Noticed] = []
        """Those that came within a step, and so tell what happened to its requests."""
        self.tables: dict[str, dict[str, events.TableShown]] = {}
        """By chain, then by title."""
        self.ended_chains: set[str] = set()
        self.done = self.scored = self.solved = 0
        """Tasks that have ended, those of them that were not aborted, and those that were solved."""

        followed = [task for task in started.tasks if task.update_follows]
        self._updates = {n: Update(n, task.position, task.chain) for n, task in enumerate(followed, start=1)}
        self._open: dict[StepId, Step] = {}
        self._moved: dict[str, str] = {}
        self._updating: Update | None = None
        self._reached = 0
        self._clock = Clock(first.at)

    @property
    def stream(self) -> str:
        return self.started.stream

    @property
    def backbone(self) -> str:
        return self.started.models["agent"].name

    @property
    def agent(self) -> str:
        return self.started.agent.name if self.started.agent else KIRA

    @property
    def agent_build(self) -> str:
        """Differs between two runs if the agent's version or description does."""
        agent = self.started.agent
        return " ".join(filter(None, [agent.name, agent.version, f"({agent.digest[:6]})"])) if agent else KIRA

    @property
    def solver(self) -> str:
        """What works on the tasks: the backbone, and the agent unless it is ours."""
        return f"{self.agent} on {self.backbone}" if self.started.agent else self.backbone

    @property
    def protocol(self) -> str:
        """How the agent's model gave its commands when the run began."""
        model = self.started.models["agent"]
        compact = model.compact and not self.started.agent
        return "compact" if compact else "native" if model.native_tools else "text"

    @property
    def simulated(self) -> bool:
        return any(model.simulated for model in self.started.models.values())

    @property
    def is_oracle(self) -> bool:
        """Its agent was told the stream's rules, which is the most that a method could learn."""
        is_whole = self.method.own_files and not self.spec.without
        return is_whole and PurePath(self.spec.state or "").name.lower() == "oracle.md"

    @property
    def is_plain(self) -> bool:
        """Its agent is given nothing and learns nothing, so it is the natural baseline."""
        return self.method.learns == "nothing" and not self.method.own_files

    @property
    def is_half(self) -> bool:
        """It is one of the two runs of `--ablate`, which speak only of the parts that they share out."""
        return bool(self.method.dealt_parts)

    def is_whole_of(self, other: "Run") -> bool:
        """`other` had the same files but for one part, and the same tasks and luck."""
        ours, theirs = ((run.stream, run.solver, run.spec.seed, run.spec.shuffle) for run in (self, other))
        has_all = self.method.own_files and self.started.state.digest == other.method.whole_state
        return has_all and ours == theirs and not self.fork

    @property
    def label(self) -> str:
        return "Oracle" if self.is_oracle else self.method.label

    @property
    def several_chains(self) -> bool:
        return self.tasks[0].chain != self.tasks[-1].chain

    @property
    def active(self) -> bool:
        return self.status in ("running", "paused")

    @property
    def tax_rate(self) -> float | None:
        return self.spend.tax_rate

    @property
    def priced(self) -> bool:
        """If not, even nothing spent is "price unknown" and not $0."""
        return self.started.models["agent"].priced

    @property
    def usd(self) -> float | None:
        return self.spend.usd if self.priced else None

    @property
    def usd_tax_rate(self) -> float | None:
        """It can be far above the rate in tokens, since most of a task's input is cached and cheap."""
        completed = Tally(step for step in self.spend.steps if not step.abandoned)
        return None if self.usd is None else ratio(completed.tax.usd, completed.task.usd)

    @property
    def own(self) -> Spend:
        """What its budget counts: the spend less what was inherited."""
        if not self.fork:
            return self.spend.total
        return Tally(step for step in self.spend.steps if not step.inherited).total

    @property
    def updates(self) -> list[Update]:
        """Those that have begun, and those still to come."""
        to_come = len(self.tasks) + 1 if self.spec.freeze else self.fork.after if self.fork else 0
        return [u for u in self._updates.values() if u.started_at is not None or u.after >= to_come]

    @property
    def timeline(self) -> list[Task | Update]:
        following = {update.after: [update] for update in self.updates}
        return [stop for task in self.tasks for stop in (task, *following.get(task.position, ()))]

    @property
    def running_steps(self) -> list[Step]:
        return [step for step in self._open.values() if step.running]

    @property
    def at_rest(self) -> bool:
        """Every step that has started has its end on file."""
        return not self._open

    @property
    def spending(self) -> set[Category]:
        return {step.category for step in self.running_steps}

    def task(self, position: int) -> Task:
        return self.tasks[position - 1]

    def update(self, number: int) -> Update:
        return self._updates[number]

    def artifact(self, artifact: str) -> Artifact:
        """By id, or the one that took over its spend."""
        while artifact in self._moved:
            artifact = self._moved[artifact]
        # A user's method can make up an artifact without naming it, and its spend must still add up.
        if artifact not in self.artifacts:
            chain = self.task(max(self._reached, 1)).chain
            self.artifacts[artifact] = Artifact(artifact, artifact, chain, None)
        return self.artifacts[artifact]

    def artifact_of(self, step: Step) -> Artifact | None:
        """What a step is charged to, after any reassignment. None for scored work."""
        return None if step.scored else self.artifact(step.started.artifact or _SHARED)

    def elapsed_s(self, now: float | None = None) -> float:
        """Working time. Give the time of day as `now` to keep a live run's clock going between events."""
        return self._clock.seconds(now if self.status == "running" else None)

    def apply(self, entry: Entry) -> None:
        """Entries come in order. The details of a step that has ended may be left out."""
        event = entry.event
        self.seq, self.at, self.revision = entry.seq, entry.at, self.revision + 1
        self._clock.take(entry)
        match event:
            case Detail():
                if step := self._open.get(event.step):
                    step.take_detail(entry, self.started.models)
            case events.StepStarted():
                self._start_step(entry, event)
            case events.StepEnded():
                self._end_step(entry, event)
            case events.UpdateStarted():
                update = self._updating = self._updates[event.update]
                update.started_at = entry.at
            case events.UpdateEnded():
                self._end_update(event)
            case events.ChainEnded():
                self.ended_chains.add(event.chain)
                self.version = self.versions[0]
            case events.StatusChanged():
                self.status, self.cause, self.reason = event.status, event.cause, event.reason
            case events.LimitsChanged():
                self.spec = self.spec.model_copy(update=event.model_dump())
            case events.Noticed():
                self.notices.append(event)
                if self._open:
                    self.notices_of_calls.append(event)
            case events.RunForked():
                self._fork(entry, event)
            case events.RunRenamed():
                self.name = event.name
            case _:
                self._take_from_method(event)

    def lose_writer(self, last_words: str | None = None) -> None:
        """No process holds the run any more, so whatever it left open was cut off."""
        if self.active:
            self.status, self.cause, self.reason = "interrupted", None, last_words or _KILLED
            self.revision += 1
        for step in self.running_steps:
            step.cut_off(self.started.models)
            self.revision += 1

    def _take_from_method(self, event: events.Event) -> None:
        match event:
            case events.ArtifactNamed():
                artifact = Artifact(event.artifact, event.name, event.chain, event.update)
                self.artifacts[artifact.id] = artifact
                if event.update is not None:
                    self._updates[event.update].artifacts.append(artifact)
            case events.ArtifactProposed():
                artifact = self.artifact(event.artifact)
                artifact.proposal, artifact.base = event, self.version
            case events.SpendReassigned():
                self._reassign(self.artifact(event.artifact), self.artifact(event.to))
            case events.Decided():
                if event.artifact:
                    self.artifact(event.artifact).decisions.append(event)
                if event.update is not None:
                    self._updates[event.update].decisions.append(event)
            case events.TableShown():
                self.tables.setdefault(event.chain, {})[event.title] = event
                if self._updating and not self._updating.ended:
                    self._updating.tables[event.title] = event
            case events.SpendFlagged():
                self.flags.append(event)

    def _reassign(self, source: Artifact, target: Artifact) -> None:
        """The source stood in for work whose purpose was not known yet, so it is listed no more."""
        if source is not target:
            target.spend.steps += source.spend.steps
            self._moved[source.id] = target.id
            del self.artifacts[source.id]
            if source.update is not None:
                self._updates[source.update].artifacts.remove(source)

    def _start_step(self, entry: Entry, started: events.StepStarted) -> None:
        step = Step(entry.seq, started, entry.at, self._place(started))
        self.steps[step.id] = self._open[step.id] = step
        self.spend.steps.append(step)
        if step.scored:
            self._start_task(step, self.task(step.place.position))
            return
        if started.stage not in self.stages:
            self.stages[started.stage] = Stage(started.stage, started.category)
        self.stages[started.stage].spend.steps.append(step)
        self.artifact(started.artifact or _SHARED).spend.steps.append(step)
        if started.update is None:
            self.task(step.place.position).briefing.steps.append(step)
        else:
            self._updates[started.update].spend.steps.append(step)
        if started.kind == "rollout" and started.position:
            self.task(started.position).reruns.steps.append(step)

    def _place(self, started: events.StepStarted) -> Place:
        if started.update is not None:
            return self._updates[started.update].place
        if started.kind == "rollout" and started.category is not Category.TASK:
            # A re-run in a briefing names the old task, and is paid for before the next one.
            return Place.of_task(min(self._reached + 1, len(self.tasks)))
        return Place.of_task(started.position or 1)

    def _start_task(self, step: Step, task: Task) -> None:
        self._reached = max(self._reached, task.position)
        if (before := task.step) and before.outcome:
            # The task is run again, as after an error of its verifier. The earlier try stays on the bill.
            self.done -= 1
            self.scored -= not before.outcome.aborted
            self.solved -= before.outcome.solved
            before.abandoned, self.rewritten_seq = True, self.seq
        task.spend.steps.append(step)
        if task.version is not None:
            return
        task.version = self.version = self._version_with(step.started.state)
        insort(task.version.tasks, task, key=_position)
        for carried in set(map(self.artifact, step.started.carries)):
            insort(carried.uses, task, key=_position)

    def _version_with(self, state: StateRef | None) -> Version:
        if state is None or state.digest == self.version.state.digest:
            return self.version
        return next((v for v in reversed(self.versions) if v.state.digest == state.digest), self.version)

    def _end_step(self, entry: Entry, ended: events.StepEnded) -> None:
        step = self._open.pop(ended.step)
        step.end(entry, ended)
        if step.scored and ended.outcome:
            self.done += 1
            self.scored += not ended.outcome.aborted
            self.solved += ended.outcome.solved
            if (memory := ended.outcome.memory) and memory.spend.tokens:
                self._tax_memory(entry, step, memory.spend)

    def _tax_memory(self, entry: Entry, rollout: Step, spend: Spend) -> None:
        """What an agent spent on its own memory becomes a step of the update that follows the task."""
        position = rollout.place.position
        changes = {"kind": "ask", "stage": MEMORY_STAGE, "category": Category.WRITE, "carries": ()}
        update = next(update.number for update in self._updates.values() if update.after == position)
        key = memory_key(rollout.started.key)
        started = rollout.started.model_copy(
            update={**changes, "key": key, "artifact": key, "update": update}
        )
        rollout.spend -= spend
        self._start_step(entry, started)
        self._end_step(entry, events.StepEnded(step=entry.seq, spend=spend))
        self.steps[entry.seq].part_of = rollout

    def _end_update(self, ended: events.UpdateEnded) -> None:
        update = self._updates[ended.update]
        if ended.changed:
            self._deploy(ended.state, update.chain, update.after, update.number)
        update.ended, update.version = ended, self.version

    def _deploy(self, state: StateRef, chain: str, after: int, update: int | None) -> None:
        self.version = Version(len(self.versions), state, self.version, chain, after, update)
        self.versions.append(self.version)

    def _fork(self, entry: Entry, fork: events.RunForked) -> None:
        self.fork, self.id, self.spec, self.method = fork, fork.id, fork.spec, fork.method
        self.name, self.status, self.cause, self.reason = fork.spec.name, "running", None, ""
        self.started_at, self._clock = entry.at, Clock(entry.at)
        self.inherited, self.rewritten_seq = self.spend.total, entry.seq
        has_update = any(u.after == fork.after and u.ended for u in self._updates.values())
        self.fork_places[fork.id] = (
            Place.of_task(fork.after + 1) if has_update else Place.of_update(fork.after)
        )
        for step in self.spend.steps:
            step.inherited = True
        if fork.state:
            self._deploy(fork.state, self.task(min(fork.after + 1, len(self.tasks))).chain, fork.after, None)


def _position(task: Task) -> int:
    return task.position
