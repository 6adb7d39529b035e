"""Keeps the two runs of `--until-decided` side by side, and tells them when there is a choice."""

from collections.abc import Mapping
from pathlib import Path

from rsitax_tui.engine.control import ChangeSignal, Halt
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.loading import Follower
from rsitax_tui.ledger.pairing import race_so_far


class Referee:
    """It reads both files with the ledger's own rule, so a resume and a report find the same choice."""

    def __init__(self, paths: tuple[Path, Path], ended: Mapping[Path, Halt]) -> None:
        """`ended` has the run that nobody hosts, if there is one."""
        self._followers = {path: Follower(Journal(path)) for path in paths}
        self.ended = dict(ended)
        self._changes = ChangeSignal()
        self._so_far = race_so_far(*(follower.run for follower in self._followers.values()))

    @property
    def decided(self) -> bool:
        return self._so_far.decided

    async def admits(self, path: Path, position: int, ahead: int) -> bool:
        """Waits until the task is at most `ahead` past those that both runs have ended.

        False if it is not needed, or if the other run has ended and so will not catch up.
        """
        if self._followers[path].run.task(position).outcome:
            return True  # It comes from the file, unless the user asked to have it run again.

        def is_due() -> bool:
            # The rival may have run with more at a time, and be further ahead.
            rival_has_it = any(each.run.task(position).outcome for each in self._followers.values())
            return rival_has_it or position <= self._so_far.tasks + ahead

        await self._changes.until(lambda: is_due() or self.decided or bool(self.ended))
        return is_due() and not self.decided

    def task_ended(self, path: Path) -> None:
        if self._followers[path].poll():
            self._so_far = race_so_far(*(follower.run for follower in self._followers.values()))
            self._changes.announce()

    def run_ended(self, path: Path, halt: Halt) -> None:
        self.ended[path] = halt
        self._changes.announce()
