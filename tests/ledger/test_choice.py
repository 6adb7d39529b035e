"""The rule that chooses an arm, and the verdict of a race that it stopped."""

import json

import pytest

from rsitax_tui.ledger.choice import MOST_TASKS, Result, choose
from rsitax_tui.ledger.study import Study
from rsitax_tui.reports.render import render
from tests.support.journals import RunFile, write_scored
from tests.support.trials import Design, choices

WIN, LOSS = (Result(1, 100, 0), Result(0, 100, 0)), (Result(0, 100, 0), Result(1, 100, 0))


def both_solve(tokens=100, usd=(0, 0)):
    return Result(1, tokens, usd[0]), Result(1, 100, usd[1])


@pytest.mark.parametrize(
    ("rounds", "use"),
    [
        ([WIN] * 4, None),
        ([WIN] * 5, "method"),
        ([LOSS] * 5 + [both_solve()] * 20, "baseline"),
        # A quarter more for each of 20 tasks is what five solved tasks cost.
        ([both_solve(125)] * 19, None),
        ([both_solve(125)] * 20, "baseline"),
        ([both_solve(50)] * 10, "method"),
        ([both_solve(200, usd=(0.5, 1))] * 10, "method"),
        ([both_solve(5000)], None),
        ([both_solve(5000)] + [both_solve()] * 30, None),
        ([WIN, LOSS] * 10 + [WIN] * 5, None),
        ([WIN] + [both_solve()] * (MOST_TASKS - 2), None),
        ([WIN] + [both_solve()] * (MOST_TASKS - 1), "method"),
        ([both_solve()] * MOST_TASKS, "baseline"),
        ([(Result(0, 0, 0), Result(0, 0, 0))] * 6, None),
    ],
)
def test_a_choice_needs_a_lead_that_counts_cost_and_stands_out_from_the_noise(rounds, use):
    assert choose(rounds).use == use


def test_a_gap_of_ten_points_is_chosen_rightly_and_soon():
    better, worse = (choices(Design(0, gain=gain), 40) for gain in (0.1, -0.1))
    assert better["method"] >= 0.95 and worse["method"] <= 0.05
    assert better["tasks"] < 90 and worse["tasks"] < 90


def test_rare_dear_rollouts_seldom_give_a_wrong_choice_without_a_warning():
    seen = choices(Design(0, gain=-0.1, cost_noise=(1.5, 0.4)), 30)
    assert seen["misleading"] <= 1 / 30 < seen["method"]


def race(folder, ours, theirs, **options):
    runs = []
    for method, outcomes in (("Static", theirs), ("Fixed", ours)):
        with RunFile(folder / f"{method}.rsitax", (20,), window=0, method=method, **options) as file:
            file.tasks(outcomes, 100 + 10 * (method == "Fixed"))
        runs.append(file.run)
    return runs


def test_tasks_after_the_deciding_one_do_not_count_and_the_lead_is_no_proof(tmp_path):
    runs = race(tmp_path, "11111100", "000000111", until_decided=True)
    (verdict,) = json.loads(render(runs, "json"))["verdicts"]
    assert verdict["choice"] == {"use": "method", "tasks": 6}
    # Six wins and no loss would pass the test for a race whose length was fixed beforehand.
    assert (verdict["tasks"], verdict["finished"], verdict["finding"]) == (6, True, "cannot_tell")
    opening = "Use Fixed (a choice, not proof). A task cost 10 tokens more with Fixed. Such a choice is wrong"
    assert verdict["summary"].startswith(opening) and "rests on cost" not in verdict["summary"]


def test_a_lead_that_wins_alone_would_not_have_made_says_so(tmp_path):
    runs = race(tmp_path, "1" * 10 + "0" * 4, "1" * 14, until_decided=True)
    (verdict,) = json.loads(render(runs, "json"))["verdicts"]
    assert verdict["summary"].startswith("Use Static") and "This lead rests on cost" in verdict["summary"]


def test_the_choice_is_the_same_whichever_arm_is_the_baseline(tmp_path):
    static, fixed = race(tmp_path, "1" * 12, "01" * 6, until_decided=True)
    usual, turned = (Study([static, fixed], each).verdicts[0].choice for each in (static, fixed))
    assert (usual.use, turned.use, turned.tasks) == ("method", "baseline", usual.tasks)


def test_each_run_meets_its_own_rival(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    options = {"until_decided": True, "simulated": False}
    other_static, _ = race(tmp_path / "a", "0" * 9, "1" * 9, name="a", id="a", **options)
    static, fixed = race(tmp_path / "b", "1" * 6, "0" * 6, name="b", **options)
    assert Study([other_static, static, fixed]).baseline_of(fixed) is static


def test_a_race_that_runs_out_of_tasks_makes_no_choice(tmp_path):
    runs = race(tmp_path, "1" * 20, "1" * 20, until_decided=True)
    (verdict,) = json.loads(render(runs, "json"))["verdicts"]
    assert verdict["choice"] == {"use": None, "tasks": 20}
    assert verdict["summary"].startswith("No choice yet.") and "Static leads by 2.0" in verdict["summary"]


def test_an_ordinary_race_chooses_on_all_its_tasks_unless_a_method_learns(tmp_path):
    runs = race(tmp_path, "1" * 6 + "0" * 14, "0" * 6 + "1" * 6 + "0" * 8)
    runs.append(write_scored(tmp_path / "srn.rsitax", "1" * 20, tax=1))
    found = [verdict["choice"] for verdict in json.loads(render(runs, "json"))["verdicts"]]
    assert found == [{"use": None, "tasks": 20}, None]
