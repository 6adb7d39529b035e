"""Pausing, stepping and pacing runs, live or replayed. A single run is a race of one."""

import asyncio
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from math import ceil, floor
from pathlib import Path
from typing import Protocol

from rsitax_tui.engine.remote import Command, Steering, steer
from rsitax_tui.journal.events import CallEnded, Entry
from rsitax_tui.ledger.loading import Follower, consistent
from rsitax_tui.ledger.run import Run

_SLOWEST, _FASTEST_LIVE, _FASTEST_REPLAY = 0.25, 32, 256
_TURNS_PER_SECOND = 2
_RACE_S, _MOST_S_PER_TASK = 60, 4
_READ_AHEAD = 500
_LONG_JUMP = 2_000
"""Past this many events it is quicker to fold the outline again, which skips the details."""


class NoAnswer(Exception):
    """No worker answers for the runs that seemed to be live."""


class Player(Protocol):
    @property
    def offered(self) -> set[str]:
        """The commands that apply now, and `retry` or `replay` where they do."""

    async def send(self, command: Command, watched: Path | None = None) -> None:
        """A step lasts until a model has replied in the `watched` run, or else in every run."""

    async def change_speed(self, factor: float) -> None: ...


class LivePlayer:
    """Steers those of some runs that are live, through their workers. Its commands raise NoAnswer."""

    def __init__(self, runs: Callable[[], Sequence[Run]]) -> None:
        self._runs = runs
        self.steering: Steering | None = None
        """What the workers last said: whether all are paused, and the slowest one's speed."""

    @property
    def live(self) -> list[Run]:
        return [run for run in self._runs() if run.active]

    @property
    def offered(self) -> set[str]:
        if not (live := self.live):
            return {"replay"} if self._runs() else set()
        waiting = all(run.status == "paused" for run in live)
        if waiting and all(run.cause in ("backbone", "sandbox") for run in live):
            return {"retry", "play", "stop"}
        paused = waiting or (self.steering and self.steering.paused)
        commands = {"play" if paused else "pause", "step", "stop"}
        return commands | {"speed"} if any(run.simulated for run in live) else commands

    async def send(self, command: Command, watched: Path | None = None) -> None:
        await self._ask(self.live, command)

    async def change_speed(self, factor: float) -> None:
        """Only simulated runs have one. Past the fastest comes full speed, which is None."""
        simulated = [run for run in self.live if run.simulated]
        await self._ask(simulated, "look")
        speed = self.steering.speed if self.steering else None
        wanted = max((speed or 2 * _FASTEST_LIVE) * factor, _SLOWEST)
        await self._ask(simulated, "speed", wanted if wanted <= _FASTEST_LIVE else None)

    async def _ask(self, runs: Sequence[Run], command: Command, speed: float | None = None) -> None:
        replies = await asyncio.gather(*(steer(run.path, command, speed) for run in runs))
        answers = [answer for answer in replies if answer]
        slowest = min((answer.speed for answer in answers if answer.speed), default=None)
        self.steering = Steering(all(answer.paused for answer in answers), slowest) if answers else None
        if runs and not answers and command != "look":
            raise NoAnswer


class Replay:
    """Plays saved runs again. It only reads their files, and raises InputError if one is gone or damaged.

    Every run ends its Nth task at the same moment, so the lanes can be compared at any moment. Their own
    clocks would mislead, since they may have been made one after another on a busy machine.
    """

    def __init__(self, followers: Iterable[Follower], *, speed: float = 1) -> None:
        self._tapes = {follower.run.path: _Tape(follower) for follower in followers}
        self.speed, self.paused = speed, False
        self.tasks = max(tape.tasks for tape in self._tapes.values())
        self.progress = 0.0
        """In tasks."""
        self._turns_due = 1.0

    @property
    def is_race(self) -> bool:
        return len(self._tapes) > 1

    @property
    def runs(self) -> dict[Path, Run]:
        """Each as it stands at this moment of the replay."""
        return {path: tape.run for path, tape in self._tapes.items()}

    @property
    def moment(self) -> list[int]:
        """Differs whenever any of the runs does."""
        return [tape.seq for tape in self._tapes.values()]

    @property
    def ended(self) -> bool:
        return all(tape.seq >= tape.last for tape in self._tapes.values())

    @property
    def offered(self) -> set[str]:
        return {"play" if self.paused else "pause", "step", "speed"}

    async def send(self, command: Command, watched: Path | None = None) -> None:
        self.paused = command != "play"
        if command == "step":
            self.step(watched)

    async def change_speed(self, factor: float) -> None:
        self.speed = min(max(self.speed * factor, _SLOWEST), _FASTEST_REPLAY)

    def play(self, seconds: float) -> None:
        """Goes on by this much time, unless it is paused. A lone run goes slowly enough to be read."""
        if self.paused:
            return
        if self.is_race:
            tasks_per_s = max(self.tasks / _RACE_S, 1 / _MOST_S_PER_TASK)
            self.go_to(self.progress + seconds * self.speed * tasks_per_s)
            return
        (run,) = self.runs.values()
        self._turns_due += seconds * self.speed * _TURNS_PER_SECOND * max(len(run.running_steps), 1)
        while self._turns_due >= 1 and not self.ended:
            self._turns_due -= 1
            self.step()

    def step(self, watched: Path | None = None) -> None:
        going = {path: tape for path, tape in self._tapes.items() if tape.seq < tape.last}
        replies = {path: tape.progress_at(tape.next_reply()) for path, tape in going.items()}
        self.go_to(replies[watched] if watched in replies else max(replies.values(), default=self.tasks))

    def skip_task(self, direction: int) -> None:
        """Pauses at the end of the next task, or of the previous one."""
        self.paused = True
        self.go_to(floor(self.progress) + 1 if direction > 0 else ceil(self.progress) - 1)

    def go_to_event(self, path: Path, seq: int) -> None:
        self.go_to(self._tapes[path].progress_at(seq))

    def go_to(self, progress: float) -> None:
        self.progress = min(max(progress, 0), self.tasks)
        for tape in self._tapes.values():
            tape.go_to(tape.seq_at(self.progress))


class _Tape:
    """A saved run as it stood at the event with sequence number `seq`."""

    def __init__(self, follower: Follower) -> None:
        self._follower, self.last = follower, follower.run.seq
        self._task_ends = _task_ends(follower.run)
        self.tasks = len(self._task_ends) - 1
        self.seq = 1
        self._jump_to(1)

    def seq_at(self, progress: float) -> int:
        """`progress` is in tasks. The events between the ends of two tasks are spread evenly."""
        done, part = int(progress), progress % 1
        before, after = (self._task_ends[min(index, self.tasks)] for index in (done, done + 1))
        return before + round((after - before) * part)

    def progress_at(self, seq: int) -> float:
        ends = self._task_ends
        index = min(max(bisect_left(ends, seq), 1), self.tasks)
        return index - (ends[index] - seq) / max(ends[index] - ends[index - 1], 1)

    def go_to(self, seq: int) -> None:
        if seq == self.seq:
            return
        if not self.seq < seq < min(self.seq + _LONG_JUMP, self.last):
            self._jump_to(seq)
            return
        with consistent(self._follower.journal):
            while (self._ahead or self._read_on()) and self._ahead[0].seq <= seq:
                self.run.apply(entry := self._ahead.popleft())
                self.seq = entry.seq
        self.seq = seq

    def next_reply(self) -> int:
        """Where a model next replies, or else the end."""
        while True:
            if reply := next((entry for entry in self._ahead if isinstance(entry.event, CallEnded)), None):
                return reply.seq
            if not self._read_on():
                return self.last

    def _jump_to(self, seq: int) -> None:
        # Only the follower's own run knows that a killed run did not go on.
        self.run: Run = self._follower.run if seq >= self.last else self._follower.at(seq)
        self.seq = min(seq, self.last)
        self._ahead: deque[Entry] = deque()

    def _read_on(self) -> bool:
        entries = self._follower.journal.entries(
            self._ahead[-1].seq if self._ahead else self.seq, _READ_AHEAD
        )
        self._ahead += entries
        return bool(entries)


def _task_ends(run: Run) -> list[int]:
    """The run's first event, and where each task ended. The last task takes all that follows it."""
    ends = sorted(
        step.ended_seq for step in run.spend.steps if step.scored and step.outcome and step.ended_seq
    )
    return [1, *ends[:-1], run.seq]
