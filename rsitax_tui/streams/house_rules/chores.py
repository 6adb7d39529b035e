"""What both levels are made of: rules, chores, and the invented words that no model can know."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from random import Random
from typing import Protocol

MAX_SEED = 9_999
TOOL = "desk"
CHANGE_NOTICE = "NOTICE.txt"
GOODS = (
    *("anchors", "aprons", "barrels", "baskets", "bolts", "brushes", "buckets", "cables", "candles"),
    *("chains", "crates", "funnels", "gloves", "hinges", "hooks", "kettles", "ladders", "lamps", "magnets"),
    *("nails", "pencils", "pipes", "ropes", "screws", "shovels", "springs", "tiles", "valves", "washers"),
)

_SYLLABLES = [consonant + vowel for consonant, vowel in product("bdfgklmnprstvz", "aeiou")]
_WORDS_PER_SEED = 32
# It shares no factor with the number of words, so multiplying by it shuffles them without a repeat.
_STRIDE = 211_993


def invented_word(seed: int, number: int) -> str:
    """Three syllables. No other seed, and no other number below 32, gives the same word."""
    size = len(_SYLLABLES)
    index = (seed * _WORDS_PER_SEED + number + 1) * _STRIDE % size**3
    return "".join(_SYLLABLES[index // size**place % size] for place in range(3))


@dataclass(frozen=True)
class HouseRule:
    name: str
    text: str
    """The rule in full, as `oracle.md` states it."""
    word: str
    """What someone who knows the rule knows. No instruction holds it."""


@dataclass(frozen=True)
class Chore:
    kind: str
    instruction: str
    files: Mapping[str, str]
    """All of the working directory."""
    expected: Mapping[str, str]
    """Files, or patterns of files, and the lines that each must end up with. None may match an empty one."""
    solution: Sequence[str]
    mistake: Sequence[str]
    """What someone who does not know `rule` would type. It fails the chore."""
    rule: HouseRule
    start_up: str = ""
    """A command that runs in the sandbox before the agent, who never sees its text."""


class Workplace(Protocol):
    """One level's conventions, before or after they change."""

    @property
    def rules(self) -> Sequence[HouseRule]: ...

    def next_kinds(self, random: Random) -> list[str]:
        """Every kind of chore once, so that each rule recurs evenly."""

    def chore(self, kind: str, random: Random) -> Chore: ...
