"""The saved runs that a run's tax can be set against."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.spec import KIRA
from rsitax_tui.journal.events import RunStarted
from rsitax_tui.journal.library import saved_runs
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.loading import load_run
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.verdict import prepare_verdicts

_MOST_BASELINES = 20


def runs_alike(run: Run, also: list[Path]) -> list[Run]:
    """Other runs of its stream, backbone and agent: among `also`, beside its file, or in the library.

    Only the likeliest are read whole: those that learn nothing, on the same seed, come first.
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
            pair[1].id != run.started.id,
            pair[1].method.learns != "nothing",
            pair[1].spec.seed != run.spec.seed,
        )
    )
    runs = []
    for journal, _ in found[:_MOST_BASELINES]:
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
