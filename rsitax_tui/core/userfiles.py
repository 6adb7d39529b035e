"""Reading the files that users type, with errors that name the file and the cause."""

import re
import tomllib
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from rsitax_tui.core.errors import InputError, suggestion

MAX_TYPED_FILE_BYTES = 4 * 1024 * 1024
LEFT_BY_OTHER_PROGRAMS = (".*", "*~", "#*#", "__pycache__", "__MACOSX", "Thumbs.db", "desktop.ini")

Model = TypeVar("Model", bound=BaseModel)


def read_text(path: Path, limit: int = MAX_TYPED_FILE_BYTES) -> str:
    """UTF-8 text, with or without a byte-order mark, with any line ends."""
    try:
        if not path.is_file():
            raise InputError(f"{path}: no such file.")
        if path.stat().st_size > limit:
            raise InputError(f"{path} is larger than the limit of {limit:,} bytes.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it with the UTF-8 encoding.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.{_pasted_cause(text, str(error))}") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply.") from None


def _pasted_cause(text: str, error: str) -> str:
    """What pasting from a page or a chat leaves looks right in an editor, so it is named."""
    if place := re.search(r"at line (\d+), column (\d+)", error):
        rest = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :]
        if rest.startswith("```"):
            return " Remove the lines with ```."
        if not rest[:1].isascii():
            return f" The character there is {unicodedata.name(rest[0], 'unknown')}; type a plain one."
    return ""


def validated(model: type[Model], data: object, source: object, spelled: Callable[[str], str] = str) -> Model:
    """`data` as `model`, or one message that names `source` and each wrong key, `spelled` as users do."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = []
        for problem in error.errors()[:5]:
            key = spelled(".".join(str(at + 1 if isinstance(at, int) else at) for at in problem["loc"]))
            if problem["type"] == "extra_forbidden":
                hint = suggestion(str(problem["loc"][-1]), _keys_at(model, problem["loc"][:-1]))
                problems.append(f"unknown key '{key}'. {hint}".rstrip())
            elif problem["type"] == "missing":
                problems.append(f"'{key}' is missing.")
            else:
                cause = problem["msg"].removeprefix("Value error, ").rstrip(".")
                problems.append(f"'{key}': {cause}." if key else f"{cause}.")
        raise InputError(f"{source}: {' '.join(problems)}") from None


def _keys_at(model: type[BaseModel], location: tuple[int | str, ...]) -> list[str]:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    for depth, part in enumerate(location):
        if part in fields and (inner := _model_in(fields[str(part)].annotation)):
            return _keys_at(inner, location[depth + 1 :])
    return list(fields)


def _model_in(annotation: object) -> type[BaseModel] | None:
    if arguments := get_args(annotation):
        return next(filter(None, map(_model_in, arguments)), None)
    return annotation if isinstance(annotation, type) and issubclass(annotation, BaseModel) else None
