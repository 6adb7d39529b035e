"""Finds what `--stream` names and lists its tasks, without reading any of them."""

import os
import posixpath
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from rsitax_tui.core.errors import InputError, suggestion
from rsitax_tui.core.folders import bundled_folder, cache_folder, typed_path
from rsitax_tui.core.userfiles import read_toml, validated
from rsitax_tui.streams.manifest import MANIFEST, Format, Manifest, Source

MAX_TASKS = 100_000
TASK_FILE = "task.toml"


@dataclass(frozen=True)
class Listing:
    name: str
    source: str
    """A bundled name or an absolute path."""
    root: Path
    chains: Mapping[str, tuple[str, ...]]
    """The paths of each chain's tasks, relative to `root` unless they are `generated`."""
    description: str = ""
    format: Format = "harbor"
    chain_history: bool = False
    ordered: bool = False
    rules_change_with: str | None = None
    """The path of the first task under changed rules."""
    notes: tuple[str, ...] = ()
    download: Source | None = None
    images: Source | None = None
    sha256: Mapping[str, str] = field(default_factory=dict)
    generated: bool = False
    """It is the bundled `house-rules`, whose tasks are made on first use."""

    @property
    def paths(self) -> list[str]:
        return [path for paths in self.chains.values() for path in paths]

    @property
    def fetched(self) -> bool:
        return self.download is None or all((self.root / path).exists() for path in self.paths)

    def only(self, chain: str | None) -> "Listing":
        if chain is None:
            return self
        matches = [name for name in self.chains if name.casefold() == chain.strip().casefold()]
        if not matches:
            raise InputError(f"'{self.name}' has no chain '{chain}'. {suggestion(chain, self.chains)}")
        return replace(self, chains={matches[0]: self.chains[matches[0]]})


def bundled_names() -> list[str]:
    return sorted(path.parent.name for path in bundled_folder("streams").glob(f"*/{MANIFEST}"))


def find_listing(stream: str) -> Listing:
    """A bundled name wins over a folder of that name, which `./name` reaches."""
    name = stream.strip().lower().replace("_", "-")
    if name in bundled_names():
        return _from_manifest(bundled_folder("streams") / name / MANIFEST, name)
    try:
        path = Path(os.path.abspath(typed_path(stream)))  # noqa: PTH100  A link keeps its own name.
        if stream.strip() and path.exists():
            return _from_path(path)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot read the stream '{stream}': {error}") from None
    raise InputError(
        f"Unknown stream '{stream}': it is no bundled stream, file or folder. "
        + suggestion(stream, bundled_names())
    )


def fetched_folder(source: Source) -> Path:
    return cache_folder() / "streams" / source.revision


def _from_path(path: Path) -> Listing:
    if path.name == TASK_FILE:
        return _one_task(path.parent)
    manifest = path / MANIFEST if path.is_dir() else path
    if manifest.exists():
        return _from_manifest(manifest, str(manifest))
    if (path / TASK_FILE).exists():
        return _one_task(path)
    if any(path.glob("chains/*/chain.json")):
        return _from_chain_folders(path)
    return _from_task_folders(path)


def _one_task(folder: Path) -> Listing:
    return Listing(folder.name, str(folder), folder.parent, {"main": (folder.name,)}, "One Harbor task.")


def _from_task_folders(folder: Path) -> Listing:
    children = [child for child in sorted(folder.iterdir()) if child.is_dir() and child.name[0] != "."]
    for child in [folder, *children]:
        _refuse_misspelt_file(child)
    # A task that lost its task.toml is listed too, so that it is named and not left out in silence.
    names = tuple(
        child.name for child in children if any((child / n).exists() for n in (TASK_FILE, "instruction.md"))
    )
    if not names:
        deeper = next(folder.glob(f"*/*/{TASK_FILE}"), None)
        hint = f" Did you mean {deeper.parent.parent}?" if deeper else ""
        raise InputError(f"{folder} holds no {MANIFEST}, no {TASK_FILE} and no folder with one.{hint}")
    _limit(len(names), folder)
    return Listing(folder.name, str(folder), folder, {"main": names}, "A folder of Harbor tasks.")


def _refuse_misspelt_file(folder: Path) -> None:
    for name in os.listdir(folder):  # noqa: PTH208
        meant = name.lower().removesuffix(".txt")
        if meant in (MANIFEST, TASK_FILE) and not (folder / meant).exists():
            raise InputError(f"{folder / name} must be named {meant}.")


def _from_chain_folders(folder: Path) -> Listing:
    chains = {}
    for chain in sorted(file.parent for file in folder.glob("chains/*/chain.json")):
        instances = sorted(chain.glob("instances/[0-9][0-9][0-9]-*.json"))
        if not instances:
            raise InputError(f"{chain / 'instances'} holds no file named like 000-<instance_id>.json.")
        chains[chain.name] = tuple(file.relative_to(folder).as_posix() for file in instances)
    _limit(sum(map(len, chains.values())), folder)
    description = "A folder in the layout of SWE-Chain-Evo."
    return Listing(folder.name, str(folder), folder, chains, description, "swe-chain-evo", chain_history=True)


def _from_manifest(file: Path, source: str) -> Listing:
    manifest = validated(Manifest, read_toml(file), file)
    _limit(sum(len(chain.tasks) for chain in manifest.chain), file)
    root = fetched_folder(manifest.source) if manifest.source else file.parent
    generated = file.resolve() == (bundled_folder("streams") / "house-rules" / MANIFEST).resolve()
    chains: dict[str, tuple[str, ...]] = {}
    seen: set[str] = set()
    chain_names: set[str] = set()
    for chain in manifest.chain:
        if chain.name.casefold() in chain_names:
            raise InputError(f"{file}: two chains are named '{chain.name}'. Give each its own name.")
        chain_names.add(chain.name.casefold())
        paths = []
        for typed in chain.tasks:
            path = _task_path(typed, file)
            paths.append(path if manifest.source or generated else _as_on_disk(path, file))
            if paths[-1] in seen:
                raise InputError(f"{file}: '{typed}' is listed twice. A task runs once in a stream.")
            seen.add(paths[-1])
        chains[chain.name] = tuple(paths)
    in_order = [path for paths in chains.values() for path in paths]
    return Listing(
        name=manifest.name or (file.parent.name if file.name == MANIFEST else file.stem),
        source=source,
        root=root,
        chains=chains,
        description=manifest.description.strip(),
        format=manifest.format,
        chain_history=manifest.chain_history,
        ordered=manifest.ordered,
        rules_change_with=in_order[manifest.rules_change_at - 1] if manifest.rules_change_at else None,
        notes=manifest.notes,
        download=manifest.source,
        images=manifest.images,
        sha256=manifest.sha256,
        generated=generated,
    )


def _task_path(typed: str, file: Path) -> str:
    if not typed.strip() or not typed.isprintable():
        raise InputError(f"{file}: {typed!r} is not a path. Write paths with '/' between their parts.")
    path = posixpath.normpath(typed.strip().replace("\\", "/").removesuffix(f"/{TASK_FILE}"))
    if path.startswith("/") or path.split("/")[0] == "..":
        raise InputError(f"{file}: '{typed}' leaves the stream's folder. Write a path below it.")
    return path


def _as_on_disk(typed: str, file: Path) -> str:
    """An accent is one character on some systems and two on others."""
    root = file.parent.resolve()
    try:
        for path in (typed, unicodedata.normalize("NFC", typed), unicodedata.normalize("NFD", typed)):
            if (root / path).exists():
                if not (root / path).resolve().is_relative_to(root):
                    raise InputError(f"{file}: '{path}' is a link that leaves the stream's folder.")
                return path
        hint = suggestion(typed, (str(near.relative_to(root)) for near in (root / typed).parent.glob("*")))
    except OSError as error:
        raise InputError(f"{file}: '{typed}': {error.strerror}.") from None
    raise InputError(f"{file}: '{typed}' does not exist. {hint if len(hint) < 300 else ''}".rstrip())


def _limit(tasks: int, place: Path) -> None:
    if tasks > MAX_TASKS:
        raise InputError(f"{place} has {tasks:,} tasks; a stream holds at most {MAX_TASKS:,}.")
