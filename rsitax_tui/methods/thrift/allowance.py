"""What the cap leaves to spend, conversations that cannot spend more, and the record of each choice."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from rsitax_tui.core.chat import Message, Tool
from rsitax_tui.methods import Artifact, Conversation, Lab, Reply, Stage, Window
from rsitax_tui.methods.toolkit.prompts import COUNTING_MARGIN

LEAST_OUTPUT_TOKENS = 64
# A server's chat template adds about this much, which matters beside a short prompt.
_FRAMING_TOKENS = 40

_CHOICES = {"keep": "Keep the state", "note": "Revise the note"}


def prompt_tokens(prompt: str, lab: Lab) -> int:
    return int(lab.count_tokens(prompt) * COUNTING_MARGIN) + _FRAMING_TOKENS


class CapReached(Exception):
    """The next call would pass the cap."""


class UpdateChoice:
    """What one update may spend, and what it chose to do, with the figures behind it."""

    def __init__(self, lab: Lab, ceiling: int, window: Window) -> None:
        """`ceiling` is the most that the run's tax may come to."""
        self.lab = lab
        self.window = window
        self.facts: dict[str, float] = {"tasks_remaining": window.tasks_remaining}
        self.subject: Artifact | None = None
        """What is being paid for."""
        self._ceiling = ceiling

    async def left(self) -> int:
        return max(self._ceiling - (await self.lab.account()).tax_tokens, 0)

    def artifact(self) -> Artifact:
        """Names the note that this update pays for, once."""
        self.subject = self.subject or self.lab.artifact(f"note {self.window.number}")
        return self.subject

    def conversation(self, stage: Stage) -> Conversation:
        return _Capped(self, self.lab.conversation(stage, self.artifact()))

    def keep(self, reason: str) -> None:
        self.choose("keep", reason)
        if self.subject:
            self.lab.decide(self.subject, "rejected", "It changed nothing, so nothing was deployed.")

    def choose(self, choice: Literal["keep", "note"], reason: str) -> None:
        self.lab.decide(None, "none", f"{_CHOICES[choice]}. {reason}", choice=choice, **self.facts)


@dataclass(frozen=True)
class _Capped:
    choice: UpdateChoice
    inner: Conversation

    @property
    def receipt(self) -> str:
        return self.inner.receipt

    async def ask(
        self,
        prompt: str | Sequence[Message],
        *,
        tools: Sequence[Tool] = (),
        temperature: float | None = None,
        max_output_tokens: int | None = None,
    ) -> Reply:
        lab = self.choice.lab
        request = prompt if isinstance(prompt, str) else json.dumps([prompt, tools], ensure_ascii=False)
        for_output = await self.choice.left() - prompt_tokens(request, lab)
        if for_output < LEAST_OUTPUT_TOKENS:
            raise CapReached
        if for_output < (max_output_tokens or lab.output_tokens):
            max_output_tokens = for_output
        return await self.inner.ask(
            prompt, tools=tools, temperature=temperature, max_output_tokens=max_output_tokens
        )
