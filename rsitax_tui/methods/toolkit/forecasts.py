"""Estimating an update's cost before it is paid."""

from math import ceil

from rsitax_tui.methods.interface import Account, Window

# Terminal output is denser than prose.
_CHARACTERS_PER_TOKEN = 3.5
_UPDATES_REMEMBERED = 3


def tokens_in(text: str) -> int:
    return ceil(len(text) / _CHARACTERS_PER_TOKEN)


def validation_tokens(window: Window) -> int:
    """Running the support tasks again costs about what scoring them did."""
    return sum(attempt.tokens for attempt in window.support)


class Calibration:
    """Scales an estimate by how far off the latest ones were, since only the bill shows how long a model thinks."""

    def __init__(self) -> None:
        self._latest: tuple[int, int] | None = None
        self._spent: list[tuple[int, int]] = []
        """For each update that ran: its estimate, and its place in `Account.update_tokens`."""

    def correct(self, estimate: int, account: Account) -> int:
        bills = account.update_tokens
        self._latest = (estimate, len(bills))
        errors = [bills[place] / earlier for earlier, place in self._spent if earlier and place < len(bills)]
        return ceil(estimate * max(errors, default=1))

    def spend(self) -> None:
        """Call when the update that was last estimated goes ahead."""
        if self._latest:
            self._spent = [*self._spent, self._latest][-_UPDATES_REMEMBERED:]
            self._latest = None
