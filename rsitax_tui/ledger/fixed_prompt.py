"""How much of an outside agent's requests is its own prompt and tools."""

from collections.abc import Iterable
from dataclasses import dataclass

from rsitax_tui.journal.reader import Journal
from rsitax_tui.journal.transcript import Turn
from rsitax_tui.ledger.carrying import measure_carried
from rsitax_tui.ledger.formulas import ratio
from rsitax_tui.ledger.steps import Step


@dataclass(frozen=True)
class FixedPrompt:
    tokens: int
    """An estimate: the first request's input, split by characters."""

    def share_of(self, turns: Iterable[Turn]) -> float | None:
        """Of the input of the agent's own turns among these. Sub-agents have other prompts."""
        inputs = [turn.ended.usage.input for turn in turns if turn.ended and not turn.aside]
        return ratio(sum(min(self.tokens, tokens) for tokens in inputs), sum(inputs))


def fixed_prompt_of(journal: Journal, step: Step) -> FixedPrompt | None:
    """All of the first request but the task and what a method or the user gave. None until it is answered."""
    carried = step.carried or measure_carried(journal, step.id, step.started, None)
    if not carried or not step.started.briefing:
        return None
    briefing = journal.message(step.started.briefing)
    from_files = carried.briefing_characters - len(briefing["system"]) - len(briefing["guidance"])
    share = max(carried.harness_characters - from_files, 0) / max(carried.opening_characters, 1)
    return FixedPrompt(round(carried.opening_tokens * share))
