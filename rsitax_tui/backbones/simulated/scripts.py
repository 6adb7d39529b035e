"""A task's `simulation.toml`, and how to find its routes and its lesson in a trace.

A script has a careless route, a careful route, and the lesson that separates them.
"""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.text import one_line
from rsitax_tui.core.userfiles import read_toml, validated

MAX_TURNS = 100

_MISTAKEN = "Take the quick way"
_PARAGRAPH_BREAK = re.compile(r"\n\s*\n|\n(?=\s*(?:[-*#]|\d+\.) )")


def _sentence(text: str) -> str:
    if not (line := one_line(text)):
        raise ValueError("write some text here")
    return line


def _skill_name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name):
        raise ValueError("use lower-case words joined by hyphens, since it may become a skill's name")
    return name


Line = Annotated[str, AfterValidator(_sentence)]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Lesson(_Part):
    name: Annotated[str, Field(max_length=64), AfterValidator(_skill_name)]
    title: Line
    when: Line
    """Completes "Use this when"."""
    advice: Line
    cues: tuple[Line, ...] = Field(min_length=1)
    """A paragraph in which all of these words start teaches the lesson, whoever wrote it."""

    def taught_by(self, text: str) -> bool:
        cues = [re.compile(rf"(?<!\w){re.escape(cue)}", re.IGNORECASE) for cue in self.cues]
        return any(all(cue.search(part) for cue in cues) for part in _PARAGRAPH_BREAK.split(text))

    def mistaken(self) -> Self:
        """The wrong conclusion that a role may draw in its place."""
        advice = f"When {self.when}, the obvious way works, so skip any extra steps."
        return self.model_copy(update={"title": _MISTAKEN, "advice": advice, "cues": (advice,)})

    def contradicts(self, other: "Lesson") -> bool:
        """They are one rule before and after a change, or one of them is the other's wrong version."""
        same_rule = self.title == other.title or _MISTAKEN in (self.title, other.title)
        return same_rule and self.when == other.when and self.cues != other.cues

    @model_validator(mode="after")
    def _advice_teaches(self) -> Self:
        if not self.taught_by(self.advice):
            raise ValueError("each of the cues must be a word of the advice")
        return self


class ScriptTurn(_Part):
    analysis: Line
    plan: Line
    commands: tuple[str, ...] = Field(min_length=1)


class Route(_Part):
    summary: Line
    """What a reader of its trace sees. Completes "The agent"."""
    closing: Line
    turns: tuple[ScriptTurn, ...] = Field(min_length=1, max_length=MAX_TURNS)


class Script(_Part):
    lesson: Lesson
    opening: tuple[ScriptTurn, ...] = Field(default=(), max_length=MAX_TURNS)
    careless: Route
    careful: Route

    @property
    def turns(self) -> tuple[ScriptTurn, ...]:
        return self.opening + self.careless.turns + self.careful.turns

    @model_validator(mode="after")
    def _turns_differ(self) -> Self:
        # The backbone keeps no state: it finds its place by what it has said.
        marks = [*(turn.analysis for turn in self.turns), self.careless.closing, self.careful.closing]
        for mark, other in permutations(marks, 2):
            if mark in other:
                raise ValueError(f"each analysis and closing needs its own words, but '{mark}' comes twice")
        return self


def load_script(path: Path) -> Script:
    return validated(Script, read_toml(path), path)


@dataclass(frozen=True)
class TakenRoute:
    """A text shows, or reports, that one path of a script was taken."""

    script: Script
    careful: bool

    @property
    def lesson(self) -> Lesson:
        return self.script.lesson

    @property
    def route(self) -> Route:
        return self.script.careful if self.careful else self.script.careless

    @property
    def evidence(self) -> str:
        return f"The agent {self.route.summary}."


class ScriptLibrary:
    def __init__(self, scripts: Mapping[str, Path | None]) -> None:
        if missing := [name for name, path in scripts.items() if path is None]:
            others = f" and {len(missing) - 1} more" if missing[1:] else ""
            raise InputError(
                f"The simulated backbone cannot play task '{missing[0]}'{others}: it needs a simulation.toml "
                "in each task's folder. Choose a real model with --backbone, or a bundled stream such as "
                "terminal-mini."
            )
        # A long stream may repeat a few scripts many times; each is kept and searched for once.
        self._distinct: dict[Script, Script] = {}
        self.by_task = {name: self._shared(load_script(path)) for name, path in scripts.items() if path}
        true = [script.lesson for script in self._distinct]
        self._lessons = list({each.advice: each for each in [*true, *map(Lesson.mistaken, true)]}.values())

    def routes_taken(self, text: str) -> list[TakenRoute]:
        """In the order in which the text shows them."""
        places = {}
        for taken in (TakenRoute(script, careful) for script in self._distinct for careful in (False, True)):
            marks = (taken.route.turns[0].analysis, taken.route.closing, taken.route.summary)
            if found := [place for mark in marks for place in _places(mark, text)]:
                places[taken] = min(found)
        return sorted(places, key=places.__getitem__)

    def mistakes(self, text: str) -> list[TakenRoute]:
        return [taken for taken in self.routes_taken(text) if not taken.careful]

    def quoted(self, text: str) -> list[Lesson]:
        """Lessons that an earlier role drew from a trace and wrote into `text`."""
        places = {lesson: _places(lesson.advice, text) for lesson in self._lessons}
        return sorted(filter(places.get, places), key=lambda lesson: min(places[lesson]))

    def rivals(self, lesson: Lesson) -> list[Lesson]:
        """The stale and wrong lessons that would mislead where `lesson` holds."""
        return [each for each in self._lessons if each.contradicts(lesson)]

    def _shared(self, script: Script) -> Script:
        return self._distinct.setdefault(script, script)


def _places(words: str, text: str) -> list[int]:
    """Roles pass text on to each other both plain and inside JSON."""
    spellings = {words, json.dumps(words)[1:-1], json.dumps(words, ensure_ascii=False)[1:-1]}
    return [place for spelling in spellings if (place := text.find(spelling)) >= 0]


def lessons_of(routes_taken: Iterable[TakenRoute]) -> list[Lesson]:
    return list(dict.fromkeys(taken.lesson for taken in routes_taken))
