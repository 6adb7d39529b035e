"""A task's `simulation.toml`: a careless path, a careful path, and the lesson between them."""

import re
from itertools import permutations
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from rsitax_tui.core.text import one_line
from rsitax_tui.core.userfiles import read_toml, validated

MAX_TURNS = 100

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

    @model_validator(mode="after")
    def _advice_teaches(self) -> Self:
        if not self.taught_by(self.advice):
            raise ValueError("each of the cues must be a word of the advice")
        return self


class Turn(_Part):
    analysis: Line
    plan: Line
    commands: tuple[str, ...] = Field(min_length=1)


class Route(_Part):
    summary: Line
    """What a reader of its trace sees. Completes "The agent"."""
    closing: Line
    turns: tuple[Turn, ...] = Field(min_length=1, max_length=MAX_TURNS)


class Script(_Part):
    lesson: Lesson
    opening: tuple[Turn, ...] = Field(default=(), max_length=MAX_TURNS)
    careless: Route
    careful: Route

    @property
    def turns(self) -> tuple[Turn, ...]:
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
