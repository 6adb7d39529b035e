"""The metering endpoint of one rollout: it takes an outside agent's requests through the gateway."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from rsitax_tui.backbones.protocol import ProviderError, Request
from rsitax_tui.core.errors import Outage
from rsitax_tui.engine.gateway.calls import Answered
from rsitax_tui.engine.gateway.server import EndpointServer, Refused
from rsitax_tui.engine.loop.services import RolloutServices
from rsitax_tui.engine.loop.trajectory import Trajectory
from rsitax_tui.engine.loop.unusable import RequestRejected
from rsitax_tui.journal.events import Noticed

T = TypeVar("T")

# An agent that leaves a request sooner did not leave it because it was kept waiting.
SHORTEST_TIMEOUT_S = 20.0
_GAVE_UP = (
    "the agent stopped waiting for the model's reply. If the run was not paused and the provider was not "
    "down, raise the agent's own limit on the time of a request."
)
_OTHER_CALL_REJECTED = (
    "In task '{task}' the provider turned down a sub-agent's call or a side call, and the agent had to do "
    "without it. The task's transcript has the provider's words."
)


@dataclass(eq=False)
class _Asked:
    request: Request
    answer: "asyncio.Future[Answered | Refused]"

    def is_repeated_by(self, request: Request) -> bool:
        own = self.request
        assert own.original and request.original
        same_api = own.original.api == request.original.api
        return same_api and own.messages == request.messages and own.tools == request.tools


class MeteringEndpoint:
    protocol_factory: Callable[[], asyncio.Protocol]
    """Serves a connection from the sandbox."""

    def __init__(self, services: RolloutServices) -> None:
        self.server = EndpointServer(services.context.gateway.info("agent"), self._asking)
        self.token = self.server.token
        self.context_is_full = False
        """The agent's latest turn was turned down for its length."""
        self._services, self._context = services, services.context
        self._trajectory = Trajectory(self._context.recorder, services.step.id)
        self._ending: asyncio.Future[BaseException | None] = asyncio.get_running_loop().create_future()
        self._calls: set[asyncio.Task[None]] = set()
        self._under_way = 0
        self._rollout_waits = contextlib.ExitStack()
        self._abandoned: list[_Asked] = []
        self._waiting_since: float | None = None
        self._rejection: str | None = None

    async def during(self, agent: Coroutine[Any, Any, T]) -> T:
        """The agent's result. If a limit ends the rollout first, it cancels the agent and raises that.

        Raises Outage or RequestRejected if the agent ended on a fault that was not its own.
        """
        running = asyncio.create_task(agent)
        either: list[asyncio.Future[Any]] = [running, self._ending]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            rollout = asyncio.current_task()
            if self._services.clock.expired() and rollout and rollout.cancelling() == 1:
                self._raise_if_rejected()
            raise
        finally:
            self._end(None)
            self._services.stop_clock()
            running.cancel()
            await asyncio.wait([running])
        kept_waiting_s = time.monotonic() - (self._waiting_since or time.monotonic())
        # A request that was sent is paid for, so its usage is worth waiting for.
        await self._context.gateway.until_replies_are_in(self._services.step.id)
        self._raise_if_rejected()
        if ending := self._ending.result():
            raise ending
        if kept_waiting_s >= SHORTEST_TIMEOUT_S:
            raise Outage(_GAVE_UP)
        return running.result()

    async def close(self) -> None:
        self._end(None)
        for call in self._calls:
            call.cancel()
        await asyncio.gather(*self._calls, return_exceptions=True)

    def _end(self, ending: BaseException | None) -> None:
        if not self._ending.done():
            self._ending.set_result(ending)

    def _raise_if_rejected(self) -> None:
        if self._rejection:
            raise RequestRejected(self._rejection)
        # One that never got a turn has its own message.
        if self.server.unreadable and self._services.turns:
            raise RequestRejected(f"The endpoint turned it away. {self.server.unreadable}")

    @contextlib.contextmanager
    def _asking(self, request: Request) -> Iterator["asyncio.Future[Answered | Refused]"]:
        request = self._trajectory.understood(request)
        # An agent that timed out sends its request again, which must not be paid for again.
        if asked := next((asked for asked in self._abandoned if asked.is_repeated_by(request)), None):
            self._abandoned.remove(asked)
        else:
            asked = _Asked(request, asyncio.get_running_loop().create_future())
            if not self._ending.done():
                self._calls.add(call := asyncio.create_task(self._answer(asked)))
                call.add_done_callback(self._calls.discard)
        if is_turn := request.role == "agent":
            self._waiting_since = self._waiting_since or time.monotonic()
        try:
            yield asked.answer
        except (asyncio.CancelledError, ConnectionError):
            if not self._ending.done():
                self._abandoned.append(asked)
            raise
        if is_turn:
            self._waiting_since = None

    async def _answer(self, asked: _Asked) -> None:
        """Gives no answer once the rollout is over, since the agent is about to be stopped."""
        try:
            with self._context.control.working(), self._in_the_rollouts_place():
                self._trajectory.add_results(asked.request.messages)
                asked.answer.set_result(await self._call(asked.request))
        except TimeoutError:
            pass  # The task's clock has run out, and ends the rollout by itself.
        except RecursionError:
            asked.answer.set_result(Refused(400, "The request is nested too deeply."))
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

    async def _call(self, request: Request) -> Answered | Refused:
        request = replace(request, tools_as_text=bool(request.tools) and not self._context.native_tools)
        try:
            answered = await self._services.call(request, self._trajectory.log_for(request), "harness")
        except ProviderError as error:
            if error.fault == "tools_unsupported" and request.tools and not request.tools_as_text:
                self._context.refused_tools(self._services.step.place)
                return await self._call(request)
            return self._turned_down(request, error)
        self._trajectory.add_reply(answered)
        self._context.usable_replies.saw_one()
        if request.role == "agent":
            self._rejection, self.server.unreadable, self.context_is_full = None, "", False
        return answered

    def _turned_down(self, request: Request, error: ProviderError) -> Refused:
        """The agent hears of it, since it may shorten its history or leave out what was rejected."""
        overflow = error.fault == "context_overflow"
        if request.role == "agent":
            self._services.end_if_refused(error)
            self.context_is_full = overflow
            # A history that outgrows the context is the agent's own doing, but a first request is not.
            self._rejection = None if overflow and self._services.turns else str(error)
        elif not overflow:
            text = _OTHER_CALL_REJECTED.format(task=self._services.task_name)
            self._context.recorder.notice(Noticed(kind="warning", text=text), self._services.step.place)
        return Refused(400, str(error), overflow)


@contextlib.asynccontextmanager
async def open_endpoint(services: RolloutServices) -> AsyncIterator[MeteringEndpoint]:
    """Its token is valid within the block, and no call outlasts the block."""
    endpoint = MeteringEndpoint(services)
    async with endpoint.server.serving() as endpoint.protocol_factory:
        try:
            yield endpoint
        finally:
            await endpoint.close()
