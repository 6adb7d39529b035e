"""Finds the user's own copy of an agent, and the fewest of their files that a sandbox needs to run it.

The agent itself is never run here, since nothing isolates it.
"""

import hashlib
import json
import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rsitax_tui.agent.outside.description import Description, fill, read_description
from rsitax_tui.agent.outside.names import description_path
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import typed_path
from rsitax_tui.core.platforms import Platform, built_for_another

MOVED_TO = "/opt/agent"
"""What we find is mounted below this folder, so that it hides nothing of a task's image."""

_SANDBOX_PROGRAMS = ("bash", "sh", "python", "python3")
_SYSTEM_FOLDERS = ("/bin", "/usr/bin", "/lib", "/lib64", "/usr/lib", "/usr/lib64")
_IN_MOST_IMAGES = re.compile(r"(ld-.*|lib(c|m|dl|rt|util|pthread|resolv|gcc_s|stdc\+\+))\.so")
_HEAD_BYTES = 1 << 20
_ANSWER_TIMEOUT_S = 30


class NotInstalled(InputError):
    pass


@dataclass(frozen=True)
class InstalledAgent:
    source: str
    """What finds it again: a shipped name, or the absolute path of its description."""
    description: Description
    version: str
    launch: tuple[Path, ...]
    """The files that start it: its runtime, if it needs one, and then its program."""
    helpers: tuple[Path, ...]
    """The programs that the description `needs`."""
    found: tuple[Path, ...]
    """Mounted below MOVED_TO."""
    listed: tuple[Path, ...]
    """The description's `mount`."""
    fingerprint: str
    is_fetched: bool = False
    other_builds: tuple["InstalledAgent", ...] = ()
    """The same fetched version for other platforms. They have the same mounts and digest."""

    @property
    def name(self) -> str:
        return self.description.name

    @property
    def folder(self) -> Path:
        return description_path(self.source).parent

    @property
    def mounts(self) -> dict[str, Path]:
        """By their paths in the sandbox."""
        return {self._inside(path): path.resolve() for path in (*self.found, *self.listed)}

    @property
    def digest(self) -> str:
        """Follows what the agent is, and not where it is installed."""
        left_out = {"install", "beside", "offline"}
        described = self.description.model_dump_json(exclude=left_out, exclude_defaults=True)
        return hashlib.sha256(f"{described}{self.version}{self.fingerprint}".encode()).hexdigest()[:16]

    def program(self, *, isolated: bool) -> list[str]:
        """What takes the place of the first word of the description's command."""
        paths = [self._inside(path) if isolated else str(path) for path in self.launch]
        return paths or [self.description.command[0]]

    def helper_folders(self, *, isolated: bool) -> list[str]:
        return [self._inside(path.parent) if isolated else str(path.parent) for path in self.helpers]

    def was_replaced(self) -> bool:
        """Agents update themselves. It reads the disk, so call it in a thread."""
        if self.is_fetched:
            is_there = all(path.exists() for path in self.launch)
            return not is_there or _identity(self.description, (), self.folder)[1] != self.fingerprint
        try:
            return _identity(self.description, self.launch, self.folder) != (self.version, self.fingerprint)
        except OSError:
            return True

    def build_for(self, platform: Platform) -> "InstalledAgent":
        """Itself, unless only another of its builds runs there."""
        builds = (self, *self.other_builds)
        return next((build for build in builds if not build._foreign_program(platform)), self)

    def misfit(self, platform: Platform) -> str:
        """A sentence on why none of its builds runs there. Empty if nothing speaks against one."""
        return self.build_for(platform)._foreign_program(platform)

    def borrows_libraries(self) -> bool:
        """Whether it needs libraries of this system that an image may well lack, as Debian's Node does."""
        linked = (path for program in self.launch for path in _linked(program) if _is_of_system(path))
        return not all(_IN_MOST_IMAGES.match(path.name) for path in linked)

    def _foreign_program(self, platform: Platform) -> str:
        for path in (*self.launch, *self.helpers):
            if built := built_for_another(path, platform):
                subject = f"The fetched {self.name}" if self.is_fetched else path
                return f"{subject} is a program for {built}, and the sandbox is {platform}."
        return ""

    def _inside(self, path: Path) -> str:
        return str(path) if _within(path, self.listed) else f"{MOVED_TO}{path}"


def find_agent(source: str) -> InstalledAgent:
    """`source` comes from `source_of`. Raises InputError."""
    description, file = read_description(source), description_path(source)
    listed = tuple(_listed_mount(typed, file) for typed in description.mount)
    try:
        launch, found = _program_files(description, file.parent, listed)
        version, fingerprint = _identity(description, launch, file.parent)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename} of {description.name}: {error.strerror}.") from None
    helpers = tuple(_helper(name, description.name) for name in description.needs)
    found += (path for helper in helpers for path in (helper, *_libraries(helper)))
    found = [path for path in dict.fromkeys(found) if not _within(path, listed)]
    return InstalledAgent(source, description, version, launch, helpers, tuple(found), listed, fingerprint)


def fetched_agent(
    source: str, folder: Path, launch: tuple[Path, ...], brought: Mapping[str, Path | None]
) -> InstalledAgent:
    """One of the builds in a version's `folder`. `brought` are the helpers that came with it."""
    description, file = read_description(source), description_path(source)
    listed = tuple(_listed_mount(typed, file) for typed in description.mount)
    helpers = tuple(brought.get(name) or _helper(name, description.name) for name in description.needs)
    own = [helper for helper in helpers if not helper.is_relative_to(folder)]
    found = (folder, *(path for helper in own for path in (helper, *_libraries(helper))))
    # The version says what it is, so that a build for another platform is the same agent.
    _, fingerprint = _identity(description, (), file.parent)
    return InstalledAgent(
        source, description, folder.name, launch, helpers, found, listed, fingerprint, is_fetched=True
    )


def _local_path(typed: str, folder: Path) -> Path:
    return Path(os.path.normpath(folder / typed_path(fill(typed.strip(), {"here": str(folder)}))))


def _listed_mount(typed: str, file: Path) -> Path:
    path = _local_path(typed, file.parent)
    if not typed.strip() or not path.exists():
        raise NotInstalled(f"{file}: 'mount' lists '{typed}', which does not exist.")
    if _holds_home(path):
        raise InputError(
            f"{file}: mounting {path} would show the model your whole home folder, with your keys. "
            "List only the agent's own folders."
        )
    if any(Path(folder).is_relative_to(path) for folder in _SYSTEM_FOLDERS):
        raise InputError(f"{file}: mounting {path} would hide the task's own programs. List less.")
    return path


def _program_files(
    description: Description, folder: Path, listed: tuple[Path, ...]
) -> tuple[tuple[Path, ...], list[Path]]:
    """The files that start it, and all that must be mounted for them."""
    word = description.command[0]
    typed = str(_local_path(word, folder)) if "/" in word else word
    is_listed = _within(Path(typed), listed)
    if Path(typed).name in _SANDBOX_PROGRAMS and not is_listed:
        return (), []
    if not (link := shutil.which(typed)):
        if Path(typed).is_absolute() and Path(typed).is_file():
            raise InputError(f"{typed} is not executable. Run `chmod +x {typed}`.")
        missing = f"there is no {typed}" if "/" in word else f"there is no `{word}` on PATH"
        fix = f" Install it with `{description.install}`." if description.install else ""
        raise NotInstalled(f"The agent {description.name} is not installed: {missing}.{fix}")
    program = Path(typed) if is_listed else Path(link).resolve()
    if "shims" in Path(link).parts or program.name == "volta-shim":
        raise InputError(
            f"{link} only stands in for {description.name}, and cannot run in a sandbox. Put the folder of "
            "the real program first on PATH. Your version manager's `which` command prints it."
        )
    interpreter = _interpreter(program)
    if interpreter is None:
        return (program,), [*_executable_files(description, program), *_libraries(program)]
    if Path(interpreter).name == "node":
        node = _node_for(program, Path(link).parent, description.name)
        return (node, program), [node, *_libraries(node), _node_files(program)]
    if "/" in interpreter and not _within(Path(interpreter), (*listed, *map(Path, _SYSTEM_FOLDERS))):
        raise InputError(
            f"{program} runs with {interpreter}, which a sandbox does not have. In its description, list "
            "the folders of both under 'mount'."
        )
    return (program,), [program]


def _executable_files(description: Description, program: Path) -> list[Path]:
    """Its whole folder if an installer made that for it alone, and otherwise only what it is known to run."""
    beside = [program.parent / Path(name).name for name in description.beside]
    if missing := next((path for path in beside if not path.is_file()), None):
        fix = f"Install it with `{description.install}`" if description.install else "Install it again"
        raise NotInstalled(
            f"{program} cannot run commands without {missing.name} in the same folder. "
            f"{fix}, or put that file there."
        )
    package = program.parent.parent
    # Codex's installer marks its folder in this way, and keeps the search tool that Codex calls in it.
    is_marked = (package / f"{program.name}-package.json").is_file()
    # Unpacked into a folder such as ~/.local, it lies among the user's other files.
    is_alone = is_marked and all(path.name.startswith((program.name, "bin")) for path in package.iterdir())
    return [package] if is_alone and not _holds_home(package) else [program, *beside]


def _holds_home(path: Path) -> bool:
    return Path.home().resolve().is_relative_to(path.resolve())


def _helper(name: str, agent: str) -> Path:
    if not (link := shutil.which(name)):
        raise InputError(f"The agent {agent} needs `{name}`, and there is none on PATH. Install it.")
    return Path(link).resolve()


def _interpreter(program: Path) -> str | None:
    """What the first line of a script names."""
    if not (head := _head(program)).startswith(b"#!"):
        return None
    words = head[2:].partition(b"\n")[0].decode(errors="replace").split()
    return next((word for word in words if Path(word).name != "env" and word[0] != "-"), "sh")


def _node_for(script: Path, beside: Path, name: str) -> Path:
    engines = _package_of(script)[1].get("engines")
    wanted = re.fullmatch(r">= ?([\d.]+)", str(engines.get("node"))) if isinstance(engines, dict) else None
    tried = ""
    for link in filter(None, (shutil.which("node"), shutil.which("node", path=beside))):
        # One that is not on PATH may have come with someone else's description, so only a sandbox runs it.
        if Path(link).parent not in map(Path, os.get_exec_path()):
            return Path(link).resolve()
        # It is asked where it is, since `node` is often a version manager's stand-in.
        version, _, path = _output(link, "-p", "process.versions.node + ' ' + process.execPath").partition(
            " "
        )
        if path and (not wanted or version_numbers(version) >= version_numbers(wanted[1])):
            return Path(path)
        tried = tried or f"{link} is version {version or 'unknown'}"
    needed = f"Node {wanted[1]} or later" if wanted else "Node"
    raise InputError(f"The agent {name} needs {needed}, and {tried or 'there is no `node` on PATH'}.")


def _node_files(script: Path) -> Path:
    """A global install keeps a package's dependencies inside it. Other installs put them beside it."""
    folder, package = _package_of(script)
    if folder is None:
        return script
    needs = package.get("dependencies") or package.get("optionalDependencies")
    outermost = [parent for parent in folder.parents if parent.name == "node_modules"][-1:]
    return outermost[0] if needs and outermost and not (folder / "node_modules").is_dir() else folder


def _package_of(program: Path) -> tuple[Path | None, dict[str, Any]]:
    """Only a package that is installed counts, and not whichever project a file happens to lie in."""
    for folder in program.parents:
        above = folder.parent.parent if folder.parent.name.startswith("@") else folder.parent
        if above.name == "node_modules" and (folder / "package.json").is_file():
            try:
                return folder, dict(json.loads((folder / "package.json").read_bytes()))
            except (ValueError, TypeError):
                return folder, {}
    return None, {}


def _libraries(program: Path) -> list[Path]:
    """Those that came with it, as conda's do. The system's own are left to the sandbox."""
    return [path for path in _linked(program) if not _is_of_system(path)]


def _linked(program: Path) -> list[Path]:
    dynamic = re.findall(r"=> (/.+) \(0x", _output("ldd", str(program)))
    return [Path(os.path.normpath(path)) for path in dynamic]


def _is_of_system(path: Path) -> bool:
    return _within(path, tuple(map(Path, _SYSTEM_FOLDERS)))


def _identity(description: Description, launch: tuple[Path, ...], folder: Path) -> tuple[str, str]:
    """The version, and a digest of the program and of any script of ours that the command names."""
    named = [_local_path(word, folder) for word in description.command[1:] if word.startswith("{here}/")]
    digest = hashlib.sha256()
    for path in [*launch[-1:], *filter(Path.is_file, named)]:
        digest.update(b"%d" % path.stat().st_size + _head(path))
    if not launch:
        return "", digest.hexdigest()
    # Claude Code's own installer names the file for its version.
    from_name = launch[-1].name if re.fullmatch(r"\d+(\.\d+)+", launch[-1].name) else ""
    package: Mapping[str, Any] = _package_of(launch[-1])[1]
    return str(package.get("version", from_name))[:40], digest.hexdigest()


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _output(*command: str) -> str:
    try:
        done = subprocess.run(command, input=b"", capture_output=True, timeout=_ANSWER_TIMEOUT_S)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return os.fsdecode(done.stdout).strip()


def version_numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def _within(path: Path, folders: tuple[Path, ...]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)
