"""The screen against a real worker: steering, resuming and forking."""

import shutil

import pytest

from rsitax_tui.core.spec import RunSpec
from rsitax_tui.engine.jobs import Job, Start
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ui.labels import verdict_of
from tests.support.screens import LARGE, using
from tests.ui.run import stories
from tests.ui.scenes import catch_jobs


@pytest.mark.slow
async def test_a_run_is_paused_stepped_sped_up_and_forked_with_an_edited_note(tmp_path):
    path = tmp_path / "run.rsitax"
    spec = RunSpec(method="srn", limit=3, window=2, parallel=1, sandbox="host")
    async with using(LARGE, job=Job(runs=(Start(spec=spec, out=path),), speed=0.5)) as user:
        await user.sees("0.5× ·")
        await user.press("p")
        await user.sees("PAUSED")
        calls = open_run(path).spend.total.calls
        await user.press(".")
        await user.until(lambda: open_run(path).spend.total.calls == calls + 1)
        for speed in (1, 2, 4, 8, 16):
            await user.press("+")
            await user.until(lambda speed=speed: user.app.screen.playback.live.steering.speed == speed)
        await user.press("p")
        await user.sees("Finished")

        await user.press("[", "b")
        await user.sees("Fork after task 2")
        await user.press("space", "down", "down", "space", "enter")
        await user.sees("Edit note.md")
        user.app.focused.text = "Prefer short commands.\n"
        await user.press("ctrl+s")
        await user.sees("fork after 2 · frozen", "Finished", "inherited")
        fork = user.app.screen.playback.latest
    assert fork.fork.parent == open_run(path).id
    assert Journal(fork.path).state(fork.task(3).version.state) == {"note.md": "Prefer short commands.\n"}


async def test_the_fork_form_names_a_wrong_value_and_passes_on_right_ones(path, monkeypatch):
    stories.notes(path)
    async with using(LARGE, runs=[path]) as user:
        jobs = catch_jobs(monkeypatch)
        await user.press(*"hhh", "b")
        await user.sees("Fork after task 10")
        await user.press("up", "up")
        await user.type("lots")
        await user.press("enter")
        await user.sees("'note_tokens'")
        await user.type("512")
        await user.press("enter")
        await user.until(lambda: jobs)
    (order,) = jobs[0].runs
    assert (order.parent, order.after, order.parameters) == (path, 10, {"note_tokens": "512"})


async def test_a_stopped_run_offers_to_resume_with_a_higher_budget(path):
    with stories.skills_under_way(path, max_tokens=300_000) as story:
        story.close("stopped", cause="budget", reason="The budget is used up.")
    async with using(LARGE, runs=[path]) as user:
        await user.press("r")
        await user.sees("Resume EvoSkill", "600,000")


@pytest.mark.parametrize("method", ["evoskill", "meta-harness", "rrsi"])
def test_what_a_chain_started_with_is_not_called_a_proposal(method, path, pytestconfig):
    shutil.copy(pytestconfig.rootpath / f"tests/journal/format-1/{method}.rsitax", path)
    run = open_run(path)
    [start] = [artifact for artifact in run.artifacts.values() if artifact.is_starting_point]
    assert (start.name in ("base", "KIRA"), verdict_of(run, start).plain) == (True, "starting point")
