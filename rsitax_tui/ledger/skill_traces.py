"""Finds a rollout's skills in its calls: their lines in the first request, and the replies that open them."""

import re
from collections.abc import Iterator, Mapping, Sequence

from rsitax_tui.journal.events import CarriedSkill
from rsitax_tui.journal.transcript import Turn

_RECOGNISABLE_CHARACTERS = 40
_TAG = re.compile(r"</?\w+>")


def trace_skills(turns: Sequence[Turn], listed: Mapping[str, str], opening: str) -> tuple[CarriedSkill, ...]:
    """`listed` has each skill's description by its name, and `opening` is the first request's text."""
    if not listed:
        return ()
    lines, actions = opening.split("\n"), list(_actions(turns))
    return tuple(
        CarriedSkill(
            name=name,
            listing_characters=sum(len(line) + 1 for line in _listing(lines, name, about)),
            opens=sum(_opens(action, name) for action in actions),
        )
        for name, about in listed.items()
    )


def _listing(lines: Sequence[str], name: str, about: str) -> Iterator[str]:
    """Agents write an entry as a line of a list, or as a few lines of XML."""
    entry = re.compile(rf"^\s*(?:[-*] +\W*{re.escape(name)}\W*(?::|$| \()|<name>{re.escape(name)}<)")
    inside, start = False, about[:_RECOGNISABLE_CHARACTERS]
    for line in lines:
        bare = " ".join(_TAG.sub("", line).split())
        goes_on = inside and bool(line.strip() and about) and (bare in about or bare.startswith(start))
        inside = goes_on or f"/{name}/SKILL.md" in line or bool(entry.match(line))
        if inside:
            yield line


def _actions(turns: Sequence[Turn]) -> Iterator[str]:
    """What the agent did, one text for each step. What it only said that it would do is left out."""
    if typed := [command.text for turn in turns for command in turn.typed]:
        yield from typed
        return
    for turn in turns:
        yield from re.findall(r"```\w*\n(.*?)```", turn.said, re.DOTALL)
        for use in turn.tool_calls:
            named = use.arguments.values() if use.arguments and "skill" in use.name.lower() else ()
            yield " ".join([use.raw_arguments, *(f"/{str(value).lstrip('/')}/SKILL.md" for value in named)])


def _opens(action: str, name: str) -> bool:
    folder = re.escape(name)
    by_path = rf"(?<![\w.-]){folder}/SKILL\.md|skills/{folder}/[\w*]|skills/\*/SKILL\.md"
    return bool(
        re.search(by_path, action) or ("SKILL.md" in action and re.search(rf"skills/{folder}\b(?!-)", action))
    )
