import asyncio
from dataclasses import replace
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rsitax_tui.methods import State
from tests.methods.fakes import FakeLab, calls, edit, in_turn, method, run_chain, submit, task, window
from tests.methods.scripts import SOUND, SUBMISSION

NOTED = State({"note.md": "Do not hurry."})
WARNING = "Look before you finish."
WARNS = calls(edit("LIMIT = 3", f'WARNING = "{WARNING}"'), submit(**SUBMISSION))
NOTE_IS_NO_HELP = SOUND | {"note_update": "nothing", "proposal_edit": WARNS}


def fixing(*positions):
    """Re-runs in which the new harness warns, and passes these tasks. The old one passes none."""
    return lambda step: {
        "solved": step.stage == "candidate_validation" and step.task.position in positions,
        "trace": WARNING,
    }


async def choose(outcomes, *, state=NOTED, replies=(), reruns=None, remaining=20, tokens=10**6, **settings):
    thrift = method("thrift")
    lab = FakeLab(
        NOTE_IS_NO_HELP | dict(replies), reruns or fixing(1, 2, 3, 4), task_tokens=tokens, **settings
    )
    scored = window(outcomes, remaining=remaining, tokens=tokens // 4)
    # The tasks that may be run again are cheap beside the work that has earned the allowance.
    support = tuple(replace(attempt, tokens=100) for attempt in scored.attempts)
    state = await thrift.update(replace(scored, support=support), state, lab)
    return lab.decisions[0].facts["choice"], state, lab, thrift


@pytest.mark.parametrize(
    ("outcomes", "options", "choice", "reason"),
    [
        ([1, 1, 1, 1], {}, "keep", "showed nothing"),
        ([1, 0, 1, 1], {"tokens": 1_000, "state": State()}, "keep", "the cap leaves 100"),
        ([1, 0, 1, 1], {"max_tax": 0.0001, "state": State()}, "keep", "the cap leaves 100"),
        ([1, 0, 1, 1], {"replies": {"note_update": "add: Look first."}}, "note", "1 task showed something"),
        ([1, 0, 1, 1], {"state": State()}, "keep", "found nothing to add"),
        ([1, 0, 1, 1], {"seed_harness": ""}, "keep", "found nothing to add"),
        ([1, 0, 1, 1], {"remaining": 7}, "keep", "only 7 tasks"),
        ([1, 0, 1, 1], {"tokens": 20_000}, "keep", "does not fit the cap"),
        ([1, 0, 1, 1], {"replies": {"failure_triage": '{"kind": ""}'}}, "keep", "not ones that the note"),
        (
            [1, 0, 1, 1],
            {"replies": {"failure_triage": '{"kind": "x", "tasks": ["task-1"]}'}},
            "keep",
            "not ones",
        ),
        ([1, 0, 1, 1], {}, "harness", "outlived the note"),
    ],
)
async def test_each_choice_is_recorded_with_its_reason_and_arithmetic(outcomes, options, choice, reason):
    chosen, _, lab, _ = await choose(outcomes, **options)
    facts = lab.decisions[0].facts
    assert (chosen, reason in lab.decisions[0].reason) == (choice, True)
    assert facts["allowance"] == int(facts["tax_cap"] * facts["work_tokens"]) - facts["tax_tokens"]
    assert {artifact for _, artifact in lab.charged()} == {lab.decisions[-1].artifact} - {None}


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
    _, state, lab, thrift = await choose(scored, reruns=fixing(*passes))
    assert [step.task.position for step in lab.made("candidate_validation")] == order
    assert len(lab.made("incumbent_validation")) == deployed
    briefing = await thrift.brief(task(5), state, lab)
    assert (briefing.harness is not None, len(briefing.artifacts)) == (deployed, deployed)
    assert "Do not hurry." in briefing.guidance


def editing(old, new):
    return {"replies": {"proposal_edit": calls(edit(old, new), submit(**SUBMISSION))}}


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"reruns": lambda step: {"solved": True, "crashed": True}}, "crashed"),
        ({"reruns": lambda step: {"solved": True, "tokens": 10**9}}, "Passed 0"),
        (
            {"replies": {"proposal_edit": in_turn(calls(edit("class ", "("), submit(**SUBMISSION)), "")}},
            "import check",
        ),
        ({"replies": {"proposal_edit": calls(("read_file", {"path": "harness.py"}))}}, "would pass the cap"),
        (editing("LIMIT = 3", 'LIMIT = 3  # Take more care.\n"""And check the work."""'), "was not run"),
        (editing("LIMIT = 3", 'UNUSED = "A text that nothing sends."'), "never acted"),
        ({"reruns": lambda step: {"solved": True, "trace": WARNING}}, "the old harness passed that task too"),
    ],
)
async def test_a_bad_idle_or_runaway_change_loses_within_the_cap(options, reason):
    _, state, lab, _ = await choose([1, 0, 1, 1], **options)
    assert (state, lab.decisions[-1].verdict) == (NOTED, "rejected")
    assert reason in lab.decisions[-1].reason
    assert lab.tax <= 100_000


async def test_a_long_stream_reaches_all_three_choices_at_the_default_cap():
    passes = fixing(*range(100))
    lab = FakeLab(
        NOTE_IS_NO_HELP | {"note_update": "add: Do the job."}, lambda step: passes(step) | {"tokens": 20_000}
    )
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
        lab = FakeLab(
            SOUND | {"note_update": lambda step: "add: " + "word " * luck.choice([10, 9_000])}, reruns
        )
        for number in range(1, 15):
            lab.task_tokens += 4 * tokens
            outcomes = [luck.random() < 0.7 for _ in range(4)]
            state = await thrift.update(window(outcomes, number, tokens=tokens), state, lab)
            assert lab.tax <= cap * lab.task_tokens

    asyncio.run(run())
