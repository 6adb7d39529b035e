"""What each part of a person's files is worth: the whole against a copy that lacks only that part."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from rsitax_tui.ledger.inference import NOISE_LEVEL, Estimate, holm
from rsitax_tui.ledger.run import Run
from rsitax_tui.ledger.verdict import Verdict, part_verdicts

Effect: TypeAlias = Literal["more", "less", "cannot_tell"]


@dataclass(frozen=True)
class PartWorth:
    verdict: Verdict
    """Its runs have the part, and its baselines lack it."""
    solved: Effect
    spent: Effect
    """What the part does to each, after allowing for the number of parts that were tried."""

    @property
    def part(self) -> str:
        return self.verdict.pairs[0][1].spec.without or ""


def part_worths(runs: Sequence[Run]) -> list[PartWorth]:
    """Among many useless parts one would pass a plain test by luck, so all the tests share one 5%."""
    verdicts = part_verdicts(runs)
    tests: dict[Hashable, Estimate] = {}
    for number, verdict in enumerate(verdicts):
        if verdict.tasks and not verdict.caveats:
            tests[number, "solved"] = verdict.gain
            if saving := verdict.usd_saving or verdict.saving:
                tests[number, "spent"] = Estimate(-saving.value, -saving.high, -saving.low, saving.p)
    effects: dict[Hashable, Effect] = {
        key: "more" if test.value > 0 else "less"
        for (key, test), p in zip(tests.items(), holm([test.p for test in tests.values()]), strict=True)
        if p < NOISE_LEVEL
    }
    return [
        PartWorth(verdict, *(effects.get((number, what), "cannot_tell") for what in ("solved", "spent")))
        for number, verdict in enumerate(verdicts)
    ]
