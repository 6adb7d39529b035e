"""Headless progress, read from the journals: a bar on a terminal, and a line per event everywhere."""

import asyncio
import contextlib
import sys
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from rsitax_tui.cli.messages import say
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.figures import counted, dollars, percent, short_count
from rsitax_tui.core.text import one_line
from rsitax_tui.journal import events
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.labels import run_labels
from rsitax_tui.ledger.loading import load_run
from rsitax_tui.ledger.run import Run

_POLL_S = 0.25


class _Narrator:
    def __init__(self, path: Path) -> None:
        self._journal = Journal(path)
        self.run = load_run(self._journal)

    def news(self) -> Iterator[str]:
        if self.run.active:
            # A run that could not begin removes its file.
            with contextlib.suppress(InputError):
                for entry in self._journal.entries(self.run.seq):
                    self.run.apply(entry)
                    if line := self._line(entry.event):
                        yield one_line(line)

    def _line(self, event: events.Event) -> str | None:
        run = self.run
        match event:
            case events.StepEnded(outcome=events.Outcome() as outcome) if run.steps[event.step].scored:
                task = run.task(run.steps[event.step].started.position or 0)
                verdict = _verdict(outcome)
                cost = f"{counted(outcome.turns, 'turn')}, {short_count(event.spend.tokens)} tokens"
                return f"[{run.done}/{len(run.tasks)}] {task.name}: {verdict} ({cost}{_mark([run])})"
            case events.UpdateEnded():
                cost = f"{short_count(run.update(event.update).spend.tokens)} tokens{_mark([run])}"
                result = event.skipped or ("state changed" if event.changed else "state kept")
                return f"update {event.update}: {result} ({cost}); tax {percent(run.tax_rate)}"
            case events.Waited():
                return f"{event.reason}, attempt {event.attempt}/{event.attempts} in {event.seconds:.0f} s"
            case events.Progressed() if event.text != events.GRADING:
                return event.text
            case events.Noticed(kind="warning"):
                return f"warning: {event.text}"
        return None


@contextlib.asynccontextmanager
async def show_progress(paths: Sequence[Path]) -> AsyncIterator[None]:
    narrators = list(map(_Narrator, paths))
    runs = [narrator.run for narrator in narrators]
    names = [
        label if run.path.stem == run.id else run.path.stem
        for run, label in zip(runs, run_labels(runs), strict=True)
    ]
    for warning in {notice.text: None for run in runs for notice in run.notices if notice.kind == "warning"}:
        say(f"warning: {warning}")
    with _bar(runs) as redraw:

        def catch_up() -> None:
            for narrator, name in zip(narrators, names, strict=True):
                for line in narrator.news():
                    say(f"{name}: {line}" if len(runs) > 1 else line)
            redraw()

        async def follow() -> None:
            while True:
                catch_up()
                await asyncio.sleep(_POLL_S * max(1, len(paths) / 10))

        following = asyncio.create_task(follow())
        try:
            yield
        finally:
            following.cancel()
            catch_up()


@contextlib.contextmanager
def _bar(runs: Sequence[Run]) -> Iterator[Callable[[], None]]:
    if not sys.stderr.isatty():
        yield lambda: None
        return
    columns = (BarColumn(20), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}"))
    progress = Progress(*columns, console=Console(stderr=True), auto_refresh=False, transient=True)
    bar = progress.add_task("", total=sum(len(run.tasks) for run in runs))

    def redraw() -> None:
        with contextlib.suppress(OSError):
            progress.update(
                bar, completed=sum(run.done for run in runs), description=_totals(runs), refresh=True
            )

    progress.start()
    try:
        yield redraw
    finally:
        with contextlib.suppress(OSError):
            progress.stop()


def _totals(runs: Sequence[Run]) -> str:
    figures = [f"{short_count(sum(run.spend.tokens for run in runs))} tokens"]
    if runs and all(run.usd is not None for run in runs):
        figures.append(dollars(sum(run.usd or 0 for run in runs)))
    if len(runs) == 1:
        figures.append(f"tax {percent(runs[0].tax_rate)}")
    return ", ".join(figures) + _mark(runs)


def _verdict(outcome: events.Outcome) -> str:
    if outcome.error:
        return f"{'not scored' if outcome.aborted else 'error'}: {outcome.error}"
    if outcome.solved:
        return "solved"
    return f"failed: {outcome.detail}" if outcome.ending == "crashed" else "failed"


def _mark(runs: Sequence[Run]) -> str:
    return ", simulated" if any(run.simulated for run in runs) else ""
