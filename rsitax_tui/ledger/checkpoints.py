"""Copies of a run as it stood along the way, so that a rewind folds only the events since the nearest."""

from bisect import bisect_right, insort
from operator import attrgetter
from typing import Any

from rsitax_tui.ledger.parts import Artifact, Clock, Stage, Task, Update, Version
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.steps import Tally

_FEWEST_EVENTS_BETWEEN = 300
_MOST_CHECKPOINTS = 16
_PARTS = (Run, Task, Update, Artifact, Version, Stage, Clock)
"""With tallies and containers, these are all that `Run.apply` changes once no step is open."""
_CHANGING = frozenset((*_PARTS, Tally, list, dict, set))
_seq = attrgetter("seq")


class Checkpoints:
    def __init__(self) -> None:
        self._runs: list[Run] = []

    def nearest(self, seq: int) -> Run | None:
        """A run to go on from: the latest that stands at this event or before it."""
        index = bisect_right(self._runs, seq, key=_seq)
        return _copy(self._runs[index - 1]) if index else None

    def offer(self, run: Run, events: int) -> None:
        """`run` has taken in every event of the outline so far. There are `events` in the whole outline."""
        if not run.at_rest:
            return
        index = bisect_right(self._runs, run.seq, key=_seq)
        since = run.revision - (self._runs[index - 1].revision if index else 0)
        if since >= max(events // _MOST_CHECKPOINTS, _FEWEST_EVENTS_BETWEEN):
            insort(self._runs, _copy(run), key=_seq)


def _copy(run: Run) -> Run:
    """It shares the events and the ended steps, so it is far quicker than a deep copy."""
    twins: dict[int, Any] = {}
    unfilled: list[tuple[object, object]] = []

    def twin(value: Any) -> Any:
        kind = type(value)
        if kind is Tally:
            return value.copy()
        if kind in _PARTS:
            if id(value) not in twins:
                twins[id(value)] = object.__new__(kind)
                unfilled.append((value, twins[id(value)]))
            return twins[id(value)]
        if kind is list:
            return [twin(item) for item in value]
        if kind is dict:
            # The steps are many, and none of them needs a twin.
            return value.copy() if value is run.steps else {key: twin(item) for key, item in value.items()}
        return value.copy() if kind is set else value

    copy: Run = twin(run)
    while unfilled:
        original, part = unfilled.pop()
        for name, value in vars(original).items():
            setattr(part, name, twin(value) if type(value) in _CHANGING else value)
    return copy
