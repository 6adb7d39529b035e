"""What an agent learns into: skills, memory and instructions, and which of them a tool call touches."""

import posixpath
import re
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec

from rsitax_tui.core.agent_files import (
    AGENT_FOLDERS,
    FIXTURE_FOLDERS,
    INSTRUCTION_FILES,
    PERSONAL_FILES,
    SKILL_FILE,
)
from rsitax_tui.ledger.memory_writes import also_works, writes_to

Kind: TypeAlias = Literal["skill", "memory", "instructions", "command"]
"""A `command` was typed with a slash, and counts only if a skill has its name."""

_INSTRUCTIONS = (*INSTRUCTION_FILES, *PERSONAL_FILES)
_LOADED_MEMORY = ("MEMORY.md", "USER.md", "memory_summary.md")
_AGENT_FOLDER = f"(?:^|/)(?:{'|'.join(map(re.escape, (*AGENT_FOLDERS, '.hermes')))})/"
# Claude Code names a project's folder after its path, so the name starts with a dash or a drive.
_MEMORY = re.compile(
    rf"(?:^|/)projects/((?:-|[A-Za-z]--)[^/]*)/memory/(.+)|{_AGENT_FOLDER}(?:agent-)?memor(?:y|ies)/(.+)"
)
_IN_SKILL = re.compile(rf"{_AGENT_FOLDER}(?!worktrees/)(?:.*?/)?skills/(?:\.system/)?([^/]+)/.")
_RULE = re.compile(rf"{_AGENT_FOLDER}rules/.+\.mdc?$")
_WORD = re.compile(r"[\w~${}.:@+*/-]+")
_PATCHED = re.compile(r"\*\*\* (?:Add|Update|Delete) File: ([^\n]+)")
_FILE_TEXT = re.compile(
    r"(\b(?:cat|tee) [^\n<]*<<-? *['\"]?(\w+)[^\n]*)\n.*?^\t*\2$", re.DOTALL | re.MULTILINE
)
_ESCAPE = re.compile(r"\\([nt\\\"'`])")
_ESCAPED = {"n": "\n", "t": "\t"}
_STAND_IN = "/learnt"


class Item(NamedTuple):
    kind: Kind
    name: str

    @property
    def always_loaded(self) -> bool:
        """Nothing then shows whether it was of use."""
        is_index = self.kind == "memory" and posixpath.basename(self.name) in _LOADED_MEMORY
        return is_index or self.kind == "instructions"


class Touch(NamedTuple):
    """What one tool call did."""

    written: dict[Item, int]
    """With the number of characters that went to each."""
    opened: list[Item]
    also_works: bool = False


class _Arguments(msgspec.Struct, gc=False):
    """Only those that can name a file. A file's new text may mention any other, and is never decoded."""

    file_path: Any = None
    path: Any = None
    command: Any = None
    cmd: Any = None
    input: Any = None
    patch: Any = None


_decode_arguments = msgspec.json.Decoder(_Arguments | str).decode


def plain_path(path: str) -> str:
    return path.replace("\\", "/")


def item_at(path: str, project: str) -> Item | None:
    """`path` has forward slashes, and may be relative to `project`."""
    *folders, name = path.removeprefix(f"{project}/").split("/")
    if any(mark in name for mark in "*{") or any(folder in FIXTURE_FOLDERS for folder in folders):
        return None
    if found := _MEMORY.search(path):
        return Item("memory", "/".join(filter(None, found.groups())))
    skill = folders[-1] if name == SKILL_FILE and folders else None
    if skill is None and (found := _IN_SKILL.search(path)):
        skill = found[1]
    if skill:
        return None if any(mark in skill for mark in "*${}") or not skill.strip(".") else Item("skill", skill)
    return loaded_item(path, project) if name in _INSTRUCTIONS or _RULE.search(path) else None


def loaded_item(path: str, project: str) -> Item:
    """A file that an agent loads of its own accord, whatever its name."""
    if _MEMORY.search(path) and (item := item_at(path, project)):
        return item
    is_whole = path.startswith(("/", "~", "$")) or path[1:2] == ":"
    return Item("instructions", posixpath.normpath(path if is_whole else posixpath.join(project, path)))


def touch_of(tool: str, arguments: bytes | msgspec.Raw, project: str) -> Touch | None:
    """`arguments` is JSON: an object, or the text of a patch or a script. None for plain work."""
    try:
        given = _decode_arguments(arguments)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    if isinstance(given, str):
        given = _Arguments(input=given)
    path = given.file_path or given.path
    text = path or given.command or given.cmd or given.input or given.patch
    if isinstance(text, list):
        text = " ".join(map(str, text))
    if not isinstance(text, str) or not _may_name_item(text):
        return None
    if path:
        return _file_touch(tool, plain_path(text), len(arguments), project)
    if sections := patch_sections(text):
        return _patch_touch(sections, project)
    command = plain_path(text.replace("\\\n", " "))
    return _command_touch(command, len(arguments), project, is_shell=not given.input)


def _may_name_item(text: str) -> bool:
    """A quick test, which most tool calls fail."""
    return ".md" in text or "skills" in text or "memor" in text


def patch_sections(text: str) -> list[tuple[str, str]]:
    """Each file's path, and its lines of the patch."""
    if "*** Begin Patch\\n" in text:
        # The patch is a string in a script.
        text = _ESCAPE.sub(lambda found: _ESCAPED.get(found[1], found[1]), text)
    _, *parts = _PATCHED.split(text)
    return [(plain_path(path.strip()), lines) for path, lines in zip(parts[::2], parts[1::2], strict=True)]


def _file_touch(tool: str, path: str, size: int, project: str) -> Touch | None:
    if not (item := item_at(path, project)):
        return None
    return Touch({item: size}, []) if writes_to(_STAND_IN, tool, _STAND_IN) else Touch({}, [item])


def _patch_touch(sections: list[tuple[str, str]], project: str) -> Touch | None:
    written: dict[Item, int] = {}
    mixed = False
    for path, lines in sections:
        if item := item_at(path, project):
            written[item] = written.get(item, 0) + len(path) + len(lines)
        else:
            mixed = True
    return Touch(written, [], mixed) if written else None


def _command_touch(command: str, size: int, project: str, *, is_shell: bool) -> Touch | None:
    # The text that a here-document puts in a file may mention any other.
    script, command = command, _FILE_TEXT.sub(r"\1", command)
    paths = filter(_may_name_item, dict.fromkeys(_WORD.findall(command)))
    items = {path: item for path in paths if (item := item_at(path, project))}
    written = dict.fromkeys(item for path, item in items.items() if _command_writes(command, path))
    # What a command writes may well name other files, which it does not open.
    opened = [] if written else list(dict.fromkeys(items.values()))
    mixed = bool(written) and is_shell and also_works(script, items)
    return Touch(dict.fromkeys(written, size // max(len(written), 1)), opened, mixed) if items else None


def _command_writes(command: str, path: str) -> bool:
    """Every path gets the same stand-in, so that the rule's patterns are compiled once."""
    marked = _WORD.sub(lambda word: _STAND_IN if word[0] == path else word[0], command)
    return writes_to(_STAND_IN, "shell", marked)
