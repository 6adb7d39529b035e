import asyncio
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rsitax_tui.methods import State
from tests.methods.fakes import FakeLab, method, run_chain, window

NOTED = State({"note.md": "Do not hurry."})


async def choose(outcomes, *, state=NOTED, reply="nothing", tokens=10**6, **settings):
    lab = FakeLab({"note_update": reply}, task_tokens=tokens, **settings)
    await method("thrift").update(window(outcomes, tokens=tokens // 4), state, lab)
    return lab.decisions[0].facts["choice"], lab


@pytest.mark.parametrize(
    ("outcomes", "options", "choice", "reason"),
    [
        ([1, 1, 1, 1], {}, "keep", "showed nothing"),
        ([1, 0, 1, 1], {"tokens": 1_000, "state": State()}, "keep", "the cap leaves 100"),
        ([1, 0, 1, 1], {"max_tax": 0.0001, "state": State()}, "keep", "the cap leaves 100"),
        ([1, 0, 1, 1], {"reply": "add: Look first."}, "note", "1 task showed something"),
        ([1, 0, 1, 1], {"state": State()}, "keep", "found nothing to add"),
        ([1, 0, 1, 1], {}, "keep", "found nothing to add"),
    ],
)
async def test_each_choice_is_recorded_with_its_reason_and_arithmetic(outcomes, options, choice, reason):
    chosen, lab = await choose(outcomes, **options)
    facts = lab.decisions[0].facts
    assert (chosen, reason in lab.decisions[0].reason) == (choice, True)
    assert facts["allowance"] == int(facts["tax_cap"] * facts["work_tokens"]) - facts["tax_tokens"]
    assert {artifact for _, artifact in lab.charged()} == {lab.decisions[-1].artifact} - {None}


async def test_a_long_stream_reaches_both_choices_at_the_default_cap_and_runs_no_task_again():
    lab = FakeLab({"note_update": "add: Do the job."})
    _, state = await run_chain(method("thrift"), lab, ([1, 0, 1, 1] + [1] * 4) * 11, tokens=20_000)
    assert {decision.facts.get("choice") for decision in lab.decisions} >= {"keep", "note"}
    assert (list(state), {step.stage for step in lab.steps}) == (["note.md"], {"note_update"})
    assert lab.tax <= 0.1 * lab.task_tokens


@settings(max_examples=30)
@given(st.integers(), st.sampled_from([0.02, 0.1, 0.5]), st.sampled_from([500, 5_000, 50_000]))
def test_no_update_takes_the_tax_past_the_cap(seed, cap, tokens):
    luck = Random(seed)

    async def run():
        thrift, state = method("thrift", cap=cap), State()
        lab = FakeLab({"note_update": lambda step: "add: " + "word " * luck.choice([10, 9_000])})
        for number in range(1, 15):
            lab.task_tokens += 4 * tokens
            outcomes = [luck.random() < 0.7 for _ in range(4)]
            state = await thrift.update(window(outcomes, number, tokens=tokens), state, lab)
            assert lab.tax <= cap * lab.task_tokens

    asyncio.run(run())
