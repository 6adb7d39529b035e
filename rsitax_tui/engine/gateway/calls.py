"""The only way to a model. An attempt is stored before it is sent, and its usage before it is read."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

from rsitax_tui.backbones.protocol import (
    Backbone,
    Completion,
    Embedder,
    Fault,
    OriginalReply,
    PartialReply,
    ProviderError,
    Request,
)
from rsitax_tui.backbones.tokens import count_messages, count_text
from rsitax_tui.core.chat import BackboneInfo, Message, Usage, text_of
from rsitax_tui.core.place import START
from rsitax_tui.core.secrets import redact
from rsitax_tui.engine.control import ChangeSignal, RunControl
from rsitax_tui.engine.failures import (
    DOUBTFUL_ATTEMPTS,
    DOUBTFUL_FAULTS,
    FEW_ATTEMPTS,
    RETRY_THEN_RETURN,
    RETURN,
    Backoff,
    Caller,
    after_provider_fault,
    may_pass,
)
from rsitax_tui.engine.gateway.admission import Admission
from rsitax_tui.engine.gateway.budget import Budget, CallCost, call_cost
from rsitax_tui.engine.gateway.request_log import RequestLog
from rsitax_tui.engine.gateway.usage_checks import CACHE_MISSED, TRUNCATED, CacheWatch, was_truncated
from rsitax_tui.engine.recorder import OpenStep, StepRecorder, lost_call
from rsitax_tui.journal.events import (
    CallEnded,
    CallStarted,
    ModelSlot,
    Noticed,
    StepId,
    ValueRecorded,
    Waited,
)
from rsitax_tui.journal.layout import compact_json, storable

_MAX_ERROR_CHARACTERS = 2000
_SHOWN_CHARACTERS = 2000


@dataclass(frozen=True)
class ModelClient:
    """A model, and the back-off that all its callers share."""

    model: Backbone | Embedder
    backoff: Backoff


@dataclass(frozen=True)
class Call:
    step: OpenStep
    slot: ModelSlot
    request: Request
    log: RequestLog
    caller: Caller
    stops_on: Sequence[Fault] = ()
    """Faults that would go back to this kind of caller, but here mean a wrong setting."""
    on_delay: Callable[[], None] = lambda: None
    """Called whenever the request is held back, or an attempt fails and is not the caller's to deal with."""


@dataclass(frozen=True)
class Answered:
    message: Message
    finish_reason: str
    tokens: int
    """What the call weighs, which for a truncated prompt is more than was billed."""
    seconds: float
    call: int
    """The sequence number of its CallStarted."""
    purpose: str
    usage: Usage
    original: OriginalReply | None


class Gateway:
    def __init__(
        self,
        recorder: StepRecorder,
        control: RunControl,
        clients: Mapping[ModelSlot, ModelClient],
        budgets: Sequence[Budget],
        budget_changes: ChangeSignal,
    ) -> None:
        self._recorder = recorder
        self._control = control
        self._clients = clients
        self._arriving: dict[tuple[StepId, int], PartialReply] = {}
        self._cache = CacheWatch()
        self.admission = Admission(control, budgets, budget_changes, self.info("agent"))

    def info(self, slot: ModelSlot) -> BackboneInfo:
        """As the run recorded it, so that prices and limits stay the same across a resume."""
        models = self._recorder.started.models
        return models.get(slot, models["agent"])

    def arriving_reply(self, step: StepId) -> dict[str, object]:
        """For the live view, which asks for it. The run file gets only whole replies."""
        if not (calls := self._sent_by(step)):
            return {}
        call, partial = calls[-1], self._arriving[step, calls[-1]]
        texts = {name: _latest_part("".join(pieces)) for name, pieces in vars(partial).items()}
        return {"call": call, **texts} if any(texts.values()) else {}

    async def until_replies_are_in(self, step: StepId) -> None:
        """Waits for the attempts that have been sent, but not for calls that are held back."""
        await self.admission.changes.until(lambda: not self._sent_by(step))

    def _sent_by(self, step: StepId) -> list[int]:
        return [call for owner, call in self._arriving if owner == step]

    async def call(self, call: Call) -> Answered:
        backoff = self._clients[call.slot].backoff
        attempt, attempts = 1, backoff.most_attempts
        garbled = doubtful = 0
        while True:
            await self._back_off(call, backoff, attempt, attempts)
            try:
                return await self._attempt(call)
            except ProviderError as error:
                # A resumed run must be as patient as it was before it stopped.
                has_answered = backoff.has_answered or self._recorder.history.finished_steps
                if error.fault in DOUBTFUL_FAULTS and has_answered:
                    doubtful += 1
                    if doubtful < DOUBTFUL_ATTEMPTS:
                        call.on_delay()
                        backoff.failed(error, doubtful)
                        continue
                then = after_provider_fault(error.fault, call.caller)
                garbled += then is RETRY_THEN_RETURN
                if garbled == FEW_ATTEMPTS or (then is RETURN and error.fault not in call.stops_on):
                    raise
                call.on_delay()
                # There is nothing to wait for, and each adjustment is made only once.
                if then is RETRY_THEN_RETURN or error.fault == "adjusted":
                    continue
                attempts = backoff.attempts_for(error)
                if attempt < attempts:
                    backoff.failed(error, attempt)
                    attempt += 1
                    continue
                await self._ask_the_user(error)
                attempt = 1

    async def _ask_the_user(self, error: ProviderError) -> None:
        await self._control.pause_or_fail(
            "backbone",
            _described(error),
            may_pass=may_pass(error.fault) and not error.costs,
            bad_input=error.fault == "unknown_model" and not self._recorder.history.own_spend.tokens,
        )

    async def _back_off(self, call: Call, backoff: Backoff, attempt: int, attempts: int) -> None:
        while seconds := backoff.wait_s():
            call.on_delay()
            self._recorder.append(
                Waited(
                    step=call.step.id,
                    reason=backoff.reason,
                    attempt=attempt,
                    attempts=attempts,
                    seconds=round(seconds, 2),
                )
            )
            with self._control.waiting():
                await asyncio.sleep(seconds)

    async def _attempt(self, call: Call) -> Answered:
        request, info = call.request, self.info(call.slot)
        embeds = call.slot == "embedding"
        estimate = count_text(request.messages[0]["content"]) if embeds else call.log.estimate(request)
        if info.simulated:
            await self._control.pace()
        async with self.admission.room_for_a_call(self._cost_of(call, estimate), call.on_delay):
            started = CallStarted(
                step=call.step.id,
                purpose=request.role,
                model=call.slot,
                estimate=estimate,
                **call.log.reference(request),
            )
            seq = self._recorder.append(started)
            call.log.sent(request, seq, estimate)
            clock = asyncio.get_running_loop().time
            began = clock()
            partial = PartialReply()
            self._arriving[call.step.id, seq] = partial
            try:
                completion = await self._sender(call.slot)(
                    replace(request, partial=partial, price=info.price, passed=self._passed(request))
                )
                _raise_if_refused(request, completion, estimate)
            except BaseException as error:
                ended = _failed_call(call.step, seq, started, error, partial)
                self._recorder.end_call(call.step, started, ended)
                raise
            finally:
                del self._arriving[call.step.id, seq]
            return self._received(call, seq, started, completion, clock() - began)

    def _cost_of(self, call: Call, estimate: int) -> CallCost:
        """A model that the agent chooses may be dearer than the backbone, which may also stand in for it."""
        models, name = [self.info(call.slot)], call.request.named_model
        if name and (other := cast(Backbone, self._clients[call.slot].model).other_model(name)):
            models.append(other)
        costs = (call_cost(model, call.request, estimate) for model in models)
        return max(costs, key=lambda cost: cost.whole.usd)

    def _sender(self, slot: ModelSlot) -> Callable[[Request], Awaitable[Completion]]:
        model = self._clients[slot].model
        if slot != "embedding":
            return cast(Backbone, model).complete

        async def embed(request: Request) -> Completion:
            embedding = await cast(Embedder, model).embed(request.messages[0]["content"])
            return Completion({"embedding": list(embedding.vector)}, "stop", embedding.usage)

        return embed

    def _received(
        self, call: Call, seq: int, started: CallStarted, completion: Completion, seconds: float
    ) -> Answered:
        # Callers get the reply as it is stored, so that a resumed run sees the very same one.
        written = compact_json(completion.message)
        stored, original = storable(written).decode(), completion.original
        if original and any(redact(text) != text for text in (written, original.content.decode("latin-1"))):
            original = None  # No secret goes into a sandbox, even if a provider repeats it.
        usage = _usage_of(completion, started.estimate)
        ended = CallEnded(
            step=call.step.id,
            call=seq,
            usage=usage,
            reply=self._recorder.writer.put_text(stored),
            finish_reason=completion.finish_reason,
        )
        self._recorder.end_call(call.step, started, ended)
        self._clients[call.slot].backoff.has_answered = True
        tokens, info = usage.total, self.info(call.slot)
        if was_truncated(usage, started.estimate):
            tokens = started.estimate + usage.output
            self._warn(call, TRUNCATED.format(name=info.name))
        if completion.warning:
            self._warn(call, completion.warning)
        for text in completion.departures:
            self._recorder.notice(Noticed(kind="departure", text=text), call.step.place)
        if completion.passed is not None and self._passed(call.request) is None:
            settled = ValueRecorded(key=_passed_key(call.request), value=completion.passed)
            self._recorder.append(settled, START)
            self._recorder.history.values[settled.key] = settled
        if info.caches and self._cache.keeps_missing(call.request, started, usage):
            self._warn(call, CACHE_MISSED.format(name=info.name))
        self.admission.halt_if_unpriced(info, usage)
        return Answered(
            json.loads(stored),
            completion.finish_reason,
            tokens,
            seconds,
            call=seq,
            purpose=started.purpose,
            usage=usage,
            original=original,
        )

    def _passed(self, request: Request) -> bool | None:
        """As the run's first answer settled it, which must hold after a resume too."""
        settled = self._recorder.history.values.get(_passed_key(request)) if request.original else None
        return settled.value if settled else None

    def _warn(self, call: Call, text: str) -> None:
        """Each text is stored once in a run."""
        self._recorder.notice(Noticed(kind="warning", text=text), call.step.place)


def _passed_key(request: Request) -> str:
    return f"passed/{request.kind}"


def _latest_part(text: str) -> str:
    """Its start moves in large steps, so that lines on screen seldom wrap anew."""
    return redact(text[max(len(text) // _SHOWN_CHARACTERS - 1, 0) * _SHOWN_CHARACTERS :])


def _described(error: ProviderError) -> str:
    return redact(str(error))[:_MAX_ERROR_CHARACTERS]


def _usage_of(completion: Completion, estimate: int) -> Usage:
    if completion.usage:
        return completion.usage
    output = 0 if "embedding" in completion.message else count_messages([completion.message])
    return Usage(input=estimate, output=output, estimated=True)


def _raise_if_refused(request: Request, completion: Completion, estimate: int) -> None:
    """The words of a refusal must not become a note or a summary."""
    if completion.finish_reason == "content_filter" and request.role != "agent":
        error = ProviderError(
            "content_refused", f"The provider refused. {text_of(completion.message)}".strip()
        )
        error.billed = _usage_of(completion, estimate)
        raise error


def _failed_call(
    step: OpenStep, seq: int, started: CallStarted, error: BaseException, partial: PartialReply
) -> CallEnded:
    if not isinstance(error, ProviderError):
        usage = Usage(input=started.estimate, output=count_text(partial.joined()), estimated=True)
        return lost_call(step, seq, started).model_copy(update={"usage": usage})
    if error.fault == "lost" and not error.billed:
        return lost_call(step, seq, started, _described(error))
    return CallEnded(
        step=step.id,
        call=seq,
        usage=error.billed or Usage(),
        finish_reason=error.fault,
        error=_described(error),
    )
