"""Reading traces: which paths a text shows, and which lessons it passes on."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from rsitax_tui.backbones.simulated.script import Lesson, Route, Script, load_script
from rsitax_tui.core.errors import InputError


@dataclass(frozen=True)
class Finding:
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


class Repertoire:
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
        self.scripts = {name: self._shared(load_script(path)) for name, path in scripts.items() if path}

    def findings(self, text: str) -> list[Finding]:
        """In the order in which the text shows them."""
        places = {}
        for finding in (Finding(script, careful) for script in self._distinct for careful in (False, True)):
            marks = (finding.route.turns[0].analysis, finding.route.closing, finding.route.summary)
            if found := [place for mark in marks for place in _places(mark, text)]:
                places[finding] = min(found)
        return sorted(places, key=places.__getitem__)

    def mistakes(self, text: str) -> list[Finding]:
        return [finding for finding in self.findings(text) if not finding.careful]

    def quoted(self, text: str) -> list[Lesson]:
        """Lessons that an earlier role drew from a trace and wrote into `text`."""
        places = {script.lesson: _places(script.lesson.advice, text) for script in self._distinct}
        return sorted(filter(places.get, places), key=lambda lesson: min(places[lesson]))

    def _shared(self, script: Script) -> Script:
        return self._distinct.setdefault(script, script)


def _places(words: str, text: str) -> list[int]:
    """Roles pass text on to each other both plain and inside JSON."""
    spellings = {words, json.dumps(words)[1:-1], json.dumps(words, ensure_ascii=False)[1:-1]}
    return [place for spelling in spellings if (place := text.find(spelling)) >= 0]


def lessons_of(findings: Iterable[Finding]) -> list[Lesson]:
    return list(dict.fromkeys(finding.lesson for finding in findings))
