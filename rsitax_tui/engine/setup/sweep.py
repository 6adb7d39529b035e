"""Reads a sweep file, and matches its cells with the runs in its folder, so that none is paid for twice."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from rsitax_tui.agent.outside.names import source_of
from rsitax_tui.core.errors import InputError, suggestion
from rsitax_tui.core.folders import exists_for_a_chain, typed_path
from rsitax_tui.core.options import OPTIONS, DollarCap, Parallel, TokenCap
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.core.text import as_typed, plain_key
from rsitax_tui.core.userfiles import read_toml, validated
from rsitax_tui.engine.jobs import Job, Resume, Start
from rsitax_tui.journal.layout import SUFFIX, compact_json
from rsitax_tui.journal.library import saved_runs
from rsitax_tui.journal.upgrade import current_parameters, is_retired
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ledger.run import Run
from rsitax_tui.methods.registry import BUILT_IN, find_method, gets_state, parse_parameters
from rsitax_tui.streams.listing import find_listing

MAX_CELLS = 1000
NEW = "new"
_MAX_NAME_CHARACTERS = 180

_AXES = ("stream", "backbone", "method", "seed")
_PLURALS = {f"{name}s": name for name in (*_AXES, "shuffle", "window", "chain", "agent")}


class SweepLimits(BaseModel):
    """What holds for all the cells together."""

    model_config = ConfigDict(frozen=True)

    max_tokens: TokenCap | None = None
    max_usd: DollarCap | None = None
    parallel: Parallel = RunSpec().parallel
    ray_address: str | None = None


class _Override(BaseModel):
    """Parameters for only the cells of one stream, one backbone or both."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    stream: str | None = None
    backbone: str | None = None
    parameters: dict[str, bool | int | float | str]


class _Overrides(BaseModel):
    override: list[_Override]


@dataclass(frozen=True)
class GridPoint:
    spec: RunSpec
    coordinates: Mapping[str, object]
    """The values, beyond the four usual axes, that tell it from its neighbours."""


@dataclass(frozen=True)
class Grid:
    points: Sequence[GridPoint]
    whole: SweepLimits


def read_grid(path: Path, overrides: SweepLimits) -> Grid:
    options = _with_plain_keys(read_toml(path), path)
    shared = {name: options.pop(name) for name in SweepLimits.model_fields if name in options}
    whole = validated(SweepLimits, shared | overrides.model_dump(exclude_unset=True), path)
    tables = options.pop("parameters", {})
    special = validated(_Overrides, {"override": options.pop("override", [])}, path).override
    for name in [name for name in options if OPTIONS[name].repeatable]:
        # Its list is one value, and no axis of the grid.
        options[name] = [options[name] if isinstance(options[name], list) else [options[name]]]
    axes = {name: _listed(values, name, path) for name, values in options.items()}
    if missing := [f"{name}s" for name in _AXES[:3] if name not in axes]:
        raise InputError(f"{path}: '{missing[0]}' is missing. List at least one.")
    methods = _methods(axes.pop("method"), path)
    parameters = _parameter_axes(tables, methods, path)
    count = _size(axes) * sum(map(_size, parameters.values()))
    if count > MAX_CELLS:
        raise InputError(f"{path} has {count:,} cells, and the limit is {MAX_CELLS:,}. Split it.")
    fixed = {"parallel": whole.parallel, "ray_address": whole.ray_address}
    points = list(_points(axes, parameters, fixed, path))
    for override in special:
        points = _overridden(points, override, path)
    return Grid(points, whole)


def _overridden(points: Sequence[GridPoint], override: _Override, path: Path) -> list[GridPoint]:
    def changed(point: GridPoint) -> GridPoint:
        spec = point.spec
        if plain_key(spec.backbone) != plain_key(override.backbone or spec.backbone):
            return point
        if override.stream and plain_key(spec.stream) != plain_key(_beside(path, override.stream) or ""):
            return point
        cls = find_method(spec.method).cls
        given = {name: value for name, value in values.items() if name in cls.parameters_type.model_fields}
        parse_parameters(cls, spec.parameters | given, relief=spec.relief)
        applied.update(name for name in values if name in given or is_retired(spec.method, name))
        return replace(point, spec=spec.model_copy(update={"parameters": spec.parameters | given}))

    values = {plain_key(name): as_typed(value) for name, value in override.parameters.items()}
    applied: set[str] = set()
    points = list(map(changed, points))
    if unused := values.keys() - applied:
        raise InputError(
            f"{path}: an [[override]] sets '{min(unused)}', but no cell with its stream and backbone has a "
            "method with that parameter."
        )
    return points


def _points(
    axes: Mapping[str, list[Any]],
    parameters: Mapping[str, Mapping[str, list[Any]]],
    fixed: Mapping[str, object],
    path: Path,
) -> Iterator[GridPoint]:
    for options in _combinations(axes):
        for method, method_axes in parameters.items():
            for chosen in _combinations(method_axes):
                given = {name: as_typed(value) for name, value in chosen.items()}
                spec = validated(RunSpec, {**options, **fixed, "method": method, "parameters": given}, path)
                parse_parameters(find_method(method).cls, given, relief=spec.relief)
                files = {name: _beside(path, getattr(spec, name)) for name in ("stream", "state")}
                files["agent"] = _agent_beside(path, spec.agent)
                varied = {name: options[name] for name in axes if len(axes[name]) > 1 and name not in _AXES}
                varied |= {name: given[name] for name in given if len(method_axes[name]) > 1}
                if not gets_state(method, list(parameters)):
                    files |= {"state": None, "without": None}
                    varied = {
                        name: value for name, value in varied.items() if name not in ("state", "without")
                    }
                yield GridPoint(spec.model_copy(update=files), varied)


def _with_plain_keys(table: Mapping[str, Any], path: Path) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for key, value in table.items():
        name = {**_PLURALS, "set": "parameters", "overrides": "override"}.get(plain_key(key), plain_key(key))
        if name not in (*RunSpec.model_fields, "override"):
            raise InputError(
                f"{path}: unknown key '{key}'. {suggestion(key, [*_PLURALS, *RunSpec.model_fields])}"
            )
        if name in options:
            raise InputError(f"{path}: '{key}' is given twice, in different spellings.")
        options[name] = value
    return options


def _methods(names: Sequence[object], path: Path) -> list[str]:
    def beside_the_file(name: str) -> str:
        file, colon, class_name = name.rpartition(":")
        return f"{_beside(path, file)}:{class_name}" if colon else name

    return list(dict.fromkeys(find_method(beside_the_file(str(name))).name for name in names))


def _parameter_axes(tables: object, methods: Sequence[str], path: Path) -> dict[str, dict[str, list[Any]]]:
    """A parameter outside a method's own table goes to every method that has it."""
    if not isinstance(tables, dict):
        raise InputError(f"{path}: 'parameters' must be a table, such as [parameters.srn].")
    axes: dict[str, dict[str, list[Any]]] = {method: {} for method in methods}
    fields = {method: find_method(method).cls.parameters_type.model_fields for method in methods}
    for key, value in sorted(tables.items(), key=lambda item: isinstance(item[1], dict)):
        if isinstance(value, dict):
            (method,) = _methods([key], path)
            if method not in axes:
                raise InputError(f"{path}: [parameters.{key}] is for a method that 'methods' does not list.")
            own = current_parameters(method, value)
            axes[method] |= {plain_key(name): _listed(values, name, path) for name, values in own.items()}
        elif takers := [method for method in methods if plain_key(key) in fields[method]]:
            for method in takers:
                axes[method][plain_key(key)] = _listed(value, key, path)
        elif not any(is_retired(method, key) for method in methods):
            known = sorted({name for names in fields.values() for name in names})
            raise InputError(f"{path}: no listed method has the parameter '{key}'. {suggestion(key, known)}")
    return axes


def _listed(value: object, name: str, path: Path) -> list[Any]:
    if value == []:
        raise InputError(f"{path}: the list for '{name}' is empty.")
    return value if isinstance(value, list) else [value]


def _size(axes: Mapping[str, list[Any]]) -> int:
    return math.prod(map(len, axes.values()))


def _combinations(axes: Mapping[str, list[Any]]) -> Iterator[dict[str, Any]]:
    # Seeds vary slowest, so that a budget which runs out leaves whole repeats.
    names = sorted(axes, key=lambda name: (name != "seed", name != "stream", name))
    return (dict(zip(names, values, strict=True)) for values in product(*map(axes.__getitem__, names)))


def _agent_beside(sweep_file: Path, typed: str) -> str:
    is_file = typed.strip().lower().endswith(".toml")
    return source_of(str(sweep_file.parent / typed_path(typed.strip())) if is_file else typed)


def _beside(sweep_file: Path, name: str | None) -> str | None:
    path = sweep_file.parent / typed_path(name or "")
    return str(path.resolve()) if name and exists_for_a_chain(path) else name


@dataclass(frozen=True)
class Cell:
    spec: RunSpec
    path: Path
    status: str
    """`new`, or the status of the run that is there."""


def place_cells(grid: Grid, folder: Path | None, *, allow_changes: bool = False) -> list[Cell]:
    if folder and folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, but a sweep's --out is a folder.")
    runs = [open_run(path) for path in saved_runs(folder)] if folder else []
    by_identity = {compact_json(_identity(run.spec)): run for run in runs if not run.fork}
    by_name = {run.path.name.lower(): run for run in runs}
    listing_of, method_of = cache(find_listing), cache(find_method)
    cells: dict[str, Cell] = {}
    taken: set[str] = set()
    for point in grid.points:
        listing = listing_of(point.spec.stream)
        spec = point.spec.model_copy(update={"stream": listing.source})
        identity = compact_json(_identity(spec))
        if run := by_identity.get(identity):
            edited = spec.method not in BUILT_IN and not method_of(spec.method).digest.startswith(
                run.method.digest
            )
            if edited and not allow_changes:
                raise InputError(
                    f"The method {spec.method} has been edited since it ran in {run.path}. Choose another "
                    "--out to measure the new code, or pass --allow-changes to keep the old results."
                )
            cells[identity] = Cell(spec, run.path, run.status)
        elif identity not in cells:
            name = _name(point, listing.name, taken)
            if name in by_name:
                raise InputError(_clash(by_name[name], spec))
            taken.add(name)
            cells[identity] = Cell(spec, (folder or Path()) / name, NEW)
    return list(cells.values())


def sweep_job(
    cells: Sequence[Cell], whole: SweepLimits, folder: Path | None, *, allow_changes: bool, trust: bool
) -> Job:
    """The job that starts the new cells and resumes the others. Only a dry run may have no `folder`."""

    def order(cell: Cell) -> Start | Resume:
        if cell.status == NEW:
            return Start(spec=cell.spec, out=cell.path if folder else None)
        return Resume(
            path=cell.path,
            allow_changes=allow_changes,
            trust=trust,
            parallel=whole.parallel,
            api_base=cell.spec.api_base,
            ray_address=whole.ray_address or "",
        )

    limits = whole.model_dump(exclude={"ray_address"})
    return Job(runs=tuple(map(order, cells)), folder=folder and folder.resolve(), **limits)


def _identity(spec: RunSpec) -> dict[str, Any]:
    fields = spec.model_dump(
        mode="json", include={name for name, option in OPTIONS.items() if option.role != "operational"}
    )
    return fields | {"parameters": sorted(current_parameters(spec.method, spec.parameters).items())}


def _name(point: GridPoint, stream: str, taken: set[str]) -> str:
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
