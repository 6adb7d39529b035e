"""What the cap leaves to spend, and conversations that cannot spend more."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from rsitax_tui.core.chat import Message, Tool
from rsitax_tui.methods import Artifact, Conversation, Lab, Reply, Stage
from rsitax_tui.methods.toolkit.fitting import COUNTING_MARGIN

_LEAST_OUTPUT_TOKENS = 64


class Spent(Exception):
    """The next call would pass the cap."""


@dataclass(frozen=True)
class Allowance:
    lab: Lab
    cap: float

    async def left(self) -> int:
        account = await self.lab.account()
        return max(int(self.cap * account.task_tokens) - account.tax_tokens, 0)

    def conversation(self, stage: Stage, artifact: Artifact) -> Conversation:
        return _Capped(self, self.lab.conversation(stage, artifact))


@dataclass(frozen=True)
class _Capped:
    allowance: Allowance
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
        lab = self.allowance.lab
        request = prompt if isinstance(prompt, str) else json.dumps([prompt, tools], ensure_ascii=False)
        for_output = await self.allowance.left() - int(lab.count_tokens(request) * COUNTING_MARGIN)
        if for_output < _LEAST_OUTPUT_TOKENS:
            raise Spent
        if for_output < (max_output_tokens or lab.output_tokens):
            max_output_tokens = for_output
        return await self.inner.ask(
            prompt, tools=tools, temperature=temperature, max_output_tokens=max_output_tokens
        )
