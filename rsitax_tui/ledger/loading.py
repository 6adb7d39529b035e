"""From a run file to a Run: saved, live, or as it stood at some point."""

import contextlib
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.place import START, Place
from rsitax_tui.journal import events
from rsitax_tui.journal.events import Detail, Entry, StepEnded, StepStarted
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.checkpoints import Checkpoints
from rsitax_tui.ledger.run import Run

_LATEST_TIME = 2**35
_seq = attrgetter("seq")


def open_run(path: Path) -> Run:
    return load_run(Journal(path))


def load_run(journal: Journal, until: int | None = None) -> Run:
    """The run as it is now, or as it stood just after the event with sequence number `until`."""
    return Follower(journal).run if until is None else _fold(journal, _until(journal.outline(), until), until)


class Follower:
    """Keeps `run` up to date with a file that another process may be writing."""

    def __init__(self, journal: Journal, *, rewinds: bool = False) -> None:
        """With `rewinds`, it prepares for them now. Otherwise the first one takes as long as this."""
        self.journal = journal
        live = journal.live
        last = journal.last_seq()
        self._outline = [entry for entry in journal.outline() if entry.seq <= last]
        self._checkpoints = Checkpoints()
        self._places: list[Place] = []
        self._reached = START
        self.run = self._fold(self._outline, [], last) if rewinds else _fold(journal, self._outline, last)
        if rewinds:
            self._places_so_far()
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
        outline = _until(self._outline, seq)
        if seq < self.run.rewritten_seq:
            return _fold(self.journal, outline, seq)
        return self._fold(outline, [], seq)

    def through(self, place: int) -> Run:
        """As if the stream had been run in order up to `place`, whichever task really ended first."""
        places = self._places_so_far()
        cut = next((index for index, each in enumerate(places) if each > place), len(places))
        later = []
        for entry, each in zip(self._outline[cut:], places[cut:], strict=True):
            if each <= place:
                later.append(entry)
            elif type(entry.event) is events.RunForked:
                # The run is a fork wherever the playhead stands, but an edited state comes later.
                later.append(entry._replace(event=entry.event.model_copy(update={"state": None})))
        return self._fold(self._outline[: max(cut, 1)], later, self.run.seq)

    def _fold(self, start: Sequence[Entry], later: Sequence[Entry], until: int) -> Run:
        """`start` is the outline's beginning with nothing left out, so that checkpoints hold within it."""
        unbroken = start[-1].seq

        def passed(run: Run) -> None:
            if run.seq <= unbroken:
                self._checkpoints.offer(run, len(self._outline))

        return _fold(self.journal, [*start, *later], until, self._checkpoints.nearest(unbroken), passed)

    def _places_so_far(self) -> list[Place]:
        """For each event of the outline, the first place of the playhead at which it counts."""
        new = self._outline[len(self._places) :]
        stored = self.journal.places(after=new[0].seq - 1) if new else {}
        for entry in new:
            place = stored.get(entry.seq, self._reached)
            match event := entry.event:
                case StepStarted() | events.UpdateStarted():
                    self._reached = max(self._reached, place)
                case events.ChainEnded():
                    place = self._reached
                case events.StatusChanged():
                    place = self._reached.next
                case events.RunForked():
                    place = self.run.fork_places[event.id]
                case events.RunRenamed() | events.LimitsChanged() | events.Noticed():
                    place = START
            self._places.append(place)
        return self._places


def _until(outline: Sequence[Entry], seq: int) -> Sequence[Entry]:
    return outline[: max(bisect_right(outline, seq, key=_seq), 1)]


def _fold(
    journal: Journal,
    outline: Sequence[Entry],
    until: int,
    run: Run | None = None,
    passed: Callable[[Run], None] | None = None,
) -> Run:
    """Goes on from `run`, if one is given. `passed` is called after each event."""
    first, entries = outline[0], list(outline[bisect_right(outline, run.seq, key=_seq) if run else 1 :])
    # Any other step's end carries its subtotal.
    unfinished = {seq for seq, _, event in entries if type(event) is StepStarted}
    unfinished -= {e.step for _, _, e in entries if type(e) is StepEnded and not e.abandoned}
    entries += [detail for step in unfinished for detail in journal.details(step, until=until)]
    with consistent(journal):
        run = run or Run(journal.path, first)
        dated = all(0 <= entry.at < _LATEST_TIME for entry in (first, *entries))
        if not (dated and run.tasks and "agent" in run.started.models):
            raise LookupError
        for entry in sorted(entries, key=_seq):
            run.apply(entry)
            if passed:
                passed(run)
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
