"""Playing saved runs again: one alone, or several as a race. A replay only reads their files.

Neither kind follows the recorded clock, which may span days or milliseconds.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable
from math import ceil, floor
from pathlib import Path

from rsitax_tui.journal.events import CallEnded, Entry
from rsitax_tui.ledger.loading import Follower, consistent
from rsitax_tui.ledger.run import Run

_SLOWEST, _FASTEST = 0.25, 256
_TURNS_PER_SECOND = 2
_RACE_S, _MOST_S_PER_TASK = 60, 4
_READ_AHEAD = 500
_LONG_JUMP = 2_000
"""Past this many events it is quicker to fold the outline again, which skips the details."""


class _Player:
    """A saved run as it stood at the event with sequence number `seq`."""

    def __init__(self, follower: Follower, seq: int = 1) -> None:
        self._follower, self.last = follower, follower.run.seq
        self.seq = seq
        self._jump_to(seq)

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


class Replay:
    """Its methods raise InputError if a file has been deleted or is damaged."""

    def __init__(self, players: Iterable[_Player], speed: float) -> None:
        self._players = {player.run.path: player for player in players}
        self.speed, self.paused = speed, False

    @property
    def runs(self) -> dict[Path, Run]:
        """Each as it stands at this moment of the replay."""
        return {path: player.run for path, player in self._players.items()}

    @property
    def moment(self) -> list[int]:
        """Differs whenever any of the runs does."""
        return [player.seq for player in self._players.values()]

    @property
    def ended(self) -> bool:
        return all(player.seq >= player.last for player in self._players.values())

    def change_speed(self, factor: float) -> None:
        self.speed = min(max(self.speed * factor, _SLOWEST), _FASTEST)

    def play(self, seconds: float) -> None:
        """Goes on by this much time at its speed, unless it is paused."""
        raise NotImplementedError

    def step(self, path: Path | None = None) -> None:
        """Goes on until a model has replied in the run at `path`, or else in every run."""
        raise NotImplementedError


class RunReplay(Replay):
    """One run from the event `seq` on, at a few turns a second."""

    def __init__(self, follower: Follower, seq: int, speed: float) -> None:
        self._player = _Player(follower, seq)
        super().__init__([self._player], speed)
        self._turns_due = 1.0

    def play(self, seconds: float) -> None:
        if self.paused:
            return
        side_by_side = max(len(self._player.run.running_steps), 1)
        self._turns_due += seconds * self.speed * _TURNS_PER_SECOND * side_by_side
        while self._turns_due >= 1 and not self.ended:
            self._turns_due -= 1
            self.step()

    def step(self, path: Path | None = None) -> None:
        self._player.go_to(self._player.next_reply())


class RaceReplay(Replay):
    """Every run ends its Nth task at the same moment, so the lanes can be compared at any moment.

    The runs may have been made one after another on a busy machine, so their own times would mislead.
    """

    def __init__(self, followers: Iterable[Follower]) -> None:
        followers = list(followers)
        super().__init__(map(_Player, followers), speed=1)
        self._task_ends = {follower.run.path: _task_ends(follower.run) for follower in followers}
        self.tasks = max(len(ends) - 1 for ends in self._task_ends.values())
        self.progress = 0.0
        """In tasks. The events between the ends of two tasks are spread evenly."""

    def play(self, seconds: float) -> None:
        if not self.paused:
            tasks_per_s = max(self.tasks / _RACE_S, 1 / _MOST_S_PER_TASK)
            self.go_to(self.progress + seconds * self.speed * tasks_per_s)

    def step(self, path: Path | None = None) -> None:
        going = {each: player for each, player in self._players.items() if player.seq < player.last}
        replies = {each: self._progress_at(each, player.next_reply()) for each, player in going.items()}
        self.go_to(replies[path] if path in replies else max(replies.values(), default=self.tasks))

    def skip_task(self, direction: int) -> None:
        """To the end of the next task, or of the previous one."""
        self.go_to(floor(self.progress) + 1 if direction > 0 else ceil(self.progress) - 1)

    def go_to(self, progress: float) -> None:
        self.progress = min(max(progress, 0), self.tasks)
        done, part = int(self.progress), self.progress % 1
        for path, ends in self._task_ends.items():
            before, after = (ends[min(index, len(ends) - 1)] for index in (done, done + 1))
            self._players[path].go_to(before + round((after - before) * part))

    def _progress_at(self, path: Path, seq: int) -> float:
        ends = self._task_ends[path]
        index = min(max(bisect_left(ends, seq), 1), len(ends) - 1)
        return index - (ends[index] - seq) / (ends[index] - ends[index - 1])


def _task_ends(run: Run) -> list[int]:
    """The run's first event, and where each task ended. The last task takes all that follows it."""
    ends = sorted(
        step.ended_seq for step in run.spend.steps if step.scored and step.outcome and step.ended_seq
    )
    return [1, *ends[:-1], run.seq]
