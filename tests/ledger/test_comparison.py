import pytest

from rsitax_tui.core.categories import Category
from rsitax_tui.journal.events import Noticed
from rsitax_tui.ledger.caveats import caveats
from rsitax_tui.ledger.comparison import compare
from rsitax_tui.ledger.grid import grids
from rsitax_tui.ledger.labels import run_labels, variant_labels
from rsitax_tui.ledger.pairing import pair
from rsitax_tui.ledger.study import Study
from rsitax_tui.reports.records import ACROSS_RUNS
from tests.support.journals import RunFile, write_scored


@pytest.fixture
def scored(tmp_path):
    paths = (tmp_path / f"run{number}.rsitax" for number in range(100))
    return lambda outcomes, **options: write_scored(next(paths), outcomes, **options)


def grids_of(runs):
    return grids(Study(runs))


def comparison_of(run, baseline):
    """As the JSON report has it."""
    found = ACROSS_RUNS["comparisons"](Study([baseline, run]))
    return next(each for each in found if each["run"] == run.id)


def test_a_gain_of_five_in_48_is_within_noise(scored):
    run = scored("1" * 8 + "0" * 3 + "1" * 24 + "0" * 13, tax=1000)
    baseline = scored("0" * 8 + "1" * 3 + "1" * 24 + "0" * 13)
    pairing = pair(run, baseline)
    assert [len(tasks) for tasks in pairing.tasks.values()] == [8, 3, 24, 13]
    assert (pairing.extra_solved, pairing.net_premium, pairing.tokens_per_extra_task) == (5, 11_000, 2200)
    assert comparison_of(run, baseline)["finding"] == "cannot_tell"


def test_a_clear_gain_is_called_one_and_a_loss_buys_nothing(scored):
    good, bad = scored("11111111"), scored("10000000")
    assert (comparison_of(good, bad)["finding"], comparison_of(bad, good)["finding"]) == ("better", "worse")
    assert pair(bad, good).tokens_per_extra_task is None


def test_a_gain_inside_one_chain_is_one_observation(scored):
    chains = (8, 5, 5)
    run, baseline = scored("1" * 18, chains=chains, tax=1), scored("0" * 8 + "1" * 10, chains=chains)
    assert [task.chain for task, _ in pair(run, baseline).tasks["only_run"]] == ["chain-1"] * 8
    assert comparison_of(run, baseline)["finding"] == "cannot_tell"


@pytest.mark.parametrize(
    ("outcomes", "tax", "baseline", "expected"),
    [
        ("1" * 40, 10, "1000" * 10, ("pays", 1)),
        ("1" * 16, 10, "1000" * 4, ("cannot_tell", None)),
        ("11111100", 100, "11110000", ("cannot_tell", None)),
        ("1100" * 10, 2000, "1100" * 10, ("does_not_pay", None)),
        ("11111100", 0, "11110000", ("cannot_tell", None)),
        ("10000000", 100, "00000000", ("cannot_tell", None)),
    ],
)
def test_a_break_even_is_given_only_where_the_evidence_supports_one(
    scored, outcomes, tax, baseline, expected
):
    chains = (8,) * (len(outcomes) // 8)
    runs = scored(outcomes, tax=tax, chains=chains), scored(baseline, chains=chains)
    payback = comparison_of(*runs)["payback"]
    assert (payback["outcome"], payback["after"]) == expected


def test_a_race_is_scored_on_the_tasks_that_all_have_ended(scored):
    runs = [scored("1111", tax=50, chains=(9,)), scored("100111111"), scored("", chains=(9,))]
    comparison = compare(runs)
    assert (comparison.shared_tasks, comparison.baseline, comparison.caveats) == (4, 1, [])
    # The update after the fourth task has served none of the four.
    assert [(lane.score.solved, lane.score.total, lane.whole.total) for lane in comparison.lanes] == [
        (4, 400, 450),
        (2, 400, 900),
        (0, 0, 0),
    ]
    assert [lane.on_frontier for lane in comparison.lanes] == [True, False, False]


def test_the_frontier_keeps_ties_and_never_mixes_simulated_with_real(scored):
    real = {"simulated": False, "backbone": "real"}
    runs = [scored("11110"), scored("11110"), scored("11110", tax=1), scored("11111", tax=900)]
    runs += [scored("10000", tokens=999, **real), scored("10000", tokens=999, tax=1, **real)]
    comparison = compare(runs)
    assert [lane.on_frontier for lane in comparison.lanes] == [True, True, False, True, True, False]
    assert comparison.caveats[0] == "Simulated and real runs are mixed."


@pytest.mark.parametrize(
    ("options", "caveat"),
    [
        ({"seed": 1}, "The seeds differ: 0, 1."),
        ({"backbone": "other"}, "The backbones differ: simulated, other."),
        ({"stream": "other"}, "The streams differ: terminal-mini, other."),
        ({"max_turns": 6}, "The turn limits differ: 100, 6."),
        ({"tool_protocol": "text"}, "The tool protocols differ: native, text."),
        ({"allow_env": ("HF_TOKEN",)}, "The values of --allow-env differ: none, HF_TOKEN."),
        ({"sandbox": "docker"}, "The sandboxes differ: host, docker."),
        ({"names": ["task-2", "task-1"]}, "The tasks come in different orders."),
        ({"names": ["task-1", "edited"]}, "The tasks differ"),
    ],
)
def test_runs_that_differ_in_more_than_their_method_are_not_comparable(scored, options, caveat):
    pairing = pair(scored("10"), scored("10", **options))
    assert [text[: len(caveat)] for text in pairing.caveats] == [caveat]


def test_tasks_pair_by_what_they_are_and_not_by_position(scored):
    pairing = pair(scored("10"), scored("01", names=["task-2", "task-1"]))
    assert [len(tasks) for tasks in pairing.tasks.values()] == [0, 0, 1, 1]


def test_a_truncated_prompt_is_never_credited_as_a_saving(scored, tmp_path):
    with RunFile(tmp_path / "cut.rsitax", (1,)) as file:
        file.say(Noticed(kind="departure", text="BM25 stands in for embeddings."))
        assert caveats([file.run, scored("11")]) == []
        file.task(tokens=1)
        file.say(Noticed(kind="warning", text="It probably truncated the prompt."))
    assert caveats([file.run, scored("1")]) == ["Meta-Harness: It probably truncated the prompt."]
    assert comparison_of(file.run, scored("1"))["comparable"] is False
    assert caveats([file.run, file.run]) == [], "a warning that both have favours neither"


def test_a_fork_is_paired_with_its_family_from_the_fork_on(scored, tmp_path):
    with RunFile(tmp_path / "parent.rsitax", (8,)) as parent:
        parent.tasks("1010")
        with parent.update():
            parent.ask("proposal_edit", parent.artifact("candidate"), 40)
        parent.tasks("0001")
    with parent.fork(tmp_path / "early.rsitax", 4) as early:
        early.tasks("1111", 110)
    with parent.fork(tmp_path / "late.rsitax", 6) as late:
        late.tasks("11")
    runs = [scored("1" * 8), early.run, parent.run]
    assert Study(runs).baseline_of(runs[1]) is runs[2]
    pairing = pair(early.run, parent.run)
    assert (pairing.since, pairing.extra_solved, pairing.score.total, pairing.baseline.total) == (
        4,
        3,
        440,
        400,
    )
    assert (pair(parent.run, late.run).since, pair(late.run, early.run).since) == (6, 4)
    assert pair(early.run, runs[0]).score.total == 880


def test_labels_name_only_what_differs(scored):
    def srn(tokens=2048, lazy=False, **options):
        return scored("1", tax=1, method_parameters={"note_tokens": tokens, "lazy": lazy}, **options)

    assert run_labels([scored("1"), srn()]) == ["Static", "SRN"]
    assert run_labels([srn(), srn(512)]) == ["SRN note_tokens=2048", "SRN note_tokens=512"]
    assert run_labels([srn(), srn(lazy=True, relief=True, seed=1)]) == ["SRN · seed 0", "SRN relief · seed 1"]
    assert run_labels([srn(), srn(lazy=True, parameters={"lazy": "true"})]) == ["SRN", "SRN lazy=True"]
    assert run_labels([scored("1", id="aaa"), scored("1", id="bbb")]) == ["Static aaa", "Static bbb"]


def test_an_edited_method_is_not_a_repeat_of_itself(scored):
    before, after = scored("1", method="Mine"), scored("1", method="Mine")
    after.method = after.method.model_copy(update={"digest": "edited"})
    assert list(grids_of([before, after])[0].cells) == ["Mine code m", "Mine code edited"]


def test_two_drafts_of_one_file_are_not_repeats_of_each_other(scored):
    first, second = (scored("1", method="Fixed", state=f"{draft}/AGENTS.md") for draft in "ab")
    assert len(grids_of([first, second])[0].cells) == 1
    edited = second.started.state.model_copy(update={"digest": "edited"})
    second.started = second.started.model_copy(update={"state": edited})
    assert list(grids_of([first, second])[0].cells)[1] == "Fixed text edited"


def test_a_grid_is_summed_by_setting_with_the_spread_over_seeds(scored):
    runs = [
        run
        for seed, outcomes in enumerate(["11100", "11111"])
        for stream, tokens in (("small", 20), ("large", 200))
        for run in (
            scored(outcomes, tokens=tokens, tax=50, stream=stream, seed=seed),
            scored("11000", tokens=tokens, stream=stream, seed=seed),
        )
    ]
    assert [(runs.index(run), runs.index(base)) for run, base in Study(runs).pairs] == [
        (0, 1),
        (2, 3),
        (4, 5),
        (6, 7),
    ]
    (grid,) = grids_of([*runs, scored("1", chains=(5,), stream="small")])
    assert (list(grid.cells), grid.settings) == (
        ["Static", "SRN"],
        ["small · simulated", "large · simulated"],
    )
    accuracy = grid.cells["SRN"]["small · simulated"].spread(lambda score: score.accuracy)
    assert (accuracy.mean, accuracy.sd) == (0.8, pytest.approx(0.08**0.5))
    means = grid.means("SRN", "Static")
    assert (means.accuracy_gain.mean, means.accuracy_gain.sd) == pytest.approx((0.4, 0.08**0.5))
    assert means.token_saving.mean == pytest.approx(-(0.5 + 0.05) / 2)
    breakdown = grid.breakdown("SRN")
    assert breakdown.tokens[Category.WRITE] - breakdown.unused[Category.WRITE] == 100


def test_other_tasks_are_another_setting_and_simulated_runs_another_grid(scored):
    real, simulated = grids_of([scored("11"), scored("111"), scored("11", simulated=False)])
    assert (real.simulated, len(real.settings)) == (False, 1)
    assert [setting.split(" · ")[-1] for setting in simulated.settings] == ["2 tasks", "3 tasks"]


def test_means_use_only_the_seeds_that_both_methods_finished(scored):
    static = [scored("11110000", seed=0), scored("11111100", seed=1)]
    ties = [scored("11110000", tax=1, seed=0), scored("11111100", tax=1, seed=1, method="Other")]
    (grid,) = grids_of([*static, *ties])
    assert [grid.means(method, "Static").accuracy_gain.mean for method in ("SRN", "Other")] == [0, 0]
    assert grid.means("SRN", "Other").settings == 0
    assert "finished different seeds" in grid.caveats[0]


def test_a_simulated_seed_that_ran_twice_is_one_repeat(scored):
    real, simulated = grids_of(
        [scored(marks, simulated=kind) for kind in (True, False) for marks in ("10", "01")]
    )
    assert [len(cell.repeats) for grid in (real, simulated) for cell in grid.cells["Static"].values()] == [
        2,
        1,
    ]


def test_runs_in_two_sandboxes_are_not_averaged(scored):
    (grid,) = grids_of([scored("10", seed=0), scored("11", seed=1, sandbox="bubblewrap")])
    found = {setting.split(" · ")[-1]: len(cell.repeats) for setting, cell in grid.cells["Static"].items()}
    assert found == {"host": 1, "bubblewrap": 1}


def test_runs_under_two_protocols_are_no_repeats(scored):
    (grid,) = grids_of([scored("10"), scored("11", tool_protocol="text")])
    assert [setting.split(" · ")[-1] for setting in grid.cells["Static"]] == ["native", "text"]


@pytest.mark.parametrize(
    ("backbone", "labels"), [("other", ["SRN", "SRN"]), ("one", ["SRN support=4", "SRN support=2"])]
)
def test_a_support_that_only_follows_the_setting_makes_no_variant(scored, backbone, labels):
    runs = [
        scored("10", method="SRN", backbone=name, method_parameters={"support": support})
        for name, support in (("one", 4), (backbone, 2))
    ]
    assert variant_labels(runs) == labels
