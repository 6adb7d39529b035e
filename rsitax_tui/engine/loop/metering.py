"""The metering endpoint of one rollout: it takes an outside agent's requests through the gateway."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from rsitax_tui.backbones.protocol import ProviderError, Request
from rsitax_tui.core.text import one_line
from rsitax_tui.engine.gateway.calls import Answered
from rsitax_tui.engine.gateway.server import EndpointServer, Refused
from rsitax_tui.engine.loop.scoring import Denial, Need, denial_by_waiting
from rsitax_tui.engine.loop.services import RolloutServices
from rsitax_tui.engine.loop.trajectory import Trajectory
from rsitax_tui.journal.events import SIDE_CALL, Noticed
from rsitax_tui.journal.writer import Unwritable

T = TypeVar("T")

_SIDE_CALL_REJECTED = (
    "In task '{task}' the provider turned down a side call, such as for a title. "
    "The task's transcript has the provider's words."
)
_TURNED_AWAY = "The endpoint turned away a request of the agent. {refusal}"
_TOO_DEEP = "The request is nested too deeply."
_SHOWN_CHARACTERS = 400


@dataclass(eq=False)
class _Asked:
    request: Request
    answer: "asyncio.Future[Answered | Refused]"
    left: bool = False
    """The agent has stopped waiting for it."""
    delayed: bool = False
    """It was held back, or an attempt at it failed."""

    def is_repeated_by(self, request: Request) -> bool:
        own = self.request
        assert own.original and request.original
        same_api = own.original.api == request.original.api
        return self.left and same_api and own.messages == request.messages and own.tools == request.tools


class MeteringEndpoint:
    protocol_factory: Callable[[], asyncio.Protocol]
    """Serves a connection from the sandbox."""

    def __init__(self, services: RolloutServices) -> None:
        self.server = EndpointServer(services.context.gateway.info("agent"), self._asking, self._turned_away)
        self.token = self.server.token
        self.was_asked = False
        """A request for the model has got past the server."""
        self._services, self._context = services, services.context
        self._trajectory = Trajectory(self._context.recorder, services.step.id)
        self._ending: asyncio.Future[BaseException | None] = asyncio.get_running_loop().create_future()
        self._calls: set[asyncio.Task[None]] = set()
        self._under_way = 0
        self._rollout_waits = contextlib.ExitStack()
        self._undelivered: list[_Asked] = []
        self._suspended_at_last_turn = _suspended_s()
        self._has_warned = False

    async def during(self, agent: Coroutine[Any, Any, T]) -> T:
        """The agent's result. If a limit ends the rollout first, it cancels the agent and raises that."""
        running = asyncio.create_task(agent)
        either: list[asyncio.Future[Any]] = [running, self._ending]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._end(None)
            self._services.stop_clock()
            running.cancel()
            await asyncio.wait([running])
        if not running.cancelled():
            self._agent_exited()
        # A request that was sent is paid for, so its usage is worth waiting for.
        await self._context.gateway.until_replies_are_in(self._services.step.id)
        if ending := self._ending.result():
            raise ending
        return running.result()

    async def close(self) -> None:
        self._end(None)
        for call in self._calls:
            call.cancel()
        await asyncio.gather(*self._calls, return_exceptions=True)

    def _end(self, ending: BaseException | None) -> None:
        if not self._ending.done():
            self._ending.set_result(ending)

    def _agent_exited(self) -> None:
        # Its exit may be seen before its connections close.
        for asked in self._undelivered:
            self._mark(asked, left=True)
        # While this process stood still, a request may have come and gone unseen.
        if _suspended_s() != self._suspended_at_last_turn:
            self._services.denials.add("suspension", denial_by_waiting("agent"))

    def _mark(self, asked: _Asked, *, left: bool = False, delayed: bool = False) -> None:
        asked.left, asked.delayed = asked.left or left, asked.delayed or delayed
        if asked.left and asked.delayed:
            self._services.denials.add(asked, denial_by_waiting(asked.request.role))

    def _turned_away(self, refusal: str) -> None:
        text = _TURNED_AWAY.format(refusal=one_line(refusal)[:_SHOWN_CHARACTERS])
        self._services.denials.add(self.server, Denial(text, Need.UNKNOWN))
        if not self._has_warned:
            self._has_warned = True
            self._warn(text)

    def _warn(self, text: str) -> None:
        # The rollout's own next write fails too, and in a place that can handle it.
        with contextlib.suppress(Unwritable):
            self._context.recorder.notice(Noticed(kind="warning", text=text), self._services.step.place)

    @contextlib.contextmanager
    def _asking(self, request: Request) -> Iterator["asyncio.Future[Answered | Refused]"]:
        self.was_asked, suspended_s = True, _suspended_s()
        request = self._trajectory.understood(request)
        # An agent that timed out sends its request again, which must not be paid for again.
        if asked := next((asked for asked in self._undelivered if asked.is_repeated_by(request)), None):
            asked.left = False
            self._services.denials.answered(asked)
        else:
            asked = _Asked(request, asyncio.get_running_loop().create_future())
            if not self._ending.done():
                self._undelivered.append(asked)
                self._calls.add(call := asyncio.create_task(self._answer(asked)))
                call.add_done_callback(self._calls.discard)
        try:
            yield asked.answer
        except (asyncio.CancelledError, ConnectionError):
            # Once the rollout is over, it is we who end the agent's requests.
            self._mark(asked, left=not self._ending.done())
            raise
        self._undelivered.remove(asked)
        if request.role == "agent":
            self._suspended_at_last_turn = suspended_s

    async def _answer(self, asked: _Asked) -> None:
        """Gives no answer once the rollout is over, since the agent is about to be stopped."""
        try:
            with self._context.control.working(), self._in_the_rollouts_place():
                self._trajectory.add_results(asked.request.messages)
                asked.answer.set_result(await self._call(asked))
        except TimeoutError:
            pass  # The task's clock has run out, and ends the rollout by itself.
        except RecursionError:
            self._turned_away(_TOO_DEEP)
            asked.answer.set_result(Refused(400, _TOO_DEEP))
        except Exception as error:
            self._end(error)

    @contextlib.contextmanager
    def _in_the_rollouts_place(self) -> Iterator[None]:
        """A pause or a stop waits for each of an agent's calls, and meanwhile not for its rollout."""
        self._under_way += 1
        if self._under_way == 1:
            self._rollout_waits.enter_context(self._context.control.waiting())
        try:
            yield
        finally:
            self._under_way -= 1
            if not self._under_way:
                self._rollout_waits.close()

    async def _call(self, asked: _Asked) -> Answered | Refused:
        as_text = bool(asked.request.tools) and not self._context.native_tools
        request = replace(asked.request, tools_as_text=as_text)
        log, on_delay = self._trajectory.log_for(request), partial(self._mark, asked, delayed=True)
        try:
            answered = await self._services.call(request, log, "harness", on_delay)
        except ProviderError as error:
            if error.fault == "tools_unsupported" and request.tools and not as_text:
                self._context.refused_tools(self._services.step.place)
                return await self._call(asked)
            overflow = error.fault == "context_overflow"
            if request.role == SIDE_CALL and not overflow:
                self._warn(_SIDE_CALL_REJECTED.format(task=self._services.task_name))
            # The agent hears of it, since it may shorten its history or leave out what was rejected.
            return Refused(400, str(error), overflow)
        self._trajectory.add_reply(answered)
        self._context.early_stop.saw_usable_reply()
        return answered


def _suspended_s() -> float:
    """How long this process has stood still, as under Ctrl-Z. A sandbox goes on meanwhile."""
    return float(getattr(asyncio.get_running_loop(), "suspended_s", 0))


@contextlib.asynccontextmanager
async def open_endpoint(services: RolloutServices) -> AsyncIterator[MeteringEndpoint]:
    """Its token is valid within the block, and no call outlasts the block."""
    endpoint = MeteringEndpoint(services)
    async with endpoint.server.serving() as endpoint.protocol_factory:
        try:
            yield endpoint
        finally:
            await endpoint.close()
