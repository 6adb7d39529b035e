"""Lays files out anew, for our own agent and for one that would find none of them where they are."""

import posixpath
import re
from collections.abc import Collection

from rsitax_tui.core.agent_files import (
    AGENT_FOLDERS,
    HOME,
    INSTRUCTION_FILES,
    SKILL_FILE,
    TOP,
    AgentPlaces,
    is_page,
    nested_name,
)
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.state import is_binary
from rsitax_tui.methods import SKILLS_FOLDER
from rsitax_tui.methods.fixed.collecting import POINTED_TO, Collector
from rsitax_tui.methods.fixed.markdown import below_heading, with_imports
from rsitax_tui.methods.fixed.method import LISTED_SKILLS
from rsitax_tui.methods.toolkit import front_matter

MAX_IMPORT_DEPTH = 5

_WITH_IMPORTS = {"CLAUDE.md", "GEMINI.md"}
_CLAUDE_RULES = ".claude/rules/"
_ALSO_FOUND = {
    "CLAUDE.md": ("AGENTS.md", ".claude/CLAUDE.md", ".claude/rules", ".claude/commands", ".claude/agents")
}
"""By the name of an agent's instruction file."""


def finds_by_itself(place: str | None, paths: Collection[str], places: AgentPlaces) -> bool:
    """Whether `place` lies in a project, and the agent finds anything at all among these files."""
    if not place or place.startswith(HOME):
        return False
    known = (places.instructions, places.skills, *_ALSO_FOUND.get(places.instructions or "", ()))
    starts = tuple(f"{each}/" for each in known if each)
    return any(f"{path}/".startswith(starts) for path in paths)


class Converter:
    """Changes the collector's files in place."""

    def __init__(self, found: Collector, places: AgentPlaces) -> None:
        self._found, self._places = found, places
        self._originals = dict(found.files)
        self._own_name = nested_name(places)
        self._names = list(dict.fromkeys([self._own_name, *INSTRUCTION_FILES]))
        self._read: set[str] = set()

    def instructions(self, named: list[str]) -> list[str]:
        """Makes one file of those that are `named`, or else of the project's own. Returns which they were."""
        files, roles = self._found.files, self._found.roles
        sources = named or self._main_sources()
        main = self._joined(sources)
        converted = {}
        for folder in {posixpath.dirname(path) for path, role in roles.items() if role == "for one folder"}:
            source = next(path for name in self._names if (path := f"{folder}/{name}") in files)
            converted[f"{folder}/{self._own_name}"] = self._expanded(source)
        plain_name = sources[0] if len(sources) == 1 and "/" not in sources[0] else INSTRUCTION_FILES[0]
        target = self._places.instructions or plain_name
        if target in files and target not in self._read and target in main:
            # The text sends the agent to a file whose name it now has itself.
            main += f"\n{self._expanded(target)}"
        kept_text = "\n".join([main, *converted.values()])
        for path, role in list(roles.items()):
            is_wanted = role in ("skill", POINTED_TO) or self._is_named(path, kept_text)
            if path in self._read or not is_wanted:
                del files[path]
                if path not in self._read:
                    self._found.project.left_out[path] = "this agent has no place for it"
                    del roles[path]
            elif "/" not in path and not self._places.instructions:
                files[f"{TOP}/{path}"] = files.pop(path)
        files |= converted | ({target: main} if main.strip() else {})
        return sources

    def _is_named(self, path: str, text: str) -> bool:
        return bool(re.search(rf"(?<![\w-]){re.escape(path)}", text))

    def _main_sources(self) -> list[str]:
        files = self._found.files
        rules = [path for path in files if path.startswith(_CLAUDE_RULES)]
        for name in self._names:
            places = (name, *(f"{folder}/{name}" for folder in AGENT_FOLDERS))
            if sources := [path for path in places if path in files]:
                return sources + (rules if name == "CLAUDE.md" else [])
        return rules

    def _joined(self, sources: list[str]) -> str:
        texts = {path: self._expanded(path) for path in sources if path not in self._read}
        if len(texts) <= 1:
            return "".join(texts.values())
        titled = {self._titled(path, text): None for path, text in texts.items() if text.strip()}
        return "\n\n".join(titled) + "\n"

    def _titled(self, path: str, text: str) -> str:
        if posixpath.basename(path) in self._names:
            return text.strip()
        header, body = front_matter.split(text)
        return "\n\n".join(filter(None, [f"## {path}", header.strip(), below_heading(body, 2).strip()]))

    def _expanded(self, path: str, depth: int = 0) -> str:
        """With the text of its imports, unless neither this agent nor the file's own would follow them."""
        self._read.add(path)
        if is_binary(text := self._originals[path]):
            raise InputError(f"{path} is not UTF-8 text. Save it with the UTF-8 encoding.")
        text = text.removeprefix("\ufeff").replace("\r\n", "\n")
        is_claudes = path.startswith(".claude/") or _WITH_IMPORTS & {posixpath.basename(path), self._own_name}
        if depth >= MAX_IMPORT_DEPTH or not (depth or is_claudes or not self._places.instructions):
            return text

        def load(name: str) -> str | None:
            target = self._found.imports.get((path, name))
            if target not in self._originals or not is_page(target) or is_binary(self._originals[target]):
                return None
            return "" if target in self._read else self._expanded(target, depth + 1)

        return with_imports(text, load)

    def skills(self) -> bool:
        """Moves them to the agent's folder. Returns whether any was elsewhere."""
        files, roles, home = self._found.files, self._found.roles, self._places.skills or LISTED_SKILLS
        folders = [path for path, role in roles.items() if role == "skill"]
        moved: dict[str, str] = {}
        for folder in folders:
            target = f"{home}/{posixpath.basename(folder)}"
            own = {path: files.pop(path) for path in list(files) if path.startswith(f"{folder}/")}
            if (earlier := moved.get(f"{target}/{SKILL_FILE}")) is None:
                moved |= {target + path.removeprefix(folder): text for path, text in own.items()}
                continue
            del roles[folder]
            if earlier != own[f"{folder}/{SKILL_FILE}"]:
                self._found.project.left_out[folder] = "another skill has its name"
        files |= moved
        for path in filter(is_page, files):
            files[path] = self._with_new_paths(path, folders)
        return any(posixpath.dirname(folder) != home for folder in folders)

    def _with_new_paths(self, path: str, folders: list[str]) -> str:
        """Instructions name a skill's scripts by where the project keeps them."""
        text, is_told = self._found.files[path], "/" not in path and not self._places.instructions
        home = (self._places.skills or (SKILLS_FOLDER if is_told else "/skills")).replace(HOME, "~")
        for folder in (folder for folder in folders if folder in text):
            old = rf"(?<![\w~/.-])(?:\./)?{re.escape(folder)}(?![\w-])"
            text = re.sub(old, f"{home}/{posixpath.basename(folder)}".replace("\\", r"\\"), text)
        return text
