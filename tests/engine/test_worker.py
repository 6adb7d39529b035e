"""The worker process, as the interface starts and steers it."""

import asyncio
import stat
from pathlib import Path

import pytest

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.engine import remote
from rsitax_tui.engine.jobs import Job, Start
from rsitax_tui.engine.remote import launch, start_spare_worker, steer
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


@pytest.mark.slow
async def test_one_lane_of_a_race_stops_and_the_other_goes_on():
    first, second = await launch(job("static", "srn", speed=0.2))
    await steer(first, "stop")
    assert (await steer(second, "speed", 1000)).speed == 1000
    await until(lambda: not is_live(first) and not is_live(second))
    assert (open_run(first).status, open_run(second).status) == ("stopped", "finished")


@pytest.mark.slow
async def test_if_one_run_cannot_start_none_does(home):
    with pytest.raises(InputError, match="Did you mean 'srn'"):
        await launch(job("static", "srnn"))
    assert not list(home.rglob("*.rsitax*"))


async def test_a_worker_that_crashes_leaves_a_log_without_keys_and_the_run_names_it(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-CANARY123")
    (tmp_path / "mine.py").write_text(
        "import os, resource\nfrom rsitax_tui.methods import Method\nclass Mine(Method):\n"
        "    async def brief(self, task, state, lab):\n"
        "        print('my key is', os.environ['OPENAI_API_KEY'])\n"
        "        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "        os.abort()"
    )
    (path,) = await launch(job(f"{tmp_path}/mine.py"))
    await until(lambda: not is_live(path))

    log = Path(open_run(path).reason.rpartition(" ")[2]).read_text()
    assert "my key is <redacted>" in log
    assert 'mine.py", line 7 in brief' in log


async def test_a_spare_worker_takes_the_next_job(home):
    start_spare_worker()
    start_spare_worker()
    (spare,) = remote._spares
    (path,) = await launch(job("static"))
    await until(lambda: spare.process.poll() is not None)
    assert open_run(path).status == "finished"
    assert not list(home.rglob("*.log"))


@pytest.mark.slow
async def test_a_spare_worker_that_lacks_a_new_key_ends_unused(home, monkeypatch):
    start_spare_worker()
    (spare,) = remote._spares
    monkeypatch.setenv("OPENAI_API_KEY", "typed later")
    (path,) = await launch(job("static", speed=0.01))
    await until(lambda: spare.process.poll() is not None)
    assert (await steer(path, "stop")) is not None
    await until(lambda: not is_live(path))
