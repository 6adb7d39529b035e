"""Matches a grid's cells with the run files in its folder, so that no cell is paid for twice."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.engine.grid import Grid, Point, Whole
from rsitax_tui.engine.jobs import Job, Resume, Start
from rsitax_tui.journal.layout import SUFFIX, compact_json
from rsitax_tui.journal.library import saved_runs
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ledger.run import Run
from rsitax_tui.streams.listing import find_listing

NEW = "new"

# These say where and how far a run goes, not what it measures.
_CIRCUMSTANCES = {"max_tokens", "max_usd", "parallel", "ray_address", "api_base"}
_MAX_NAME_CHARACTERS = 180


@dataclass(frozen=True)
class Cell:
    spec: RunSpec
    path: Path
    status: str
    """`new`, or the status of the run that is there."""


def place_cells(grid: Grid, folder: Path | None) -> list[Cell]:
    if folder and folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, but a sweep's --out is a folder.")
    runs = [open_run(path) for path in saved_runs(folder)] if folder else []
    by_identity = {compact_json(_identity(run.spec)): run for run in runs if not run.fork}
    by_name = {run.path.name.lower(): run for run in runs}
    listing_of = cache(find_listing)
    cells: dict[str, Cell] = {}
    taken: set[str] = set()
    for point in grid.points:
        listing = listing_of(point.spec.stream)
        spec = point.spec.model_copy(update={"stream": listing.source})
        identity = compact_json(_identity(spec))
        if run := by_identity.get(identity):
            cells[identity] = Cell(spec, run.path, run.status)
        elif identity not in cells:
            name = _name(point, listing.name, taken)
            if name in by_name:
                raise InputError(_clash(by_name[name], spec))
            taken.add(name)
            cells[identity] = Cell(spec, (folder or Path()) / name, NEW)
    return list(cells.values())


def sweep_job(cells: Sequence[Cell], whole: Whole, *, allow_changes: bool) -> Job:
    def order(cell: Cell) -> Start | Resume:
        if cell.status == NEW:
            return Start(spec=cell.spec, out=cell.path)
        return Resume(
            path=cell.path,
            allow_changes=allow_changes,
            parallel=whole.parallel,
            api_base=cell.spec.api_base,
            ray_address=whole.ray_address or "",
        )

    return Job(runs=tuple(map(order, cells)), **whole.model_dump(exclude={"ray_address"}))


def _identity(spec: RunSpec) -> dict[str, Any]:
    fields = spec.model_dump(mode="json", exclude=_CIRCUMSTANCES)
    return fields | {"parameters": sorted(spec.parameters.items())}


def _name(point: Point, stream: str, taken: set[str]) -> str:
    spec = point.spec
    words = [stream, spec.backbone, spec.method.rpartition(":")[2], f"seed{spec.seed}"]
    words += [f"{name}={value}" for name, value in point.coordinates.items()]
    name = stem = re.sub(r"[^a-z0-9_.=-]+", "-", "_".join(words).lower()).lstrip(".-")[:_MAX_NAME_CHARACTERS]
    number = 1
    while name + SUFFIX in taken:
        number += 1
        name = f"{stem}_{number}"
    return name + SUFFIX


def _clash(run: Run, spec: RunSpec) -> str:
    was, now = _identity(run.spec), _identity(spec)
    differences = [
        f"{name} was {was[name]}, and is now {now[name]}" for name in now if was[name] != now[name]
    ]
    return (
        f"{run.path} is not the run that this cell asks for ({'; '.join(differences) or 'it is a fork'}). "
        "Undo that, or choose another --out."
    )
