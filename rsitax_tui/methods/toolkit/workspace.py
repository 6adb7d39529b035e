"""The files that a role may see, held in memory, and the tools that work on them."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial

from pydantic import Field

from rsitax_tui.core.state import State
from rsitax_tui.methods.interface import Conversation, Files, Lab
from rsitax_tui.methods.toolkit.forms import JsonForm, Refused, Text
from rsitax_tui.methods.toolkit.prompts import clipped
from rsitax_tui.methods.toolkit.roles import RoleTool

MAX_FILE_CHARACTERS = 500_000
_MATCH_CONTEXT_CHARACTERS = 120
_MAX_COMMAND_CHARACTERS = 30_000
_SCRATCH = "scratch/"
_SHELLS_FOLDER = "/workspace"
"""Where the shell has these files, and so how it and its tracebacks name them."""


class _List(JsonForm):
    """List the files in the workspace, or under one folder."""

    path: str = Field(default="", description="A folder. Leave it out for everything.")


class _Read(JsonForm):
    """Read a file. A long one comes in pages."""

    path: Text
    offset: int = Field(default=0, ge=0, description="The character to start from.")


class _Search(JsonForm):
    """Find a plain text, in any letter case. Gives each match's file, offset and surroundings."""

    text: Text
    path: str = Field(default="", description="A file or folder. Leave it out for everything.")


class _Write(JsonForm):
    """Create a file, or replace the whole of one."""

    path: Text
    content: str


class _Edit(JsonForm):
    """Replace one passage of a file."""

    path: Text
    old: str = Field(min_length=1, description="The exact text to replace. It must occur once.")
    new: str


class _Command(JsonForm):
    """Run bash in the workspace, with Python 3 and no network, for up to 60 s. Each command starts afresh:
    only the files that you may change, and your own under scratch/, keep what it writes.
    """

    command: Text


class Workspace:
    def __init__(
        self,
        files: Files,
        *,
        page_characters: int,
        check_write: Callable[[str], None] | None = None,
        max_changes: int | None = None,
    ) -> None:
        """`check_write` raises Refused for a path that may not change. Without it, none may."""
        self._files = {path: text if isinstance(text, str) else cache(text) for path, text in files.items()}
        self._page = page_characters
        self._check_write = check_write
        self._changes_left = max_changes
        self.written: dict[str, str] = {}

    def tools(self) -> list[RoleTool]:
        reading = [
            RoleTool("list_files", _List, self._list),
            RoleTool("read_file", _Read, self._read),
            RoleTool("search_files", _Search, self._search),
        ]
        writing = [RoleTool("write_file", _Write, self._write), RoleTool("edit_file", _Edit, self._edit)]
        return reading + writing if self._check_write else reading

    def tools_with_shell(self, lab: Lab, conversation: Conversation) -> list[RoleTool]:
        return [*self.tools(), RoleTool("run_command", _Command, partial(self._run, lab, conversation))]

    def text(self, path: str) -> str:
        if (content := self._files.get(path)) is None:
            raise Refused(f"there is no file {path!r}. list_files shows what there is.")
        return content if isinstance(content, str) else content()

    async def _list(self, call: _List) -> str:
        return self._page_of(self._under(call.path)) or "There are no files here."

    async def _read(self, call: _Read) -> str:
        text = self.text(_normal(call.path))
        end = call.offset + self._page
        if end < len(text):
            return (
                f"{text[call.offset : end]}\n[{len(text) - end:,} more characters: read on with offset {end}]"
            )
        return text[call.offset :] or f"[nothing here: the file has {len(text):,} characters]"

    async def _search(self, call: _Search) -> str:
        return self._page_of(self._matches(call)) or "No matches."

    async def _write(self, call: _Write) -> str:
        return self._store(_normal(call.path), call.content)

    async def _edit(self, call: _Edit) -> str:
        path = _normal(call.path)
        text = self.text(path)
        if (count := text.count(call.old)) != 1:
            advice = "Add the lines around it." if count else "Copy it exactly, with its indentation."
            raise Refused(f"`old` occurs {count} times in {path}, and must occur once. {advice}")
        return self._store(path, text.replace(call.old, call.new))

    async def _run(self, lab: Lab, conversation: Conversation, call: _Command) -> str:
        if len(call.command) > _MAX_COMMAND_CHARACTERS or "\0" in call.command:
            raise Refused(f"a command has at most {_MAX_COMMAND_CHARACTERS:,} characters, and no NUL.")
        # A shell is given files and no folders, so this one makes scratch/ exist.
        files = {f"{_SCRATCH}.keep": "", **self._files}
        output, changed = await lab.run_command(conversation, call.command, files)
        notes = [self._keep(path, text) for path, text in changed.items()]
        return "\n".join([clipped(output, self._page) or "[no output]", *notes])

    def _keep(self, path: str, text: str) -> str:
        try:
            return self._store(path, text)
        except Refused as refusal:
            return f"[The change to {path} was dropped: {refusal}]"

    def _check_room(self, path: str, text: str) -> None:
        if len(text) > MAX_FILE_CHARACTERS:
            raise Refused(f"a file holds at most {MAX_FILE_CHARACTERS:,} characters.")
        try:
            State({**dict.fromkeys(self._files, ""), **self.written, path: text})
        except ValueError as error:
            raise Refused(f"{error}.") from None

    def _store(self, path: str, text: str) -> str:
        if path.startswith(_SCRATCH):
            self._check_room(path, text)
            self._files[path] = text
            return f"Saved {path}."
        if self._check_write is None:
            raise Refused("you may only read.")
        self._check_write(path)
        if self._changes_left == 0:
            raise Refused("you have used all your file changes. Submit what you have.")
        self._check_room(path, text)
        self._files[path] = self.written[path] = text
        if self._changes_left is not None:
            self._changes_left -= 1
        return f"Saved {path}."

    def _under(self, place: str) -> list[str]:
        place = _normal(place)
        inside = [path for path in self._files if not place or f"{path}/".startswith(f"{place}/")]
        return sorted(inside, key=lambda path: (path.count("/"), path))

    def _matches(self, call: _Search) -> Iterator[str]:
        pattern = re.compile(re.escape(call.text), re.IGNORECASE)
        for path in self._under(call.path):
            text = self.text(path)
            for match in pattern.finditer(text):
                before = text[max(match.start() - _MATCH_CONTEXT_CHARACTERS, 0) : match.start()]
                after = text[match.end() : match.end() + _MATCH_CONTEXT_CHARACTERS]
                line = before.rpartition("\n")[2] + match[0] + after.partition("\n")[0]
                yield f"{path} @{match.start()}: {line}"

    def _page_of(self, lines: Iterable[str]) -> str:
        shown, size = [], 0
        for line in lines:
            if (size := size + len(line) + 1) > self._page:
                shown.append("[there is more: give a narrower path]")
                break
            shown.append(line)
        return "\n".join(shown)


def _normal(path: str) -> str:
    absolute = posixpath.normpath(posixpath.join(_SHELLS_FOLDER, path.strip()))
    return f"{absolute}/".removeprefix(f"{_SHELLS_FOLDER}/").strip("/")
