"""The runs that Compare shows: read as their files change, or replayed, and compared."""

from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.ledger.comparison import Comparison, Lane, compare
from rsitax_tui.ledger.paper import paper_settings
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.study import Study
from rsitax_tui.ledger.verdict import prepare_verdicts
from rsitax_tui.reports.verdicts import VerdictText, in_words
from rsitax_tui.ui.base import BaseApp
from rsitax_tui.ui.compare.comparisons import ComparedLane
from rsitax_tui.ui.compare.seeds import by_method
from rsitax_tui.ui.live_runs import RunWatcher
from rsitax_tui.ui.player import Replay


class MarkedRuns:
    def __init__(self, app: BaseApp) -> None:
        self._app, self._watcher = app, RunWatcher(prepare_verdicts)
        self._seen: dict[Path, Run | InputError] = {}
        self.comparisons: Sequence[Comparison] = ()
        """One for each setting. With fewer than two runs, they are the paper's."""
        self._compared: dict[Hashable, Comparison] = {}
        self._progress: object = None
        self._study = Study([])

    @property
    def runs(self) -> list[Run]:
        return [lane.run for comparison in self.comparisons for lane in comparison.lanes if lane.run]

    def chosen_among(self, runs: Sequence[Run]) -> Run | None:
        return next((run for run in runs if run.path == self._app.baseline), None)

    @property
    def problems(self) -> list[str]:
        return [str(problem) for problem in self._seen.values() if isinstance(problem, InputError)]

    @property
    def race(self) -> Replay | None:
        return None if self._app.shows_paper else self._app.race

    @property
    def _saved(self) -> dict[Path, Run]:
        return {path: run for path in self._app.marked if isinstance(run := self._seen.get(path), Run)}

    async def look(self, paths: Sequence[Path], say: Callable[[str], None]) -> bool:
        """Reads what is new in these files, and says whether anything was."""
        for path in self._seen.keys() - paths:
            self._watcher.forget(path)
            del self._seen[path]
        changed = False
        for count, path in enumerate(paths, start=1):
            if path not in self._seen:
                say(f"Reading run {count} of {len(paths)}")
            if found := await self._watcher.look(path):
                self._seen[path], changed = found, True
        return changed

    def start_replay(self) -> None:
        runs = self._saved
        if len(runs) > 1 and not any(run.active for run in runs.values()):
            self._app.race = Replay(self._watcher.follower(path) for path in runs)

    def compare(self) -> None:
        """Compares the runs as their files have them, or as they stand in the replay."""
        runs = list(self._saved.values())
        if race := self.race:
            if race.ended or race.runs.keys() != {run.path for run in runs if not run.active}:
                self._app.race = None
            else:
                runs = [race.runs[run.path] for run in runs]
        if len(runs) < 2:
            self.comparisons = paper_settings()
            return
        # In a large sweep, most settings have not changed.
        known, self._compared = self._compared, {}
        for group in _by_setting(runs):
            baseline = self.chosen_among(group)
            key = baseline, *((run, run.revision) for run in group)
            self._compared[key] = known.get(key) or compare(group, baseline)
        self.comparisons = list(self._compared.values())

    @property
    def study(self) -> Study:
        """Verdicts are slow, so it changes only when a task or a run ends."""
        baseline = self.chosen_among(self.runs)
        progress = baseline, [(run, run.done, run.status) for run in self.runs]
        if progress != self._progress:
            self._progress, self._study = progress, Study(self.runs, baseline)
        return self._study

    @property
    def by_method(self) -> list[list[ComparedLane]]:
        """Empty unless the runs are one race with several seeds."""
        return by_method(self.comparisons, self.study) if self.runs else []

    def verdict(self, lane: Lane, baseline: Lane) -> VerdictText | None:
        """None for the baseline's own lane and the paper's figures. In a sweep it is over all the seeds."""
        if lane is baseline or not (lane.run and baseline.run):
            return None
        verdict = self.study.verdict_on(lane.run, baseline.run)
        if verdict.seeds > 1:
            return in_words(self._study, [verdict])[0]
        return VerdictText(verdict, lane.label, baseline.label)


def _by_setting(runs: Sequence[Run]) -> Sequence[Sequence[Run]]:
    """Runs that are alone in their setting were marked to compare settings, so they stay together."""
    groups = Study(runs).groups
    return groups if sum(len(group) > 1 for group in groups) > 1 else [runs]
