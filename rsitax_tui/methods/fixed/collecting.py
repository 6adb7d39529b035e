"""Collects a project's agent files as they are, with the pages and scripts that they point to."""

import os
import posixpath
from fnmatch import fnmatchcase
from pathlib import Path

from rsitax_tui.core.agent_files import (
    AGENT_FOLDERS,
    FIXTURE_FOLDERS,
    HOME,
    INSTRUCTION_FILES,
    LISTED_FOLDERS,
    RULE_FOLDERS,
    SKILL_FILE,
    AgentPlaces,
    is_page,
    nested_name,
)
from rsitax_tui.core.folders import typed_path
from rsitax_tui.core.state import is_binary
from rsitax_tui.methods.fixed.markdown import imports_in, mentions_in
from rsitax_tui.methods.fixed.project import Project, is_private

POINTED_TO = "that they point to"

_FROM_THE_TASK = "the code, and what describes it, come from each task"
_MANIFESTS = ("pyproject.toml", "setup.py", "package.json", "go.mod", "Cargo.toml")
_SKILL_FOLDERS = ("skills", "skill")
_SCRIPT_FOLDERS = {"scripts", "script", *AGENT_FOLDERS}
_TEST_FOLDERS = {"test", "tests", "__tests__"}
_CODE_FOLDERS = {"src", "lib", *_TEST_FOLDERS}
_GOES_WITH_THE_CODE = (
    *("changelog*", "changes.*", "history.*", "news.*", "release?notes*"),
    *("*requirements*.txt", "*constraints*.txt", "cmakelists.txt"),
)


class Collector:
    """It decides nothing about what an agent loads. `top` stands for a task's working directory."""

    def __init__(self, project: Project, top: Path, places: AgentPlaces) -> None:
        self.project = project
        self.files: dict[str, str] = {}
        """By their paths from a task's working directory."""
        self.roles: dict[str, str] = {}
        """What each file, or each skill's folder, is to the agent."""
        self.imports: dict[tuple[str, str], str] = {}
        """The path of each imported page, by the importing file and the name that it writes."""
        self._top, self._places = top, places
        self._names = list(dict.fromkeys([nested_name(places), *INSTRUCTION_FILES]))
        self._on_disk: dict[str, Path] = {}

    def take_project(self) -> None:
        project, top = self.project, self._top
        for folder in [top, *project.folders_holding({*self._names, *AGENT_FOLDERS}, top)]:
            inside = "" if folder == top else f"{folder.relative_to(top).as_posix()}/"
            for name in self._names:
                path = project.child(folder, name)
                # Below the top, agents.md is a page of the docs.
                if path and (path.name == name or not inside):
                    self.take(path, inside + name, "for one folder" if inside else "instructions")
            for name in (*AGENT_FOLDERS, ".github"):
                if (folder / name).is_dir():
                    self.take_agent_folder(folder / name, inside + name)
        if (own := self._places.skills) and not any(path.startswith(f"{own}/") for path in self.files):
            self.take_skills(top / own, own)
        if (own := self._places.instructions) and own not in self.files and (top / own).is_file():
            self.take(top / own, own, "instructions")
        for path in project.children(top):
            if is_private(path) and path.suffix.lower() == ".md":
                project.leave_out(path, "it may be private")

    def take_agent_folder(self, folder: Path, target: str) -> None:
        """Only its prose and its skills, since an agent also keeps settings, logins and sessions there."""
        project, is_github = self.project, target.endswith(".github")
        for child in project.children(folder):
            place = f"{target}/{child.name}"
            if child.name in _SKILL_FOLDERS:
                self.take_skills(child, place)
            elif child.name in (*RULE_FOLDERS, *LISTED_FOLDERS):
                for path in project.files_below(child):
                    if is_page(path.name):
                        self.take(path, f"{place}/{path.relative_to(child).as_posix()}", "in agents' folders")
                    else:
                        project.leave_out(path, "it is not an instruction or a skill")
            elif child.name == "copilot-instructions.md" or (child.suffix == ".md" and not is_github):
                self.take(child, place, "in agents' folders")
            elif not is_github and child.name not in (".DS_Store", ".gitignore"):
                why = "it may be private" if is_private(child) else "it is not an instruction or a skill"
                project.leave_out(child, why)

    def take_skills(self, folder: Path, target: str) -> None:
        """`folder` is one skill, or holds several."""
        project = self.project
        for skill in project.files_below(folder, skills=True):
            place = posixpath.normpath(f"{target}/{skill.relative_to(folder).as_posix()}")
            main = project.child(skill, SKILL_FILE)
            if main and self.take(main, f"{place}/{SKILL_FILE}"):
                self.roles[place] = "skill"
                if holds_code(skill):
                    project.leave_out(skill, _FROM_THE_TASK)
                    continue
                for path in project.files_below(skill):
                    if path != main and not self._belongs_to(skill, path):
                        project.leave_out(path, _FROM_THE_TASK)
                    elif path != main:
                        self.take(path, f"{place}/{path.relative_to(skill).as_posix()}")

    def _belongs_to(self, skill: Path, path: Path) -> bool:
        """A link may lead out of a skill to what skills share, or to a page or a script, but not to code."""
        real = path.resolve()
        name = self.project.name(real)
        is_shared = not {*_SKILL_FOLDERS, *AGENT_FOLDERS}.isdisjoint(name.split("/"))
        return real.is_relative_to(skill.resolve()) or is_shared or _is_guidance(name)

    def take(self, path: Path, target: str, role: str | None = None) -> bool:
        project = self.project
        if not target.isprintable() or "\\" in target:
            project.leave_out(path, "its name has a character that cannot be used")
            return False
        if not (project.allows(path) and path.is_file()):
            return False
        is_essential = role == "instructions" or path.name in (*self._names, SKILL_FILE)
        if (text := project.content(path, may_hold_key=is_essential)) is None:
            return False
        # Where git cannot make links, it writes the target's name into a plain file.
        if text in self._names and project.allows(linked := path.with_name(text)):
            text = project.content(linked, may_hold_key=True) or ""
        self.files[target], self._on_disk[target] = text, path
        if role:
            self.roles[target] = role
        return True

    def follow_pointers(self) -> None:
        """An imported page is read as instructions are. One that is only mentioned leads no further."""
        readers = [path for path in self.files if is_page(path) or self.roles.get(path) == "instructions"]
        for reader in readers:
            if is_binary(text := self.files[reader]):
                continue
            for name in imports_in(text):
                if target := self._take_pointed(reader, name, imported=True):
                    self.imports[reader, self._keep_import_working(reader, name, target)] = target
                    if is_page(target) and target not in readers:
                        readers.append(target)
            for name in mentions_in(text):
                if is_page(name) or _is_script(name):
                    self._take_pointed(reader, name, imported=False)

    def _take_pointed(self, reader: str, name: str, *, imported: bool) -> str | None:
        project = self.project
        if not (found := self._find(reader, name)):
            if imported and name.lower().endswith(".md"):
                why = "it leads outside the project" if name.startswith("~") else "it does not exist"
                project.left_out.setdefault(name, why)
            return None
        path, target = found
        if target in self.files:
            return target
        if not (imported or project.shares(path)):
            return None
        if not _is_guidance(project.name(path.resolve())):
            if imported and project.allows(path):
                project.leave_out(path, _FROM_THE_TASK)
            return None
        if not self.take(path, target, POINTED_TO):
            return None
        project.left_out.pop(project.name(path), None)
        return target

    def _find(self, reader: str, name: str) -> tuple[Path, str] | None:
        """Where the file is, and where it goes. People write a path from the file, or from the top."""
        if name.startswith("~/"):
            path = typed_path(name)
            is_inside = path.is_relative_to(self.project.root) and os.path.isfile(path)  # noqa: PTH113
            return (path, posixpath.normpath(f"{HOME}/{name[2:]}")) if is_inside else None
        on_disk = self._on_disk[reader]
        for folder in (on_disk.parent, on_disk.resolve().parent, self._top):
            path = Path(os.path.normpath(folder / name))
            if os.path.isfile(path):  # noqa: PTH113  It does not raise for a name that is too long.
                break
        else:
            return None
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(reader), name))
        if folder == on_disk.parent and not beside.startswith(("/", "../")):
            return path, beside
        top = self._top if path.is_relative_to(self._top) else self.project.root
        return path, Path(os.path.relpath(path, top)).as_posix()

    def _keep_import_working(self, reader: str, name: str, target: str) -> str:
        """A draft, or the target of a link, is given at another path. Returns what it now imports."""
        way = posixpath.relpath(target, posixpath.dirname(reader) or ".")
        led_there = os.path.isfile(self._on_disk[reader].resolve().parent / name)  # noqa: PTH113
        if not led_there or way == posixpath.normpath(name):
            return name
        self.files[reader] = self.files[reader].replace(f"@{name}", f"@{way}")
        return way


def holds_code(folder: Path) -> bool:
    """Whether it is a program's checkout. A SKILL.md at its top does not make the program part of a skill."""
    return (folder / ".git").exists() and any((folder / name).is_file() for name in _MANIFESTS)


def _is_script(path: str) -> bool:
    return path.endswith(".sh") or not _SCRIPT_FOLDERS.isdisjoint(path.split("/")[:-1])


def _is_guidance(path: str) -> bool:
    """Whether it may be today's without giving an older task away."""
    name = posixpath.basename(path).lower()
    if path.lower().startswith("readme.") or any(fnmatchcase(name, each) for each in _GOES_WITH_THE_CODE):
        return False
    folders = path.split("/")[:-1]
    # tests/README.md is a guide, but a page further down may be a test's input or its expected output.
    if _TEST_FOLDERS.intersection(folders[:-1]) or set(FIXTURE_FOLDERS).intersection(folders):
        return False
    if _CODE_FOLDERS.intersection(folders):
        return is_page(path) and not name.endswith(".txt")
    return is_page(path) or _is_script(path)
