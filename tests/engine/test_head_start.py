import asyncio

import pytest

from rsitax_tui.engine.loop import sandbox_pool
from rsitax_tui.engine.loop.sandbox_pool import HeadStart


@pytest.mark.parametrize("first", ["is ready", "is cancelled", "hangs"])
async def test_the_others_wait_for_the_first_sandbox_but_not_for_ever_nor_for_each_other(monkeypatch, first):
    monkeypatch.setattr(sandbox_pool, "_TIME_TO_FIRST_REQUEST_S", 0)
    monkeypatch.setattr(sandbox_pool, "_LONGEST_HEAD_START_S", 0 if first == "hangs" else 3600)
    head_start, ready, begun = HeadStart(), asyncio.Event(), []
    others = asyncio.Barrier(2)

    async def start(name, finish):
        async with head_start.turn():
            begun.append(name)
            await finish()

    leader = asyncio.create_task(start("first", ready.wait))
    followers = asyncio.gather(start("second", others.wait), start("third", others.wait))
    await asyncio.sleep(0)
    assert begun == ["first"]
    {"is ready": ready.set, "is cancelled": leader.cancel, "hangs": list}[first]()
    await asyncio.wait_for(followers, 60)
    assert begun == ["first", "second", "third"]
    leader.cancel()
