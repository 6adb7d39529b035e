"""All of the simulated model's ability. It is the same under every method, and fitted to nothing."""

from random import Random
from typing import Literal, TypeAlias

Quality: TypeAlias = Literal["sound", "useless", "wrong", "broken"]

CAREFUL_UNTAUGHT = 0.4
CAREFUL_TAUGHT = 0.9
# With a stale or wrong lesson. It trusts that as much as it would trust the right one.
CAREFUL_MISLED = 0.1
# With both the right lesson and one that contradicts it.
FOLLOWS_THE_RIVAL = 0.5
# Drawn once for each note, memory, skill or harness edit that it writes.
QUALITY: dict[Quality, float] = {"sound": 0.7, "useless": 0.1, "wrong": 0.1, "broken": 0.1}
MISJUDGES = 0.15
# An answer in the wrong form: prose in place of JSON or of a tool call, or a call with no arguments.
SLIPS = 0.1
SLIPS_AGAIN = 0.5


class SeededRandom:
    """Each question has its own draw, so the answer does not depend on what else was asked."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def happens(self, question: str, chance: float) -> bool:
        return self._random(question).random() < chance

    def pick(self, question: str, options: int) -> int:
        return int(self._random(question).random() * options)

    def quality(self) -> Quality:
        return self._random("quality").choices(list(QUALITY), list(QUALITY.values()))[0]

    def _random(self, question: str) -> Random:
        return Random(f"{self._seed}/{question}")
