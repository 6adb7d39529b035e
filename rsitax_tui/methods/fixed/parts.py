"""The parts of a person's files that can each be left out: skills, sections, and smaller files."""

import posixpath
from collections.abc import Iterator, Mapping

from rsitax_tui.core.agent_files import AgentPlaces, skill_folders
from rsitax_tui.core.errors import InputError, suggestion
from rsitax_tui.core.state import State
from rsitax_tui.methods.fixed.markdown import sections


def without_each_part(state: State, places: AgentPlaces) -> dict[str, Mapping[str, str]]:
    """By the part's name, such as `section Testing` or `skill deploy`."""
    copies: dict[str, Mapping[str, str]] = {}
    for name, files in _copies(state, places):
        numbered = (name if number == 1 else f"{name} ({number})" for number in range(1, len(copies) + 2))
        copies[next(each for each in numbered if each not in copies)] = files
    return copies


def without_part(state: State, places: AgentPlaces, typed: str) -> tuple[str, State]:
    """The part may be named without its kind, in any letter case. Returns its whole name too."""
    copies, wanted = without_each_part(state, places), " ".join(typed.lstrip("# ").split()).casefold()
    names = [typed] if typed in copies else []
    names = names or [
        name for name in copies if wanted in (name.casefold(), name.partition(" ")[2].casefold())
    ]
    if len(names) > 1:
        raise InputError(f"'{typed}' fits several parts: {', '.join(names)}.")
    if not names:
        raise InputError(f"The files have no part '{typed}' to leave out. {suggestion(typed, copies)}")
    return names[0], State(copies[names[0]])


def _copies(state: State, places: AgentPlaces) -> Iterator[tuple[str, Mapping[str, str]]]:
    def without(start: str) -> dict[str, str]:
        return {path: text for path, text in state.items() if not f"{path}/".startswith(f"{start}/")}

    skills = skill_folders(state)
    for path, text in state.items():
        is_main = path == places.instructions if places.instructions else "/" not in path
        if is_main and (found := sections(text)):
            yield from ((f"section {title}".strip(), {**state, path: rest}) for title, rest in found)
        elif not path.startswith(tuple(f"{folder}/" for folder in skills)):
            yield f"file {path}", without(path)
    yield from ((f"skill {posixpath.basename(folder)}", without(folder)) for folder in skills)
