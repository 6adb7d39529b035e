"""Loading a user's method from `path/to/file.py:Class`."""

import ast
import contextlib
import hashlib
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, get_args

from rsitax_tui.core.categories import TAX_CATEGORIES
from rsitax_tui.core.errors import InputError, suggestion
from rsitax_tui.core.folders import typed_path
from rsitax_tui.core.userfiles import read_text
from rsitax_tui.methods.interface import Method, Parameters, Rule, Schedule, Stage

_MODULE_PREFIX = "rsitax_own_"


def load_own_method(given: str) -> tuple[str, type[Method[Any]], str]:
    """Its absolute name, its class and its source. The class may go unnamed if the file has just one."""
    file, colon, class_name = given.rpartition(":")
    if not colon or "/" in class_name:
        file, class_name = given, ""
    path = typed_path(file.strip()).absolute()
    source = read_text(path)
    module = _execute(path, source)
    methods = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, Method) and value.__module__ == module.__name__
    }
    if not methods:
        raise InputError(f"{path} defines no subclass of rsitax_tui.methods.Method.")
    class_name = class_name.strip() or (next(iter(methods)) if len(methods) == 1 else "")
    if class_name not in methods:
        wanted = f"has no method '{class_name}'" if class_name else "needs a class name after a colon"
        raise InputError(f"{path} {wanted}. {suggestion(class_name, methods)}")
    if problem := _misdeclared(methods[class_name]):
        raise InputError(f"{path}: {class_name}.{problem}.")
    return f"{path}:{class_name}", methods[class_name], source


def place_in_own_method(error: BaseException) -> str | None:
    """The last line of a user's method, or of a module beside it, that the error passed through."""
    place, folder = None, None
    for frame, line in traceback.walk_tb(error.__traceback__):
        file, module = Path(frame.f_code.co_filename), str(frame.f_globals.get("__name__"))
        folder = file.parent if module.startswith(_MODULE_PREFIX) else folder
        # A virtual environment may lie in that folder too, so a module must be where its name says.
        top = module.partition(".")[0]
        beside = (
            folder and top != "rsitax_tui" and (file == folder / f"{top}.py" or folder / top in file.parents)
        )
        if beside or module.startswith(_MODULE_PREFIX):
            place = f"{file}, line {line}, in {frame.f_code.co_name}"
    return place


def check_returned(hook: Callable[..., Any], value: object, kind: type) -> None:
    if not isinstance(value, kind):
        code = inspect.unwrap(hook).__code__
        raise TypeError(
            f"{code.co_filename}, line {code.co_firstlineno}: {hook.__qualname__} must return a "
            f"{kind.__name__}, not {type(value).__name__}"
        )


def imported_sources(method_file: Path) -> list[str]:
    """The modules in its own folder that a method imports, directly or not, at the top or in a function."""
    sources, waiting = {}, [method_file]
    while waiting:
        if (file := waiting.pop()) not in sources and file.is_file():
            sources[file] = file.read_bytes()
            with contextlib.suppress(SyntaxError, ValueError):
                waiting += _files_imported(ast.parse(sources[file]), file, method_file.parent)
    return [sources[file].decode(errors="replace") for file in sorted(sources) if file != method_file]


def _files_imported(tree: ast.Module, file: Path, top: Path) -> Iterator[Path]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, module = getattr(node, "level", 0), getattr(node, "module", None) or ""
            for alias in node.names:
                path = file.parents[min(level, len(file.parents)) - 1] if level else top
                names = f"{module}.{alias.name}".strip(".").split(".")
                for name in [] if names[0] == "rsitax_tui" else names:
                    yield from (path / f"{name}.py", path / name / "__init__.py")
                    path /= name


def _execute(path: Path, source: str) -> ModuleType:
    """Compiles the very text that is digested, and leaves no bytecode beside the user's file."""
    module = ModuleType(f"{_MODULE_PREFIX}{hashlib.sha256(bytes(path)).hexdigest()[:12]}")
    module.__file__ = str(path)
    # Dataclasses and pydantic look a class's module up by name.
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    try:
        exec(compile(source, path, "exec"), vars(module))
    except SyntaxError as error:
        raise InputError(f"{error.filename or path}, line {error.lineno or 1}: {error.msg}.") from None
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        where = f"{path}, line {lines[-1]}" if lines else path
        raise InputError(f"{where}: {type(error).__name__}: {error}") from None
    return module


def _misdeclared(cls: type[Method[Any]]) -> str | None:
    for name in ("brief", "update", "forecast"):
        if not inspect.iscoroutinefunction(getattr(cls, name)):
            return f"{name} must be an `async def`"
    for name, kind in (("stages", Stage), ("rules", Rule)):
        declared = getattr(cls, name)
        if not isinstance(declared, tuple | list) or not all(isinstance(item, kind) for item in declared):
            return f"{name} must be a list of {kind.__name__}"
        if len({item.name for item in declared}) < len(declared):
            return f"{name} must have different names"
    if isinstance(cls.state_files, str):
        return "state_files must be a list of patterns"
    if any(stage.category not in TAX_CATEGORIES or stage.name == "task" for stage in cls.stages):
        return f"stages must each be a kind of tax ({', '.join(TAX_CATEGORIES)}), and none be named 'task'"
    if cls.schedule not in get_args(Schedule):
        return f"schedule must be one of {', '.join(get_args(Schedule))}"
    if not (isinstance(cls.parameters_type, type) and issubclass(cls.parameters_type, Parameters)):
        return "parameters_type must be a subclass of Parameters"
    return None
