"""What the loop, the lab and the rollouts of one run share: the order of its tasks, and its parts."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from rsitax_tui.agent.host import check_harness, seed_source
from rsitax_tui.agent.outside.installed import InstalledAgent
from rsitax_tui.core.errors import Outage
from rsitax_tui.core.place import Place
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.engine.control import RunControl
from rsitax_tui.engine.gateway.calls import Gateway
from rsitax_tui.engine.loop.early_stop import EarlyStop
from rsitax_tui.engine.loop.sandbox_pool import SandboxPool
from rsitax_tui.engine.recorder import StepRecorder, digest_of
from rsitax_tui.engine.release import is_our_harness
from rsitax_tui.journal.events import Noticed
from rsitax_tui.methods.interface import TaskView
from rsitax_tui.sandboxes.jail import UNJAILED, Jail, open_jail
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


@dataclass
class RunContext:
    spec: RunSpec
    recorder: StepRecorder
    control: RunControl
    gateway: Gateway
    pool: SandboxPool
    slots: Sequence[asyncio.Semaphore]
    """A rollout holds one of each: its run's, and any that the whole job shares."""
    seed_harness: str
    native_tools: bool
    agent: InstalledAgent | None = None
    """None for our own, which `seed_harness` is then the source of."""
    method_was_answered: bool = False
    task_has_filled_disk: bool = False
    _jail: Jail | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.early_stop = EarlyStop(self.recorder.history, self.control)

    def seed_for(self, key: str) -> int:
        return int(digest_of([self.spec.seed, key]), 16)

    async def jail_for(self, source: str) -> Jail:
        if is_our_harness(source):
            return UNJAILED
        if self._jail is None:
            self._jail = await open_jail(required=not self.only_simulated_edits)
        return self._jail

    async def check_that_harnesses_start(self, failed: str) -> None:
        """Raises Outage if not even our own agent starts where the harness `failed` did."""
        if problem := await check_harness(seed_source(), await self.jail_for(failed)):
            raise Outage(f"no agent's process can start. {problem}")

    @property
    def only_simulated_edits(self) -> bool:
        models = self.recorder.started.models.values()
        return all(model.simulated for model in models) and self.spec.state is None

    def refused_tools(self, place: Place) -> None:
        self.native_tools = False
        self.recorder.notice(Noticed(kind="departure", text=TEXT_PROTOCOL), place)


TEXT_PROTOCOL = "The agent's model has no function calling, so it writes commands as fenced text."
