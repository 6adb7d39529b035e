import asyncio
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rsitax_tui.methods import State
from tests.methods.fakes import FakeLab, calls, edit, method, run_chain, submit, task, window
from tests.methods.scripts import SOUND, SUBMISSION

NOTED = State({"note.md": "Do not hurry."})


async def choose(outcomes, *, state=NOTED, replies=(), reruns=lambda step: True, remaining=20, **settings):
    thrift, lab = (
        method("thrift"),
        FakeLab(SOUND | dict(replies), reruns, **{"task_tokens": 10**6} | settings),
    )
    state = await thrift.update(window(outcomes, remaining=remaining), state, lab)
    return lab.decisions[0].facts["choice"], state, lab, thrift


@pytest.mark.parametrize(
    ("outcomes", "options", "choice", "reason"),
    [
        ([1, 1, 1, 1], {}, "keep", "No support task failed"),
        ([1, 0, 1, 1], {"task_tokens": 1_000}, "keep", "the cap leaves 100"),
        ([1, 0, 1, 1], {"max_tax": 0.0001}, "keep", "the cap leaves 100"),
        ([1, 0, 1, 1], {"state": State()}, "note", "no failure has outlived a note"),
        ([1, 0, 1, 1], {"remaining": 7}, "note", "only 7 tasks"),
        ([1, 0, 1, 1], {"task_tokens": 20_000}, "note", "does not fit the cap"),
        (
            [1, 0, 1, 1],
            {"replies": {"failure_triage": '{"kind": ""}'}},
            "note",
            "not ones that the note warns of",
        ),
        (
            [1, 0, 1, 1],
            {"replies": {"failure_triage": '{"kind": "x", "tasks": ["task-1"]}'}},
            "note",
            "not ones",
        ),
        ([1, 0, 1, 1], {}, "harness", "outlived the note"),
    ],
)
async def test_each_choice_is_recorded_with_its_reason_and_arithmetic(outcomes, options, choice, reason):
    chosen, _, lab, _ = await choose(outcomes, **options)
    facts = lab.decisions[0].facts
    assert (chosen, reason in lab.decisions[0].reason) == (choice, True)
    assert facts["allowance"] == int(facts["tax_cap"] * facts["task_tokens"]) - facts["tax_tokens"]
    assert {artifact for _, artifact in lab.charged()} == (set() if choice == "keep" else {f"{choice} 1"})


@pytest.mark.parametrize(
    ("scored", "passes", "order", "deployed"),
    [
        ([1, 0, 1, 0], set(), [2, 4], False),
        ([1, 0, 1, 0], {1, 2, 4}, [2, 4, 1], True),
        ([1, 0, 1, 1], {2, 3, 4}, [2, 1], False),
        ([0, 0, 0, 0], {1}, [1], True),
    ],
)
async def test_failed_tasks_are_rerun_first_and_only_until_the_result_is_known(
    scored, passes, order, deployed
):
    _, state, lab, thrift = await choose(scored, reruns=lambda step: step.task.position in passes)
    assert [step.task.position for step in lab.steps if step.task] == order
    briefing = await thrift.brief(task(5), state, lab)
    assert (briefing.harness is not None, len(briefing.artifacts)) == (deployed, deployed)
    assert "Do not hurry." in briefing.guidance


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"reruns": lambda step: {"solved": True, "crashed": True}}, "crashed"),
        ({"reruns": lambda step: {"solved": True, "tokens": 10**9}}, "Passed 0"),
        ({"replies": {"proposal_edit": calls(edit("class ", "("), submit(**SUBMISSION))}}, "import check"),
        ({"replies": {"proposal_edit": calls(("read_file", {"path": "harness.py"}))}}, "would pass the cap"),
    ],
)
async def test_a_bad_or_runaway_change_loses_within_the_cap(options, reason):
    _, state, lab, _ = await choose([1, 0, 1, 1], **options)
    assert (state, lab.decisions[-1].verdict) == (NOTED, "rejected")
    assert reason in lab.decisions[-1].reason
    assert lab.tax <= 100_000


async def test_a_long_stream_reaches_all_three_choices_at_the_default_cap():
    lab = FakeLab(SOUND, lambda step: {"solved": True, "tokens": 20_000})
    _, state = await run_chain(method("thrift"), lab, ([1, 0, 1, 1] + [1] * 4) * 11, tokens=20_000)
    assert {decision.facts.get("choice") for decision in lab.decisions} >= {"keep", "note", "harness"}
    assert list(state) == ["harness.py", "note.md"]
    assert lab.tax <= 0.1 * lab.task_tokens


@settings(max_examples=30)
@given(st.integers(), st.sampled_from([0.02, 0.1, 0.5]), st.sampled_from([500, 5_000, 50_000]))
def test_no_update_takes_the_tax_past_the_cap(seed, cap, tokens):
    luck = Random(seed)

    def reruns(step):
        return {"solved": luck.random() < 0.7, "tokens": tokens * luck.choice([1, 1, 3, 100])}

    async def run():
        thrift, state = method("thrift", cap=cap), State()
        lab = FakeLab(SOUND | {"note_update": lambda step: "word " * luck.choice([10, 9_000])}, reruns)
        for number in range(1, 15):
            lab.task_tokens += 4 * tokens
            outcomes = [luck.random() < 0.7 for _ in range(4)]
            state = await thrift.update(window(outcomes, number, tokens=tokens), state, lab)
            assert lab.tax <= cap * lab.task_tokens

    asyncio.run(run())
