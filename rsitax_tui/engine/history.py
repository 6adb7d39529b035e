"""What a run file says has happened. This is the engine's only fold of a run's outline."""

import shlex
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from rsitax_tui.core.categories import Category
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted
from rsitax_tui.core.place import START, Place
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.journal import events
from rsitax_tui.journal.events import (
    Event,
    MethodInfo,
    Outcome,
    Spend,
    StateRef,
    StepEnded,
    StepId,
    StepStarted,
)
from rsitax_tui.journal.reader import Journal
from rsitax_tui.journal.upgrade import upgraded

RELEASE = "release"
"""The key of the release's digest: in `RunStarted.versions`, and in a ValueRecorded when another goes on."""
REDO = "redo"
"""The key of a ValueRecorded whose value is the position of a task that is to run again."""
RIVAL = "rival"
"""The key of a ValueRecorded that names the other file of `--until-decided`, in the same folder."""


def scored_key(position: int) -> str:
    """The same under every method, so that they all get the same simulated luck."""
    return f"task/{position}"


@dataclass(frozen=True)
class Phase:
    """A stretch with the same settings. A run has one, and each fork in its ancestry adds another."""

    first_place: Place
    spec: RunSpec
    method: MethodInfo
    state: StateRef | None = None


@dataclass(frozen=True, slots=True)
class FinishedStep:
    id: StepId
    place: Place
    started: StepStarted
    outcome: Outcome | None


class History:
    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self._outline = [entry._replace(event=upgraded(entry.event)) for entry in journal.outline()]
        self._places = journal.places()
        started = self._outline[0].event
        assert isinstance(started, events.RunStarted)
        self.started, self.id, self.spec = started, started.id, started.spec
        self.phases = [Phase(START, started.spec, started.method)]
        self.finished = False
        self.finished_steps: dict[str, FinishedStep] = {}
        self.abandoned_keys: set[str] = set()
        self.open_steps: dict[StepId, tuple[StepStarted, Place]] = {}
        """Those that a killed process left."""
        self.updated_states: dict[Place, StateRef] = {}
        """What each update that has ended left deployed."""
        self.values: dict[str, events.ValueRecorded] = {}
        self.own_spend = Spend()
        """Leaves out what a fork inherited."""
        self.task_tokens = 0
        self.tax_tokens: Counter[int | None] = Counter()
        """By update; None holds what was spent in briefing.

        Methods decide by these two, so they leave out lost replies and abandoned steps: a crash or
        a provider's bad day must not change a decision.
        """
        self.release = started.versions.get(RELEASE)
        """The release that wrote last. What is at or before `release_since` was written by others."""
        self.release_since = 0
        self._update_places: dict[int, Place] = {}
        for seq, _, event in self._outline:
            self._take(seq, event)

    def _take(self, seq: int, event: Event) -> None:
        match event:
            case StepStarted():
                self.open_steps[seq] = event, self._places[seq]
            case StepEnded():
                started, place = self.open_steps.pop(event.step)
                self.own_spend += event.spend
                self.count(started, event)
                self.remember(started, place, event)
            case events.UpdateStarted():
                self._update_places[event.update] = Place.of_update(event.after)
            case events.UpdateEnded():
                self.updated_states[self._update_places[event.update]] = event.state
            case events.ValueRecorded() if event.key == RELEASE:
                self.release, self.release_since = event.value, seq
            case events.ValueRecorded() if event.key == REDO:
                self.finished_steps.pop(scored_key(event.value), None)
                self.finished = False
            case events.ValueRecorded():
                self.values[event.key] = event
            case events.RunForked():
                update = Place.of_update(event.after)
                first = update.next if update in self._update_places.values() else update
                self.phases.append(Phase(first, event.spec, event.method, event.state))
                self.id, self.spec, self.own_spend = event.id, event.spec, Spend()
            case events.LimitsChanged():
                self.spec = self.spec.model_copy(update=event.model_dump())
            case events.StatusChanged():
                self.finished = event.status == "finished"

    @property
    def method(self) -> MethodInfo:
        return self.phases[-1].method

    @property
    def rival(self) -> Path | None:
        recorded = self.values.get(RIVAL)
        return self.journal.path.parent / Path(recorded.value).name if recorded else None

    def count(self, started: StepStarted, ended: StepEnded) -> None:
        tokens = 0 if ended.abandoned else ended.spend.tokens - ended.lost_tokens
        if started.category is Category.TASK:
            self.task_tokens += tokens
        else:
            self.tax_tokens[started.update] += tokens

    def remember(self, started: StepStarted, place: Place, ended: StepEnded) -> None:
        if ended.abandoned:
            self.abandoned_keys.add(started.key)
        else:
            step = FinishedStep(ended.step, place, started, ended.outcome)
            self.finished_steps[started.key] = step

    def of_other_releases(self) -> list[tuple[Place, Event]]:
        """The events that earlier releases wrote, with their places."""
        earlier = (entry for entry in self._outline if entry.seq <= self.release_since)
        return [(self._places[seq], event) for seq, _, event in earlier if seq in self._places]

    def errors_to_redo(self, *, told_later: bool) -> list[int]:
        """The positions of the tasks that ended in an error, and that nothing has read since.

        With `told_later`, a task's outcome is read by the next task of its chain.
        """
        tasks = self.started.tasks
        steps = ((task, self.finished_steps.get(scored_key(task.position))) for task in tasks)
        ended = [(task, step.outcome) for task, step in steps if step and step.outcome]
        reads = [(tasks[place.position - 1], place.position) for place in self._update_places.values()]
        reads += [(task, task.position - 1) for task, _ in ended if told_later]
        last_read = {task.chain: up_to for task, up_to in sorted(reads, key=lambda read: read[1])}
        errors = [task for task, outcome in ended if outcome.error]
        unread = [task.position for task in errors if task.position > last_read.get(task.chain, 0)]
        if errors and not unread:
            first, path = errors[0].position, shlex.quote(str(self.journal.path))
            raise InputError(
                f"Later steps have read the error of task {first}, so it cannot be run again in this run. "
                f"Start a new one from there: rsitax-tui fork {path} --after {first - 1}"
            )
        return unread

    def fork_place(self, after: int) -> Place:
        """The last place that a fork shares: task `after`, and the update that followed it, if one did."""
        if self.spec.until_decided or self.method.dealt_parts:
            raise InputError("This run is of use only beside the other of its pair, so it cannot be forked.")
        tasks = len(self.started.tasks)
        scored = next((n for n in range(tasks) if scored_key(n + 1) not in self.finished_steps), tasks)
        if after >= tasks:
            raise InputError(f"The run has {counted(tasks, 'task')}, so none would follow task {after}.")
        if after > scored:
            raise InputError(f"The run has finished only its first {counted(scored, 'task')}, not {after}.")
        update = Place.of_update(after)
        return update if update in self.updated_states else Place.of_task(after)

    def spec_at(self, place: Place) -> RunSpec:
        """The settings that held just after `place`, with the limits that the run has now."""
        spec = [phase.spec for phase in self.phases if phase.first_place <= place.next][-1]
        return spec.model_copy(update=self.spec.model_dump(include=set(events.LimitsChanged.model_fields)))
