import pytest

from rsitax_tui.methods import State
from tests.methods.fakes import SEED, FakeLab, calls, edit, in_turn, method, run_chain, submit, window
from tests.methods.scripts import SOUND, SUBMISSION, a_change, passing


async def update(reruns, replies=(), **parameters):
    lab = FakeLab(SOUND | dict(replies), reruns)
    return await method("meta-harness", **parameters).update(window([0] * 4), State(), lab), lab


@pytest.mark.parametrize(("candidate", "deployed"), [(1, False), (2, False), (3, True)])
async def test_only_a_strictly_higher_score_is_deployed(candidate, deployed):
    state, lab = await update(passing(KIRA=2, harness_1=candidate))
    assert (state == lab.proposals["harness 1"]) is deployed
    assert lab.decisions[0].facts == {"passed": f"{candidate}/4", "incumbent_passed": "2/4"}


async def test_the_smoke_run_is_of_the_newest_task_and_counts_in_the_score():
    state, lab = await update(lambda step: step.stage == "candidate_smoke")
    assert [step.task.position for step in lab.made("candidate_smoke")] == [4]
    assert [step.task.position for step in lab.made("candidate_validation")] == [1, 2, 3]
    assert state["harness.py"] == SEED.replace('"Solve', '"Advice of harness 1. Solve')


async def test_the_worked_example_of_two_updates():
    """Nine tasks: a candidate wins, and then scores 1.0 as the incumbent."""
    costs = {
        "KIRA": {"incumbent_validation": 100},
        "harness 1": {"proposal_analysis": 60, "proposal_edit": 30, "candidate_smoke": 100}
        | {"candidate_validation": 100, "incumbent_validation": 175},
        "harness 2": {"proposal_analysis": 80, "proposal_edit": 40, "candidate_smoke": 120}
        | {"candidate_validation": 120},
    }

    def cost(step):
        return costs[step.artifact][step.stage]

    lab = FakeLab(
        SOUND, lambda step: {"solved": step.artifact != "KIRA", "tokens": cost(step)}, call_tokens=cost
    )
    await run_chain(method("meta-harness"), lab, [0] * 9)
    used = sum(step.tokens for step in lab.steps if step.artifact in lab.used)
    # The example's other 10 tokens are coordination, which a proposer that submits does not need.
    assert (used, lab.tax - used) == (1_100 + 60 + 30, 880 + 80 + 40)
    assert lab.flagged("decision_invariant_evaluation") == lab.flagged("skip_hopeless") == 480


async def test_a_crash_in_the_smoke_run_ends_the_candidate():
    state, lab = await update(
        lambda step: {"solved": step.artifact != "KIRA", "crashed": step.artifact != "KIRA"}
    )
    assert (state, lab.made("candidate_validation")) == (State(), [])
    assert "crashed in the smoke run" in lab.decisions[0].reason


@pytest.mark.parametrize(
    ("editor", "reason", "proposal_free"),
    [
        (calls(edit("class AgentHarness:", "class ("), submit(**SUBMISSION)), "import check", False),
        (
            calls(("write_file", {"path": "harness.py", "content": ""}), submit(**SUBMISSION)),
            "import check",
            False,
        ),
        (calls(submit(**SUBMISSION)), "3 unusable replies", True),
        (calls(edit("3", "4"), submit(**SUBMISSION), seconds=2_400), "ran out of time", True),
    ],
)
async def test_a_candidate_that_never_runs_keeps_the_incumbent(editor, reason, proposal_free):
    state, lab = await update(passing(harness_1=4), {"proposal_edit": editor})
    assert (state, lab.made("candidate_smoke")) == (State(), [])
    assert reason in lab.decisions[0].reason
    assert lab.flagged("proposal_free_search") == (lab.tax if proposal_free else 0)


async def test_an_analysis_that_never_submits_is_handed_over():
    replies = {"proposal_analysis": "It should verify more.", "proposal_other": "Add a verification step."}
    state, lab = await update(passing(harness_1=4), replies)
    assert "It should verify more." in lab.made("proposal_other")[0].prompt
    assert "Add a verification step." in lab.made("proposal_edit")[0].prompt
    assert "harness.py" in state


async def test_the_proposer_reads_the_archive_and_the_support_traces_but_alters_only_its_copy():
    def editor(step):
        tampering = edit("3", "4", "archive/kira/harness.py")
        return calls(tampering, a_change(step)) if len(step.messages) == 1 else calls(submit(**SUBMISSION))

    def analyst(step):
        looks = calls(("list_files", {}), ("read_file", {"path": "archive/harness-1/summary.md"}))
        return looks if len(step.messages) == 1 else SOUND["proposal_analysis"]

    lab = FakeLab(
        SOUND | {"proposal_analysis": analyst, "proposal_edit": editor}, passing(KIRA=2, harness_1=1)
    )
    _, state = await run_chain(method("meta-harness"), lab, [0] * 9)
    listing, summary = (message["content"] for message in lab.made("proposal_analysis")[-1].messages[-2:])
    assert {
        "archive/kira/harness.py",
        "archive/harness-1/harness.py",
        "archive/harness-1/update-1/01-task-1.md",
        "traces/scored/05-task-5.md",
        "traces/incumbent/08-task-8.md",
    } <= set(listing.splitlines())
    assert "traces/scored/04-task-4.md" not in listing
    assert all(text in summary for text in ("Care helps.", "100 tokens", "Passed 1/4 against 2/4"))
    assert "only harness.py" in lab.made("proposal_edit")[1].messages[-2]["content"]
    assert len(lab.made("proposal_analysis")[0].tools) == 5
    assert state == State()


async def test_edits_start_from_a_given_harness():
    given = State({"harness.py": SEED + "# By hand.\n"})
    lab = FakeLab(
        SOUND | {"proposal_edit": in_turn(calls(edit("3", "4"), submit(**SUBMISSION)))}, passing(harness_1=1)
    )
    briefings, _ = await run_chain(method("meta-harness"), lab, [0] * 5, state=given)
    assert briefings[0].harness == given["harness.py"]
    assert briefings[4].harness == given["harness.py"].replace("3", "4")


async def test_an_import_error_goes_back_to_the_proposer_and_the_round_is_not_lost():
    editor = in_turn(
        calls(edit("LIMIT = 3", "LIMIT = (4"), submit(**SUBMISSION)),
        calls(edit("(4", "4"), submit(**SUBMISSION)),
    )
    state, lab = await update(passing(harness_1=4), {"proposal_edit": editor})
    assert "failed the import check" in lab.made("proposal_edit")[1].told
    assert "was never closed" in lab.made("proposal_edit")[1].told
    assert state["harness.py"] == SEED.replace("3", "4")
