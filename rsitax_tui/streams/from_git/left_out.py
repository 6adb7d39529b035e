"""Finds the files that no task holds: what a repository has for coding agents.

They are learned state already. With them in each task, Static would be no control.
"""

import posixpath
import re
from collections.abc import Callable, Sequence
from itertools import takewhile

from pathspec import GitIgnoreSpec

from rsitax_tui.core.agent_files import (
    AGENT_FOLDERS,
    FIXTURE_FOLDERS,
    INSTRUCTION_FILES,
    PERSONAL_FILES,
    is_page,
    skill_folders,
)
from rsitax_tui.core.text import first_few, one_line
from rsitax_tui.streams.from_git.options import FromGitOptions
from rsitax_tui.streams.from_git.repository import Repository, TreeEntry

_NAMED_AT_MOST = 5
_MAX_LINKS_IN_A_ROW = 8
_SETTINGS = (".mcp.json", "opencode.json", "opencode.jsonc", "/.vscode/mcp.json", ".aider.conf.yml")
_OTHER_RULES = (".clinerules", ".cursorrules", ".windsurfrules", "/.github/copilot-instructions.md")
_AGENT_FILES = GitIgnoreSpec.from_lines(
    [
        *(*INSTRUCTION_FILES, *PERSONAL_FILES, *AGENT_FOLDERS, *_SETTINGS, *_OTHER_RULES),
        *(f"/.github/{folder}" for folder in ("instructions", "skills", "agents", "prompts")),
    ]
)


def agent_paths(
    repository: Repository, tree: Sequence[TreeEntry], options: FromGitOptions, is_test: Callable[[str], bool]
) -> set[str]:
    """Those with the usual names, and the notes and skills that they are links to."""
    if options.keep_agent_files:
        return set()
    found = {
        entry.path for entry in tree if _is_agent_file(entry.path) and not _is_fixture(entry.path, is_test)
    }
    links = {entry.path: entry for entry in tree if entry.is_link}
    waiting, followed = [*found & links.keys()], set()
    while waiting:
        link = waiting.pop()
        followed.add(link)
        target = _target(repository, links, link)
        behind = [entry.path for entry in tree if f"{entry.path}/".startswith(f"{target}/")]
        skills = tuple(f"{folder}/" for folder in skill_folders(behind))
        # A link may also lead to the project's code or its README, which it cannot be built without.
        found.update(
            path
            for path in behind
            if path.startswith(skills) or path in links or _is_note(path, alone=path == target)
        )
        waiting += (found & links.keys()) - followed - {*waiting}
    return found


def left_out_note(paths: set[str]) -> list[str]:
    names = list(
        dict.fromkeys(re.sub(r"((?:^|/)\.(?!github/)[^/]+/).*", r"\1", path) for path in sorted(paths))
    )
    listed = first_few(list(map(one_line, names)), _NAMED_AT_MOST, count_rest=False)
    return [f"The repository's notes for coding agents are left out of the tasks: {listed}."] if names else []


def _is_agent_file(path: str) -> bool:
    # At the top any letter case counts, as it does on macOS. Further down, agents.md is a page of the docs.
    return _AGENT_FILES.match_file(path) or path.lower() in map(str.lower, INSTRUCTION_FILES)


def _is_fixture(path: str, is_test: Callable[[str], bool]) -> bool:
    """tests/AGENTS.md and a skill named test lie among tests too, but they are notes like any other."""
    above = takewhile(lambda name: name not in AGENT_FOLDERS, path.split("/")[:-1])
    return not {*FIXTURE_FOLDERS, "data"}.isdisjoint(above) and is_test(path)


def _is_note(path: str, *, alone: bool) -> bool:
    name = posixpath.basename(path).lower()
    is_prose = is_page(name) or (alone and "." not in name.lstrip("."))
    return is_prose and not name.startswith(("readme", "requirements", "license"))


def _target(repository: Repository, links: dict[str, TreeEntry], link: str) -> str:
    """Where the link leads. A folder on the way may be a link too."""
    path = link
    for _ in range(_MAX_LINKS_IN_A_ROW):
        path = posixpath.normpath(
            posixpath.join(posixpath.dirname(link), repository.content(links[link]), path[len(link) + 1 :])
        )
        if not (link := next((each for each in links if path.startswith(f"{each}/")), "")):
            break
    return path
