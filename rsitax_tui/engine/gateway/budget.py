"""Budgets that hold at any parallelism, and that are spent on whole tasks."""

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import dataclass

from rsitax_tui.backbones.protocol import LIMIT_FIELDS, Request
from rsitax_tui.core.chat import BackboneInfo, Price, Usage
from rsitax_tui.core.figures import dollars
from rsitax_tui.engine.control import ChangeSignal
from rsitax_tui.journal.events import Spend
from rsitax_tui.ledger.pricing import spend_of

NOTHING = Spend()

# Set aside for a call whose cost is known only afterwards.
_HIGHEST_PRICE = Price(input=20, output=100)
# Until a run has finished a rollout, it takes one to cost what a long task on a real model does.
_UNMEASURED_ROLLOUT_TOKENS = 1_000_000
_USUAL_PRICE = Price(input=3, output=15)
# The fields of a request that have the provider write several replies, and bill them all.
_CHOICE_FIELDS = ("n", "best_of")


@dataclass
class Budget:
    """Decides when a call or a rollout may start.

    A call may start while the spend, plus the most that calls in flight can cost, is under the cap. So
    the cap is passed by at most one reply. A rollout may start while what is left would pay for it and for
    those under way, or if none is. So near the cap they go one at a time, and few are cut short.
    """

    spent: Callable[[], Spend]
    max_tokens: int | None = None
    max_usd: float | None = None
    whose: str = "The run's"
    either_will_do: bool = False
    """Where the provider names no cost, the cap on tokens may stand in for that on dollars."""

    def __post_init__(self) -> None:
        self._in_flight: list[Spend] = []
        self._rollouts: list[RolloutCost] = []
        self._rollout_ended = ChangeSignal()
        # First come, first served, so that the runs of a race advance together.
        self._queue = asyncio.Lock()

    @property
    def needs_costs(self) -> bool:
        return self.max_usd is not None and not (self.either_will_do and self.max_tokens)

    def has_room(self, further_choices: Spend) -> bool:
        return self._cap_reached([*self._in_flight, further_choices]) is None

    def refusal(self, further_choices: Spend) -> str | None:
        """Why a call will never fit, however long it waits."""
        if cap := self._cap_reached([]):
            return f"{self.whose} budget of {cap} is used up."
        if cap := self._cap_reached([further_choices]):
            return f"{self.whose} budget of {cap} cannot pay for all the choices that the agent asks for."
        return None

    @contextlib.contextmanager
    def reserving(self, at_most: Spend) -> Iterator[None]:
        self._in_flight.append(at_most)
        try:
            yield
        finally:
            self._in_flight.remove(at_most)

    @contextlib.asynccontextmanager
    async def admitting(self, cost: "RolloutCost") -> AsyncIterator[None]:
        """Waits until a rollout may start, and counts it as under way within the block."""

        def fits() -> bool:
            expected = [rollout.expected for rollout in (*self._rollouts, cost)]
            return not self._rollouts or self._cap_reached(expected) is None

        async with self._queue:
            await self._rollout_ended.until(fits)
        self._rollouts.append(cost)
        try:
            yield
        finally:
            self._rollouts.remove(cost)
            self._rollout_ended.announce()

    def _cap_reached(self, reserved: Sequence[Spend]) -> str | None:
        if self.max_tokens is None and self.max_usd is None:
            return None
        spend = sum(reserved, self.spent())
        if self.max_tokens is not None and spend.tokens >= self.max_tokens:
            return f"{self.max_tokens:,} tokens"
        if self.max_usd is not None and spend.usd >= self.max_usd:
            return dollars(self.max_usd)
        return None


class RolloutCost:
    """What to set aside for each of a run's rollouts."""

    def __init__(self, model: BackboneInfo) -> None:
        price = model.price or (_USUAL_PRICE if model.reports_cost else None)
        usd = _UNMEASURED_ROLLOUT_TOKENS * price.input / 1e6 if price else 0
        self._unmeasured = Spend(input=_UNMEASURED_ROLLOUT_TOKENS, usd=usd)
        self._dearest = NOTHING

    @property
    def expected(self) -> Spend:
        """Twice the dearest so far, since tasks differ and the cheap ones end first."""
        return self._dearest + self._dearest if self._dearest.tokens else self._unmeasured

    def measured(self, spend: Spend) -> None:
        dearest = self._dearest
        self._dearest = Spend(input=max(spend.tokens, dearest.tokens), usd=max(spend.usd, dearest.usd))


@dataclass(frozen=True)
class CallCost:
    """The most that a call can cost."""

    whole: Spend
    further_choices: Spend
    """The part of it that pays for replies after the first."""


def call_cost(model: BackboneInfo, request: Request, estimate: int) -> CallCost:
    """`estimate` is the request's input by our count."""
    body = request.original.body if request.original else {}
    # An agent may give several limits, and providers differ in which one they read.
    limits = [_count(body.get(name)) for name in LIMIT_FIELDS]
    reply = max(request.max_output_tokens or model.output_tokens, *limits)
    choices = max(1, *(_count(body.get(name)) for name in _CHOICE_FIELDS))
    # A provider's tokenizer may count more than ours, and writing to its cache may cost more than input.
    most_input = 2 * estimate + 1000
    long_writes = most_input if request.original and b'"ttl"' in request.original.content else 0
    price = model.price or (_HIGHEST_PRICE if model.reports_cost else None)

    def dearest(output: int) -> Spend:
        usages = (
            Usage(input=most_input, output=output, cache_written=written, cache_written_long=long_writes)
            for written in (0, most_input)
        )
        return max((spend_of(usage, price) for usage in usages), key=lambda spend: spend.usd)

    whole = dearest(choices * reply)
    return CallCost(whole, whole - dearest(reply))


def _count(value: object) -> int:
    """A number as a lenient server reads it, which takes 16.0 and "16" for 16. Anything else is 0."""
    try:
        return min(math.ceil(float(str(value))), 2**31)
    except (ValueError, OverflowError):
        return 0
