"""A re-run that was not scored is neither a pass nor a failure, in any method."""

import asyncio
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rsitax_tui.methods import State
from rsitax_tui.methods.toolkit.validation import leads
from tests.methods.fakes import FakeLab, in_turn, method, window
from tests.methods.scripts import SOUND
from tests.methods.test_reliefs import validation_of

UNSCORED = {"solved": False, "scored": False}
CANDIDATE_STAGES = ("candidate_", "new_skill_", "child_")
REPLIES = SOUND | {"reflective_mutation": "```\nLook first.\n```"}
# RRSI judges no candidate that has lost more than a share of its runs.
PARAMETERS = {"rrsi": {"invalid_missing_frac": 1}, "gepa": {"minibatch": 4, "rollouts": 9}}


def result(mark):
    return UNSCORED if mark is None else {"solved": bool(mark)}


async def deploys(name, old, new, **parameters):
    """`old` and `new` give each task's result under the present state and the candidate. None is unscored."""

    def reruns(step):
        if step.stage == "extra_rollout":
            return False
        return result((new if step.stage.startswith(CANDIDATE_STAGES) else old)[step.task.position - 1])

    lab = FakeLab(REPLIES, reruns)
    await method(name, **PARAMETERS.get(name, {}) | parameters).update(window([0] * len(old)), State(), lab)
    return any(decision.verdict == "deployed" for decision in lab.decisions)


async def test_two_validations_compare_on_the_tasks_that_both_had_scored():
    for first, second, by in product(*[list(product([0, 1, None], repeat=3))] * 2, [0, 1]):
        if pairs := [pair for pair in zip(first, second, strict=True) if None not in pair]:
            sides = (validation_of(list(map(result, marks))) for marks in (first, second))
            assert await leads(*sides, by=by) == (sum(one - other for one, other in pairs) >= by)


@pytest.mark.parametrize("name", ["evoskill", "meta-harness", "rrsi", "gepa"])
@settings(max_examples=25, derandomize=True)
@given(
    marks=st.lists(st.tuples(st.booleans(), st.booleans()), min_size=3, max_size=3),
    lost=st.sampled_from([(None, 0), (None, 1), (0, None), (1, None), (None, None)]),
    place=st.integers(0, 3),
)
def test_a_decision_is_the_one_taken_without_the_unscored_task(name, marks, lost, place):
    without = asyncio.run(deploys(name, *zip(*marks, strict=True)))
    with_it = [*marks[:place], lost, *marks[place:]]
    assert asyncio.run(deploys(name, *zip(*with_it, strict=True))) == without


@pytest.mark.parametrize("name", ["evoskill", "meta-harness", "rrsi", "gepa"])
@pytest.mark.parametrize(("old", "new"), [([None] * 2, [0, 0]), ([0, 0], [None] * 2), ([0, None], [None, 0])])
async def test_nothing_is_deployed_without_a_task_that_both_had_scored(name, old, new):
    assert not await deploys(name, old, new)


async def test_evoskill_proposes_nothing_for_a_rollout_that_was_not_scored():
    lab = FakeLab(SOUND, lambda step: UNSCORED if step.stage == "extra_rollout" else True)
    await method("evoskill").update(window([1, 1]), State(), lab)
    assert not lab.made("skill_proposal")


async def test_ace_does_not_reflect_on_a_retry_that_was_not_scored():
    lab = FakeLab(SOUND, in_turn(UNSCORED))
    await method("ace").update(window([0]), State(), lab)
    assert len(lab.made("playbook_reflection")) == 1
