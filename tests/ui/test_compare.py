from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsitax_tui.core.chat import Price, Usage
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.engine.setup.races import race_job
from rsitax_tui.journal.events import StatusChanged, UpdateStarted
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ledger.parts import Task
from rsitax_tui.reports.chart_model import Axis, Chart
from rsitax_tui.ui.widgets.chart import draw_chart, on_rows
from rsitax_tui.ui.widgets.strip import strip_of
from tests.support.journals import write_learning_race, write_scored
from tests.support.runs import carry_out
from tests.support.screens import LARGE, SIZES, SMALL, using
from tests.ui.scenes import EVOSKILL, SRN, STATIC, play, saved, trio, writing


@pytest.mark.parametrize("size", SIZES)
async def test_finished_runs(size):
    async with using(size, runs=trio()) as user:
        await user.sees("EvoSkill")
        await user.matches("shell/compare")
        await user.press("c")
        await user.matches("shell/compare-curve")
        await user.press("tab")
        await user.sees("Cannot tell yet", "Solved 11 of 16", "147% more tokens")
        assert user.text.lower().count("simulated") == 1
        await user.matches("shell/compare-pairs")


@pytest.mark.parametrize("size", SIZES)
async def test_a_race_shows_each_run_so_far_and_says_what_the_lead_rests_on(size):
    with (
        writing("a", "Static") as static,
        writing("b", "SRN") as srn,
        writing("c", "EvoSkill") as evoskill,
        static,
        srn,
        evoskill,
    ):
        async with using(size, runs=[static.path, srn.path, evoskill.path]) as user:
            await user.matches("shell/race-start")
            play(static, STATIC[:9])
            static.start_task()
            play(srn, SRN[:6])
            srn.say(StatusChanged(status="paused", cause="backbone", reason="The quota is used up."))
            evoskill.tasks(EVOSKILL[:4], 15_000)
            evoskill.say(UpdateStarted(update=1, after=4, chain="main"))
            evoskill.update_number, skill = 1, evoskill.artifact("skill")
            evoskill.rerun("refresh", skill, 75_000)
            evoskill.start("refresh", "rollout", artifact=skill, position=2)
            await user.sees("each run so far", "125%", "▚ verifying", "75k tokens of tax are not counted yet")
            evoskill.rerun("refresh", skill, 15_000)
            await user.sees("150%", "90k tokens of tax are not counted yet")
            assert "44%" in user.line("9/16"), "its own 4 of 9, as its strip shows"
            await user.press("k")
            await user.matches("shell/race")
            await user.press(*"cc", *"c" * (size == SMALL))
            await user.sees("on the 4 tasks that all of them ended")


async def test_a_race_names_no_leader_while_a_lane_has_ended_nothing():
    with writing("a", "Static") as static, writing("b", "SRN") as srn, static, srn:
        play(static, "1")
        async with using(SMALL, runs=[static.path, srn.path]) as user:
            await user.sees("0/16", "No tasks to compare yet")
            assert "shared" not in user.text


def test_a_task_has_one_column_in_every_lane():
    runs = [saved(f"run-{n}", "SRN", SRN, window=n, chains=(10, 6)) for n in (0, 1, 3, 4)]
    strips = [strip_of(open_run(path), 80, aligned=True) for path in runs]
    columns = {tuple(at for at, item in enumerate(each.items) if isinstance(item, Task)) for each in strips}
    assert [len(each) for each in columns] == [16]
    assert strips[-1].line.plain == "✓✗✗✓◆ ✓✓✗✓◇ ✓✗  │ ✓✓✓✓◇ ✗✓"


def evenly(solved):
    """The outcomes of 40 tasks, with the solved ones shared among five runs of eight."""
    return "".join("1" if 5 * (task % 8) + task // 8 < solved else "0" for task in range(40))


def real_runs(chains=5, **solved):
    """Each solves so many of 40 tasks."""
    shared = {"tasks": 40, "simulated": False, "backbone": "small-3b"}
    own = {"Fixed": {"state": "oracle.md", "window": 0}}
    return [
        saved(name, name, evenly(n), chains=(40 // chains,) * chains, **shared, **own.get(name, {}))
        for name, n in solved.items()
    ]


@pytest.mark.parametrize(
    ("solved", "line"),
    [
        ({"Static": 5, "SRN": 38, "ACE": 8}, "SRN solved the most, and its lead is more than luck."),
        ({"Static": 5, "SRN": 30, "ACE": 28}, "SRN solved the most, but ACE could be as good."),
        (
            {"Static": 19, "SRN": 20, "ACE": 9, "Fixed": 40},
            "Of the methods, SRN solved the most, but another",
        ),
        (
            {"chains": 4, "Static": 5, "SRN": 38, "ACE": 8},
            "SRN solved the most, but another run could differ",
        ),
        ({"Static": 5, "SRN": 30, "ACE": 30}, "SRN and ACE solved the most."),
        ({"Static": 5, "SRN": 5, "ACE": 5}, "No method solved more than another."),
    ],
)
async def test_it_says_which_did_best_and_whether_that_is_certain(solved, line):
    async with using(SMALL, runs=real_runs(**{"chains": 8, **solved})) as user:
        await user.sees(line)


@pytest.mark.parametrize("size", SIZES)
async def test_six_lanes_fit_with_the_finding_and_a_chart(size):
    runs = real_runs(Static=9, SRN=28, ReasoningBank=14, ACE=25, thrift=21, Fixed=33)
    async with using(size, runs=runs) as user:
        await user.sees("SRN solved the most", "(ceiling", "Accuracy per group of tasks")
        await user.matches("shell/six-lanes")


async def test_the_halves_of_an_ablation_show_what_each_part_is_worth(tmp_path):
    (tmp_path / "AGENTS.md").write_text("## [b]One\nBe careful.\n## Two\nBe polite.\n")
    job = race_job([RunSpec(method="fixed", limit=1)], [str(tmp_path / "AGENTS.md")], ablate=True)
    async with using(LARGE, runs=list(await carry_out(*job.runs))) as user:
        await user.sees("What each part is worth", "section [b]One: Cannot tell", "section Two: Cannot tell")


async def test_a_race_until_decided_shows_its_choice_and_not_the_arm_that_solved_most(tmp_path):
    runs = [
        write_scored(tmp_path / f"{name}.rsitax", marks, tokens=tokens, method=name, until_decided=True)
        for name, marks, tokens in (("Static", "0" + "1" * 11, 100), ("Fixed", "1" * 12, 200))
    ]
    async with using(SMALL, runs=[run.path for run in runs]) as user:
        await user.sees("Use Static (a choice, not proof)", "A task cost 100 tokens more with Fixed.")
        assert "the most" not in user.text


async def test_a_long_stream_opens_on_its_learning_curves(tmp_path):
    async with using(LARGE, runs=[run.path for run in write_learning_race(tmp_path)]) as user:
        await user.sees("Accuracy per group of tasks", "Tokens of work per task", "Oracle", "rules change")
        await user.matches("shell/learning")


async def test_the_baseline_can_be_moved_and_a_task_opened():
    _, srn, evoskill = runs = trio()
    async with using(runs=runs) as user:
        await user.sees("EvoSkill against Static")
        await user.press("k", "space")
        await user.sees("SRN is the baseline")
        await user.press("j")
        await user.sees("EvoSkill against SRN", "no gain")
        assert user.app.baseline == srn
        await user.press("tab", "j", "j", "enter")
        await user.sees("Task 7 · only EvoSkill solved it")
        await user.press("2")
        await user.sees("[2 Tasks]", "task-7")
        assert user.app.screen.path == evoskill
        await user.press("6")
        await user.sees("EvoSkill against SRN")


async def test_sort_zoom_and_copy():
    async with using(runs=trio()) as user:
        await user.sees("EvoSkill against Static")
        await user.press("s", "s", "s", "f", "y")
        assert user.text.index("EvoSkill") < user.text.index("SRN") < user.text.index("Static")
        assert "against" not in user.text
        assert "SIMULATED" in user.app.clipboard.upper()
        await user.press("escape")
        await user.sees("EvoSkill against Static")


async def test_simulated_and_real_runs_are_not_comparable_and_share_no_frontier():
    real = {"simulated": False, "backbone": "gpt-6-luna", "price": Price(input=0.1, output=0.5)}
    with writing("real", "SRN", **real) as file, file:
        file.task(True, Usage(input=9_000, estimated=True))
        play(file, SRN[1:])
    async with using(SMALL, runs=[saved("sim", "Static", STATIC), file.path]) as user:
        await user.sees("NOT COMPARABLE", "SIMULATED", "~")
        await user.matches("shell/compare-mixed")
        assert user.text.count("●") + user.text.count("○") == 2 * user.text.count("● frontier"), (
            "one mark each"
        )


async def test_a_clear_gain_in_too_few_chains_speaks_only_for_that_run():
    runs = [
        saved(name, name, outcome * 16, chains=(8, 8)) for name, outcome in (("Static", "0"), ("SRN", "1"))
    ]
    async with using(runs=runs) as user:
        await user.sees("in this run")
        assert "A claim about" not in user.text
        await user.press("tab", "j", "enter", "G", "enter")
        await user.sees("extra spend", "A claim about the method needs 5")
        await user.matches("shell/compare-chains")


async def test_a_fork_is_paired_with_its_parent_from_the_fork_on():
    with writing("parent", "SRN") as parent:
        with parent:
            play(parent, SRN)
        with parent.fork(parent.path.with_name("child.rsitax"), 8) as child:
            play(child, "1" * 8)
    async with using(runs=[saved("static", "Static", STATIC), parent.path, child.path]) as user:
        await user.sees("SRN fork after 8 against SRN", "From the fork on: task 9", "Solved 8 of 8")


@pytest.mark.parametrize("size", SIZES)
async def test_a_sweep_is_compared_setting_by_setting(size):
    runs = [run for seed in range(3) for run in trio(f"{seed}", seed=seed)]
    async with using(size, runs=runs) as user:
        await user.sees("Mean of 3 seeds")
        await user.press("o")
        await user.sees("9 runs")
        await user.press("G", *["c"] * (size == SMALL))
        await user.sees(
            "Mean over settings", "+25.0 ± 0.0", *["EvoSkill against Static · 3 seeds"] * (size != SMALL)
        )
        await user.matches("shell/sweep")
        assert "NOT COMPARABLE" not in user.text


@pytest.mark.parametrize("size", SIZES)
async def test_a_race_of_several_seeds_has_one_lane_for_each_method(size):
    luckier = [saved("c", "Static", STATIC, seed=2), saved("d", "SRN", "1" * 16, seed=2)]
    runs = [*trio("a")[:2], *trio("b", seed=1)[:2], *luckier]
    async with using(size, runs=runs) as user:
        await user.sees("terminal-mini · 3 seeds", "Mean of 3 seeds", "standard deviation", "Solved 38 of 48")
        await user.matches("shell/seeds")
        assert user.line("48/48    79%")
        assert user.text.count("48/48") == 2
        await user.press("o", "G", "enter")
        await user.until(lambda: getattr(user.app.screen, "path", None) == luckier[1])


async def test_a_method_of_several_seeds_stands_for_the_seed_that_stopped():
    stopped = [saved("c", "Static", STATIC, seed=1), saved("d", "SRN", "1101", "stopped", seed=1)]
    async with using(SMALL, runs=[*trio()[:2], *stopped]) as user:
        await user.sees("Mean of 2 seeds", "20/32", "r resumes SRN", "Accuracy against total tokens, seed 1")


async def test_a_seed_that_has_not_begun_does_not_lower_the_mean():
    waiting = [saved(method, method, "", "stopped", seed=1) for method in ("Static", "SRN")]
    async with using(SMALL, runs=[*trio("a")[:2], *waiting]) as user:
        await user.sees("Mean of 2 seeds", "16/32    69%   257k")


async def test_seeds_of_one_method_are_not_called_a_mistake():
    async with using(SMALL, runs=[saved(f"{seed}", "SRN", SRN, seed=seed) for seed in range(3)]) as user:
        await user.sees("SRN · seed 2", "These are seeds of one method")
        assert "NOT COMPARABLE" not in user.text


async def test_with_nothing_marked_it_shows_the_paper_and_says_so():
    async with using(SMALL) as user:
        await user.press("6")
        await user.sees("Mark two runs in 5 Runs", "arXiv:2611.13524", "PUBLISHED, NOT RUN HERE")
        await user.sees("109–393%", "RRSI's 93.6% is over all four settings")
        assert "94%*  ▚▚" in user.line("▸ RRSI")
        await user.matches("shell/paper")
        await user.press("enter", "e", "y", "p", "x", "r", "c", "space", "G")
        await user.sees("[6 Compare]", "Terminal-Bench 2.1 · GPT-6 Luna")


async def test_the_paper_opens_from_the_palette_and_the_marks_stay():
    async with using(SMALL, runs=trio()) as user:
        await user.press(":", *"paper", "enter")
        await user.sees("PUBLISHED")
        assert "SIMULATED" not in user.text
        await user.press("6")
        await user.sees("SIMULATED", "same tasks, same order")


async def test_the_palette_lists_replay_under_the_key_that_the_footer_shows():
    async with using(SMALL, runs=trio()) as user:
        await user.sees("R replay")
        await user.press(":", *"replay")
        await user.sees("R      Replay")


async def test_the_launcher_leads_to_the_paper_by_a_key_and_a_click():
    async with using(SMALL) as user:
        await user.sees("c  See the paper's results")
        await user.press("c")
        await user.sees("PUBLISHED", "109–393%")
        await user.press("n")
        await user.click("See the paper's results")
        await user.sees("PUBLISHED")
        assert "Mark two runs" not in user.text


async def test_a_run_that_vanishes_is_named_and_the_others_stay():
    runs = trio()
    async with using(runs=runs) as user:
        await user.sees("EvoSkill against Static")
        runs[2].unlink()
        await user.sees("no such run file", "SRN against Static")


async def test_a_terminal_that_is_too_small_keeps_the_lanes():
    async with using((60, 12), runs=trio()) as user:
        await user.sees("EvoSkill")
        await user.matches("shell/compare")
        for size in ((20, 5), (1, 1), (200, 60)):
            await user.pilot.resize_terminal(*size)
            await user.press("5", "n", "?", "escape", "6")
        await user.sees("EvoSkill against Static")


@given(st.floats(0, 1e9), st.floats(0, 1e9), st.integers(4, 60), st.sampled_from([0.001, 1]))
def test_an_axis_holds_its_range_and_its_values_are_evenly_spaced(low, span, height, smallest):
    y = Axis(low, low + span, str, smallest_step=smallest)
    axis, _ = on_rows(y, height - 2)
    assert axis.low <= low * (1 + 1e-6) + 1e-6 and low + span <= axis.high * (1 + 1e-6) + 1e-6
    lines = draw_chart(Chart("", Axis(0, 1, str), y), 40, height)
    rows = [row for row, line in enumerate(lines) if "┤" in line.plain]
    assert rows
    assert len({after - before for before, after in pairwise(rows)}) <= 1
