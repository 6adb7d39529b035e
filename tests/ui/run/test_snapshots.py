"""Every view, in every state that it can be in."""

import pytest

from rsitax_tui.core.chat import Usage
from rsitax_tui.journal import events
from tests.support.screens import LARGE, SIZES, SMALL, using
from tests.ui.run import stories


async def test_a_live_run_through_its_states(path, clock, worker):
    with stories.skills_under_way(path, max_tokens=2_000_000) as story:
        clock.now += 10
        async with using(LARGE, runs=[path]) as user:
            await user.matches("run/live-verifying")
            story.say(
                events.Waited(step=story.reruns[0], reason="rate limited", attempt=2, attempts=5, seconds=8)
            )
            await user.press("p")
            await user.matches("run/live-pausing")
            story.say(events.StatusChanged(status="paused", cause="user"))
            await user.matches("run/live-paused")
            reason = "The provider says that the quota is used up. Add credit, then retry."
            story.say(events.StatusChanged(status="paused", cause="backbone", reason=reason))
            await user.matches("run/live-backbone-error")
            await user.press("4")
            await user.matches("run/tax-under-way")


async def test_a_run_that_has_only_begun(path, worker):
    options = {"method": "SRN", "learns": "note", "method_parameters": {"note_tokens": 2048}}
    stages = {"note_update": "write"}
    with stories.Story(path, (12,), names=stories.NAMES, stages=stages, simulated=False, **options) as story:
        story.say(events.Progressed(step=story.start_task(), text="pulling python:3.12-slim: 41 of 52 MB"))
        async with using(SMALL, runs=[path]) as user:
            await user.matches("run/live-starting")
            await user.press("3")
            await user.matches("run/state-nothing-learned")
            await user.press("4")
            await user.matches("run/tax-nothing-spent")


async def test_runs_that_ended_early(path):
    with stories.skills_under_way(path, max_tokens=300_000) as story:
        story.close("stopped", cause="budget", reason="The budget of 300,000 tokens is used up.")
    killed = path.with_name("killed.rsitax")
    with stories.skills_under_way(killed) as story:
        story.close()
    async with using(SMALL, runs=[path]) as user:
        await user.matches("run/live-budget")
        user.app.open_run(killed)
        await user.matches("run/live-interrupted")


@pytest.mark.parametrize("size", SIZES)
async def test_the_tabs_of_a_finished_run(path, size):
    stories.skills(path)
    stories.static(path.with_name("static.rsitax"))
    async with using(size, runs=[path]) as user:
        await user.sees("EvoSkill against Static")
        await user.matches("run/live-finished")
        await user.press("4")
        await user.matches("run/tax")
        await user.press("c", "c")
        await user.matches("run/tax-savings")
        await user.press("3", "]")
        await user.matches("run/state-rejected")
        await user.press("2", *"lllll")
        await user.matches("run/tasks")
        await user.press("enter")
        await user.matches("run/tasks-detail")
        await user.press("v")
        await user.matches("run/request")
        await user.press("escape", "/", *"zzz")
        await user.sees("No match")
        await user.matches("run/tasks-no-match")
        await user.press("escape", "1", "b")
        await user.matches("run/fork")


@pytest.mark.parametrize("method", ["notes", "memories", "harnesses", "static"])
async def test_the_state_of_each_kind_of_method(path, method):
    getattr(stories, method)(path)
    async with using(LARGE, runs=[path]) as user:
        await user.press("h", "tab")
        await user.matches(f"run/live-{method}")
        await user.press("escape", "3")
        await user.matches(f"run/state-{method}")


async def test_a_fork_with_an_estimate(path):
    with stories.notes(path).fork(path.with_name("fork.rsitax"), 8, {"note.md": "Be brief.\n"}) as fork:
        step = fork.start_task()
        usage = Usage(input=4_000, estimated=True)
        lost = events.CallEnded(step=step, call=fork.send(step, 4_000), usage=usage, error="No reply came.")
        fork.say(lost)
        spend = fork.talk(step, 9_000, turns=1) + events.Spend(input=4_000, estimated=4_000, calls=1)
        fork.end(step, spend, solved=True)
        fork.tasks("111", 12_000)
    async with using(SMALL, runs=[fork.path]) as user:
        await user.press(*"hhhh")
        await user.matches("run/live-fork")
        await user.pilot.resize_terminal(60, 12)
        await user.matches("run/live-tiny")
