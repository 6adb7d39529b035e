"""What the agent saw in its tasks, and which of that is new. Nothing here costs a token."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from rsitax_tui.methods import Attempt
from rsitax_tui.methods.toolkit.prompts import without_opening

# Shorter words are mostly grammar.
_WORD = re.compile(r"\w{3,}")
_TERMINAL = re.compile(r"^Terminal:\n(.*?)(?=^Typed: |^## |\Z)", re.DOTALL | re.MULTILINE)
_COMMAND = re.compile(r"Typed: |(?:sandbox:\S*)?\$ ")
_MOST_READINGS = 2
_TURNS_WITHOUT_A_DETOUR = 2
_LEAST_WORDS_IN_A_FINDING = 5


def words_of(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


@dataclass(frozen=True)
class Observation:
    attempt: Attempt
    trace: str
    """Without the opening prompt, which only repeats the task and the note."""
    output: tuple[str, ...]
    """The distinct lines that came back from its commands."""
    own_words: set[str]
    """Words of the task and the commands. An output that echoes them tells nothing."""
    words: set[str]

    @classmethod
    def of(cls, attempt: Attempt) -> "Observation":
        trace, instruction = without_opening(attempt.trace), attempt.task.instruction
        commands = filter(_COMMAND.match, trace.splitlines())
        lines = ("\n".join(_TERMINAL.findall(trace)) or trace).splitlines()
        output = dict.fromkeys(line.strip() for line in lines if not _COMMAND.match(line))
        own_words = words_of("\n".join([instruction, *commands]))
        return cls(attempt, trace, tuple(filter(None, output)), own_words, own_words | words_of(trace))


@dataclass(frozen=True)
class Finding:
    """Lines of one task's output that no update has dealt with."""

    observation: Observation
    lines: tuple[str, ...]


class Novelty:
    """Remembers, through one chain, what updates have read."""

    def __init__(self) -> None:
        self._readings: Counter[str] = Counter()
        self._first_seen: dict[int, int] = {}
        """The position of the first task to show each line, by the line's hash."""

    def findings(self, observations: Iterable[Observation], note: str) -> list[Finding]:
        """Failed tasks first. A solved one counts only for what the agent had to find out before, too."""
        known, found = words_of(note), []
        for seen in observations:
            lines = self._found_again(seen) if seen.attempt.solved else seen.output
            told = known | seen.own_words
            if new := tuple(line for line in lines if any(map(self._is_unread, words_of(line) - told))):
                found.append(Finding(seen, new))
        return sorted(found, key=lambda finding: finding.observation.attempt.solved)

    def mark_read(self, finding: Finding, *, covered: bool) -> None:
        """A failure may be read once more if it comes again, since a model can misread it."""
        done = covered or finding.observation.attempt.solved
        for word in words_of("\n".join(finding.lines)):
            self._readings[word] += _MOST_READINGS if done else 1

    def forget(self, line: str) -> None:
        """So that a line which was dropped for lack of use can be learned again."""
        for word in words_of(line):
            del self._readings[word]

    def _is_unread(self, word: str) -> bool:
        return self._readings[word] < _MOST_READINGS

    def _found_again(self, seen: Observation) -> list[str]:
        if seen.attempt.turns <= _TURNS_WITHOUT_A_DETOUR:
            return []
        position = seen.attempt.task.position
        lines = (line for line in seen.output if len(words_of(line)) >= _LEAST_WORDS_IN_A_FINDING)
        return [line for line in lines if self._first_seen.setdefault(hash(line), position) != position]
