"""One task under two runs, and where a line of the state came from."""

from pathlib import Path

import pytest

from tests.support.journals import HOSTILE, write_hostile
from tests.support.screens import LARGE, SIZES, SMALL, using
from tests.ui.run import stories
from tests.ui.scenes import STATIC, play, saved, trio, writing

RECORDINGS = sorted((Path(__file__).parents[1] / "journal/recorded").glob("*.rsitax"))


def recorded(*methods):
    return [path for method in methods for path in RECORDINGS if path.stem.partition("-")[2] == method]


@pytest.mark.parametrize("size", SIZES)
async def test_from_a_finished_race_the_turn_where_srn_and_static_part_is_three_keys_away(size):
    async with using(size, runs=RECORDINGS) as user:
        await user.sees("d side by side")
        await user.press("g", "j", "d")
        await user.sees("only SRN solved it", "They part at turn 1", "Static had nothing", "SRN had note v1")
        assert "./desk teziba billing" in user.line("./desk billing restart"), "the two commands stand level"
        assert "teziba <service>" in user.text, "the line of the note that it drew on is in view"


async def test_a_line_that_an_agent_had_leads_to_its_writing_and_its_carriers_and_escape_leads_back():
    async with using(LARGE, runs=recorded("static", "srn")) as user:
        await user.sees("d side by side")
        await user.press("d", "d")
        await user.matches("shell/side-by-side")
        await user.press("tab", "enter")
        await user.matches("shell/origin")
        await user.press("enter")
        await user.sees("note update for note 1", "./desk help")
        await user.press("escape", "j", "enter")
        await user.sees("5 05-restart · ✓ solved", "Your notes from earlier tasks")
        await user.press("escape", "escape")
        await user.sees("Task 7 · only SRN solved it")
        await user.press("escape")
        await user.sees("d side by side")


async def test_one_key_steps_through_the_disagreements_and_any_two_runs_can_be_paired():
    async with using(SMALL, runs=trio()) as user:
        await user.sees("d side by side")
        await user.press("d")
        for position in (7, 8, 13, 15, 7):
            await user.sees(f"Task {position} · only EvoSkill solved it", " of 4")
            await user.press("d")
        await user.press("h", "l", "o")
        await user.sees("Task 8 · only SRN solved it", "EvoSkill ✓")
        await user.press("space", "o")
        await user.sees("Task 8 · both solved it", "Static ✗")
        assert user.line("turn ·").index("SRN") < user.line("turn ·").index("EvoSkill")
        await user.press("2")
        await user.sees("[2 Tasks]", "EvoSkill", "▸   8 ✓ task-8", "11/16 solved")


async def test_a_race_under_way_offers_only_the_tasks_that_both_have_ended():
    static = saved("static", "Static", STATIC)
    with writing("srn", "SRN") as srn, srn:
        async with using(LARGE, runs=[static, srn.path]) as user:
            await user.sees("SRN")
            await user.press("g", "d")
            await user.sees("No task has ended in both runs.")
            play(srn, "11")
            await user.sees("2/16")
            await user.press("d", "l", "l")
            await user.sees("Task 2 · only SRN solved it", "2/2 solved", "SRN had nothing")


async def test_hostile_text_stays_text_and_a_file_that_goes_missing_is_named(tmp_path):
    runs = [write_hostile(tmp_path / f"{name}.rsitax").path for name in "ab"]
    async with using(LARGE, runs=runs) as user:
        await user.sees("d side by side")
        for key in ["d", "enter", "y", "f", "f", "tab", "enter", "j", "enter", "y", "escape", "escape"]:
            await user.press(key)
            await user.sees(HOSTILE[:12])
            assert "\x1b" not in user.text and "\x07" not in user.text
        runs[0].unlink()
        await user.press("h", "y", "enter")
        await user.sees("moved or deleted")
        for size in ((20, 5), (1, 1), SMALL):
            await user.pilot.resize_terminal(*size)
            await user.press("l")


async def test_a_line_in_state_opens_its_origin(tmp_path):
    stories.notes(path := tmp_path / "notes.rsitax")
    async with using(SMALL, runs=[path]) as user:
        await user.press("3")
        await user.sees("enter where from")
        await user.press("enter")
        await user.sees("Sort in the C locale", "Written by update 2", "Carried by 4 tasks")
        await user.press("escape")
        await user.sees("v1 → v2 note 2")
