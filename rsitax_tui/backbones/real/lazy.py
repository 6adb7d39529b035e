"""Puts off a package's re-exports until each is used.

OpenAI's SDK defines some two thousand types in packages that only re-export them. litellm names a few
hundred, and building the rest is a fifth of its import.
"""

import ast
import contextlib
import sys
from collections.abc import Iterator, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType


@contextlib.contextmanager
def lazy_reexports(package: str) -> Iterator[None]:
    """Holds for `package` and those below it. One that does more than re-export is loaded as usual."""
    finder = _Finder(package)
    # A new list, since another thread may be walking the old one.
    sys.meta_path = [finder, *sys.meta_path]
    try:
        yield
    finally:
        sys.meta_path = [other for other in sys.meta_path if other is not finder]


class _Finder:
    def __init__(self, package: str) -> None:
        self._prefix = f"{package}."

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if f"{name}.".startswith(self._prefix) else None
        if spec and spec.submodule_search_locations and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _LazyLoader(name, spec.loader.path)
        return spec


class _LazyLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        origins = _reexports(ast.parse(self.get_data(self.path)))
        if origins is None:
            return super().exec_module(module)

        def find(name: str) -> object:
            if name == "__all__":
                return list(origins)
            if name in origins:
                source, original = origins[name]
                setattr(module, name, getattr(import_module(source, self.name), original))
                return vars(module)[name]
            # The package's own imports would have made its submodules attributes.
            if any(source == f".{name}" for source, _ in origins.values()):
                return import_module(f".{name}", self.name)
            raise AttributeError(f"module {self.name!r} has no attribute {name!r}")

        vars(module)["__getattr__"] = find
        return None


def _reexports(tree: ast.Module) -> dict[str, tuple[str, str]] | None:
    """Each name with the module and the name that it comes from; None if there is anything else."""
    origins = {}
    for statement in tree.body:
        if not isinstance(statement, ast.ImportFrom) or not statement.module:
            return None
        for alias in statement.names:
            name = alias.asname or alias.name
            if name in ("*", statement.module):
                return None
            origins[name] = "." * statement.level + statement.module, alias.name
    return origins
