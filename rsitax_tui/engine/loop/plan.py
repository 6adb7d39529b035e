"""The order of a run: its tasks, and where updates fall."""

from dataclasses import dataclass

from rsitax_tui.methods.interface import TaskView
from rsitax_tui.streams.protocol import Stream, Task


@dataclass(frozen=True)
class TaskSlot:
    position: int
    chain: str
    task: Task
    remaining: int
    """Later tasks in its chain."""
    update_follows: bool

    @property
    def view(self) -> TaskView:
        return TaskView(self.position, self.task.name, self.task.instruction)


def plan_chains(stream: Stream, schedule: str, window: int) -> list[list[TaskSlot]]:
    chains, position = [], 0
    for chain in stream.chains:
        slots = []
        for number, task in enumerate(chain.tasks, start=1):
            remaining = len(chain.tasks) - number
            ends_window = schedule == "window" and number % window == 0 and remaining > 0
            slots.append(
                TaskSlot(position + number, chain.name, task, remaining, ends_window or schedule == "task")
            )
        chains.append(slots)
        position += len(slots)
    return chains
