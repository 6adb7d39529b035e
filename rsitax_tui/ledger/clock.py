"""How long a run has worked, without its pauses or the time that it lay dead."""

from rsitax_tui.journal.events import (
    CallEnded,
    Entry,
    LimitsChanged,
    Noticed,
    RunForked,
    StatusChanged,
    StepEnded,
)


class Clock:
    def __init__(self, at: float) -> None:
        self._earlier_s = 0.0
        self._since: float | None = at
        self._alive_at = at

    def take(self, entry: Entry) -> None:
        event = entry.event
        if _shows_life(entry):
            self._alive_at = max(self._alive_at, entry.at)
        if isinstance(event, StatusChanged):
            self._earlier_s = self.seconds()
            self._since = entry.at if event.status == "running" else None
            self._alive_at = entry.at

    def seconds(self, now: float | None = None) -> float:
        if self._since is None:
            return self._earlier_s
        return self._earlier_s + max(self._alive_at, now or 0) - self._since


def _shows_life(entry: Entry) -> bool:
    """False for what a new process may write, days later, as it picks up a dead run."""
    event = entry.event
    if isinstance(event, StepEnded):
        return not event.abandoned
    if isinstance(event, CallEnded):
        return event.finish_reason != "lost"
    if isinstance(event, StatusChanged):
        return event.status not in ("running", "interrupted")
    return not isinstance(event, LimitsChanged | Noticed | RunForked)
