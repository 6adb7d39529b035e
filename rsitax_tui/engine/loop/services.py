"""What an agent may ask for during a rollout, and the limits that it cannot lift."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from rsitax_tui.agent.host import Answer, ToolsUnsupported
from rsitax_tui.backbones.protocol import ProviderError, Request
from rsitax_tui.backbones.tokens import count_messages
from rsitax_tui.core.chat import ContextOverflow, Message, Tool, text_of, tool_calls_of
from rsitax_tui.core.text import one_line
from rsitax_tui.engine import failures
from rsitax_tui.engine.gateway.calls import Answered, Call, RequestLog
from rsitax_tui.engine.loop.context import RunContext
from rsitax_tui.engine.loop.sandbox_pool import TaskSandbox
from rsitax_tui.engine.recorder import OpenStep
from rsitax_tui.journal.events import (
    Ending,
    Noticed,
    TerminalUsed,
)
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
    context: RunContext
    step: OpenStep
    task_sandbox: TaskSandbox
    clock: asyncio.Timeout
    task_name: str
    edited_harness: bool
    max_tokens: int | None
    turns: int = 0
    tokens: int = 0

    def __post_init__(self) -> None:
        self.last_reply: Message = {}
        self._calls = 0
        self._seed = self.context.seed_for(self.step.started.key)
        self._log = RequestLog(self.context.recorder.writer)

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
            seed=self._seed,
        )
        try:
            answered = await self._call(self._call_for(request, purpose))
        except ProviderError as error:
            if purpose == "summary":
                self._warn_of_failed_summary(f"The provider said: {error}")
            return self._turned_down(error, purpose)
        finally:
            self._calls += 1
        self.turns += purpose == "agent"
        self.tokens += answered.tokens
        if purpose == "agent" and answered.finish_reason == "content_filter":
            raise RolloutEnded("refused", _REFUSED)
        if purpose == "agent":
            self.last_reply = answered.message
        # The agent answers a tool call by asking for the summary again.
        elif purpose == "summary" and not (
            text_of(answered.message).strip() or (tools and tool_calls_of(answered.message))
        ):
            self._warn_of_failed_summary("The reply held no text.")
        return Answer(answered.message, answered.finish_reason, answered.tokens)

    async def send(self, keystrokes: str, duration_s: float) -> TerminalOutput:
        self.context.usable_replies.saw_one()
        output = await self.task_sandbox.terminal.send(keystrokes, duration_s)
        recorder = self.context.recorder
        typed, shown = recorder.writer.put_text(keystrokes), recorder.writer.put_text(output.styled)
        recorder.append(TerminalUsed(step=self.step.id, keystrokes=typed, output=shown))
        return output

    async def screen(self) -> str:
        return self.task_sandbox.terminal.screen()

    async def read_file(self, path: str, max_bytes: int) -> bytes | None:
        return await self.task_sandbox.sandbox.download(path, max_bytes)

    async def count_tokens(self, messages: Sequence[Message]) -> int:
        return count_messages(messages)

    def _warn_of_failed_summary(self, why: str) -> None:
        text = f"In task '{self.task_name}' a summary failed, so the agent went on without its history. {why}"
        self.context.recorder.notice(Noticed(kind="warning", text=one_line(text)[:500]), self.step.place)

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

    def _call_for(self, request: Request, purpose: str) -> Call:
        insists_on_tools = self.context.spec.tool_protocol != "auto" and not self.edited_harness
        caller: failures.Caller = "harness" if self.edited_harness or purpose != "agent" else "agent"
        return Call(
            self.step, "agent", request, self._log, caller, ["tools_unsupported"] if insists_on_tools else []
        )

    def _turned_down(self, error: ProviderError, purpose: str) -> Answer:
        if error.fault == "context_overflow":
            raise ContextOverflow(str(error))
        if error.fault == "tools_unsupported":
            self.context.refused_tools(self.step.place)
            raise ToolsUnsupported(str(error))
        if purpose != "agent":
            return Answer({"role": "assistant", "content": ""}, "refused", 0)
        if error.fault in ("content_refused", "garbled"):
            raise RolloutEnded("refused", str(error) if error.fault == "garbled" else _REFUSED)
        raise RolloutEnded("crashed", "The provider rejected the harness's request as malformed.")
