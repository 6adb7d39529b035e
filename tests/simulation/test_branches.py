"""The simulated model leads each method down each of its branches, in real runs with the luck fixed."""

import re
import shutil
from itertools import cycle

import pytest

from rsitax_tui.backbones.simulated.harness_edits import EXPLORATIONS
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.loading import open_run
from tests.simulation.bundled import SCRIPTS, TASKS
from tests.support.methods import LEARNERS, quick
from tests.support.runs import simulate, slow_except

PROSE = {"slips": 1, "slips_again": 1}
EMPTY_CALL = {"slips": 1, "pick": 1}
RICH_THRIFT = {"cap": "400%"}
SYNTAX_ERROR, CRASH, NO_SAFEGUARD, ONE_TASK, NO_CHANGE = ({"quality": "broken", "pick": n} for n in range(5))


@pytest.fixture
def run(fix_luck, tmp_path):
    """Runs a stream of quick tasks that share a lesson, with an update after each."""

    async def run(method, luck=(), tasks=2, parameters=(), **spec):
        fix_luck(**dict(luck))
        for number, name in zip(range(tasks), cycle(["failed-logins", "trace-order"])):
            copy = tmp_path / f"s/job-{number:02}"
            shutil.copytree(TASKS[name].simulation_script.parent, copy, dirs_exist_ok=True)
        spec = {"window": 1, "sandbox": "host", "parameters": {"support": "1", **dict(parameters)}, **spec}
        return open_run(await simulate(tmp_path, stream=str(tmp_path / "s"), method=method, **spec))

    return run


def story(run):
    return "\n".join(f"{made.verdict}: {made.reason}" for update in run.updates for made in update.decisions)


def strip(run):
    return "".join(str(int(task.solved)) for task in run.tasks)


def paid(run):
    return {name for name, stage in run.stages.items() if stage.spend.total.calls}


@pytest.mark.parametrize("protocol", slow_except(["native", "text"], "native"))
@pytest.mark.parametrize("method", LEARNERS)
async def test_a_sound_proposal_turns_a_failure_into_a_success(method, protocol, run):
    parameters = RICH_THRIFT if method == "thrift" else quick(method)["parameters"]
    assert strip(await run(method, parameters=parameters, tool_protocol=protocol)) == "01"


@pytest.mark.slow  # tests/methods takes each method down the same branches with a scripted lab.
@pytest.mark.parametrize(
    ("method", "luck", "outcomes", "told"),
    [
        ("srn", {"quality": "useless"}, "00", "deployed"),
        ("srn", {"quality": "broken"}, "00", "rejected: The reply held no note"),
        ("srn", {"untaught": 1}, "11", "none: No support task failed"),
        ("reasoning-bank", {"quality": "useless"}, "00", "deployed: .* for a failure"),
        ("reasoning-bank", {"quality": "broken"}, "00", "rejected"),
        ("reasoning-bank", {"misjudges": 1}, "01", "for a success.\ndeployed: .* for a failure"),
        ("evoskill", {"untaught": 1}, "11", "none: No proposal"),
        ("evoskill", {"quality": "useless"}, "00", "deployed: Passed 0/1 against 0/1"),
        ("evoskill", {"quality": "broken", "pick": 0}, "00", "deployed: Passed 0/1"),
        ("evoskill", {"quality": "broken", "pick": 1}, "00", "rejected: The generator wrote no usable skill"),
        ("evoskill", PROSE, "00", "rejected: The proposer gave no valid proposal in 3 tries"),
        ("evoskill", EMPTY_CALL, "01", "deployed: Passed 1/1"),
        ("meta-harness", {"untaught": 1}, "11", "rejected: Passed 1/1 against 1/1"),
        ("meta-harness", {"quality": "useless"}, "00", "rejected: Passed 0/1 against 0/1"),
        ("meta-harness", SYNTAX_ERROR, "00", "rejected: It failed the import check"),
        ("meta-harness", CRASH, "00", "rejected: It crashed in the smoke run"),
        ("meta-harness", NO_CHANGE, "00", "rejected: No candidate"),
        ("rrsi", {"untaught": 1}, "11", "deployed: Passed 1/1 against 1/1 .* with -"),
        ("rrsi", {"quality": "useless"}, "00", "rejected: Passed 0/1 against 0/1"),
        ("rrsi", SYNTAX_ERROR, "00", "rejected: No candidate: .* failed the import check .SyntaxError"),
        ("rrsi", CRASH, "00", "rejected: It crashed in the smoke run"),
        ("rrsi", NO_SAFEGUARD, "00", "rejected: Turned down in review"),
        ("rrsi", ONE_TASK, "00", "rejected: Turned down in review"),
        ("rrsi", PROSE, "00", "rejected: No candidate"),
        ("thrift", {"untaught": 1}, "11", "none: Keep the state. These tasks showed nothing"),
        ("thrift", {}, "00", "none: Keep the state. Editing the note would cost"),
        ("rrsi", EMPTY_CALL, "00", "after 5 repairs. The critic gave no verdict"),
    ],
)
async def test_branch(method, luck, outcomes, told, run):
    finished = await run(method, luck)
    assert re.search(told, story(finished)), story(finished)
    assert strip(finished) == outcomes


async def test_meta_harness_hands_over_an_analysis_that_was_never_submitted(run):
    assert "proposal_other" in paid(await run("meta-harness", PROSE))


@pytest.mark.slow
async def test_evoskill_edits_a_skill_that_did_not_help(run):
    finished = await run("evoskill", {"taught": 0}, tasks=3)
    (skill,) = Journal(finished.path).state(finished.versions[-1].state).values()
    first = Journal(finished.path).state(finished.updates[0].version.state)
    assert skill not in first.values()
    assert skill.count(SCRIPTS["failed-logins"].lesson.advice) == 1


@pytest.mark.slow
async def test_evoskill_discards_a_child_that_only_ties_with_a_full_frontier(run):
    assert "did not beat the lowest" in story(
        await run("evoskill", {"taught": 0}, parameters={"frontier": "1"})
    )


@pytest.mark.slow
async def test_evoskill_keeps_a_child_that_does_worse_than_its_parent(run):
    told = "kept: Passed 0/1 against 1/1"
    for seed in range(40):
        if told in story(await run("evoskill", {"untaught": 0.5, "taught": 0}, seed=seed)):
            return
    pytest.fail(f"no seed led to '{told}'")


async def test_rrsi_does_not_judge_a_candidate_whose_runs_all_crash(run):
    told = story(await run("rrsi", CRASH, parameters={"smoke_tasks": "0"}))
    assert "rejected: It crashed on job-00. AttributeError" in told


async def test_rrsi_repairs_what_the_critic_objects_to(run, monkeypatch):
    qualities = iter(["broken", "sound"])
    monkeypatch.setattr("rsitax_tui.backbones.simulated.odds.SeededRandom.quality", lambda _: next(qualities))
    finished = await run("rrsi", NO_SAFEGUARD)
    assert strip(finished) == "01"
    assert finished.updates[0].decisions[-1].facts["repairs"] == 1


@pytest.mark.slow
async def test_rrsi_lets_the_earlier_of_two_equal_candidates_win(run):
    finished = await run("rrsi", parameters={"candidates": "2"})
    assert [made.facts["outcome"] for made in finished.updates[0].decisions] == ["ACCEPTED", "LOST"]


@pytest.mark.slow
async def test_a_stalled_rrsi_gets_a_working_edit_of_every_component(run):
    parameters = {"stall_window": "1", "smoke_tasks": "0", "b_max": "1"}
    finished = await run("rrsi", {"untaught": 1}, tasks=len(EXPLORATIONS) + 2, parameters=parameters)
    facts = [update.decisions[-1].facts for update in finished.updates]
    assert [each["components"] for each in facts] == ["prompt", *(edit.component for edit in EXPLORATIONS)]
    assert {each["score_change"] for each in facts} == {0}
