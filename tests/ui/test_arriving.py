"""Live shows a reply while it is being written."""

import asyncio
import os
import threading
from pathlib import Path

import pytest

from rsitax_tui.journal.events import CallEnded
from rsitax_tui.journal.reader import Journal
from tests.support.billing_server import BillingServer, Reply
from tests.support.model import diligent, served, write_stream
from tests.support.runs import start, until
from tests.support.screens import LARGE, SMALL, using

THOUGHT = "The folder may hold [/oops] and \x1b[2J in its files, so I had better look before I write. " * 3
COMMANDS = [{"keystrokes": f"echo step {number}\n"} for number in range(12)]


@pytest.mark.parametrize("size", [SMALL, pytest.param(LARGE, marks=pytest.mark.slow)])
async def test_half_a_reply_is_on_screen_and_only_the_whole_one_in_the_run_file(tmp_path, size):
    second_half = threading.Event()
    arguments = {"analysis": "Nothing is made yet.", "plan": "Count, then finish.", "commands": COMMANDS}
    reply = Reply("First a look.", [("execute_commands", arguments)], THOUGHT, second_half=second_half)
    with BillingServer(diligent) as server:
        server.queue(Reply(calls=[("execute_commands", {"commands": ["ls"]})]), reply)
        spec = served(server, write_stream(tmp_path, 1), backbone="deepseek-v4.1-flash")
        running = asyncio.create_task(start(tmp_path, **spec))
        try:
            await until(lambda: len(server.requests) == 2 or running.done())
            path = tmp_path / "run-1.rsitax"
            async with using(size, runs=[path]) as user:
                await user.sees("[/oops]", "First a look.", "analysis: Nothing is made yet.", "writing")
                assert "33% of input cached" in user.text
                assert sum(isinstance(entry.event, CallEnded) for entry in Journal(path).entries()) == 1
                if folder := os.environ.get("RSITAX_PICTURES"):
                    user.picture(Path(folder) / f"arriving-{size[0]}.png")
                second_half.set()
                await user.sees("Finished")
                assert "writing" not in user.text
        finally:
            second_half.set()
            await running
