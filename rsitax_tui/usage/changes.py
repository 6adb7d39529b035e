"""What one write changed. Nothing of it is kept, so it is read from the log when it is asked for."""

import json
from collections.abc import Iterator
from typing import Any

from rsitax_tui.core.errors import InputError
from rsitax_tui.reports.diffs import FileDiff, diff_file
from rsitax_tui.usage.collecting import read_into
from rsitax_tui.usage.items import item_at, patch_sections, plain_path
from rsitax_tui.usage.log import Log
from rsitax_tui.usage.summary import Write

_OLD = ("old_string", "oldText", "old_text")
_NEW = ("new_string", "newText", "content", "file_content")
_SCRIPT = ("command", "cmd", "input", "patch")


def diff_of(write: Write) -> list[FileDiff]:
    """One diff for each edit of the tool call. Raises InputError if the log no longer has it.

    A log has the edited passage and not the file, so lines are numbered from the passage's start. A file
    that was written whole shows as added, and so does the text of a shell command.
    """
    log = Log(write.log, wanted=write.use)
    read_into(log)
    if log.found is None:
        raise InputError(f"{write.log} no longer holds this write.")
    given = json.loads(log.found.decode(errors="replace"))
    return list(_diffs(write, given if isinstance(given, dict) else {"input": given}))


def _diffs(write: Write, given: dict[str, Any]) -> Iterator[FileDiff]:
    if script := _text(given, _SCRIPT):
        yield from _script_diffs(write, script)
        return
    name = write.item.name
    unnamed = f"{name}/SKILL.md" if write.item.kind == "skill" else name
    path = plain_path(_text(given, ("file_path", "path")) or unnamed)
    edits = given.get("edits") or given.get("operations")
    for edit in edits if isinstance(edits, list) else [given]:
        # One call of Hermes's may change several skills.
        if isinstance(edit, dict) and f"/{_text(edit, ('name',)) or name}".endswith(f"/{name}"):
            yield diff_file(path, _text(edit, _OLD), _text(edit, _NEW))


def _script_diffs(write: Write, script: str) -> Iterator[FileDiff]:
    if not (sections := patch_sections(script)):
        yield diff_file("shell command", None, script)
    for path, patch in sections:
        if item_at(path, write.project) == write.item:
            lines = patch.split("\n")
            old, new = (
                "".join(f"{line[1:]}\n" for line in lines if line[:1] in (" ", sign)) for sign in "-+"
            )
            yield diff_file(path, old or None, new or None)


def _text(given: dict[str, Any], names: tuple[str, ...]) -> str | None:
    value = next((given[name] for name in names if given.get(name) is not None), None)
    if isinstance(value, list):
        return " ".join(map(str, value))
    return value if isinstance(value, str) else None
