"""Reads a sweep file into the specs of its cells."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from rsitax_tui.core.errors import InputError, suggestion
from rsitax_tui.core.folders import typed_path
from rsitax_tui.core.spec import MAX_PARALLEL, Dollars, RunSpec, TokenCount
from rsitax_tui.core.text import plain_key
from rsitax_tui.core.userfiles import read_toml, validated
from rsitax_tui.methods.registry import find_method, gets_state, parse_parameters

MAX_CELLS = 1000

_AXES = ("stream", "backbone", "method", "seed")
_PLURALS = {f"{name}s": name for name in (*_AXES, "shuffle", "window", "chain")}


class Whole(BaseModel):
    """What holds for all the cells together."""

    model_config = ConfigDict(frozen=True)

    max_tokens: TokenCount | None = None
    max_usd: Dollars | None = None
    parallel: int = Field(default=RunSpec().parallel, gt=0, le=MAX_PARALLEL)
    ray_address: str | None = None


@dataclass(frozen=True)
class Point:
    spec: RunSpec
    coordinates: Mapping[str, object]
    """The values, beyond the four usual axes, that tell it from its neighbours."""


@dataclass(frozen=True)
class Grid:
    points: Sequence[Point]
    whole: Whole


def read_grid(path: Path, overrides: Whole) -> Grid:
    options = _with_plain_keys(read_toml(path), path)
    shared = {name: options.pop(name) for name in Whole.model_fields if name in options}
    whole = validated(Whole, shared | overrides.model_dump(exclude_unset=True), path)
    tables = options.pop("parameters", {})
    if "allow_env" in options:
        options["allow_env"] = [_listed(options["allow_env"], "allow_env", path)]
    axes = {name: _listed(values, name, path) for name, values in options.items()}
    if missing := [f"{name}s" for name in _AXES[:3] if name not in axes]:
        raise InputError(f"{path}: '{missing[0]}' is missing. List at least one.")
    methods = _methods(axes.pop("method"), path)
    parameters = _parameter_axes(tables, methods, path)
    count = _size(axes) * sum(map(_size, parameters.values()))
    if count > MAX_CELLS:
        raise InputError(f"{path} has {count:,} cells, and the limit is {MAX_CELLS:,}. Split it.")
    fixed = {"parallel": whole.parallel, "ray_address": whole.ray_address}
    return Grid(list(_points(axes, parameters, fixed, path)), whole)


def _points(
    axes: Mapping[str, list[Any]],
    parameters: Mapping[str, Mapping[str, list[Any]]],
    fixed: Mapping[str, object],
    path: Path,
) -> Iterator[Point]:
    for options in _combinations(axes):
        for method, method_axes in parameters.items():
            for chosen in _combinations(method_axes):
                given = {name: _as_typed(value) for name, value in chosen.items()}
                spec = validated(RunSpec, {**options, **fixed, "method": method, "parameters": given}, path)
                parse_parameters(find_method(method).cls, given, relief=spec.relief)
                files = {name: _beside(path, getattr(spec, name)) for name in ("stream", "state")}
                varied = {name: options[name] for name in axes if len(axes[name]) > 1 and name not in _AXES}
                varied |= {name: given[name] for name in given if len(method_axes[name]) > 1}
                if not gets_state(method, list(parameters)):
                    files["state"] = None
                    varied.pop("state", None)
                yield Point(spec.model_copy(update=files), varied)


def _with_plain_keys(table: Mapping[str, Any], path: Path) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for key, value in table.items():
        name = {**_PLURALS, "set": "parameters"}.get(plain_key(key), plain_key(key))
        if name not in RunSpec.model_fields:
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
            axes[method] |= {plain_key(name): _listed(values, name, path) for name, values in value.items()}
        elif takers := [method for method in methods if plain_key(key) in fields[method]]:
            for method in takers:
                axes[method][plain_key(key)] = _listed(value, key, path)
        else:
            known = sorted({name for names in fields.values() for name in names})
            raise InputError(f"{path}: no listed method has the parameter '{key}'. {suggestion(key, known)}")
    return axes


def _listed(value: object, name: str, path: Path) -> list[Any]:
    if value == [] and name != "allow_env":
        raise InputError(f"{path}: the list for '{name}' is empty.")
    return value if isinstance(value, list) else [value]


def _size(axes: Mapping[str, list[Any]]) -> int:
    return math.prod(map(len, axes.values()))


def _combinations(axes: Mapping[str, list[Any]]) -> Iterator[dict[str, Any]]:
    # Seeds vary slowest, so that a budget which runs out leaves whole repeats.
    names = sorted(axes, key=lambda name: (name != "seed", name != "stream", name))
    return (dict(zip(names, values, strict=True)) for values in product(*map(axes.__getitem__, names)))


def _as_typed(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _beside(sweep_file: Path, name: str | None) -> str | None:
    path = sweep_file.parent / typed_path(name or "")
    return str(path.resolve()) if name and path.exists() else name
