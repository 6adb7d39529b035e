"""The playbook: Markdown whose bullets have an id and two counts. Any other line stays as it was written."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

PLAYBOOK_FILE = "playbook.md"
OTHERS = "OTHERS"
SECTIONS = {
    "STRATEGIES & INSIGHTS": "sai",
    "FORMULAS & CALCULATIONS": "calc",
    "CODE SNIPPETS & TEMPLATES": "code",
    "COMMON MISTAKES TO AVOID": "err",
    "PROBLEM-SOLVING HEURISTICS": "prob",
    "CONTEXT CLUES & INDICATORS": "ctx",
    OTHERS: "misc",
}
"""The makers' headings, so that their playbooks and ours can be swapped, and how ids start under each."""

_GAP = r"[^\S\n]*"
_HEADING = re.compile(r"^##[^\S\n]+(\S.*)\n?", re.MULTILINE)
_BULLET = re.compile(
    rf"^(?:[-*]{_GAP})?\[(?P<id>[^\]\s]+)\]{_GAP}helpful{_GAP}={_GAP}(?P<helpful>\d{{1,9}}){_GAP}"
    rf"harmful{_GAP}={_GAP}(?P<harmful>\d{{1,9}}){_GAP}::{_GAP}(?P<text>.*(?:\n  .*)*)",
    re.MULTILINE | re.IGNORECASE,
)
_NUMBER = re.compile(r"-(\d{1,9})$")


@dataclass(frozen=True)
class Bullet:
    id: str
    helpful: int
    harmful: int
    text: str

    def __str__(self) -> str:
        return f"- [{self.id}] helpful={self.helpful} harmful={self.harmful} :: {self.indented}"

    @property
    def indented(self) -> str:
        """So that no later line of its text can pass for a heading or another bullet."""
        return self.text.replace("\n", "\n  ")


@dataclass(frozen=True)
class Playbook:
    text: str

    @property
    def bullets(self) -> list[Bullet]:
        return list(map(_bullet, _BULLET.finditer(self.text)))

    @property
    def sections(self) -> list[str]:
        """The makers' headings, and then any others that a given playbook has."""
        own = [heading.strip() for heading in _HEADING.findall(self.text)]
        return [*SECTIONS, *(heading for heading in own if _key(heading) not in map(_key, SECTIONS))]

    @property
    def empty_headings(self) -> list[str]:
        _, *parts = _HEADING.split(self.text)
        return [
            f"## {name.strip()}"
            for name, body in zip(parts[::2], parts[1::2], strict=True)
            if not body.strip()
        ]

    @property
    def plain(self) -> str:
        """Without headings, ids or counts, which a small model would pay for and not use."""
        text = _BULLET.sub(lambda found: f"- {_bullet(found).indented}", _HEADING.sub("", self.text))
        return "\n".join(line for line in text.split("\n") if line.strip())

    def tagged(self, tags: Mapping[str, str]) -> "Playbook":
        """Counts `helpful` and `harmful`. Any other tag, and an unknown id, changes nothing."""

        def counted(found: re.Match[str]) -> str:
            old = _bullet(found)
            if (tag := tags.get(old.id)) not in ("helpful", "harmful"):
                return found[0]
            helpful, harmful = old.helpful + (tag == "helpful"), old.harmful + (tag == "harmful")
            return str(Bullet(old.id, helpful, harmful, old.text))

        return Playbook(_BULLET.sub(counted, self.text))

    def added(self, section: str, content: str) -> "Playbook":
        """With a new bullet at the end of its section, or of OTHERS if there is no such section."""
        section = next((known for known in self.sections if _key(known) == _key(section)), OTHERS)
        numbers = (int(found[1]) for old in self.bullets if (found := _NUMBER.search(old.id)))
        name = f"{SECTIONS.get(section, SECTIONS[OTHERS])}-{max(numbers, default=0) + 1:05}"
        bullet = Bullet(name, 0, 0, "\n".join(content.strip().splitlines()))
        text = self.text.strip() or "\n\n".join(f"## {heading}" for heading in SECTIONS)
        heading = next((found for found in _HEADING.finditer(text) if _key(found[1]) == _key(section)), None)
        if heading is None:
            return Playbook(f"{text}\n\n## {section}\n{bullet}\n")
        following = _HEADING.search(text, heading.end())
        end = following.start() if following else len(text)
        return Playbook(f"{text[:end].rstrip()}\n{bullet}\n\n{text[end:]}".strip() + "\n")

    def statistics(self) -> str:
        """What the curator is told, by the makers' thresholds."""
        bullets = self.bullets
        proven = sum(bullet.helpful > 5 and bullet.harmful < 2 for bullet in bullets)
        doubtful = sum(bullet.harmful >= max(bullet.helpful, 1) for bullet in bullets)
        untried = sum(bullet.helpful + bullet.harmful == 0 for bullet in bullets)
        return f"{len(bullets)} in all, {proven} proven, {doubtful} doubtful, {untried} never tagged"


def _bullet(found: re.Match[str]) -> Bullet:
    first, newline, rest = found["text"].partition("\n")
    text = first.rstrip() + newline + re.sub(r"(?m)^  ", "", rest)
    return Bullet(found["id"], int(found["helpful"]), int(found["harmful"]), text)


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold().replace("&", "and"))
