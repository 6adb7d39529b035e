"""A method's own model calls. Each is a step, so a resumed run gets its reply from the journal."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from rsitax_tui.backbones.protocol import Fault, ProviderError, Request
from rsitax_tui.core.chat import ContextOverflow, Message, Tool
from rsitax_tui.core.place import Place
from rsitax_tui.engine.failures import Caller
from rsitax_tui.engine.gateway.calls import Call
from rsitax_tui.engine.gateway.request_log import RequestLog, options_of
from rsitax_tui.engine.loop.context import RunContext
from rsitax_tui.engine.recorder import digest_of
from rsitax_tui.journal.events import ModelSlot, Noticed, StepId, StepStarted
from rsitax_tui.journal.transcript import Turn, turns_of
from rsitax_tui.methods.interface import Artifact, Reply, Stage, Vector

_MAY_BE_AN_OUTAGE: tuple[Fault, ...] = ("bad_request", "garbled")


@dataclass
class Conversations:
    context: RunContext
    describe_step: Callable[..., tuple[StepStarted, Place]]

    def __post_init__(self) -> None:
        # Follows the recorded replies alone, so that it changes at the same call after a resume.
        self.native_tools = self.context.gateway.info("update").native_tools

    def thread(self, key: str, stage: Stage, artifact: Artifact) -> "RecordedConversation":
        return RecordedConversation(self, key, stage, artifact)


class RecordedConversation:
    def __init__(self, conversations: Conversations, key: str, stage: Stage, artifact: Artifact) -> None:
        self.receipt = key
        self._conversations = conversations
        self._context = conversations.context
        self._stage = stage
        self._artifact = artifact
        self._log = RequestLog(conversations.context.recorder.writer)
        self._calls = 0

    async def ask(
        self,
        prompt: str | Sequence[Message],
        *,
        tools: Sequence[Tool] = (),
        temperature: float | None = None,
        max_output_tokens: int | None = None,
    ) -> Reply:
        if tools and not self._conversations.native_tools:
            raise ValueError("this model has no function calling: check `lab.native_tools`")
        messages = (
            [{"role": "user", "content": prompt}] if isinstance(prompt, str) else copy.deepcopy(list(prompt))
        )
        key, seed = self._next_call()
        request = Request(messages, tools, temperature, max_output_tokens, role=self._stage.name, seed=seed)
        turn = self._last_attempt(await self._step(key, "ask", request))
        ended = turn.ended
        assert ended is not None
        if ended.finish_reason == "context_overflow":
            raise ContextOverflow(ended.error)
        if ended.finish_reason == "tools_unsupported":
            self._conversations.native_tools = False
        self._context.method_was_answered |= turn.answered
        message = turn.reply if turn.answered else {"role": "assistant", "content": ""}
        return Reply(message, cut_off=ended.finish_reason == "length", seconds=turn.seconds, receipt=key)

    async def embed(self, text: str) -> Vector:
        key, seed = self._next_call()
        request = Request([{"role": "user", "content": text}], role=self._stage.name, seed=seed)
        turn = self._last_attempt(await self._step(key, "embed", request))
        return Vector(turn.reply["embedding"], key)

    def _next_call(self) -> tuple[str, int]:
        self._calls += 1
        key = f"{self.receipt}/{self._calls}"
        return key, self._context.seed_for(key)

    async def _step(self, key: str, kind: Literal["ask", "embed"], request: Request) -> StepId:
        recorder, gateway = self._context.recorder, self._context.gateway
        digest = digest_of([request.messages, options_of(request)])
        started, place = self._conversations.describe_step(
            self._stage,
            key=key,
            kind=kind,
            input_digest=digest,
            artifact=self._artifact.id,
            thread=self.receipt,
        )
        if done := recorder.finished(started, place):
            return done.id
        # Until a method's call has been answered once, a bad request more likely means a wrong setting.
        stops_on: list[Fault] = [] if self._context.method_was_answered else ["bad_request"]
        slot: ModelSlot = "embedding" if kind == "embed" else "update"
        caller: Caller = "embedding" if kind == "embed" else "method"
        # An outage must not pass for an empty reply, and one bad request must not block the run for good.
        has_stopped_here = key in recorder.history.abandoned_keys
        with self._context.control.working():
            while True:
                await gateway.admission.until_affordable()
                with recorder.step(started, place) as step:
                    error = await self._send(Call(step, slot, request, self._log, caller, stops_on))
                    if not error or error.fault not in _MAY_BE_AN_OUTAGE or has_stopped_here:
                        if error and error.fault in (*_MAY_BE_AN_OUTAGE, "content_refused"):
                            self._warn_of_empty_reply(place)
                        step.finish()
                        return step.id
                advice = "If the method's call fails again when you go on, it counts as an empty reply."
                await self._context.control.pause_or_fail("backbone", f"{error} {advice}")
                has_stopped_here = True

    async def _send(self, call: Call) -> ProviderError | None:
        try:
            await self._context.gateway.call(call)
        except ProviderError as error:
            return error
        return None

    def _warn_of_empty_reply(self, place: Place) -> None:
        text = f"A {self._stage.name} call was turned down, and counted as an empty reply."
        self._context.recorder.notice(Noticed(kind="warning", text=text), place)

    def _last_attempt(self, step: StepId) -> Turn:
        """Read back even the first time, so that a resumed run cannot see anything different."""
        journal = self._context.recorder.journal
        return turns_of(journal, journal.details(step))[-1]
