"""Re-running the support tasks, and knowing when the rest of them cannot change a decision.

Decisions always read results through `look`, in a fixed order. As published, every run has been
made beforehand; under a relief, `look` makes only those it needs. So both take the same decision,
and the runs that were made but never looked at are exactly what the relief saves.

A run that was not scored is neither a pass nor a failure, so a comparison leaves its task out on both sides.
"""

import asyncio
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from rsitax_tui.core.state import State
from rsitax_tui.methods.interface import Artifact, Attempt, Lab, Rule, Stage, TaskView

STOP_EARLY = Rule("stop_early", "relief", "Stop a validation once its result is decided")
PROPOSAL_FREE_SEARCH = Rule("proposal_free_search", "diagnostic", "Proposal-free search")
NOTHING_SCORED = "No re-run could be scored, so there is nothing to compare a change with."


@dataclass(frozen=True)
class StateVersion:
    """A state, with the artifact that its cost is charged to."""

    artifact: Artifact
    state: State

    @property
    def name(self) -> str:
        return self.artifact.name


def carried(deployed: StateVersion | None, state: State) -> tuple[Artifact, ...]:
    """What a briefing under `state` carries: nothing when it is a candidate's, or before any update."""
    return (deployed.artifact,) if deployed and deployed.state.digest == state.digest else ()


def receipts_of(attempts: Iterable[Attempt]) -> list[str]:
    return [attempt.receipt for attempt in attempts]


def only_scored(attempts: Iterable[Attempt]) -> list[Attempt]:
    return [attempt for attempt in attempts if attempt.scored]


def scored_pairs(first: Sequence[Attempt], second: Sequence[Attempt]) -> list[tuple[Attempt, Attempt]]:
    """Of runs of the same tasks in the same order, the pairs in which both were scored."""
    return [(one, other) for one, other in zip(first, second, strict=False) if one.scored and other.scored]


@dataclass(eq=False)
class Validation:
    lab: Lab
    stage: Stage
    version: StateVersion
    tasks: Sequence[TaskView]
    attempts: list[Attempt] = field(default_factory=list)
    """The runs made so far, in the order of `tasks`."""
    looked: int = 0
    replaced: list[Attempt] = field(default_factory=list)

    async def run_all(self) -> None:
        await self._run_until(len(self.tasks))

    async def look(self, more: int) -> None:
        self.looked += more
        await self._run_until(self.looked)

    async def again(self, places: Sequence[int]) -> list[Attempt]:
        """Replaces the runs at these places with new ones."""
        attempts = await self._rerun([self.tasks[place] for place in places])
        for place, attempt in zip(places, attempts, strict=True):
            self.replaced.append(self.attempts[place])
            self.attempts[place] = attempt
        return attempts

    @property
    def seen(self) -> list[Attempt]:
        return self.attempts[: self.looked]

    @property
    def unseen(self) -> int:
        return len(self.tasks) - self.looked

    @property
    def least(self) -> int:
        """Passes that are certain from the runs looked at."""
        return sum(attempt.solved for attempt in self.seen)

    @property
    def passes(self) -> int:
        return sum(attempt.solved for attempt in self.attempts)

    @property
    def most_passes(self) -> int:
        """Were every run that was not made to pass."""
        return self.passes + len(self.tasks) - len(self.attempts)

    @property
    def score(self) -> float | None:
        """None if it stopped early, or if no run was scored."""
        return self.passes / self.size if self.size and len(self.attempts) == len(self.tasks) else None

    @property
    def size(self) -> int:
        """Its runs, without those that were made and not scored."""
        return len(self.tasks) - sum(not attempt.scored for attempt in self.attempts)

    @property
    def is_void(self) -> bool:
        """Every run has been looked at, and none was scored."""
        return not self.unseen and not self.size

    def beside(self, other: "Validation") -> "Validation":
        """A copy for reading, without the tasks on which either has seen a run that was not scored."""
        left_out = self._unscored() | other._unscored()
        places = [place for place, trial in enumerate(self._trials()) if trial not in left_out]
        return replace(
            self,
            tasks=[self.tasks[place] for place in places],
            attempts=[self.attempts[place] for place in places if place < len(self.attempts)],
            looked=sum(place < self.looked for place in places),
        )

    def __str__(self) -> str:
        """`3/4`, or `1–3/4` when two runs were not made."""
        passes = self.passes if self.passes == self.most_passes else f"{self.passes}–{self.most_passes}"
        return f"{passes}/{self.size}"

    def flag_unseen(self, rule: Rule) -> None:
        if unneeded := self.attempts[self.looked :]:
            self.lab.flag(rule, receipts_of(unneeded))

    def _trials(self) -> list[tuple[int, int]]:
        """What names each run in another validation too, whatever its order: the task, and its count."""
        counts, trials = Counter[int](), []
        for task in self.tasks:
            counts[task.position] += 1
            trials.append((task.position, counts[task.position]))
        return trials

    def _unscored(self) -> set[tuple[int, int]]:
        return {trial for trial, run in zip(self._trials(), self.seen, strict=False) if not run.scored}

    async def _run_until(self, count: int) -> None:
        if tasks := self.tasks[len(self.attempts) : count]:
            self.attempts += await self._rerun(tasks)

    async def _rerun(self, tasks: Sequence[TaskView]) -> list[Attempt]:
        return await self.lab.rerun(self.stage, self.version.artifact, self.version.state, tasks)


async def leads(first: Validation, second: Validation, *, by: int) -> bool:
    """Whether `first` has at least `by` passes more than `second`. One that is void loses."""
    while True:
        if first.is_void:
            return False
        if second.is_void and only_scored(first.seen):
            return True
        ours, theirs = first.beside(second), second.beside(first)
        # Each run is a point for `first` or against it, so neither verdict can come sooner than this.
        to_win = by - (ours.least - theirs.least - theirs.unseen)
        to_lose = ours.unseen + theirs.unseen - to_win + 1
        if to_win <= 0 or to_lose <= 0:
            return to_win <= 0
        of_first = of_second = 0
        for _ in range(min(to_win, to_lose)):
            if first.unseen - of_first >= second.unseen - of_second:
                of_first += 1
            else:
                of_second += 1
        async with asyncio.TaskGroup() as group:
            group.create_task(first.look(of_first))
            group.create_task(second.look(of_second))
