"""Replaying a race, and the recordings that ship in the package."""

import json
from itertools import pairwise

import pytest

from rsitax_tui.cli import main
from rsitax_tui.core import folders
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import recorded_runs
from rsitax_tui.journal.library import delete_run
from rsitax_tui.journal.reader import Journal
from rsitax_tui.journal.writer import JournalWriter
from rsitax_tui.ledger.loading import Follower, load_run, open_run
from rsitax_tui.ui.player import Replay
from tests.support.screens import SIZES, SMALL, using
from tests.ui.run import stories
from tests.ui.scenes import EVOSKILL, SRN, STATIC, play, saved, trio, writing

SHIPPED = recorded_runs()


@pytest.fixture(autouse=True)
def short_reads(monkeypatch):
    """These runs are small, and must cross the ends of reads and make long jumps as large ones do."""
    monkeypatch.setattr("rsitax_tui.ui.player._READ_AHEAD", 7)
    monkeypatch.setattr("rsitax_tui.ui.player._LONG_JUMP", 40)


@pytest.fixture
def frozen(monkeypatch):
    """A replay moves only by keys, so that no test depends on timing."""
    monkeypatch.setattr(Replay, "play", lambda race, seconds: None)


@pytest.fixture
def recordings():
    """Three runs in the recordings' folder, which is read-only and must stay as it is."""
    folder, real = folders._RECORDINGS, {"simulated": False, "backbone": "small-3b"}
    folder.mkdir()
    for name, path in {
        "1-static": saved("aa01", "Static", STATIC, **real),
        "2-srn": saved("bb02", "SRN", SRN, learns="note", **real),
        "3-stopped": saved("cc03", "EvoSkill", EVOSKILL[:10], "stopped", {"cause": "user"}, **real),
    }.items():
        path.rename(folder / f"{name}.rsitax")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    folder.chmod(0o555)
    yield recorded_runs()
    folder.chmod(0o755)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def race_of(paths):
    return Replay(Follower(Journal(path)) for path in paths)


def test_every_lane_ends_its_nth_task_at_the_same_moment_going_either_way():
    race = race_of([*trio(), saved("short", "SRN", SRN[:6], tasks=6)])
    for direction, counts in ((1, range(1, 17)), (-1, range(15, -1, -1))):
        for done in counts:
            race.skip_task(direction)
            assert [run.done for run in race.runs.values()] == [done, done, done, min(done, 6)]
            assert race.ended == (done == 16)


def test_a_race_takes_a_minute_and_each_moment_has_the_ledgers_own_figures():
    race, seconds = race_of(trio()), 0
    while not race.ended:
        race.play(0.75)
        seconds += 0.75
        for (path, run), seq in zip(race.runs.items(), race.moment, strict=True):
            assert run.spend.total == load_run(Journal(path), until=seq).spend.total
    assert seconds == pytest.approx(60, abs=0.75)
    assert {run.status for run in race.runs.values()} == {"finished"}


def test_a_step_brings_a_reply_in_every_lane_or_in_the_one_named():
    race = race_of(paths := trio())
    calls = []
    while not race.ended:
        calls.append([run.spend.total.calls for run in race.runs.values()])
        race.step()
    assert all(
        after > before or after == open_run(path).spend.total.calls
        for moments in pairwise(calls)
        for path, before, after in zip(paths, *moments, strict=True)
    )
    race.go_to(4)
    before = race.runs[paths[2]].spend.total.calls
    race.step(paths[2])
    assert race.runs[paths[2]].spend.total.calls == before + 1


def test_a_lone_run_starts_at_any_event_and_steps_through_every_reply():
    path = trio()[2]
    replay = race_of([path])
    for seq in range(1, open_run(path).seq + 1):
        replay.go_to_event(path, seq)
        assert replay.moment == [seq]
    replay.go_to(0)
    for calls in range(1, open_run(path).spend.total.calls + 1):
        replay.step()
        assert replay.runs[path].spend.total.calls == calls


def test_a_killed_run_and_one_with_no_task_end_as_they_are():
    with writing("killed", "SRN") as killed:
        play(killed, "110")
        killed.start_task()
        killed.close()
    race = race_of([killed.path, saved("empty", "Static", "", "failed")])
    race.play(1_000)
    assert race.ended
    assert [run.status for run in race.runs.values()] == ["interrupted", "failed"]


async def test_a_finished_race_is_paused_stepped_sped_up_and_ended(frozen):
    async with using(runs=trio()) as user:
        await user.sees("R replay")
        await user.press("R")
        await user.sees("REPLAY 1×", "0 of 16 tasks", "0/16", "esc to the end")
        assert "stop all" not in user.text
        await user.press("+")
        await user.sees("REPLAY 2×")
        await user.press("l", "l", "l", "h")
        await user.sees("REPLAY PAUSED", "2 of 16 tasks")
        moment = user.app.race.moment
        await user.press(".")
        assert all(after > before for before, after in zip(moment, user.app.race.moment, strict=True))
        await user.press("p")
        await user.sees("REPLAY 2×")
        await user.press("escape")
        await user.sees("same tasks, same order · finished", "16/16", "[6 Compare]")


async def test_a_replay_plays_to_its_end_by_itself():
    async with using(SMALL, runs=trio(), replay=True) as user:
        await user.until(lambda: user.app.race)
        user.app.race.speed = 256
        await user.sees("finished", "R replay")


async def test_a_lane_opened_mid_replay_shows_that_moment_and_steers_the_race(frozen, tmp_path):
    static, notes = tmp_path / "static.rsitax", tmp_path / "notes.rsitax"
    stories.static(static)
    stories.notes(notes)
    async with using(SMALL, runs=[static, notes], replay=True) as user:
        await user.sees("REPLAY 1×")
        race = user.app.race
        race.go_to(5)
        await user.press("3")
        await user.sees("[3 State]", "REPLAY PAUSED", "/5 solved", "v0 → v1")
        assert "v2" not in user.text
        await user.press("1", "h", "h")
        await user.sees("REWOUND TO TASK 4", "REPLAY PAUSED")
        await user.press("escape", ".")
        await user.until(lambda: race.progress > 5)
        await user.sees("esc race")
        await user.press("escape")
        await user.sees("[6 Compare]", "5 of 12 tasks")
        await user.press("5")
        await user.sees("finished")
        user.app.open_run(notes)
        await user.sees("Finished")


async def test_a_file_that_goes_missing_ends_the_replay(frozen):
    runs = trio()
    async with using(runs=runs, replay=True) as user:
        await user.sees("REPLAY 1×")
        runs[2].unlink()
        await user.press("l")
        await user.sees("no such run file", "SRN against Static", "finished")


@pytest.mark.parametrize("size", SIZES)
async def test_the_launcher_offers_the_recorded_race(recordings, frozen, size):
    async with using(size) as user:
        await user.sees("Race 6 methods")
        await user.matches("shell/launcher-recorded")
        await (user.press("R") if size == SMALL else user.click("Watch a real model"))
        await user.sees("REPLAY 1×")
        await user.press(*"l" * 7)
        await user.matches("shell/recorded-race")
        await user.press("3")
        await user.sees("RECORDED", "small-3b")
        await user.matches("shell/recorded-state")


async def test_the_interface_offers_no_way_to_change_a_recording(recordings):
    async with using(runs=recordings) as user:
        await user.sees("RECORDED", "1 stopped")
        await user.press("G")
        assert "resumes" not in user.text
        await user.press("5")
        await user.sees("stopped", "3 runs")
        for _ in recordings:
            assert not {"resume", "delete"} & set(user.text.splitlines()[-1].split())
            await user.press("D", "j")
            assert "Delete" not in user.text


def test_a_recording_is_never_written_or_deleted_even_where_it_could_be(recordings, capsys):
    recordings[0].parent.chmod(0o755)
    for change in (delete_run, JournalWriter.reopen):
        with pytest.raises(InputError, match="is a recording"):
            change(recordings[2])
    assert main(["resume", str(recordings[2]), "--headless"]) == 2
    assert "is a recording" in capsys.readouterr().err


def test_the_commands_take_recordings(recordings, capsys, tmp_path):
    assert main(["demo", "--recorded"]) == 0
    table, said = capsys.readouterr()
    assert "Static" in table and "SRN" in table and "SIMULATED" not in table
    assert "A recording of a real model, small-3b" in said

    assert main(["list", "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["runs"] == []
    assert main(["list", "--recorded", "--format", "json"]) == 0
    listed = json.loads(capsys.readouterr().out)["runs"]
    assert [run["path"] for run in listed] == list(map(str, recordings))

    assert main(["report", listed[1]["id"], "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["solved"] == SRN.count("1")
    assert main(["export", listed[1]["id"], "--state", str(tmp_path / "state")]) == 0
    assert (tmp_path / "state" / "SKILL.md").exists()


def test_a_copy_without_recordings_says_so(capsys):
    assert main(["demo", "--recorded"]) == 2
    assert "has no recordings" in capsys.readouterr().err


def test_the_shipped_recordings_are_small_whole_runs_of_one_real_model_that_replay():
    assert sorted(SHIPPED[0].parent.glob("*.rsitax*")) == SHIPPED, "no log or lock lies beside them"
    assert sum(path.stat().st_size for path in SHIPPED) <= 4_000_000
    race = race_of(SHIPPED)
    while not race.ended:
        race.play(1)
    runs = race.runs.values()
    assert len({(run.backbone, run.stream) for run in runs}) == 1
    assert all(run.status == "finished" and not run.simulated for run in runs)
