"""Says what was taken of a person's files, and what was not."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable

from rsitax_tui.core.agent_files import AgentPlaces
from rsitax_tui.core.figures import counted
from rsitax_tui.core.text import first_few, one_line
from rsitax_tui.methods.fixed.reading import OwnFiles

_MOST_NAMED = 12


def summary_lines(files: OwnFiles, places: AgentPlaces) -> list[str]:
    others = ((path, role) for path, role in files.sources.items() if path not in files.converted)
    by_role, by_reason = _grouped(others), _grouped(files.left_out.items())
    lines = []
    if files.converted:
        where = f"converted to {places.instructions}" if places.instructions else "with each task"
        lines.append(f"{_named(files.converted)}, {where}")
    if main := by_role.pop("instructions", []):
        lines.append(f"{_named(main)}, unchanged")
    skills = ((posixpath.basename(path), posixpath.dirname(path)) for path in by_role.pop("skill", []))
    for home, names in _grouped(skills).items():
        where = f" from {home}, moved to {places.skills}" if files.moved_skills else f" in {home}"
        lines.append(f"{counted(len(names), 'skill')}{where if places.skills else ''}: {_named(names)}")
    lines += (f"{counted(len(paths), 'file')} {role}: {_named(paths)}" for role, paths in by_role.items())
    return [*lines, *(f"Left out: {_named(paths)} ({why})" for why, paths in by_reason.items())]


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for path, why in pairs:
        groups[why].append(path)
    return groups


def _named(names: Iterable[str]) -> str:
    return first_few(list(map(one_line, names)), _MOST_NAMED)
