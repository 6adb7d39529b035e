import contextlib
import shutil

import pytest

from rsitax_tui.core.chat import Price, Usage
from rsitax_tui.core.folders import runs_folder
from rsitax_tui.engine.jobs import Resume, Start
from rsitax_tui.journal.events import StatusChanged, ValueRecorded
from rsitax_tui.journal.library import find_run, rename_run
from rsitax_tui.journal.writer import JournalWriter
from rsitax_tui.ledger.loading import open_run
from tests.engine.test_trust import set_option
from tests.engine.test_upgrade import STORED
from tests.support.journals import write_hostile
from tests.support.screens import SIZES, SMALL, using
from tests.ui.scenes import EVOSKILL, catch_jobs, play, saved, trio, writing

BUDGET = {"cause": "budget", "reason": "The run's budget of 100,000 tokens is spent."}


def cut_short():
    return saved("cut", "RRSI", "110101", "stopped", BUDGET, max_tokens=100_000)


def names(user):
    return [row.value.name for row in user.app.screen.query_one("Rows").rows]


@pytest.fixture(autouse=True)
def same_time_zone(monkeypatch):
    monkeypatch.setattr("rsitax_tui.ui.library.rows._when", lambda at: "2024-03-12")


@pytest.mark.parametrize("size", SIZES)
async def test_every_kind_of_run_is_listed(size):
    trio()
    real = {"simulated": False, "backbone": "gpt-6-luna", "price": Price(input=0.1, output=0.5)}
    with writing("killed", "Meta-Harness", **real) as file:
        play(file, "101")
        file.task(True, Usage(input=9_000, estimated=True))
        file.close()
    saved("refused", "ReasoningBank", "10", "failed", {"cause": "backbone", "reason": "No quota."}, **real)
    cut_short()
    (runs_folder() / "notes.rsitax").write_text("not a run")
    async with using(size) as user:
        await user.press("5")
        await user.sees("7 runs")
        await user.matches("shell/library")
        await user.press("G", "enter")
        await user.sees("The run cannot be opened")


async def test_an_empty_library_says_what_to_do():
    async with using(SMALL) as user:
        await user.press("5")
        await user.matches("shell/library-empty")
        await user.press("enter", "space", "D", "r", "e", "1")
        await user.sees("No runs yet")


async def test_filter_sort_and_mark_to_compare():
    static, _, evoskill = trio()
    async with using(SMALL) as user:
        await user.press("5")
        await user.sees("3 runs")
        await user.press("s", "s", "s")
        assert names(user) == ["EvoSkill", "SRN", "Static"]
        await user.press("/", "s", "r", "N")
        await user.sees("1 of 3 runs")
        await user.press("q")
        await user.matches("shell/library-no-match")
        await user.press("escape", "G", "space", "g", "space", "6")
        await user.sees("[6 Compare]", "Static base")
        assert user.app.marked == [static, evoskill]
        assert "SRN" not in user.text


async def test_a_filter_stands_for_its_runs_in_compare():
    trio()
    second = trio("b", seed=1)
    async with using(SMALL) as user:
        await user.press("5")
        await user.sees("6 runs")
        await user.press("/", *"seed=1", "enter", "6")
        assert set(user.app.marked) == set(second)


async def test_enter_and_the_digits_open_the_run_under_the_cursor_and_escape_returns():
    _, srn, evoskill = trio()
    async with using(SMALL) as user:
        await user.press("5")
        await user.sees("3 runs")
        await user.press("enter")
        await user.sees("[1 Live]")
        assert user.app.screen.path == evoskill
        await user.press("escape", "j", "4")
        await user.sees("[4 Tax]")
        assert user.app.screen.path == srn


async def test_a_live_run_moves_and_cannot_be_deleted():
    with writing("live", "EvoSkill") as file, file:
        play(file, "1")
        async with using(SMALL) as user:
            await user.press("5")
            await user.sees("● running", "1/1")
            await user.press("D")
            assert "Delete" not in user.text
            play(file, EVOSKILL[1:])
            file.close("finished")
            await user.sees("finished", "11/16")


async def test_delete_asks_and_starts_on_cancel():
    static, _, evoskill = trio()
    async with using(SMALL) as user:
        await user.press("5")
        await user.sees("3 runs")
        await user.press("enter", "5", "space", "g", "D", "enter")
        assert evoskill.exists()
        await user.press("D", "j", "enter")
        await user.sees("2 runs")
        assert (evoskill.exists(), static.exists()) == (False, True)
        assert (user.app.marked, user.app.run_screen) == ([], None)


async def test_resume_offers_a_raised_budget(monkeypatch):
    path, jobs = cut_short(), catch_jobs(monkeypatch)
    async with using(SMALL) as user:
        await user.press("5")
        await user.sees("stopped: budget")
        await user.press("r")
        await user.matches("shell/resume")
        await user.press("enter")
        await user.until(lambda: jobs)
    assert jobs[0].runs == (Resume(path=path, max_tokens=200_000, parallel=4),)


async def test_resume_takes_the_whole_race_under_one_budget(monkeypatch):
    paths = [saved(name, name, "11", "stopped", BUDGET, max_tokens=100_000) for name in ("Static", "SRN")]
    for path in paths:
        rename_run(path, "pair")
    jobs = catch_jobs(monkeypatch)
    async with using(SMALL) as user:
        await user.press("5")
        await user.sees("pair")
        await user.press("r")
        await user.sees("whole race")
        await user.press("enter")
        await user.until(lambda: jobs)
    assert jobs[0].runs == tuple(Resume(path=path, parallel=4) for path in paths)
    assert jobs[0].max_tokens == 200_000


@pytest.mark.parametrize("status", ["stopped", "finished"], ids=["resume", "run again"])
async def test_a_run_from_elsewhere_starts_only_once_it_is_trusted(monkeypatch, status):
    path = runs_folder() / "mailed.rsitax"
    runs_folder().mkdir(parents=True)
    shutil.copy(STORED / "format-1/killed.rsitax", path)
    set_option(path, "api_base", "http://127.0.0.1:9/[b]")
    with contextlib.closing(JournalWriter.reopen(path)) as writer:
        writer.append(ValueRecorded(key="signatures", value=["of a colleague"]))
        writer.append(StatusChanged(status=status))
    jobs = catch_jobs(monkeypatch)
    async with using(SMALL) as user:
        await user.press("5")
        await user.sees(status)
        for answer in (["enter"], ["j", "enter"]):
            assert not jobs
            await user.press("r")
            await user.sees("Resume" if status == "stopped" else "With the same seed")
            await user.press("enter")
            await user.sees("A run from elsewhere", "DEEPSEEK_API_KEY", "http://127.0.0.1:9/[b]")
            await user.press(*answer)
        if status == "finished":
            await user.sees("Your key for http://127.0.0.1:9/[b]", "if the server needs one")
            await user.press("enter")
            await user.sees("Confirm a budget")
            await user.press("enter")
        await user.until(lambda: jobs)
    assert status == "finished" or jobs[0].runs[0].trust


async def test_all_that_a_run_from_elsewhere_names_can_be_read_on_a_small_screen():
    path = runs_folder() / "mailed.rsitax"
    runs_folder().mkdir(parents=True)
    shutil.copy(STORED / "format-1/killed.rsitax", path)
    set_option(path, "api_base", "http://127.0.0.1:9/" + "long/" * 250)
    set_option(path, "method", "/somewhere/mine.py:Mine")
    with contextlib.closing(JournalWriter.reopen(path)) as writer:
        writer.append(ValueRecorded(key="signatures", value=["of a colleague"]))
        writer.append(StatusChanged(status="stopped"))
    async with using(SMALL) as user:
        await user.press("5")
        await user.sees("stopped")
        await user.press("r")
        await user.sees("Resume")
        await user.press("enter")
        await user.sees("DEEPSEEK_API_KEY", "▸ Cancel", "Trust it")
        assert "mine.py" not in user.text
        await user.press("pagedown")
        await user.sees("mine.py:Mine, whose code runs as you", "▸ Cancel")


async def test_run_again_with_the_next_seed(monkeypatch):
    path, jobs = saved("done", "EvoSkill", EVOSKILL, seed=7), catch_jobs(monkeypatch)
    async with using(SMALL) as user:
        await user.press("5")
        await user.sees("finished")
        await user.press("r")
        await user.sees("With the next seed, 8")
        await user.press("j", "enter")
        await user.until(lambda: jobs)
    assert jobs[0].runs == (Start(spec=open_run(path).spec.model_copy(update={"seed": 8})),)


async def test_hostile_text_stays_text():
    runs_folder().mkdir(parents=True)
    paths = [write_hostile(runs_folder() / f"[red]{number}.rsitax").path for number in range(2)]
    async with using(runs=paths) as user:
        for keys in (["6"], ["c"], ["5"], ["D"], ["escape", "r"]):
            await user.press(*keys)
            await user.sees("=1+1 [/oops]")
            assert user.text.replace("\n", "").isprintable()


async def test_a_run_is_renamed_and_found_by_its_name():
    path = saved("a1", "SRN", "1" * 16)
    async with using(SMALL) as user:
        await user.press("5")
        await user.sees("finished")
        await user.press("N")
        await user.sees("Rename SRN")
        await user.type("[b]mine")
        await user.press("enter")
        await user.sees("[b]mine · SRN")
    assert find_run("[b]mine") == path
