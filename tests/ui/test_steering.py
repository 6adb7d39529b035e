"""The interface on a real worker."""

import re

import pytest

from rsitax_tui.core.spec import RunSpec
from rsitax_tui.engine.jobs import Job, Start
from rsitax_tui.engine.remote import steer
from rsitax_tui.journal.library import saved_runs
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ui.main import conclude
from tests.support.screens import using


@pytest.fixture(autouse=True)
async def leave_nothing_running():
    yield
    for path in saved_runs():
        await steer(path, "stop")


def race(speed):
    specs = (RunSpec(method=method, limit=3, window=2, sandbox="host") for method in ("static", "srn"))
    return Job(runs=tuple(Start(spec=spec) for spec in specs), speed=speed)


@pytest.mark.slow
async def test_a_race_is_paused_stopped_and_one_lane_resumed():
    async with using(job=race(0.01)) as user:
        await user.sees("Race", "p pause all")
        static, srn = user.app.started
        await user.press("p")
        await user.sees("PAUSED", "p play all")
        await user.press("+")
        await user.sees("Speed 0.25×")
        assert (await steer(static, "look")).speed == 0.25
        await user.press("x", "enter")
        await user.sees("r resumes SRN")
        await user.until(lambda: not open_run(static).active and "stop all" not in user.text)
        await user.press("r")
        await user.sees("Resume SRN", "whole race")
        await user.press("tab", "tab", "tab", "tab", "right")
        await user.press("enter")
        await user.sees("1 stopped, 1 finished", "[6 Compare]")
    assert (open_run(static).status, open_run(srn).done) == ("stopped", 3)


async def test_quit_can_stop_the_runs(capsys):
    async with using(job=race(0.01)) as user:
        await user.sees("p pause all")
        await user.press("q", "j")
        await user.pilot.press("enter")
        await user.until(lambda: user.app.return_code is not None)
    assert [open_run(path).status for path in user.app.started] == ["stopped", "stopped"]
    assert conclude(user.app) == 130
    [name] = {open_run(path).spec.name for path in user.app.started}
    assert re.findall(r"rsitax-tui resume (\S+)", capsys.readouterr().out) == [name], "one resumes both"
