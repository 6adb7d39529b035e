"""Structured answers: the schema that a model is shown, and a lenient reading of what it sends."""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Annotated, Any, Literal, Self, TypeAlias, TypeVar, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

_OBJECT_START = re.compile(r'\{\s*"')
_MOST_FALSE_STARTS = 100

Text: TypeAlias = Annotated[str, Field(pattern=r"\S")]
"""Not blank."""


class Refused(Exception):
    """What a model asked for cannot be done. The message goes back to it."""


class JsonForm(BaseModel):
    """Its docstring and field descriptions are read by the model."""

    model_config = ConfigDict(frozen=True, defer_build=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _as_meant(cls, given: object) -> object:
        """Models send null for what they leave out, a list as JSON text, and one item for a list."""
        if not isinstance(given, dict):
            return given
        values = {name: given[name] for name in cls.model_fields if given.get(name) is not None}
        for name, value in values.items():
            kind = get_origin(cls.model_fields[name].annotation)
            if kind is list:
                values[name] = _as_list(value)
            elif kind is Literal and isinstance(value, str):
                values[name] = value.strip().lower()
        return values

    @classmethod
    def read(cls, given: object) -> Self:
        try:
            form = cls.model_validate(given)
            # JSON can spell half a character, which could be neither stored nor sent.
            json.dumps(form.model_dump(), ensure_ascii=False).encode()
            return form
        except UnicodeEncodeError:
            raise Refused("the arguments hold a broken Unicode escape.") from None
        except ValidationError as error:
            problems = [f"{'.'.join(map(str, item['loc']))}: {_cause(item)}" for item in error.errors()[:8]]
            raise Refused("; ".join(problems)) from None

    @classmethod
    def found_in(cls, text: str) -> Self | None:
        """The last JSON object in `text` that fills this form."""
        for given in reversed(list(json_objects(text))):
            with contextlib.suppress(Refused):
                return cls.read(given)
        return None


FormT = TypeVar("FormT", bound=JsonForm)


@cache
def schema_of(form: type[JsonForm]) -> Mapping[str, Any]:
    """Without references, which several providers do not follow."""
    schema = form.model_json_schema()
    return _inlined(schema, schema.get("$defs", {}))


def json_objects(text: str) -> Iterator[dict[str, Any]]:
    """Each outermost JSON object in `text`, whatever prose or fences stand around it."""
    decoder = json.JSONDecoder(strict=False)
    position = false_starts = 0
    while false_starts < _MOST_FALSE_STARTS and (start := _OBJECT_START.search(text, position)):
        try:
            found, position = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            position, false_starts = max(error.pos, start.end()), false_starts + 1
        except (ValueError, RecursionError):
            return
        else:
            yield found


def _as_list(value: object) -> object:
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with contextlib.suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, list):
        return value
    return [] if value == "" else [value]


def _cause(problem: Mapping[str, Any]) -> str:
    return "must not be blank" if problem["type"] == "string_pattern_mismatch" else str(problem["msg"])


def _inlined(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    plain: dict[str, Any] = {
        key: schema[key] for key in ("type", "description", "enum", "required") if key in schema
    }
    if "items" in schema:
        plain["items"] = _inlined(schema["items"], definitions)
    if "properties" in schema:
        plain["properties"] = {
            name: _inlined(part, definitions) for name, part in schema["properties"].items()
        }
    return plain
