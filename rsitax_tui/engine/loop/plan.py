"""The order of a run: its tasks, where updates fall, and which settings hold where."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rsitax_tui.core.spec import RunSpec
from rsitax_tui.journal.events import Entry, MethodInfo, RunForked, RunStarted, StateRef, UpdateStarted
from rsitax_tui.streams.protocol import Stream, Task


def task_place(position: int) -> int:
    return 2 * position


def update_place(after: int) -> int:
    return 2 * after + 1


@dataclass(frozen=True)
class TaskSlot:
    position: int
    chain: str
    task: Task
    remaining: int
    """Later tasks in its chain."""
    update_follows: bool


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


@dataclass(frozen=True)
class Phase:
    """A run has one phase, and each fork in its ancestry adds another."""

    first_place: int
    spec: RunSpec
    method: MethodInfo
    state: StateRef | None = None


def phases_of(outline: Sequence[Entry]) -> Iterator[Phase]:
    updated_after = set()
    for _, _, event in outline:
        if isinstance(event, RunStarted):
            yield Phase(0, event.spec, event.method)
        elif isinstance(event, UpdateStarted):
            updated_after.add(event.after)
        elif isinstance(event, RunForked):
            first_place = update_place(event.after) + (event.after in updated_after)
            yield Phase(first_place, event.spec, event.method, event.state)
