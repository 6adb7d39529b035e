"""The saved runs that a run's tax can be set against."""

import asyncio
import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import is_recording
from rsitax_tui.core.spec import KIRA
from rsitax_tui.journal.events import RunStarted
from rsitax_tui.journal.library import saved_runs
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.labels import run_labels
from rsitax_tui.ledger.loading import load_run
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.study import Study
from rsitax_tui.ledger.verdict import prepare_verdicts
from rsitax_tui.reports.verdicts import VerdictText, in_words
from rsitax_tui.ui.base import BaseApp
from rsitax_tui.ui.run.playback import Playback

_MOST_BASELINES = 20
_REFRESH_S = 5


class Baselines:
    """Those of one run, which its tabs share."""

    def __init__(self, playback: Playback) -> None:
        self._playback = playback
        self.alike: list[Run] | None = None
        """None until they have been looked for."""
        self.chosen: Run | None = None
        self._wanted: Path | None = None
        """The app's baseline, as of the last search."""
        self._is_users = False
        self._marked: set[Path] = set()
        self._sought_at = 0.0
        self._search: asyncio.Task[None] | None = None
        self._verdict: tuple[object, VerdictText | None] = None, None

    def is_stale(self, app: BaseApp) -> bool:
        """In a race the baseline goes on too, and the user may have chosen another in Compare."""
        unknown = self.alike is None or bool(self.chosen and self.chosen.active)
        is_due = unknown and time.monotonic() - self._sought_at > _REFRESH_S
        return self._search is None and (is_due or app.baseline != self._wanted)

    def choose(self, app: BaseApp, baseline: Run) -> None:
        self.chosen, self._is_users = baseline, True
        app.baseline = self._wanted = baseline.path

    async def find(self, app: BaseApp, run: Run) -> None:
        """Reads them in a thread. That cannot be cancelled, so a caller joins the search under way."""
        self._marked = {path.resolve() for path in app.marked}
        self._search = self._search or asyncio.create_task(self._read(app, run))
        await asyncio.shield(self._search)

    async def _read(self, app: BaseApp, run: Run) -> None:
        try:
            alike = await asyncio.to_thread(_runs_alike, run, [*app.marked, *app.opened], self._marked)
        finally:
            self._search, self._sought_at = None, time.monotonic()
        kept = next((other for other in alike if self.chosen and other.path == self.chosen.path), None)
        if not kept or app.baseline != self._wanted:
            race = [each for each in alike if _in_one_race(run, each.path, each.started, self._marked)]
            kept = _users_baseline(run, race, app.baseline)
            self._is_users = kept is not None
        self.alike, self.chosen, self._wanted = alike, kept or _natural_baseline(run, alike), app.baseline

    @property
    def current(self) -> Run | None:
        """The chosen one, at the moment that is on screen."""
        return self.chosen and self._as_replayed(self.chosen)

    def _as_replayed(self, run: Run) -> Run:
        replay = self._playback.replay
        return replay.runs.get(run.path, run) if replay else run

    def verdict(self, run: Run) -> VerdictText | None:
        """As Compare and the report on its race give it."""
        baseline, replay = self.current, self._playback.replay
        key = run, run.revision, baseline, self.alike, replay and replay.moment
        if key != self._verdict[0]:
            self._verdict = key, self._judged(run, baseline) if baseline else None
        return self._verdict[1]

    def _judged(self, run: Run, baseline: Run) -> VerdictText:
        race = [each for each in self.alike or () if _in_one_race(run, each.path, each.started, self._marked)]
        playback = self._playback
        with_its_race = playback.whole if playback.replay and playback.replay.is_race else playback.latest
        if run is not with_its_race:
            # This run alone was turned back, so the other seeds would speak of tasks that it has not reached.
            race = [each for each in race if each.spec.seed == run.spec.seed]
        runs = list(dict.fromkeys([run, baseline, *map(self._as_replayed, race)]))
        study = Study(runs, baseline if self._is_users else None)
        verdict = study.verdict_on(run, baseline)
        if verdict.seeds > 1:
            return in_words(study, [verdict])[0]
        return VerdictText(verdict, *run_labels([run, baseline]))


def _users_baseline(run: Run, race: list[Run], wanted: Path | None) -> Run | None:
    """The run of the chosen method that has this run's seed. A choice made in another race does not count."""
    chosen = next((other for other in race if other.path == wanted), None)
    other = chosen and Study([*race, run], chosen).baseline_of(run)
    return None if other is run else other


def _natural_baseline(run: Run, alike: list[Run]) -> Run | None:
    """A fork's parent or a run that learns nothing. Any other is for the user to choose."""
    other = Study([*alike, run]).baseline_of(run)
    is_parent = run.fork and other.id == run.fork.parent
    return other if other is not run and (is_parent or other.is_plain) else None


def _in_one_race(run: Run, path: Path, other: RunStarted, marked: set[Path]) -> bool:
    """The runs that Compare shows it among; or else those that share its name, or are shipped with it."""
    if run.path in marked and len(marked) > 1:
        return path in marked
    name = run.started.spec.name
    return bool(name and name == other.spec.name) or (is_recording(run.path) and is_recording(path))


def _runs_alike(run: Run, also: list[Path], marked: set[Path]) -> list[Run]:
    """Other runs of its stream, backbone and agent: among `also`, beside its file, or in the library.

    Study chooses among them. Where there are too many to read, its own family, the runs that learn
    nothing and those of its seed come first. All of its race is read, since its verdict allows for that.
    """
    paths = dict.fromkeys(path.resolve() for path in [*also, *saved_runs(run.path.parent), *saved_runs()])
    found = [
        (journal, started)
        for journal, started in _starts([path for path in paths if path != run.path])
        if (started.stream, started.models["agent"].name) == (run.stream, run.backbone)
        and (started.agent.name if started.agent else KIRA) == run.agent
    ]
    found.sort(
        key=lambda pair: (
            not (run.fork and pair[1].id == run.started.id),
            pair[1].method.learns != "nothing",
            pair[1].spec.seed != run.spec.seed,
            pair[1].method.own_files,
        )
    )
    runs = []
    for number, (journal, started) in enumerate(found):
        if number < _MOST_BASELINES or _in_one_race(run, journal.path, started, marked):
            with contextlib.suppress(InputError):
                runs.append(load_run(journal))
    if runs:
        prepare_verdicts(runs[0])
    return runs


def _starts(paths: list[Path]) -> Iterator[tuple[Journal, RunStarted]]:
    for path in paths:
        # The library says what is wrong with a file. Here it is only no baseline.
        with contextlib.suppress(InputError):
            journal = Journal(path)
            if isinstance(started := journal.entries(limit=1)[0].event, RunStarted):
                yield journal, started
