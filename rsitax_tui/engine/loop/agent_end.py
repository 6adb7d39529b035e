"""How an agent's work on a task ends, whichever agent it is."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from rsitax_tui.engine.loop.services import RolloutEnded, RolloutServices
from rsitax_tui.journal.events import Ending


class AgentEnd(NamedTuple):
    ending: Ending
    detail: str = ""


async def within_limits(
    services: RolloutServices, limit_s: float | None, work: Callable[[], Awaitable[AgentEnd]]
) -> AgentEnd:
    """Starts the task's clock, and makes an ending of any limit that `work` meets."""
    try:
        async with services.clock as clock:
            clock.reschedule(asyncio.get_running_loop().time() + limit_s if limit_s else None)
            return await work()
    except RolloutEnded as ended:
        return AgentEnd(ended.ending, str(ended))
    except TimeoutError:
        deadline = services.clock.when()
        # Any other timeout, such as a socket's, is an outside fault.
        if deadline is None or not (
            services.clock.expired() or deadline <= asyncio.get_running_loop().time()
        ):
            raise
        return AgentEnd("time_limit", f"It reached the task's time limit of {limit_s:g} s.")
