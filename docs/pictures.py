"""Draws the pictures in this folder from the real app: `python docs/pictures.py [recorded] [simulated]`.

`recorded` draws recorded.svg, a moving picture of the race that ships in the package.
`simulated` runs the demo's race, and draws live.svg and compare.svg. With neither, it draws all three.
"""

import asyncio
import os
import re
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from itertools import accumulate
from math import ceil
from pathlib import Path
from unittest.mock import patch

from drawing import picture_of

from rsitax_tui.core.categories import Category
from rsitax_tui.core.folders import recorded_runs
from rsitax_tui.engine.jobs import demo_job
from rsitax_tui.engine.remote import steer
from rsitax_tui.journal.lock import is_live
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ledger.run import Run
from rsitax_tui.ui.app import RsitaxApp
from rsitax_tui.ui.player import Replay

DOCS = Path(__file__).parent
SIZE = (120, 36)
RECORDED_SIZE = (140, 42)
SETTLE_S = 3
FRAME_S, RESULT_S = 0.6, 20
FRAMES = 20


async def until(condition: Callable[[], object]) -> None:
    async with asyncio.timeout(900):
        while not condition():
            await asyncio.sleep(0.1)


def is_verifying(run: Run) -> bool:
    """Late enough for there to be a learned state, and for a re-run to have some turns to show."""
    reruns = [step for step in run.running_steps if step.category is Category.VERIFY]
    return (run.version.number > 0 and any(step.turns >= 3 for step in reruns)) or run.done > 12


def moving_picture(frames: list[tuple[str, float]]) -> str:
    """Pictures of one size, each with its seconds, as one SVG that loops. Without motion, the last shows.

    A picture has one element on each line, so what several frames share is stored once.
    """
    shown_in: dict[str, set[int]] = defaultdict(set)
    shapes: set[str] = set()
    for number, (picture, _) in enumerate(frames):
        opening, definitions, paper, margin, *elements, closing = picture.splitlines()
        shapes.update(re.findall(r"<path .*?/>", definitions))
        for element in elements:
            shown_in[element].add(number)
    del shown_in["</g>"]
    *starts, total = accumulate((seconds for _, seconds in frames), initial=0)
    classes: dict[frozenset[int], str] = {}
    layers: dict[bool, dict[str, str]] = {True: defaultdict(str), False: defaultdict(str)}
    for element, numbers in shown_in.items():
        name = classes.setdefault(frozenset(numbers), f"f{len(classes)}")
        layers[element.startswith("<rect")][name] += element
    rules = ["@media (prefers-reduced-motion){g{animation:none!important}}"]
    for numbers, name in classes.items():
        visibility = ["visible" if number in numbers else "hidden" for number in range(len(frames))]
        changes = "".join(
            f"{100 * start / total:.2f}%{{visibility:{now}}}"
            for start, now, before in zip(starts, visibility, [None, *visibility], strict=False)
            if now != before
        )
        rules.append(f".{name}{{visibility:{visibility[-1]};animation:{name} {total:g}s infinite}}")
        rules.append(f"@keyframes {name}{{{changes}}}")
    rules.append("g{animation-timing-function:step-end!important}")
    backs, fronts = (
        [f'<g class="{name}">{each}</g>' for name, each in layer.items()] for layer in layers.values()
    )
    head = [opening, "<style>", *rules, "</style>", f"<defs>{''.join(sorted(shapes))}</defs>", paper, margin]
    return "\n".join([*head, *backs, "</g>", *fronts, closing, ""])


async def draw_recorded() -> None:
    app, frames = RsitaxApp(runs=recorded_runs(), replay=True), []

    def next_moment(race: Replay) -> int:
        return (len(frames) + 1) * ceil(race.tasks / FRAMES)

    # So many tasks for each frame, whatever the time, so that every drawing is the same.
    with patch.object(Replay, "play", lambda race, seconds: race.go_to(next_moment(race))):
        async with app.run_test(size=RECORDED_SIZE) as pilot:
            await until(lambda: app.race)
            while app.race:
                await until(lambda: not app.race or app.race.progress >= next_moment(app.race))
                await pilot.pause(0.3 if app.race else SETTLE_S)
                frames.append((picture_of(app), FRAME_S if app.race else RESULT_S))
    (DOCS / "recorded.svg").write_text(moving_picture(frames), encoding="utf-8")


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
