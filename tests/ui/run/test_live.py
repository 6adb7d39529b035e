"""Following a run, steering it, rewinding it and replaying it."""

import threading

from rsitax_tui.journal import events
from tests.support.screens import LARGE, PATIENCE_S, SMALL, using
from tests.ui.run import stories


async def test_it_moves_on_when_a_rollout_ends_and_switches_among_those_running(path, worker):
    with stories.skills_under_way(path) as story:
        async with using(LARGE, runs=[path]) as user:
            await user.sees("VERIFY  task 6 again, with sort-locale", "[6] 7")
            await user.press("o")
            await user.sees("task 7 again", "6 [7]")
            await user.click("6 [7]")
            await user.sees("task 6 again")
            story.end(story.reruns[0], events.Spend(input=6_000), solved=True)
            await user.sees("task 7 again", "validation ✓✓▸·")


async def test_scrolling_back_stops_following_until_the_end_key(path, worker):
    with stories.skills_under_way(path) as story:
        async with using(SMALL, runs=[path]) as user:
            await user.sees("following")
            await user.press("g")
            story.talk(story.reruns[0], 9_000, turns=3, text="fresh output")
            await user.sees("3 new · G follows")
            assert "fresh output" not in user.text
            await user.press("G")
            await user.sees("following", "fresh output")


async def test_the_steering_keys_reach_the_worker(path, worker):
    with stories.skills_under_way(path) as story:
        async with using(SMALL, runs=[path]) as user:
            await user.press("+")
            await user.sees("2× ·")
            await user.press("p")
            await user.sees("Finishing this call")
            await user.press(".", "p")
            await user.sees("p pause")
            story.say(events.StatusChanged(status="paused", cause="backbone", reason="No credit."))
            await user.sees("r retry")
            await user.press("r", "x")
            await user.sees("Stop the run?")
            assert "stop" not in worker.commands
            await user.press("enter")
            await user.until(lambda: "stop" in worker.commands)
    assert worker.commands == ["speed", "pause", "step", "play", "play", "stop"]


async def test_a_worker_that_does_not_answer_is_reported(path):
    with stories.skills_under_way(path):
        async with using(SMALL, runs=[path]) as user:
            await user.press("p")
            await user.sees("No worker answers")


async def test_the_playhead_rewinds_every_pane(path):
    stories.skills(path)
    async with using(LARGE, runs=[path]) as user:
        await user.press("[", "[")
        await user.sees("REWOUND TO UPDATE 1", "2/4 solved · tax 206%", "Update 1 · ◆ changed the state")
        await user.press("h")
        await user.sees("REWOUND TO TASK 4", "WORK  4 prune-backups", "tax 0%", "First update after task 4.")
        await user.press("l", "4")
        await user.sees("REWOUND TO TASK 5", "2/5 solved", "tax 165%")
        assert "sort-locale" not in user.text
        await user.press("escape")
        await user.sees("finished", "7/12 solved", "sort-locale")


async def test_a_click_on_the_strip_moves_the_playhead(path):
    stories.skills(path)
    async with using(SMALL, runs=[path]) as user:
        await user.click("!✓◇")
        await user.sees("REWOUND TO TASK 7", "The verifier wrote no reward.")


async def test_reading_a_task_or_a_version_does_not_rewind_the_run(path):
    stories.skills(path)
    stories.static(path.with_name("static.rsitax"))
    async with using(LARGE, runs=[path]) as user:
        await user.press("4")
        await user.sees("Solved 7 of 12")
        whole = user.text
        await user.press("2", "j", "l", "enter", "]", "h")
        await user.sees("4 prune-backups · ✓ solved", "7/12 solved")
        await user.press("b")
        await user.sees("Fork after task 4")
        await user.press("escape", "3", "[", "4")
        await user.until(lambda: user.text == whole)
        await user.press("[", "[")
        await user.sees("REWOUND TO UPDATE 1", "Was it worth it · only up to update 1")


async def test_another_screen_can_open_it_at_a_task(path):
    stories.skills(path)
    async with using(LARGE) as user:
        user.app.open_run(path, "tasks", position=6)
        await user.sees("7/12 solved", "6 failed-logins · ✓ solved")


async def test_a_replay_steps_from_the_playhead_and_ends_where_the_run_did(path):
    stories.skills(path)
    before = path.read_bytes()
    async with using(LARGE, runs=[path]) as user:
        await user.press(*"hhhh")
        # Both at once, or on a slow machine the replay would be over before the pause.
        user.app.press("R")
        user.app.press("p")
        await user.sees("REPLAY PAUSED")
        replayed = user.app.screen.playback.whole
        assert replayed.done >= 8
        calls = replayed.spend.total.calls
        await user.press(".")
        await user.until(lambda: replayed.spend.total.calls == calls + 1)
        await user.press("+", "p")
        await user.sees("Finished", "7/12 solved")
    assert path.read_bytes() == before


async def test_a_file_that_goes_missing_leaves_the_screen_standing(path):
    stories.skills(path)
    async with using(LARGE, runs=[path]) as user:
        await user.sees("Finished")
        path.unlink()
        await user.press("h", "2", "j", "y", "3", "]", "4", "b", "R")
        await user.sees("Cannot read on")
        assert user.app.crash is None


async def test_a_run_that_finishes_ends_on_its_result_and_each_offer_leads_there_and_back(path, worker):
    stories.static(path.with_name("static.rsitax"))
    with stories.skills_under_way(path) as story:
        async with using(SMALL, runs=[path]) as user:
            await user.sees("following")
            story.close("finished")
            await user.sees("Finished", "EvoSkill against Static", "Accuracy per group of tasks", "Open next")
            assert "update 1, v1" in user.line("Last change of state"), "and not the candidate of update 2"
            await user.press("j", "j", "enter")
            await user.sees("Written by update 1", "Read the compressed logs too.")
            await user.press("escape", "j")
            await user.sees("Why only EvoSkill solved task 8")
            await user.press("enter")
            await user.sees("Task 8 · only EvoSkill solved it", "EvoSkill had skills v1")
            await user.press("escape", "2", "j", "d")
            await user.sees("Task 2 · neither solved it", "EvoSkill had nothing")


async def test_a_finished_run_with_no_other_beside_it_says_what_a_verdict_needs(path):
    stories.notes(path)
    async with using(SMALL, runs=[path]) as user:
        await user.sees("No verdict", "needs a Static run", "2  Every task")
        await user.press("d")
        await user.sees("There is no other run")


async def test_a_slow_search_for_the_baseline_is_joined_and_not_begun_again(path, monkeypatch):
    stories.skills(path)
    static, searches, go_on = stories.static(path.with_name("static.rsitax")).run, [], threading.Event()

    def slowly(*arguments):
        searches.append(arguments)
        go_on.wait(PATIENCE_S)
        return [static]

    monkeypatch.setattr("rsitax_tui.ui.run.baselines._runs_alike", slowly)
    monkeypatch.setattr("rsitax_tui.ui.run.baselines._REFRESH_S", 0)
    async with using(SMALL, runs=[path]) as user:
        await user.until(lambda: searches)
        await user.press("d", "d")
        go_on.set()
        await user.sees("d next disagreement")
        await user.press("escape")
        await user.sees("EvoSkill against Static")
    assert len(searches) == 1
