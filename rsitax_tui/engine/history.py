"""What an existing run file says about how to go on from it."""

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.engine.loop.lab import scored_key
from rsitax_tui.engine.loop.plan import phases_of, task_place, update_place
from rsitax_tui.journal.events import (
    LimitsChanged,
    RunForked,
    RunStarted,
    Spend,
    StatusChanged,
    StepEnded,
    StepStarted,
    UpdateEnded,
    UpdateStarted,
)
from rsitax_tui.journal.reader import Journal


class History:
    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        outline = journal.outline()
        assert isinstance(outline[0].event, RunStarted)
        self.started = outline[0].event
        self.phases = list(phases_of(outline))
        self.id = self.started.id
        self.method = self.phases[-1].method
        self.spec = self.phases[-1].spec
        self.finished = False
        self.own_spend = Spend()
        self._finished_steps: set[str] = set()
        self._updated_after: set[int] = set()
        keys: dict[int, str] = {}
        after: dict[int, int] = {}
        for seq, _, event in outline:
            match event:
                case StepStarted():
                    keys[seq] = event.key
                case StepEnded():
                    self.own_spend += event.spend
                    if not event.abandoned:
                        self._finished_steps.add(keys[event.step])
                case UpdateStarted():
                    after[event.update] = event.after
                case UpdateEnded():
                    self._updated_after.add(after[event.update])
                case RunForked():
                    self.id, self.own_spend = event.id, Spend()
                case LimitsChanged():
                    self.spec = self.spec.model_copy(update=event.model_dump())
                case StatusChanged():
                    self.finished = event.status == "finished"

    def fork_place(self, after: int) -> int:
        """The last place that a fork shares: task `after`, and the update that followed it, if one did."""
        tasks = len(self.started.tasks)
        scored = next((n for n in range(tasks) if scored_key(n + 1) not in self._finished_steps), tasks)
        if after >= tasks:
            raise InputError(f"The run has {counted(tasks, 'task')}, so none would follow task {after}.")
        if after > scored:
            raise InputError(f"The run has finished only its first {counted(scored, 'task')}, not {after}.")
        if after and self.started.tasks[after - 1].update_follows and after in self._updated_after:
            return update_place(after)
        return task_place(after)

    def spec_at(self, place: int) -> RunSpec:
        """The settings that held just after `place`, with the limits that the run has now."""
        spec = [phase.spec for phase in self.phases if phase.first_place <= place + 1][-1]
        return spec.model_copy(update=self.spec.model_dump(include=set(LimitsChanged.model_fields)))
