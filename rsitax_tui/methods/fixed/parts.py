"""The parts of a person's files that can each be left out: skills, sections, and smaller files."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rsitax_tui.core.agent_files import (
    INSTRUCTION_FILES,
    LISTED_FOLDERS,
    RULE_FOLDERS,
    SKILL_FILE,
    AgentPlaces,
    PartMarks,
    in_agent_subfolder,
    is_instruction_file,
    is_page,
    skill_folders,
)
from rsitax_tui.core.errors import InputError, suggestion
from rsitax_tui.core.state import State, is_binary
from rsitax_tui.methods import SKILLS_FOLDER
from rsitax_tui.methods.fixed.markdown import imported_pages, sections, visible_text
from rsitax_tui.methods.toolkit.skills import description_of

_MARK_LENGTH = 40
_DISTINCT_LENGTH = 20


class _Piece(NamedTuple):
    """One copy of a part. Projects keep the same text under several agents' names."""

    name: str
    path: str
    """Of a file, or of a skill's folder."""
    text: str
    lines: range | None = None
    """None for all of it."""


def part_names(state: State, places: AgentPlaces) -> list[str]:
    """Such as `section Testing` or `skill deploy`."""
    return list(_parts(state, places))


def without_parts(state: State, places: AgentPlaces, names: Iterable[str]) -> State:
    """`names` are among `part_names`."""
    parts = _parts(state, places)
    pieces = [piece for name in names for piece in parts[name]]
    removed = tuple(f"{piece.path}/" for piece in pieces if piece.lines is None)
    cut: defaultdict[str, set[int]] = defaultdict(set)
    for piece in pieces:
        cut[piece.path].update(piece.lines or ())
    return State(
        {
            path: _without_lines(text, cut[path])
            for path, text in state.items()
            if not f"{path}/".startswith(removed)
        }
    )


def without_part(state: State, places: AgentPlaces, typed: str) -> tuple[str, State]:
    """The part may be named without its kind, in any letter case. Returns its whole name too."""
    known, wanted = part_names(state, places), " ".join(typed.lstrip("# ").split()).casefold()
    names = [typed] if typed in known else []
    names = names or [
        name for name in known if wanted in (name.casefold(), name.partition(" ")[2].casefold())
    ]
    if len(names) > 1:
        raise InputError(f"'{typed}' fits several parts: {', '.join(names)}.")
    if not names:
        raise InputError(f"The files have no part '{typed}' to leave out. {suggestion(typed, known)}")
    return names[0], without_parts(state, places, names)


def part_marks(state: State, places: AgentPlaces) -> list[PartMarks]:
    """For each part, the phrases by which a request is seen to hold it."""
    first_copies = {name: pieces[0] for name, pieces in _parts(state, places).items()}
    lines = {name: _sent_lines(piece) for name, piece in first_copies.items()}
    holders = Counter(end for own in lines.values() for end in {end for line in own for end in _ends(line)})
    marked = []
    for name, piece in first_copies.items():
        distinct = [line for line in lines[name] if len(line) >= _DISTINCT_LENGTH] or lines[name]
        if own := [line for line in distinct if all(holders[end] == 1 for end in _ends(line))] or distinct:
            marks = (_ends(own[0])[0], _ends(own[len(own) // 2])[0], _ends(own[-1])[1])
            marked.append(PartMarks(name, piece.path, tuple(dict.fromkeys(marks))))
    return marked


def _ends(line: str) -> tuple[str, str]:
    return line[:_MARK_LENGTH], line[-_MARK_LENGTH:]


def _sent_lines(piece: _Piece) -> list[str]:
    """Of a skill, a command or a sub-agent, an agent sends only the description until it is called."""
    if piece.name.startswith("skill ") or in_agent_subfolder(piece.path, LISTED_FOLDERS):
        text = description_of(piece.text)[:_MARK_LENGTH]
    else:
        text = visible_text(piece.text)
    lines = text.replace(SKILLS_FOLDER, "\n").replace("\ufeff", "").split("\n")
    return [" ".join(line.split()) for line in lines if line.strip()]


def _parts(state: State, places: AgentPlaces) -> dict[str, list[_Piece]]:
    copies: defaultdict[tuple[str, str, int], list[_Piece]] = defaultdict(list)
    repeats: Counter[tuple[str, str]] = Counter()
    for piece in _pieces(state, places):
        label = posixpath.dirname(piece.path) if piece.name.startswith("file ") else piece.name
        text = "" if piece.name.startswith("skill ") else piece.text.strip()
        repeats[piece.path, text] += 1
        copies[label, text, repeats[piece.path, text]].append(piece)
    parts: dict[str, list[_Piece]] = {}
    seen: Counter[str] = Counter()
    for pieces in copies.values():
        name = numbered = pieces[0].name
        while numbered in parts:
            seen[name] += 1
            numbered = f"{name} ({seen[name] + 1})"
        parts[numbered] = pieces
    return parts


def _pieces(state: State, places: AgentPlaces) -> Iterator[_Piece]:
    """A page or a script that the text only points to is no part. It goes with the text that names it."""
    # The agent's own copy comes first, and so gives the part its name.
    skills = sorted(skill_folders(state), key=lambda folder: posixpath.dirname(folder) != places.skills)
    in_skills = tuple(f"{folder}/" for folder in skills)
    paths = [path for path in state if not path.startswith(in_skills) and not is_binary(state[path])]
    paths.sort(key=lambda path: posixpath.basename(path) != places.instructions)
    main = [path for path in paths if _is_main(path, places)]
    for path in main:
        text, lines = state[path], state[path].split("\n")
        found = sections(text)
        for title, place in found:
            yield _Piece(f"section {title}".strip(), path, "\n".join(lines[place.start : place.stop]), place)
        # What is imported outside any section holds for the whole project, as the file itself does.
        opening = "\n".join(lines[: found[0].lines.start]) if found else text
        imported = imported_pages(opening, path, state)
        main += [page for page in dict.fromkeys(imported) if page not in main]
        if not (found or imported):
            yield _Piece(f"file {path}", path, text)
    for path in paths:
        is_rule = is_page(path) and in_agent_subfolder(path, (*RULE_FOLDERS, *LISTED_FOLDERS))
        if path not in main and (is_rule or is_instruction_file(path, places)):
            only_imports = len(state[path].split()) == len(imported_pages(state[path], path, state)) == 1
            if not (only_imports and posixpath.basename(state[path].strip("@ \r\n")) in INSTRUCTION_FILES):
                yield _Piece(f"file {path}", path, state[path])
    for folder in skills:
        yield _Piece(f"skill {posixpath.basename(folder)}", folder, state[f"{folder}/{SKILL_FILE}"])


def _is_main(path: str, places: AgentPlaces) -> bool:
    """Whether it holds instructions for the whole project."""
    if not places.instructions:
        return "/" not in path
    return path in (places.instructions, *INSTRUCTION_FILES, ".claude/CLAUDE.md")


def _without_lines(text: str, numbers: set[int]) -> str:
    if not numbers:
        return text
    return "\n".join(line for number, line in enumerate(text.split("\n")) if number not in numbers)
