"""Finding a method by name or path, and reading its parameters."""

import hashlib
import importlib
import inspect
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from rsitax_tui.core.errors import InputError, suggestion
from rsitax_tui.core.method_names import BUILT_IN as BUILT_IN
from rsitax_tui.core.text import as_typed, bare_name
from rsitax_tui.core.userfiles import validated
from rsitax_tui.methods.interface import Method, Parameters
from rsitax_tui.methods.own import imported_sources, load_own_method

_LONG_NAMES = {"simplereflectionwithnotes": "srn", "kira": "static"}


@dataclass(frozen=True)
class FoundMethod:
    name: str
    """Finds the method again, from any working directory."""
    cls: type[Method[Any]]
    digest: str


@dataclass(frozen=True)
class ParameterSummary:
    name: str
    default: str
    """As it is typed after `--set name=`."""
    description: str
    choices: tuple[str, ...]
    """Empty for a number or free text."""
    relief: bool


@dataclass(frozen=True)
class MethodSummary:
    name: str
    label: str
    summary: str
    learns: str
    experimental: bool
    edits_harness: bool
    parameters: tuple[ParameterSummary, ...]


def find_method(name: str) -> FoundMethod:
    name = name.strip()
    if re.search(r"\.py(:|$)|/", name, re.IGNORECASE):
        found_as, cls, source = load_own_method(name)
        imported = imported_sources(Path(found_as.rpartition(":")[0]))
        # Release 0.1.0 recorded only the first part.
        return FoundMethod(found_as, cls, _digest([source]) + (_digest(imported) if imported else ""))
    if (known := built_in_name(name)) is None:
        hint = suggestion(name, BUILT_IN)
        raise InputError(f"Unknown method '{name}'. {hint} For your own, write path/to/file.py:Class.")
    cls = _built_in(known)
    module = Path(inspect.getfile(cls))
    files = sorted(module.parent.glob("*.*")) if module.stem == "method" else [module]
    sources = [file for file in files if file.suffix in (".py", ".md")]
    return FoundMethod(known, cls, _digest([file.read_text(encoding="utf-8") for file in sources]))


def built_in_name(name: str) -> str | None:
    """The usual spelling of `name`, if it is a built-in method."""
    return ({bare_name(known): known for known in BUILT_IN} | _LONG_NAMES).get(bare_name(name))


def needs_own_files(method: str) -> bool:
    """Whether the method of this name declares it. Only a built-in one can, so no user's code is run."""
    name = built_in_name(method)
    return name is not None and _built_in(name).needs_own_files


def gets_state(method: str, race: Sequence[str]) -> bool:
    """Whether the race's one `--state` is meant for this method.

    It is for a method that needs a person's own files, and the others then learn from nothing. Otherwise
    it is for all but `static`. Alone, `static` gets it too, so that the mistake is reported.
    """
    if any(map(needs_own_files, race)):
        return needs_own_files(method)
    return built_in_name(method) != "static" or set(map(built_in_name, race)) == {"static"}


def parse_parameters(cls: type[Method[Any]], given: Mapping[str, object], *, relief: bool) -> Parameters:
    """What `--set` gives wins over `--relief`, so that one relief can be left off."""
    fields = {bare_name(name): name for name in cls.parameters_type.model_fields}
    source = f"Parameters of {cls.label or cls.__name__}"
    values: dict[str, object] = {}
    for key, value in given.items():
        name = key if key in cls.parameters_type.model_fields else fields.get(bare_name(key), key)
        if name in values:
            raise InputError(f"{source}: '{name}' is given twice.")
        values[name] = _as_meant(value, cls.parameters_type.model_fields.get(name))
    return validated(
        cls.parameters_type, dict.fromkeys(_reliefs(cls) if relief else (), True) | values, source
    )


def describe_method(name: str, cls: type[Method[Any]]) -> MethodSummary:
    parameters = tuple(
        ParameterSummary(
            name=key,
            default="" if field.is_required() else as_typed(field.get_default(call_default_factory=True)),
            description=field.description or "",
            choices=_choices(field),
            relief=key in _reliefs(cls),
        )
        for key, field in cls.parameters_type.model_fields.items()
    )
    label = cls.label or cls.__name__
    return MethodSummary(
        name, label, cls.summary, cls.learns, cls.experimental, cls.edits_harness, parameters
    )


def _built_in(name: str) -> type[Method[Any]]:
    module, _, class_name = BUILT_IN[name].partition(":")
    cls: type[Method[Any]] = getattr(importlib.import_module(f"{__package__}.{module}"), class_name)
    return cls


def _reliefs(cls: type[Method[Any]]) -> list[str]:
    fields = cls.parameters_type.model_fields
    return [rule.name for rule in cls.rules if rule.kind == "relief" and rule.name in fields]


def _choices(field: FieldInfo) -> tuple[str, ...]:
    if field.annotation is bool:
        return ("false", "true")
    return tuple(map(as_typed, get_args(field.annotation))) if get_origin(field.annotation) is Literal else ()


def _as_meant(value: object, field: FieldInfo | None) -> object:
    if not isinstance(value, str) or field is None:
        return value
    options = get_args(field.annotation)
    if type(None) in options and bare_name(value) in ("", "none"):
        return None
    if get_origin(field.annotation) is Literal:
        return next((option for option in options if bare_name(str(option)) == bare_name(value)), value)
    return value.strip()


def _digest(sources: list[str]) -> str:
    return hashlib.sha256("\0".join(sources).encode()).hexdigest()[:16]
