"""One run as the screen sees it: live, rewound to the playhead, or replayed."""

import time
from functools import lru_cache
from pathlib import Path

from rsitax_tui.core.place import START, Place
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.loading import Follower
from rsitax_tui.ledger.parts import Task, Update
from rsitax_tui.ledger.run import Run
from rsitax_tui.ui.player import LivePlayer, Replay
from rsitax_tui.ui.widgets.strip import has_begun

_REWINDS_KEPT = 2


class Playback:
    def __init__(self, path: Path) -> None:
        self.journal = Journal(path)
        self.playhead: Place | None = None
        """The place of a task or an update. None is now."""
        self.replay: Replay | None = None
        self.live = LivePlayer(lambda: [self.latest])
        self._replay_speed = 2.0
        self._follower = Follower(self.journal, rewinds=True)
        self._through = lru_cache(_REWINDS_KEPT)(self._follower.through)

    @property
    def latest(self) -> Run:
        """As the file has it now."""
        return self._follower.run

    @property
    def whole(self) -> Run:
        """All that the playhead can reach."""
        return self.replay.runs[self.journal.path] if self.replay else self.latest

    @property
    def run(self) -> Run:
        """As it stood at the playhead."""
        place, whole = self.playhead, self.whole
        if place is None or any(step.place <= place for step in whole.running_steps):
            return whole
        if not any(item.place > place and has_begun(item) for item in reversed(whole.timeline)):
            return whole
        return self._through(place)

    @property
    def at_playhead(self) -> Task | Update | None:
        return next((item for item in self.whole.timeline if item.place == self.playhead), None)

    @property
    def now(self) -> float:
        return time.time() if self.latest.active and not self.replay else self.whole.at

    def advance(self, seconds: float) -> bool:
        """Takes in what is new in the file and in the replay, and says whether anything was."""
        progress = self.latest.done, self.latest.status
        changed = self._follower.poll()
        if progress != (self.latest.done, self.latest.status):
            self._through.cache_clear()
        if replay := self.replay:
            moment, self._replay_speed = replay.moment, replay.speed
            replay.play(seconds)
            changed |= replay.moment != moment or replay.ended
            if replay.ended:
                self.replay = None
        return changed

    def move_to(self, place: Place | None) -> None:
        """That ends the run's own replay, and pauses a race's."""
        self.playhead = place
        if self.replay and self.replay.is_race:
            self.replay.paused = True
        else:
            self.replay = None

    def join_race(self, race: Replay | None) -> None:
        """Shows the run as it stands in that replay, if it is one of its lanes."""
        if race and self.journal.path in race.runs:
            self.replay = race
            self.move_to(None)
        elif self.replay and self.replay.is_race:
            self.replay = None

    def neighbour(self, kind: type[Task | Update], step: int) -> Place | None:
        """The place of the next or previous task or update. Past the last one is now."""
        places = [item.place for item in self.whole.timeline if isinstance(item, kind) and has_begun(item)]
        if self.playhead is None:
            return places[-1] if places and step < 0 else None
        if step > 0:
            return next((place for place in places if place > self.playhead), None)
        return next((place for place in reversed(places) if place < self.playhead), self.playhead)

    def start_replay(self) -> None:
        """From the playhead, or else from the start."""
        place = self.playhead or START
        first = next((step.id for step in self.latest.spend.steps if step.place >= place), 1)
        replay = Replay([self._follower], speed=self._replay_speed)
        replay.go_to_event(self.journal.path, first)
        self.playhead, self.replay = None, replay
