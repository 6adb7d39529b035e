"""The note as a list of lines, each with what it has cost and when it last helped."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from rsitax_tui.methods.interface import Fact
from rsitax_tui.methods.thrift.evidence import Observation, words_of

_GRAMMAR = words_of("and are but can for from has its not that the then this use was when will with you your")


@dataclass(eq=False)
class Line:
    text: str
    tokens: int
    price: int = 0
    """Its share of the update that wrote it, which is about what writing it again would cost."""
    carried: int = 0
    idle_tasks: int = 0
    idle_tokens: int = 0
    """Both since it last applied to a task that was solved."""

    @property
    def words(self) -> set[str]:
        return words_of(self.text) - _GRAMMAR

    def applies_to(self, seen: Observation) -> bool:
        return 2 * len(self.words & seen.words) >= len(self.words)


class Note:
    def __init__(self) -> None:
        self.lines: list[Line] = []
        self._tasks = 0
        self._tasks_with: Counter[str] = Counter()

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)

    def follow(self, text: str, count_tokens: Callable[[str], int]) -> None:
        """Takes on the deployed note, which may have come from `--state` or from an earlier release."""
        known = {line.text: line for line in self.lines}
        lines = (line.rstrip() for line in text.splitlines() if line.strip())
        self.lines = [known.pop(line) if line in known else Line(line, count_tokens(line)) for line in lines]

    def charge(self, seen: Observation) -> None:
        """Every turn of the task sent every line."""
        self._tasks += 1
        self._tasks_with.update(seen.words)
        for line in self.lines:
            # Dropping a useful line costs a task, so one rare word in common is enough to keep it.
            rare = any(2 * self._tasks_with[word] <= self._tasks for word in line.words & seen.words)
            line.carried += (sent := line.tokens * seen.attempt.turns)
            if seen.attempt.solved and (rare or line.applies_to(seen)):
                line.idle_tasks = line.idle_tokens = 0
            else:
                line.idle_tasks += 1
                line.idle_tokens += sent

    def covers(self, seen: Observation) -> bool:
        return any(line.applies_to(seen) for line in self.lines if line.words)

    def drop(self, lines: Iterable[Line]) -> None:
        unwanted = set(lines)
        self.lines = [line for line in self.lines if line not in unwanted]

    def idle(self, patience: int) -> list[Line]:
        """Those that have waited `patience` tasks, and cost more in that time than writing them did."""
        return [line for line in self.lines if line.idle_tasks >= patience and line.idle_tokens > line.price]

    def past_limit(self, limit: int) -> list[Line]:
        """What must go for the note to fit: the longest idle first, and among equals the last."""
        room, over = limit, []
        for line in sorted(self.lines, key=lambda line: line.idle_tasks):
            # One more for its line end.
            if line.tokens + 1 > room:
                over.append(line)
            else:
                room -= line.tokens + 1
        return over

    def rows(self) -> list[dict[str, Fact]]:
        return [
            {
                "line": line.text,
                "tokens": line.tokens,
                "carried": line.carried,
                "tasks since it helped": line.idle_tasks,
            }
            for line in self.lines
        ]
