"""The agent's own memory, kept from task to task. The agent does the learning, inside its rollouts."""

from rsitax_tui.core.figures import counted
from rsitax_tui.methods import (
    Artifact,
    Briefing,
    Category,
    Lab,
    Method,
    Parameters,
    Stage,
    State,
    TaskView,
    Window,
)

MEMORY_WRITE = Stage("memory_write", Category.WRITE)


class AgentMemory(Method[Parameters]):
    """Its state is the agent's memory folder, as the last task left it."""

    label = "Agent memory"
    summary = "Keeps the agent's own memory folder from task to task. Needs an --agent that has one."
    learns = "memory"
    stages = (MEMORY_WRITE,)
    schedule = "task"
    needs_agent_memory = True

    def __init__(self, parameters: Parameters) -> None:
        super().__init__(parameters)
        self._sources: dict[str, Artifact] = {}
        """For each file, the change that wrote it last."""

    async def brief(self, task: TaskView, state: State, lab: Lab) -> Briefing:
        return Briefing(artifacts=tuple(dict.fromkeys(self._sources.values())), memory=state)

    async def update(self, window: Window, state: State, lab: Lab) -> State:
        attempt = window.attempts[-1]
        left = attempt._read_memory()
        if left is None or not (left.calls or left.state.digest != state.digest):
            lab.decide(None, "none", "The agent wrote nothing to its memory.")
            return state
        change = lab.artifact(f"memory {attempt.task.position}")
        lab.reassign(Artifact(left.charged_to, ""), change)
        changed = sorted(path for path in {*state, *left.state} if state.get(path) != left.state.get(path))
        if not changed:
            lab.decide(change, "rejected", "The agent tried to write, but its memory stayed as it was.")
            return state
        sources = self._sources | dict.fromkeys(changed, change)
        self._sources = {path: source for path, source in sources.items() if path in left.state}
        lab.propose(change, left.state, f"The agent changed {counted(len(changed), 'file')}.")
        lab.decide(change, "deployed", _how_written(left.calls, left.mixed_calls))
        return left.state

    async def forecast(self, window: Window, state: State, lab: Lab) -> int:
        """The agent has paid already, so `--max-tax` has nothing to skip."""
        return 0

    @classmethod
    def tasks_an_update_costs(cls, parameters: Parameters, window: int) -> tuple[float, float]:
        # The agent writes its memory in a few turns of its own.
        return 0, 0.3


def _how_written(calls: int, mixed: int) -> str:
    if not calls:
        return "No call was seen to write it, so its cost is counted as work."
    written = f"Written in {counted(calls, 'call')}."
    if not mixed:
        return written
    return f"{written} Its tax is an estimate, since {mixed:,} of them also worked on the task."
