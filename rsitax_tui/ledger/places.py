"""Picks a run's events by where they stand along the stream, and not by when they were written."""

from collections.abc import Iterable, Iterator

from rsitax_tui.journal import events
from rsitax_tui.journal.events import Entry
from rsitax_tui.ledger.run import Run


def up_to_place(run: Run, outline: Iterable[Entry], last: int) -> Iterator[Entry]:
    """`run` is the fold of the whole `outline`."""
    # `coming` is the place of an event that names none: the update under way, or the next briefing.
    reached = coming = 0
    for entry in outline:
        match event := entry.event:
            case events.StepStarted():
                step = run.steps[entry.seq]
                place = step.place
                coming = max(coming, place + 2 * step.scored)
            case events.StepEnded():
                place = run.steps[event.step].place
            case events.UpdateStarted():
                place = coming = 2 * event.after + 1
            case events.UpdateEnded():
                place = 2 * run.update(event.update).after + 1
                coming = place + 1
            case events.ChainEnded():
                place = reached
            case events.RunForked() if last < run.fork_places[event.id]:
                # The run is a fork wherever the playhead stands, but an edited state comes later.
                entry, place = entry._replace(event=event.model_copy(update={"state": None})), 0
            case events.RunForked() | events.LimitsChanged() | events.Noticed():
                place = 0
            case _:
                place = coming
        if isinstance(event, events.StepStarted | events.UpdateStarted):
            reached = max(reached, place)
        if place <= last:
            yield entry
