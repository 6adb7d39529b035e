"""Turns what `--state` names into the files that one agent is given, each at the path where it looks."""

import os
import posixpath
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from rsitax_tui.core.agent_files import (
    AGENT_FOLDERS,
    INSTRUCTION_FILES,
    SKILL_FILE,
    AgentPlaces,
    nested_name,
)
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import repository_of, typed_path
from rsitax_tui.core.state import State, is_binary
from rsitax_tui.methods import SKILLS_FOLDER
from rsitax_tui.methods.fixed.markdown import with_imports
from rsitax_tui.methods.fixed.method import LISTED_SKILLS
from rsitax_tui.methods.fixed.project import Project, is_private
from rsitax_tui.methods.toolkit import front_matter

MAX_IMPORT_DEPTH = 5

_WITH_IMPORTS = ("claude.md", "gemini.md")
_PROSE = (".md", ".markdown", ".mdc", ".txt")
_CLAUDE = ".claude"
_AGENT_FOLDER = "|".join(map(re.escape, AGENT_FOLDERS))
_MENTIONED = re.compile(rf"(?<![\w~/])(?:\./)?((?:{_AGENT_FOLDER})/[\w./-]+\.md)\b")


@dataclass(frozen=True)
class OwnFiles:
    state: State
    sources: Mapping[str, str]
    """For each file that was taken, by its path in the project, what it is to the agent."""
    left_out: Mapping[str, str]


def read_own_files(given: Path, places: AgentPlaces) -> OwnFiles:
    if not given.exists():
        raise InputError(f"{given}: no such file or folder.")
    path = Path(os.path.abspath(given))  # noqa: PTH100  A link keeps its own name.
    if path.name.lower() == SKILL_FILE.lower():
        path = path.parent
    real = path.resolve()
    folder = real if real.is_dir() else real.parent
    # A file that the user names is read wherever its link leads.
    reader = _Reader(Project(_root_of(folder)), places)
    if real.is_dir():
        reader.take_folder(real, path.name if path.name in AGENT_FOLDERS else real.name)
    elif is_private(real) and real.suffix.lower() != ".md":
        raise InputError(f"{given} may hold secrets, so it is not sent to a model.")
    else:
        reader.take_instructions([real], name=path.name)
    found = reader.finished(given)
    if not any(text.strip() for text in found.state.values()):
        why = "".join(f" {name} is left out: {why}." for name, why in list(found.left_out.items())[:3])
        lacks = f"no {', '.join(INSTRUCTION_FILES)} or skill with any text" if real.is_dir() else "no text"
        raise InputError(f"{given} holds {lacks}, so the method fixed would give the agent nothing.{why}")
    return found


def _root_of(folder: Path) -> Path:
    beside_agent_folder = (each.parent for each in (folder, *folder.parents) if each.name in AGENT_FOLDERS)
    return repository_of(folder) or next(beside_agent_folder, folder)


class _Reader:
    def __init__(self, project: Project, places: AgentPlaces) -> None:
        self._project, self._places = project, places
        self._files: dict[str, str] = {}
        self._sources: dict[str, str] = {}
        self._read: set[Path] = set()
        self._moved: dict[str, str] = {}
        """Each skill's name, by its folder in the project."""
        self._own_name = nested_name(places)
        self._own_folder = (places.skills or "").partition("/")[0]
        self._names = list(dict.fromkeys([self._own_name, *INSTRUCTION_FILES]))

    def take_folder(self, folder: Path, name: str) -> None:
        project = self._project
        marks = (".git", *self._names, *AGENT_FOLDERS)
        if project.child(folder, SKILL_FILE):
            self._take_skills([folder])
        elif name in AGENT_FOLDERS:
            self._take_project(None, {name: folder})
        elif any(project.child(folder, mark) for mark in marks):
            order = sorted([*AGENT_FOLDERS, ".github"], key=lambda each: each != self._own_folder)
            self._take_project(folder, {each: folder / each for each in order if (folder / each).is_dir()})
        else:
            found = list(project.files_below(folder, skills=True))
            self._take_skills(path for path in found if path.is_dir())
            loose = [path for path in found if path.is_file()]
            # Beside skills or code, a README is about them and is not meant for the agent.
            if not self._moved and all(path.suffix.lower() in _PROSE for path in loose):
                self.take_instructions(loose)
            else:
                for path in loose if self._moved else ():
                    project.leave_out(path, "it is in no skill")

    def _take_project(self, top: Path | None, agent_folders: Mapping[str, Path]) -> None:
        project = self._project
        skill_homes = [folder / name for folder in agent_folders.values() for name in ("skills", "skill")]
        self._take_skills(path for home in skill_homes for path in project.files_below(home, skills=True))
        if top and not self._moved:
            self._take_skills(project.files_below(top / "skills", skills=True))
        instructions, unread = self._chosen([*filter(None, [top]), *agent_folders.values()])
        if claude := agent_folders.get(_CLAUDE):
            instructions += self._take_claudes_own(claude)
        self.take_instructions(instructions)
        for folder in project.folders_holding(set(self._names), top) if top else ():
            chosen, others = self._chosen([folder], any_case=False)
            if top and chosen:
                inside = folder.relative_to(top).as_posix()
                self._files[f"{inside}/{self._own_name}"] = self._expanded(chosen[0], "for one folder")
            unread += others
        for path in (path for path in unread if path.resolve() not in self._read):
            project.leave_out(path, "the agent reads only one such file in a folder")
        for folder in filter(None, [top, *agent_folders.values()]):
            for path in project.children(folder):
                is_private_note = is_private(path) and path.suffix.lower() == ".md"
                if is_private_note or (folder != top and folder.name != ".github" and self._is_unused(path)):
                    project.leave_out(
                        path,
                        "it may be private" if is_private(path) else "it is not an instruction or a skill",
                    )

    def _is_unused(self, path: Path) -> bool:
        name = self._project.name(path)
        seen = [*self._sources, *self._project.left_out]
        is_known = any(each == name or each.startswith(f"{name}/") for each in seen)
        return not is_known and path.resolve() not in self._read and path.name not in ("skills", ".DS_Store")

    def _chosen(self, folders: list[Path], *, any_case: bool = True) -> tuple[list[Path], list[Path]]:
        """The instruction files of the name that this agent likes best, and those of other names."""
        by_name = []
        for name in self._names:
            paths = (self._project.child(folder, name) for folder in folders)
            named = (path for path in paths if path and (any_case or path.name == name))
            by_name.append([path for path in named if self._project.allows(path) and path.is_file()])
        best, *others = [paths for paths in by_name if paths] or [[]]
        return best, [path for paths in others for path in paths]

    def _take_claudes_own(self, folder: Path) -> list[Path]:
        """Returns the rules that another agent is to get with its instructions."""
        rules = []
        for kind in ("rules", "commands", "agents"):
            paths = [path for path in self._project.files_below(folder / kind) if path.suffix == ".md"]
            if self._own_folder == _CLAUDE:
                for path in paths:
                    target = f"{_CLAUDE}/{path.relative_to(folder).as_posix()}"
                    self._files[target] = self._expanded(
                        path, "where Claude Code looks", follows=kind == "rules"
                    )
            elif kind == "rules":
                rules = paths
            elif paths:
                self._project.leave_out(folder / kind, "only Claude Code reads it")
        return rules

    def take_instructions(self, paths: list[Path], name: str | None = None) -> None:
        """Those that hold for the whole project become one file, since an agent reads only one."""
        texts = {}
        for path in paths:
            if path.resolve() not in self._read:
                texts[path] = self._expanded(path, "instructions", name=name)
        texts = {path: text for path, text in texts.items() if text.strip()}
        if len(texts) == 1:
            ((path, text),) = texts.items()
            self._files[self._places.instructions or name or path.name] = text
        elif texts:
            parts = [self._titled(path, text) for path, text in texts.items()]
            self._files[self._places.instructions or INSTRUCTION_FILES[0]] = "\n\n".join(parts) + "\n"

    def _titled(self, path: Path, text: str) -> str:
        if path.name.lower() in map(str.lower, self._names):
            return text.strip()
        header, body = front_matter.split(text)
        return "\n\n".join(filter(None, [f"## {self._project.name(path)}", header.strip(), body.strip()]))

    def _expanded(
        self, path: Path, role: str, *, name: str | None = None, follows: bool | None = None
    ) -> str:
        """An `@file` is an import only in Claude Code's and Gemini's files, and for those agents and ours."""
        if follows is None:
            names = {(name or path.name).lower(), self._own_name.lower()}
            follows = not self._places.instructions or bool(names & {*_WITH_IMPORTS}) or _CLAUDE in path.parts
        self._sources[self._project.name(path.with_name(name or path.name))] = role
        text = self._project.text(path)
        # Where git cannot make links, it writes the target's name into a plain file.
        if text in INSTRUCTION_FILES:
            text, follows = f"@{text}", True
        text = self._imported(path, text, 0, follows=follows)
        for mentioned in dict.fromkeys(_MENTIONED.findall(text)):
            self._take_mentioned(self._project.root / mentioned)
        return text

    def _imported(self, path: Path, text: str, depth: int, *, follows: bool) -> str:
        project = self._project
        self._read.add(path.resolve())

        def load(name: str) -> str | None:
            target = Path(os.path.normpath(path.resolve().parent / typed_path(name)))
            if name.startswith("~/") and not target.is_relative_to(project.root):
                project.left_out[name] = "it leads outside the project"
            elif not os.path.isfile(target):  # noqa: PTH113  It does not raise for a name that is too long.
                if name.lower().endswith(".md"):
                    project.leave_out(target, f"{path.name} imports it, but it does not exist")
            elif not follows:
                self._take_mentioned(target)
            elif target.resolve() in self._read:
                return ""
            elif depth >= MAX_IMPORT_DEPTH:
                project.leave_out(target, f"imports go only {MAX_IMPORT_DEPTH} deep")
            elif project.allows(target) and (content := self._mentioned_text(target)) is not None:
                self._sources[project.name(target)] = f"imported by {path.name}"
                return self._imported(target, content, depth + 1, follows=True)
            return None

        return with_imports(text, load)

    def _take_mentioned(self, path: Path) -> None:
        """A file that the instructions send the agent to, which a task may lack."""
        name = self._project.name(path)
        in_skill = any(name.startswith(f"{folder}/") for folder in self._moved)
        if in_skill or path.resolve() in self._read or not path.is_file() or not self._project.allows(path):
            return
        if path.suffix.lower() not in _PROSE and name.partition("/")[0] not in AGENT_FOLDERS:
            self._project.leave_out(path, "it is the project's own code, which a task may be to write")
        elif path.name not in self._names and (text := self._mentioned_text(path)) is not None:
            self._read.add(path.resolve())
            self._files[name], self._sources[name] = text, "that the instructions mention"

    def _mentioned_text(self, path: Path) -> str | None:
        text = self._project.asset(path)
        if text and is_binary(text):
            self._project.leave_out(path, "it is not UTF-8 text")
            return None
        return text and text.replace("\r\n", "\n")

    def _take_skills(self, folders: Iterable[Path]) -> None:
        project, home = self._project, self._places.skills or LISTED_SKILLS
        for folder in (folder for folder in folders if folder.is_dir()):
            main = project.child(folder, SKILL_FILE)
            if not (main and project.allows(main)):
                continue
            text, target = project.text(main), f"{home}/{folder.name}"
            self._moved[project.name(folder)] = folder.name
            if (earlier := self._files.get(f"{target}/{SKILL_FILE}")) is not None:
                if earlier != text:
                    project.leave_out(folder, "another skill has its name")
                continue
            self._files[f"{target}/{SKILL_FILE}"] = text
            self._sources[project.name(folder) if folder != project.root else folder.name] = "skill"
            for path in project.files_below(folder):
                if path != main and (content := project.asset(path)) is not None:
                    self._files[f"{target}/{path.relative_to(folder).as_posix()}"] = content

    def finished(self, given: Path) -> OwnFiles:
        files = {path: self._with_new_paths(path, text) for path, text in self._files.items()}
        try:
            return OwnFiles(State(files), self._sources, self._project.left_out)
        except ValueError as error:
            raise InputError(f"{given}: {error}.") from None

    def _with_new_paths(self, path: str, text: str) -> str:
        """Instructions name a skill's scripts by where the project keeps them, which may differ here."""
        if not path.lower().endswith(_PROSE):
            return text
        is_told = "/" not in path and not self._places.instructions
        home = (self._places.skills or (SKILLS_FOLDER if is_told else "/skills")).replace("{home}", "~")
        for folder, name in self._moved.items():
            if folder.startswith(tuple(f"{each}/" for each in (*AGENT_FOLDERS, "skills"))):
                old = rf"(?<![\w~/.-])(?:\./)?{re.escape(folder)}(?![\w-])"
                text = re.sub(old, posixpath.join(home, name).replace("\\", r"\\"), text)
        return text
