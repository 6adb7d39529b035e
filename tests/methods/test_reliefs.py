"""For any luck, a relief decides as the published rule does, and saves what the published run flags."""

import asyncio
from copy import deepcopy
from itertools import product
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rsitax_tui.methods import Category, Stage, State
from rsitax_tui.methods.toolkit.validation import StateVersion, Validation, leads
from tests.methods.fakes import FakeLab, method, run_chain, task, window
from tests.methods.scripts import SOUND, passing


def lucky(seed, chance):
    """As in the engine, a step's luck comes from its key."""

    def result(step):
        luck = Random(f"{seed}/{step.receipts[0]}")
        graded = luck.random() > 0.05
        solved = graded and luck.random() < chance
        tokens = luck.choice([60, 100, 100, 140, 900])
        crashed = luck.random() < 0.05
        scored = crashed or luck.random() > 0.05
        return {"solved": solved, "graded": graded, "crashed": crashed, "scored": scored, "tokens": tokens}

    return result


def priced_by_stage(step):
    return len(step.stage)


@pytest.mark.parametrize(
    ("name", "reliefs", "options"),
    [
        ("evoskill", ["stop_early"], {}),
        ("evoskill", ["short_refresh"], {}),
        ("evoskill", ["stop_early", "short_refresh"], {}),
        ("evoskill", ["stop_early", "short_refresh"], {"frontier": 1, "tie_break": "name"}),
        ("meta-harness", ["skip_hopeless"], {}),
        ("meta-harness", ["stop_early"], {}),
        ("meta-harness", ["skip_hopeless", "stop_early"], {}),
        ("rrsi", ["stop_early"], {}),
        ("rrsi", ["stop_early"], {"candidates": 2, "trials": 2, "floor": "best"}),
    ],
    ids=str,
)
@settings(max_examples=15)
@given(seed=st.integers(), chance=st.sampled_from([0.2, 0.5, 0.9]), support=st.integers(1, 5))
def test_a_relief_deploys_what_the_published_rule_deploys(name, reliefs, options, seed, chance, support):
    async def run():
        published, state = method(name, **options), State()
        lab = FakeLab(SOUND, lucky(seed, chance), call_tokens=priced_by_stage)
        for number in range(1, 5 if name == "evoskill" else 3):
            relieved, other_lab = deepcopy(published), FakeLab(SOUND, lab.reruns, call_tokens=priced_by_stage)
            relieved.parameters = method(name, **options | dict.fromkeys(reliefs, True)).parameters
            lab.steps, lab.decisions, boundary = [], [], window([0] * support, number)
            other_state = await relieved.update(boundary, state, other_lab)
            state = await published.update(boundary, state, lab)
            assert other_state == state
            assert [(d.artifact, d.verdict) for d in other_lab.decisions] == [
                (d.artifact, d.verdict) for d in lab.decisions
            ]
            assert members(other_lab) == members(lab)
            assert lab.tax - other_lab.tax == lab.flagged(*reliefs)
            assert other_lab.flagged(*reliefs) == 0

    asyncio.run(run())


def members(lab):
    return {row["skill set"] for row in lab.tables.get("Shortlist", ())}


@settings(max_examples=50)
@given(st.integers(), st.integers(1, 12))
def test_lazy_memories_brief_every_task_as_published_ones_do(seed, tasks):
    def sometimes_empty(stage):
        def reply(step):
            return (
                "" if Random(f"{seed}/{step.receipts[0]}").random() < 0.2 else f"{stage} of {step.artifact}"
            )

        return reply

    def vector_of(text):
        return [Random(f"{seed}/{text}/{axis}").gauss() for axis in range(3)]

    def run(relief):
        lab = FakeLab(
            {stage: sometimes_empty(stage) for stage in ("judgment", "extraction")}, vector_of=vector_of
        )
        return lab, *asyncio.run(run_chain(method("reasoning-bank", relief=relief), lab, [0] * tasks))

    (published, briefings, state), (lazy, lazy_briefings, lazy_state) = run(False), run(True)
    assert lazy_briefings == briefings
    assert lazy_state.items() <= state.items()
    assert len(lazy_state) == len(lazy.used)
    assert published.tax - lazy.tax == published.flagged("lazy_memory") > 0


def validation_of(outcomes):
    lab = FakeLab(reruns=lambda step: outcomes[step.task.position])
    tasks = [task(position) for position in range(len(outcomes))]
    return Validation(lab, Stage("check", Category.VERIFY), StateVersion(lab.artifact("x"), State()), tasks)


async def test_a_validation_stops_at_the_first_run_that_decides():
    for outcomes, needed in product(product([0, 1], repeat=4), range(6)):
        validation, failing = validation_of(outcomes), validation_of([0] * 4)
        await failing.look(4)
        assert await leads(validation, failing, by=needed) == (sum(outcomes) >= needed)
        decided = [sum(outcomes[:n]) >= needed or sum(outcomes[:n]) + 4 - n < needed for n in range(5)]
        assert len(validation.attempts) == decided.index(True)


async def test_two_validations_compare_as_their_full_scores_do():
    for first, second, by in product(product([0, 1], repeat=3), product([0, 1], repeat=3), [0, 1]):
        assert await leads(validation_of(first), validation_of(second), by=by) == (
            sum(first) - sum(second) >= by
        )


@pytest.mark.parametrize(
    ("name", "passes", "runs"),
    [
        ("meta-harness", {"KIRA": 4}, {"candidate_smoke": 0, "candidate_validation": 0}),
        ("meta-harness", {"KIRA": 3}, {"candidate_smoke": 1, "candidate_validation": 0}),
        ("rrsi", {"incumbent_validation": 4}, {"incumbent_validation": 4, "candidate_validation": 1}),
        ("evoskill", {"extra_rollout": 4}, {"baseline_validation": 0}),
        ("evoskill", {"program_1": 4}, {"baseline_validation": 2, "new_skill_validation": 2}),
    ],
)
async def test_what_is_left_to_run(name, passes, runs):
    lab = FakeLab(SOUND, passing(**passes))
    await method(name, relief=True).update(window([0] * 4), State(), lab)
    assert {stage: len(lab.made(stage)) for stage in runs} == runs
