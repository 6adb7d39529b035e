"""Draws the pictures in this folder from the real app: `python docs/pictures.py [recorded] [simulated]`.

`recorded` draws recorded.svg from the recordings that ship in the package.
`simulated` runs the demo's race, and draws live.svg and compare.svg. With neither, it draws all three.
"""

import asyncio
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from rsitax_tui.core.categories import Category
from rsitax_tui.core.folders import recorded_runs
from rsitax_tui.engine.jobs import demo_job
from rsitax_tui.engine.remote import steer
from rsitax_tui.journal.lock import is_live
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ledger.run import Run
from rsitax_tui.ui.app import RsitaxApp
from rsitax_tui.ui.screenshot import picture_of

DOCS = Path(__file__).parent
SIZE = (120, 36)
RECORDED_SIZE = (130, 40)
SETTLE_S = 3


async def until(condition: Callable[[], object]) -> None:
    async with asyncio.timeout(900):
        while not condition():
            await asyncio.sleep(0.1)


def is_verifying(run: Run) -> bool:
    """Late enough for there to be a learned state, and for a re-run to have some turns to show."""
    reruns = [step for step in run.running_steps if step.category is Category.VERIFY]
    return (run.version.number > 0 and any(step.turns >= 3 for step in reruns)) or run.done > 12


async def draw_recorded() -> None:
    if not (runs := recorded_runs()):
        raise SystemExit("There are no recordings in rsitax_tui/recordings.")
    app = RsitaxApp(runs=runs)
    async with app.run_test(size=RECORDED_SIZE) as pilot:
        await until(lambda: app.screen.run_at_cursor)
        await pilot.pause(SETTLE_S)
        (DOCS / "recorded.svg").write_text(picture_of(app), encoding="utf-8")


async def draw_simulated() -> None:
    app = RsitaxApp(demo_job().model_copy(update={"accelerate": False}))
    async with app.run_test(size=SIZE) as pilot:
        await until(lambda: app.started or app.failure)
        try:
            costly = app.started[-1]
            await until(lambda: app.screen.run_at_cursor)
            await pilot.press("enter")
            await until(lambda: is_verifying(open_run(costly)))
            await pilot.pause(0.3)
            (DOCS / "live.svg").write_text(picture_of(app), encoding="utf-8")
        finally:
            await asyncio.gather(*(steer(path, "speed", None) for path in app.started))
            await until(lambda: not any(map(is_live, app.started)))
        await pilot.press("6")
        await pilot.pause(SETTLE_S)
        (DOCS / "compare.svg").write_text(picture_of(app), encoding="utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"RSITAX_HOME": home, "NO_COLOR": "", "TERM": "xterm-256color"}
        drawings = {"recorded": draw_recorded, "simulated": draw_simulated}
        for name in sys.argv[1:] or drawings:
            asyncio.run(drawings[name]())
