"""What an agent may ask for during a rollout, and the limits that it cannot lift."""

import asyncio
import contextlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

from rsitax_tui.agent.host import Answer, ToolsUnsupported
from rsitax_tui.backbones.protocol import ProviderError, Request
from rsitax_tui.backbones.tokens import count_messages
from rsitax_tui.core.chat import ContextOverflow, Message, Tool, text_of, tool_calls_of
from rsitax_tui.core.text import one_line
from rsitax_tui.engine import failures
from rsitax_tui.engine.gateway.calls import Answered, Call
from rsitax_tui.engine.gateway.request_log import RequestLog
from rsitax_tui.engine.loop.context import RunContext
from rsitax_tui.engine.loop.sandbox_pool import TaskSandbox
from rsitax_tui.engine.loop.scoring import REFUSED, Denial, Denials, Need, denial_by_provider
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
        self.answered: list[Answered] = []
        self.on_answer: list[Callable[[Answered], None]] = []
        self.denials = Denials()
        self.rejection = ""
        """The provider's words, if it turned down the latest turn."""
        self._calls = self._under_way = self._turns_under_way = 0
        self._remaining_s: float | None = None
        self._last_answer_at = 0.0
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
        role = one_line(purpose)[:_MAX_PURPOSE_CHARACTERS]
        request = Request(messages, tools, max_output_tokens=max_tokens, stop=stop, role=role)
        caller: failures.Caller = "harness" if self.edited_harness or role != "agent" else "agent"
        try:
            answered = await self.call(request, self._log, caller)
        except ProviderError as error:
            if purpose == "summary":
                self._warn_of_failed_summary(f"The provider said: {error}")
            return self._turned_down(error, role)
        # The agent answers a tool call by asking for the summary again.
        if purpose == "summary" and not (
            text_of(answered.message).strip() or (tools and tool_calls_of(answered.message))
        ):
            self._warn_of_failed_summary("The reply held no text.")
        return Answer(answered.message, answered.finish_reason, answered.tokens)

    async def call(
        self,
        request: Request,
        log: RequestLog,
        caller: failures.Caller,
        on_delay: Callable[[], None] = lambda: None,
    ) -> Answered:
        """Raises RolloutEnded, TimeoutError, or a ProviderError that is the caller's to deal with."""
        max_turns, is_turn = self.context.spec.max_turns, request.role == "agent"
        if is_turn:
            self.denials.went_on()
        if is_turn and self.turns + self._turns_under_way >= max_turns:
            raise RolloutEnded("turn_limit", f"It reached the limit of {max_turns} turns.")
        if self._calls >= CALLS_PER_TURN * max_turns:
            if request.original:
                raise RolloutEnded("turn_limit", f"It reached the limit of {self._calls} model calls.")
            raise RolloutEnded("crashed", f"The harness asked for more than {self._calls} model calls.")
        limits = request.max_output_tokens, self._output_allowed(request.messages, request.tools)
        limit = min(filter(None, limits), default=None)
        request = replace(request, max_output_tokens=limit, task=self.task_name, seed=self._seed)
        request = replace(request, offline=not self.task_sandbox.network)
        insists_on_tools = self.context.spec.tool_protocol != "auto" and not self.edited_harness
        self._calls += 1
        self._turns_under_way += is_turn
        asker = log, request.role
        try:
            answered = await self._off_the_clock(
                Call(
                    self.step,
                    "agent",
                    request,
                    log,
                    caller,
                    ["tools_unsupported"] if insists_on_tools else [],
                    on_delay,
                )
            )
        except ProviderError as error:
            self.rejection = str(error) if is_turn else self.rejection
            self._deny(asker, denial_by_provider(error, request.role, edited_harness=self.edited_harness))
            raise
        finally:
            self._turns_under_way -= is_turn
        self.denials.answered(asker)
        self.turns += is_turn
        self.tokens += answered.tokens
        self.answered.append(replace(answered, original=None))
        for listener in self.on_answer:
            listener(answered)
        if is_turn and answered.finish_reason == "content_filter":
            self._deny(asker, Denial(REFUSED, Need.WORK, final=True))
        if is_turn:
            self.last_reply, self.rejection = answered.message, ""
        return answered

    def stop_clock(self) -> None:
        """For when the agent has ended, though calls of its own may still be under way."""
        self._remaining_s = None
        with contextlib.suppress(RuntimeError):  # It has run out already.
            self.clock.reschedule(None)

    async def send(self, keystrokes: str, duration_s: float) -> TerminalOutput:
        self.context.early_stop.saw_usable_reply()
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

    def _deny(self, asker: Hashable, denial: Denial | None) -> None:
        if not denial:
            return
        if denial.final:
            # Filed by itself, so that no reply which is still under way can settle it.
            self.denials.add(denial, denial)
            raise RolloutEnded("refused", denial.reason)
        self.denials.add(asker, denial)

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

    async def _off_the_clock(self, call: Call) -> Answered:
        """The task's clock is charged only for attempts that were answered, and never cuts one off."""
        now = asyncio.get_running_loop().time
        if (deadline := self.clock.when()) is not None:
            self._remaining_s = deadline - now()
        if self._remaining_s is not None:
            if self._remaining_s <= 0 or self.clock.expired():
                raise TimeoutError
            self.clock.reschedule(None)
        self._under_way += 1
        try:
            answered = await self.context.gateway.call(call)
            if self._remaining_s is not None:
                # Calls that run side by side use up the same seconds.
                self._remaining_s -= min(answered.seconds, now() - self._last_answer_at)
                self._last_answer_at = now()
            return answered
        finally:
            self._under_way -= 1
            if self._remaining_s is not None and not self._under_way:
                with contextlib.suppress(RuntimeError):  # The rollout is being cancelled.
                    self.clock.reschedule(now() + self._remaining_s)

    def _turned_down(self, error: ProviderError, purpose: str) -> Answer:
        if error.fault == "context_overflow":
            raise ContextOverflow(str(error))
        if error.fault == "tools_unsupported":
            self.context.refused_tools(self.step.place)
            raise ToolsUnsupported(str(error))
        if purpose != "agent":
            return Answer({"role": "assistant", "content": ""}, "refused", 0)
        raise RolloutEnded("crashed", "The provider rejected the harness's request as malformed.")
