"""The worker process, as the interface starts and steers it."""

import asyncio
import stat
from pathlib import Path

import pytest

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.engine.jobs import Job, Start
from rsitax_tui.engine.remote import launch, steer
from rsitax_tui.journal.lock import is_live, read_note
from rsitax_tui.ledger.loading import open_run
from tests.support.runs import resume, until


def job(*methods, **options):
    return Job(runs=[Start(spec=RunSpec(method=name, limit=2, parallel=1)) for name in methods], **options)


def calls(path):
    return open_run(path).spend.total.calls


async def test_a_run_pauses_steps_stops_and_resumes():
    (path,) = await launch(job("static", speed=0.2))
    try:
        assert stat.S_IMODE(Path(read_note(path)["socket"]).parent.stat().st_mode) == 0o700
        assert (await steer(path, "pause")).paused
        await until(lambda: open_run(path).status == "paused")
        before = calls(path)
        await steer(path, "step")
        await until(lambda: calls(path) > before)
        await asyncio.sleep(0.5)
        assert calls(path) == before + 1
    finally:
        await steer(path, "stop")
    await until(lambda: not is_live(path))

    assert (open_run(path).status, open_run(path).cause) == ("stopped", "user")
    assert await steer(path, "look") is None
    assert (await resume(path)).status == "finished"


async def test_one_lane_of_a_race_stops_and_the_other_goes_on():
    first, second = await launch(job("static", "srn", speed=0.2))
    await steer(first, "stop")
    assert (await steer(second, "speed", 1000)).speed == 1000
    await until(lambda: not is_live(first) and not is_live(second))
    assert (open_run(first).status, open_run(second).status) == ("stopped", "finished")


async def test_if_one_run_cannot_start_none_does(home):
    with pytest.raises(InputError, match="Did you mean 'srn'"):
        await launch(job("static", "srnn"))
    assert not list(home.rglob("*.rsitax*"))
