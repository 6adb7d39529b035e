"""Saved runs as plain rows, for a notebook. docs/reference.md lists the columns.

>>> results = load("sweep/")
>>> pandas.DataFrame(results.tasks).query("scored").groupby("label").solved.mean()
"""

import os
from collections.abc import Iterable
from typing import Any, NamedTuple

from rsitax_tui.core.errors import InputError
from rsitax_tui.journal.library import find_runs
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.reports.flat import flat_rows

__all__ = ["InputError", "Results", "load"]


class Results(NamedTuple):
    """Four lists of dicts. In the last three, `run` is the `id` of a row in `runs`."""

    runs: list[dict[str, Any]]
    tasks: list[dict[str, Any]]
    calls: list[dict[str, Any]]
    updates: list[dict[str, Any]]


def load(paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> Results:
    """Reads one or several run files, folders of them, or saved runs by id or name.

    A run that is still going gives what it has so far. Raises InputError for a missing or damaged file.
    """
    references = [paths] if isinstance(paths, str | os.PathLike) else paths
    runs = [open_run(path) for path in find_runs([os.fspath(each) for each in references])]
    return Results(*(flat_rows(runs, kind) for kind in Results._fields))
