"""Estimating an update's cost before it is paid."""

from collections import deque
from collections.abc import Iterable
from math import ceil

from rsitax_tui.methods.interface import Attempt, Lab
from rsitax_tui.methods.toolkit.prompts import input_room

_ROLE_PROMPT_TOKENS = 1_500
# A role's reading is sent again with each later turn: it reads, acts and submits.
_ROLE_TURNS = 3


def rerun_tokens(attempts: Iterable[Attempt]) -> int:
    """Running a task again costs about what scoring it did."""
    return sum(attempt.tokens for attempt in attempts)


def role_tokens(lab: Lab, reading: Iterable[str] = ()) -> int:
    """The cost of a role with tools that reads these texts."""
    request = _ROLE_PROMPT_TOKENS + sum(map(lab.count_tokens, reading))
    return _ROLE_TURNS * min(request, input_room(lab))


class Calibration:
    """Raises an estimate by as much as the latest fell short: only a bill shows how long a model thinks."""

    def __init__(self) -> None:
        self._latest: tuple[int, int] | None = None
        self._spent: deque[tuple[int, int]] = deque(maxlen=3)
        """For each update that ran: its estimate, and its place in `Account.update_tokens`."""

    async def corrected(self, estimate: int, lab: Lab) -> int:
        bills = (await lab.account()).update_tokens
        self._latest = (estimate, len(bills))
        errors = [bills[place] / earlier for earlier, place in self._spent if earlier and place < len(bills)]
        return ceil(estimate * max([1, *errors]))

    def spend(self) -> None:
        """Call when the update that was last estimated goes ahead."""
        if self._latest:
            self._spent.append(self._latest)
            self._latest = None
