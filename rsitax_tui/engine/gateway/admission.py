"""Holds a run's rollouts and calls back until all of its budgets have room for them."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Sequence

from rsitax_tui.core.chat import BackboneInfo, Usage
from rsitax_tui.engine.control import ChangeSignal, Halt, RunControl
from rsitax_tui.engine.gateway.budget import NOTHING, Budget, CallCost, RolloutCost
from rsitax_tui.journal.events import Spend

_NO_COST = (
    "{name} did not say what a call cost, so the dollar budget cannot be enforced. "
    "Start a run with --max-tokens, or give the model a price under [prices] in the settings."
)


class Admission:
    def __init__(
        self, control: RunControl, budgets: Sequence[Budget], changes: ChangeSignal, model: BackboneInfo
    ) -> None:
        self._control = control
        self._budgets = budgets
        self.changes = changes
        """Announced whenever a call ends, in any run that shares a budget."""
        self.rollout_cost = RolloutCost(model)
        self._queueing = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def room_for_a_rollout(self) -> AsyncIterator[None]:
        """Waits until every budget admits one more rollout."""
        async with contextlib.AsyncExitStack() as admitted:
            # One of a run's rollouts queues at a time, so that the runs of a race take turns.
            async with self._queueing:
                for budget in self._budgets:
                    await admitted.enter_async_context(budget.admitting(self.rollout_cost))
            yield

    async def until_affordable(self, further_choices: Spend = NOTHING) -> None:
        """Halts the run if a budget is used up, and then never returns."""
        for budget in self._budgets:
            if reason := budget.refusal(further_choices):
                self._control.halt(Halt("stopped", "budget", reason, grace_s=None))
        await self._control.gate(for_call=False)

    @contextlib.asynccontextmanager
    async def room_for_a_call(self, cost: CallCost, on_delay: Callable[[], None]) -> AsyncIterator[None]:
        """Waits until the run may send a call, and sets its cost aside within the block."""
        further = cost.further_choices

        def has_room() -> bool:
            return all(budget.has_room(further) for budget in self._budgets)

        def decided() -> bool:
            return all(budget.has_room(further) or budget.refusal(further) for budget in self._budgets)

        if self._control.paused or self._control.halted or not has_room():
            on_delay()
        while True:
            await self.until_affordable(further)
            await self._control.gate()
            if has_room():
                break
            with self._control.waiting():
                await self.changes.until(decided)
        try:
            with contextlib.ExitStack() as reservations:
                for budget in self._budgets:
                    reservations.enter_context(budget.reserving(cost.whole))
                yield
        finally:
            self.changes.announce()

    def halt_if_unpriced(self, model: BackboneInfo, usage: Usage) -> None:
        """Halts a run whose budget in dollars cannot count this call."""
        is_unknown = model.reports_cost and model.price is None and usage.usd is None and not usage.estimated
        if is_unknown and any(budget.needs_costs for budget in self._budgets):
            self._control.halt(Halt("failed", "backbone", _NO_COST.format(name=model.name), grace_s=None))
