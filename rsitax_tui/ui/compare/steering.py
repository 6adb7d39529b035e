"""Commands for every live lane at once."""

import asyncio
from collections.abc import Sequence

from rsitax_tui.engine.remote import Command, Steering, steer
from rsitax_tui.ledger.run import Run

_SLOWEST, _FASTEST = 0.25, 32


async def steer_all(runs: Sequence[Run], command: Command, speed: float | None = None) -> list[Steering]:
    """The answers of those that are live."""
    answers = await asyncio.gather(*(steer(run.path, command, speed) for run in runs if run.active))
    return [answer for answer in answers if answer]


async def pause_or_play(runs: Sequence[Run]) -> bool:
    """Says whether they are paused now."""
    pause = not all(answer.paused for answer in await steer_all(runs, "look"))
    await steer_all(runs, "pause" if pause else "play")
    return pause


async def change_speed(runs: Sequence[Run], factor: float) -> float | None:
    """The new speed of the simulated ones, None being full speed."""
    simulated = [run for run in runs if run.simulated]
    speeds = [answer.speed or 2 * _FASTEST for answer in await steer_all(simulated, "look")]
    wanted = max(min(speeds, default=1) * factor, _SLOWEST)
    speed = wanted if wanted <= _FASTEST else None
    await steer_all(simulated, "speed", speed)
    return speed
