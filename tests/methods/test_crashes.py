"""A candidate harness that crashes must not win by it, and its error must be told."""

import re
from dataclasses import replace

import pytest

from rsitax_tui.methods import State
from tests.methods.fakes import FakeLab, method, run_chain, window
from tests.methods.scripts import SOUND

ERROR = "KeyError: 'oops'"
PROPOSERS = {"rrsi": "proposer", "meta-harness": "proposal_analysis"}

each_method = pytest.mark.parametrize("name", PROPOSERS)
with_and_without_relief = pytest.mark.parametrize("relief", [False, True])


def crashing(*, candidate=(), incumbent=()):
    """The candidate passes wherever it does not crash, and the incumbent passes nothing."""

    def result(step):
        is_candidate = step.stage != "incumbent_validation"
        crashed = (step.task.position - 1) % 4 + 1 in (candidate if is_candidate else incumbent)
        return {"solved": is_candidate and not crashed, "crashed": crashed}

    return result


@each_method
@with_and_without_relief
@pytest.mark.parametrize("task", [1, 2])
async def test_a_candidate_that_crashes_where_the_incumbent_did_not_is_rejected(name, relief, task):
    lab = FakeLab(SOUND, crashing(candidate=[task]))
    assert await method(name, relief=relief).update(window([0] * 4), State(), lab) == State()
    [decision] = lab.decisions
    assert (decision.verdict, decision.reason) == ("rejected", f"It crashed on task-{task}. {ERROR}")
    [[latest, *_]] = lab.tables.values()
    assert "crashed" in latest.values()


@each_method
@with_and_without_relief
async def test_a_crash_that_the_incumbent_shares_is_told_and_does_not_decide(name, relief):
    lab = FakeLab(SOUND, crashing(candidate=[1], incumbent=[1]))
    await method(name, relief=relief).update(window([0] * 4), State(), lab)
    [decision] = lab.decisions
    assert decision.verdict == "deployed"
    assert f"It crashed on task-1. {ERROR} The incumbent crashed on task-1." in decision.reason


@each_method
async def test_the_next_proposer_is_told_the_error(name):
    lab = FakeLab(SOUND, crashing(candidate=[2]))
    await run_chain(method(name), lab, [0] * 9)
    first, second = lab.made(PROPOSERS[name])
    assert (ERROR in first.prompt, ERROR in second.prompt) == (False, True)


@each_method
async def test_a_crashing_harness_that_an_earlier_release_deployed_stays_the_incumbent(name):
    lab, learner = FakeLab(SOUND, crashing(candidate=[2])), method(name)
    await learner.update(window([0] * 4), State(), lab)
    deployed, first_runs = lab.proposals["harness 1"], len(lab.made("incumbent_validation"))
    assert await learner.update(replace(window([0] * 4), number=2), deployed, lab) == deployed
    runs = lab.made("incumbent_validation")[first_runs:]
    assert {step.state.digest for step in runs} == {deployed.digest}


async def test_crashing_on_the_dear_tasks_is_no_saving():
    def reruns(step):
        crashed = step.stage == "candidate_validation" and step.task.position <= 2
        tokens = 900 if step.task.position <= 2 else 100
        return {"solved": step.task.position > 2, "crashed": crashed, "tokens": tokens}

    lab = FakeLab(SOUND, reruns)
    assert await method("rrsi").update(window([0] * 4), State(), lab) == State()


@pytest.mark.parametrize("name", [*PROPOSERS, "evoskill"])
async def test_no_role_is_told_to_use_a_tool_that_it_lacks(name):
    lab = FakeLab(SOUND)
    await method(name).update(window([0] * 4), State(), lab)
    roles = [step for step in lab.steps if step.tools]
    assert roles
    for step in roles:
        named = set(re.findall(r"`(\w+_(?:files?|command|digests)|submit)`", step.prompt))
        assert named <= {tool["function"]["name"] for tool in step.tools}, step.stage
