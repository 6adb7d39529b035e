"""The sentence that the recorded race ends on, and what opens from it. The runs here are made up."""

import pytest

from rsitax_tui.cli import main
from rsitax_tui.core import folders
from rsitax_tui.core.categories import Category
from rsitax_tui.ledger.exhibits import harness_edit
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.reports.story import as_sentence, story_of
from tests.support.journals import SEED_HARNESS, RunFile
from tests.support.screens import SIZES, SMALL, using
from tests.ui.scenes import write_settings

SHIPPED = folders.recorded_runs()
CHAINS, LENGTH = 5, 6
WRITES, VERIFIES = {"write": Category.WRITE}, {"write": Category.WRITE, "verify": Category.VERIFY}
METHODS = {
    "Static": {"window": 0},
    "SRN": {"learns": "note", "stages": WRITES},
    "Reasoning-Bank": {"learns": "memories", "stages": WRITES},
    "EvoSkill": {"learns": "skills", "stages": VERIFIES},
    "Meta-Harness": {"learns": "harness", "stages": VERIFIES},
    "RRSI": {"learns": "harness", "stages": VERIFIES},
    "Fixed": {"window": 0, "state": "oracle.md"},
}


def record(method, solved, *, write=60, verify=0, accepts=(0,), stop_after=None, **options):
    """Five chains of 600 tokens and one update. `solved` counts by chain, and `accepts` names chains."""
    folder = folders._RECORDINGS
    folder.mkdir(exist_ok=True)
    path = folder.parent / f"{list(METHODS).index(method)}-{method.lower()}.rsitax"
    options = {"simulated": False, "backbone": "small-3b", **METHODS[method], **options}
    with RunFile(path, (LENGTH,) * CHAINS, method=method, **options) as file:
        for index, task in enumerate(file.plan[:stop_after]):
            chain, number = divmod(index, LENGTH)
            file.task(number < int(solved[chain]))
            if task["update_follows"]:
                with file.update():
                    change = file.artifact(f"change {file.updates}")
                    file.ask("write", change, write)
                    if verify:
                        file.rerun("verify", change, verify)
                    files = {"note.md": f"Lesson {file.updates} of {method}."}
                    if options["learns"] == "harness":
                        files = {"harness.py": f"{SEED_HARNESS}RETRIES = {file.updates}\n"}
                    file.propose(change, files, "deployed" if chain in accepts else "rejected")
        if stop_after is not None:
            file.close("stopped", cause="user")
    return open_run(path.rename(folder / path.name))


def seven(accepts=(2,)):
    return [
        record("Static", "11111"),
        record("SRN", "56556", write=30, accepts=(1, 2)),
        record("Reasoning-Bank", "10201", write=240),
        record("EvoSkill", "12012", write=300, verify=900),
        record("Meta-Harness", "10111", write=300, verify=1500, accepts=()),
        record("RRSI", "56565", write=240, verify=2160, accepts=accepts),
        record("Fixed", "66665"),
    ]


def clauses(*runs):
    return [clause.text for clause in story_of(runs)]


def test_the_headless_demo_ends_on_one_sentence_with_the_papers_ranges(capsys):
    seven()
    assert main(["demo", "--recorded", "--headless"]) == 0
    assert " ".join(capsys.readouterr().out.split("\n\n")[-1].split()) == (
        "Against Static's 5 of 30 tasks (oracle: 29), "
        "SRN paid a tax of 5.0% for a note and gained 73.3 points, which is more than luck in this run "
        "(in the paper: 0.04–0.36% tax, +2.2 to +9.0 points); "
        "Reasoning-Bank paid a tax of 40% for memories and lost 3.3 points, which could be luck "
        "(in the paper: 4.5–7.4% tax, −3.8 to +1.1 points); "
        "and EvoSkill, Meta-Harness and RRSI paid a tax of 200–400%, 75–90% of it to verify, "
        "and gained +3.3, −3.3 and +73.3 points, "
        "with only RRSI's gain more than luck in this run "
        "(in the paper: 109–393% tax, 75–94% to verify, −4.5 to +7.9 points)."
    )


@pytest.mark.parametrize(
    ("solved", "options", "words"),
    [
        ("55555", {}, "paid a tax of 10% for a note and gained nothing, which could be luck"),
        ("01001", {}, "paid a tax of 10% for a note and lost 76.7 points, which is more than luck"),
        ("65565", {}, "paid a tax of 10% for a note and gained 6.7 points, which could be luck"),
        ("55555", {"accepts": ()}, "paid a tax of 10%, accepted no change, and gained nothing"),
        ("55555", {"accepts": (), "write": 0}, "paid no tax, accepted no change, and gained nothing"),
        (
            "00000",
            {"stop_after": 12},
            "on 12 tasks so far, paid a tax of 10% for a note and lost 83.3 points, too",
        ),
        ("00000", {"stop_after": 0}, "SRN ended no task that can be compared"),
        ("00000", {"max_turns": 3}, "lost 83.3 points, in a run that is not comparable"),
    ],
)
def test_a_clause_is_true_whatever_the_run_shows(solved, options, words):
    _, clause = clauses(record("Static", "55555"), record("SRN", solved, **options))
    assert words in clause


def test_an_unfinished_run_is_not_counted_in_the_range_of_its_kind():
    runs = [
        record("Static", "11111"),
        record("EvoSkill", "11111", verify=540, accepts=()),
        record("Meta-Harness", "11111", verify=540, accepts=()),
        record("RRSI", "66666", verify=1140, stop_after=6),
    ]
    assert clauses(*runs)[1:] == [
        "EvoSkill and Meta-Harness paid a tax of 100%, 90% of it to verify, accepted no change, "
        "and gained nothing, which could be luck",
        "and RRSI, on 6 tasks so far, paid a tax of 200%, 95% of it to verify, "
        "and gained 83.3 points, too early to judge",
    ]


def test_nothing_is_certain_against_an_unfinished_baseline_and_there_is_no_story_without_one():
    static, srn = record("Static", "00000", stop_after=29), record("SRN", "66666")
    opening, clause = clauses(static, srn)
    assert opening == "Against Static's 0 of 29 tasks" and clause.endswith("too early to judge")
    assert story_of([srn]) == story_of([static]) == []


def test_a_simulation_is_called_one():
    runs = [record(name, "11111", simulated=True) for name in ("Static", "SRN")]
    assert as_sentence(story_of(runs)).startswith("In a simulation, which is no evidence, against")


def test_an_accepted_harness_comes_before_an_earlier_rejected_one():
    rejected = record("Meta-Harness", "11111", verify=9, accepts=())
    accepted = record("RRSI", "11111", verify=9, accepts=(3,))
    assert harness_edit([rejected, accepted]).artifact is accepted.artifact("chain-4/change 4")
    assert harness_edit([rejected]).artifact is rejected.artifact("chain-1/change 1")
    assert harness_edit([record("SRN", "11111")]) is None


@pytest.mark.parametrize("size", SIZES)
async def test_the_race_ends_on_the_story_and_one_key_opens_each_exhibit(size):
    async with using(size, runs=[run.path for run in seven()], replay=True) as user:
        await user.sees("REPLAY", "(ceiling")
        assert "Same, in the paper" not in user.text
        await user.press("escape")
        await user.sees("] RRSI's accepted harness diff", "[ SRN's first note", "this run.")
        await user.matches("shell/story")
        for key, words in (("]", "+ RETRIES = 3"), ("[", "+ Lesson 2 of SRN.")) * 2:
            await user.press(key)
            await user.sees("[3 State]", words)
            await user.press("escape")
            await user.sees("[6 Compare]", "Same, in the paper")


async def test_a_short_screen_trades_the_story_for_the_charts_and_back():
    async with using(SMALL, runs=[run.path for run in seven(accepts=())]) as user:
        await user.sees("Meta-Harness's rejected harness diff", "this run.")
        await user.press("c")
        await user.sees("Accuracy per group of tasks", "SRN against Static: Paid off in this run")
        assert "Same, in the paper" not in user.text
        await user.press("tab", "escape")
        await user.sees("Same, in the paper")
        await user.press("]")
        await user.sees("Rejected", "+ RETRIES = 1")


async def test_the_keys_follow_the_users_settings_and_need_something_to_open():
    write_settings('[keys]\nprevious_update = "z"\nsort = "["')
    runs = [record("Static", "11111"), record("SRN", "11111")]
    async with using(SMALL, runs=[run.path for run in runs]) as user:
        await user.sees("z SRN's first note")
        assert "harness" not in user.text
        await user.press("]", "z")
        await user.sees("+ Lesson 1 of SRN.")


async def test_the_whole_story_of_the_shipped_recordings_fits_a_small_screen(monkeypatch):
    monkeypatch.setattr(folders, "_RECORDINGS", SHIPPED[0].parent)
    async with using(SMALL, runs=SHIPPED) as user:
        await user.sees("Same, in the paper", "first note")
        assert "▐" not in user.text, "nothing has to be scrolled"
