"""Says what was taken of a person's files, and what was not."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable

from rsitax_tui.core.agent_files import AgentPlaces
from rsitax_tui.core.figures import counted
from rsitax_tui.core.text import one_line
from rsitax_tui.methods.fixed.reading import OwnFiles

_MOST_NAMED = 12


def summary_lines(files: OwnFiles, places: AgentPlaces) -> list[str]:
    by_role, by_reason = _grouped(files.sources.items()), _grouped(files.left_out.items())
    lines = []
    if main := by_role.pop("instructions", []):
        where = f"as {places.instructions}" if places.instructions else "with each task"
        lines.append(_named(main) + f", {where}" * (main != [places.instructions]))
    if skills := by_role.pop("skill", []):
        where = f" in {places.skills}" if places.skills else ""
        lines.append(f"{counted(len(skills), 'skill')}{where}: {_named(map(posixpath.basename, skills))}")
    lines += (f"{counted(len(paths), 'file')} {role}: {_named(paths)}" for role, paths in by_role.items())
    return [*lines, *(f"Left out: {_named(paths)} ({why})" for why, paths in by_reason.items())]


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for path, why in pairs:
        groups[why].append(path)
    return groups


def _named(names: Iterable[str]) -> str:
    listed = list(map(one_line, names))
    more = len(listed) - _MOST_NAMED
    return ", ".join(listed[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)
