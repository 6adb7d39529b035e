"""From a run file to a Run: saved, live, or as it stood at some point."""

import contextlib
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from operator import attrgetter
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.place import START
from rsitax_tui.journal import events
from rsitax_tui.journal.events import Detail, Entry, StepEnded, StepStarted
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.run import Run

_LATEST_TIME = 2**35
_seq = attrgetter("seq")


def open_run(path: Path) -> Run:
    return load_run(Journal(path))


def load_run(journal: Journal, until: int | None = None) -> Run:
    """The run as it is now, or as it stood just after the event with sequence number `until`."""
    return Follower(journal).run if until is None else _fold(journal, journal.outline(), until)


class Follower:
    """Keeps `run` up to date with a file that another process may be writing."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        live = journal.live
        last = journal.last_seq()
        self._outline = [entry for entry in journal.outline() if entry.seq <= last]
        self.run = _fold(journal, self._outline, last)
        if not live:
            self.run.lose_writer(journal.last_words)

    def poll(self) -> bool:
        """Takes in what is new, and says whether anything was. An idle poll is one look-up by key."""
        revision, live = self.run.revision, self.journal.live
        entries = self.journal.entries(self.run.seq)
        self._outline += [entry for entry in entries if not isinstance(entry.event, Detail)]
        with consistent(self.journal):
            for entry in entries:
                self.run.apply(entry)
        if not live and self.run.active:
            self.run.lose_writer(self.journal.last_words)
        return self.run.revision != revision

    def at(self, seq: int) -> Run:
        """As `load_run` with `until`, without reading the outline again."""
        return _fold(self.journal, self._outline, seq)

    def through(self, place: int) -> Run:
        """As if the stream had been run in order up to `place`, whichever task really ended first."""
        return _fold(self.journal, list(self._up_to(place)), self.run.seq)

    def _up_to(self, last: int) -> Iterator[Entry]:
        places, reached = self.journal.places(), START
        for entry in self._outline:
            place = places.get(entry.seq, reached)
            match event := entry.event:
                case StepStarted() | events.UpdateStarted():
                    reached = max(reached, place)
                case events.ChainEnded():
                    place = reached
                case events.StatusChanged():
                    place = reached.next
                case events.RunForked() if last < self.run.fork_places[event.id]:
                    # The run is a fork wherever the playhead stands, but an edited state comes later.
                    entry, place = entry._replace(event=event.model_copy(update={"state": None})), START
                case events.RunForked() | events.RunRenamed() | events.LimitsChanged() | events.Noticed():
                    place = START
            if place <= last:
                yield entry


def _fold(journal: Journal, outline: Sequence[Entry], until: int) -> Run:
    first, *entries = outline[: max(bisect_right(outline, until, key=_seq), 1)]
    # Any other step's end carries its subtotal.
    unfinished = {seq for seq, _, event in entries if isinstance(event, StepStarted)}
    unfinished -= {e.step for _, _, e in entries if isinstance(e, StepEnded) and not e.abandoned}
    entries += [detail for step in unfinished for detail in journal.details(step, until=until)]
    with consistent(journal):
        run = Run(journal.path, first)
        dated = all(0 <= entry.at < _LATEST_TIME for entry in (first, *entries))
        if not (dated and run.tasks and "agent" in run.started.models):
            raise LookupError
        for entry in sorted(entries, key=_seq):
            run.apply(entry)
    return run


@contextlib.contextmanager
def consistent(journal: Journal) -> Iterator[None]:
    """Around `Run.apply`, it reports events that do not fit together as a damaged file."""
    try:
        yield
    except LookupError:
        raise InputError(
            f"{journal.path} is damaged (its events do not fit together). It was left unchanged."
        ) from None
