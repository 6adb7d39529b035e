"""Drives the app by keys, and compares what it shows with stored text.

RSITAX_UPDATE_SNAPSHOTS=1 rewrites the snapshots.
RSITAX_PICTURES=FOLDER also saves each as a PNG (needs Chromium).
"""

import asyncio
import contextlib
import os
import subprocess
import tempfile
import time
from pathlib import Path

from docs.drawing import picture_of, screen_lines
from rsitax_tui.ui.app import RsitaxApp

SMALL, LARGE = (80, 24), (140, 40)
SIZES = (SMALL, LARGE)
SNAPSHOTS = Path(__file__).parent.parent / "ui" / "snapshots"
PATIENCE_S = int(os.environ.get("RSITAX_TEST_PATIENCE", 120))


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def text(self):
        lines = ("".join(segment.text for segment in line).rstrip() for line in screen_lines(self.app))
        return "\n".join(lines) + "\n"

    def line(self, words):
        """The first line that holds `words`."""
        return next((line for line in self.text.splitlines() if words in line), "")

    async def press(self, *keys):
        for key in keys:
            await self.pilot.press(key)
            await self.pilot.pause(0)

    async def type(self, text):
        """Replaces what the focused field holds."""
        await self.press("ctrl+e", "ctrl+u")
        self.app.focused.insert_text_at_cursor(text)
        await self.pilot.pause(0)

    async def click(self, words):
        await self.sees(words)
        y, line = next((y, line) for y, line in enumerate(self.text.splitlines()) if words in line)
        await self.pilot.click(offset=(line.index(words), y))

    async def until(self, condition, what="the condition"):
        give_up, rest = time.monotonic() + PATIENCE_S, 0.03
        while not condition():
            assert self.app.crash is None, self.app.crash
            assert time.monotonic() < give_up, f"Still waiting for {what}:\n{self.text}"
            await asyncio.sleep(rest := min(rest * 1.5, 0.5))

    async def sees(self, *phrases):
        await self.until(lambda: all(map(self.text.__contains__, phrases)), repr(phrases))

    async def matches(self, name):
        """The screen is, or soon becomes, the snapshot of this name and size."""
        name = f"{name}-{self.app.size.width}x{self.app.size.height}"
        snapshot = SNAPSHOTS / f"{name}.txt"
        if os.environ.get("RSITAX_UPDATE_SNAPSHOTS"):
            # On a busy machine the screen may still be filling, so wait until it stands still.
            before = None
            while before != (before := self.text):
                await self.pilot.pause(0.6)
            snapshot.parent.mkdir(parents=True, exist_ok=True)
            snapshot.write_text(self.text, encoding="utf-8")
        expected = snapshot.read_text(encoding="utf-8")
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(PATIENCE_S, 20)):
                await self.until(lambda: self.text == expected)
        assert self.text == expected
        if folder := os.environ.get("RSITAX_PICTURES"):
            self.picture(Path(folder) / f"{name}.png")

    def picture(self, png):
        """Saves the screen as a PNG."""
        png.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            page = Path(folder) / "screen.html"
            page.write_text(
                f'<meta charset="utf-8"><body style="margin:0">{picture_of(self.app)}', encoding="utf-8"
            )
            size = f"--window-size={self.app.size.width * 9 + 28},{self.app.size.height * 19 + 128}"
            options = [
                "--headless",
                "--no-sandbox",
                "--hide-scrollbars",
                "--disable-background-networking",
                size,
            ]
            command = [
                "chromium",
                *options,
                f"--user-data-dir={folder}",
                f"--screenshot={png}",
                page.as_uri(),
            ]
            subprocess.run(command, check=True, capture_output=True, timeout=PATIENCE_S)


@contextlib.asynccontextmanager
async def using(size=LARGE, **arguments):
    """`async with using(SMALL, runs=[path]) as user`. The arguments are RsitaxApp's."""
    async with RsitaxApp(**arguments).run_test(size=size, notifications=True) as pilot:
        await pilot.pause(0)
        yield (user := User(pilot))
        assert not pilot.app.is_running or pilot.app.return_code is not None or user.text, "it can be painted"
        # A real quit cancels workers before it removes their widgets, but run_test does it afterwards.
        pilot.app.workers.cancel_all()
