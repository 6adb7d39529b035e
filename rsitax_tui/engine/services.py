"""What a harness can ask for during a rollout, and the limits that it cannot lift."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from rsitax_tui.agent.protocol import Answer, ToolsUnsupported
from rsitax_tui.backbones.protocol import Fault, ProviderError, Request
from rsitax_tui.backbones.tokens import count_messages
from rsitax_tui.core.chat import ContextOverflow, Message, Tool
from rsitax_tui.core.text import one_line
from rsitax_tui.engine.context import Context
from rsitax_tui.engine.gateway import Answered, Call
from rsitax_tui.engine.record import Step
from rsitax_tui.engine.requests import RequestLog
from rsitax_tui.engine.supply import Workplace
from rsitax_tui.journal.events import Ending, TerminalUsed
from rsitax_tui.sandboxes.protocol import TerminalOutput

# A turn of KIRA makes at most three summary calls or one image call beside its own.
CALLS_PER_TURN = 5
_MAX_PURPOSE_CHARACTERS = 40
_REFUSED = "The provider refused to answer."


class RolloutEnded(Exception):
    def __init__(self, ending: Ending, detail: str) -> None:
        super().__init__(detail)
        self.ending: Ending = ending


@dataclass
class RolloutServices:
    context: Context
    step: Step
    workplace: Workplace
    clock: asyncio.Timeout
    task_name: str
    edited_harness: bool
    max_tokens: int | None
    turns: int = 0
    tokens: int = 0

    def __post_init__(self) -> None:
        self._calls = 0
        self._log = RequestLog(self.context.record.writer)

    async def complete(
        self,
        messages: Sequence[Message],
        tools: Sequence[Tool],
        purpose: str,
        *,
        stop: Sequence[str] = (),
        max_tokens: int | None = None,
    ) -> Answer:
        max_turns = self.context.spec.max_turns
        if purpose == "agent" and self.turns >= max_turns:
            raise RolloutEnded("turn_limit", f"It reached the limit of {max_turns} turns.")
        if self._calls >= CALLS_PER_TURN * max_turns:
            raise RolloutEnded("crashed", f"The harness asked for more than {self._calls} model calls.")
        request = Request(
            messages,
            tools,
            max_output_tokens=min(
                filter(None, (max_tokens, self._output_allowed(messages, tools))), default=None
            ),
            stop=stop,
            role=one_line(purpose)[:_MAX_PURPOSE_CHARACTERS],
            task=self.task_name,
            seed=self.context.seed_for(self.step.started.key),
        )
        try:
            answered = await self._call(Call(self.step, "agent", request, self._log, self._handled(purpose)))
        except ProviderError as error:
            return self._turned_down(error, purpose)
        finally:
            self._calls += 1
        self.turns += purpose == "agent"
        self.tokens += answered.tokens
        if purpose == "agent" and answered.finish_reason == "content_filter":
            raise RolloutEnded("refused", _REFUSED)
        return Answer(answered.message, answered.finish_reason, answered.tokens)

    async def send(self, keystrokes: str, duration_s: float) -> TerminalOutput:
        output = await self.workplace.terminal.send(keystrokes, duration_s)
        record = self.context.record
        typed, shown = record.writer.put_text(keystrokes), record.writer.put_text(output.styled)
        record.append(TerminalUsed(step=self.step.id, keystrokes=typed, output=shown))
        return output

    async def screen(self) -> str:
        return self.workplace.terminal.screen()

    async def read_file(self, path: str, max_bytes: int) -> bytes | None:
        return await self.workplace.sandbox.download(path, max_bytes)

    async def count_tokens(self, messages: Sequence[Message]) -> int:
        return count_messages(messages)

    def _output_allowed(self, messages: Sequence[Message], tools: Sequence[Tool]) -> int | None:
        if self.max_tokens is None:
            return None
        left = self.max_tokens - self.tokens - count_messages(messages, tools)
        if left <= 0:
            raise RolloutEnded("token_limit", f"It reached its allowance of {self.max_tokens:,} tokens.")
        return min(left, self.context.gateway.info("agent").output_tokens)

    async def _call(self, call: Call) -> Answered:
        """The task's clock is charged only for the attempt that was answered, and never cuts one off."""
        loop = asyncio.get_running_loop()
        deadline = self.clock.when()
        if deadline is None:
            return await self.context.gateway.call(call)
        remaining = deadline - loop.time()
        if remaining <= 0 or self.clock.expired():
            raise TimeoutError
        self.clock.reschedule(None)
        try:
            answered = await self.context.gateway.call(call)
            remaining -= answered.seconds
            return answered
        finally:
            with contextlib.suppress(RuntimeError):  # The rollout is being cancelled.
                self.clock.reschedule(loop.time() + remaining)

    def _handled(self, purpose: str) -> list[Fault]:
        faults: list[Fault] = ["context_overflow", "content_refused"]
        if self.context.spec.tool_protocol == "auto" or self.edited_harness:
            faults.append("tools_unsupported")
        # From KIRA's own turns a bad request means a wrong setting, which the user must put right.
        if self.edited_harness or purpose != "agent":
            faults.append("bad_request")
        return faults

    def _turned_down(self, error: ProviderError, purpose: str) -> Answer:
        if error.fault == "context_overflow":
            raise ContextOverflow(str(error))
        if error.fault == "tools_unsupported":
            self.context.refused_tools(self.step.place)
            raise ToolsUnsupported(str(error))
        if purpose != "agent":
            return Answer({"role": "assistant", "content": ""}, "refused", 0)
        if error.fault == "content_refused":
            raise RolloutEnded("refused", _REFUSED)
        raise RolloutEnded("crashed", "The provider rejected the harness's request as malformed.")
