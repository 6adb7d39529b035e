import pytest

from rsitax_tui.methods import State
from tests.methods.fakes import FakeLab, calls, edit, in_turn, method, run_chain, submit, window
from tests.methods.scripts import ACCEPT, REPORT, SOUND, a_change, declared, passing

REJECT = 'Here it is:\n```json\n{"verdict": "Reject", "reasons": ["It removes a limit."]}\n```'
GAIN = passing(incumbent_validation=2, candidate_validation=3)


async def update(reruns=GAIN, replies=(), **parameters):
    lab = FakeLab(SOUND | dict(replies), reruns)
    state = await method("rrsi", **parameters).update(window([0] * 4), State(), lab)
    return state, lab, [decision.facts["outcome"] for decision in lab.decisions]


def digests(*wanted):
    return calls(("request_digests", {"requests": [{"task": task, "lens": lens} for task, lens in wanted]}))


@pytest.mark.parametrize(("passes", "winner"), [(3, "harness 1"), (1, "KIRA")])
async def test_what_a_round_shares_is_charged_to_its_winner(passes, winner):
    analyst = in_turn(digests(("task-3", "failure")), SOUND["analyst"])
    state, lab, _ = await update(
        passing(incumbent_validation=2, candidate_validation=passes), {"analyst": analyst}
    )
    own = ("proposer", "critic", "candidate_smoke", "candidate_validation")
    shared = ("incumbent_validation", "analyst", "digester")
    assert lab.charged() == {(stage, "harness 1") for stage in own} | {(stage, winner) for stage in shared}
    assert state == lab.proposals[winner]
    assert [step.task.position for step in lab.made("candidate_smoke")] == [3, 4]
    assert [step.task.position for step in lab.made("candidate_validation")] == [1, 2, 3, 4]


async def test_the_analyst_sees_traces_only_through_digests_and_the_proposer_gets_both():
    modes = [
        {"label": "rare", "description": "Once.", "tasks": ["task-3"]},
        {"label": "common", "description": "Twice.", "tasks": ["task-3", "task-4"]},
    ]
    read, long_digest = calls(("read_file", {"path": "trace.md"})), calls(submit(digest="α" * 7_000))
    replies = {
        "analyst": in_turn(
            digests(*[("task-3", "failure")] * 9),
            digests(("task-9", "failure")),
            digests(("task-1", "success"), ("task-3", "capability_gap")),
            calls(submit(**REPORT | {"failure_modes": modes})),
        ),
        "digester": lambda step: read if len(step.messages) == 1 else long_digest,
    }
    lab = FakeLab(SOUND | replies, GAIN)
    await run_chain(method("rrsi"), lab, [0] * 9)
    _, too_many, unknown, informed, next_round = lab.made("analyst")
    assert ("at most 8" in too_many.told, "no task 'task-9'" in unknown.told) == (True, True)
    assert informed.told.index("task-3") < informed.told.index("task-1")
    assert "Trace of" not in str(informed.messages)
    assert "Trace of task-3." in lab.made("digester")[1].told
    assert "- failure_modes: common" in next_round.prompt
    proposer = lab.made("proposer")[0].prompt
    assert proposer.count("α") == 2 * 6_000
    assert proposer.index('"common"') < proposer.index('"rare"')


async def test_an_exhausted_analyst_or_digester_does_not_stop_the_round():
    replies = {"analyst": digests(("task-1", "failure")), "digester": calls(("list_files", {}))}
    _, lab, outcomes = await update(replies=replies)
    assert (len(lab.made("analyst")), len(lab.made("digester")), outcomes) == (30, 30 * 15, ["ACCEPTED"])


@pytest.mark.parametrize(
    ("edits", "correction"),
    [
        ([declared(id=str(n)) for n in range(5)], "at most 4 edits"),
        ([declared(), declared()], "its own id"),
        ([declared("weights")], "component"),
        ([declared(predicted_affected=["task-77"])], "only these tasks"),
        ([], "edits is empty"),
    ],
)
async def test_a_submission_that_does_not_conform_goes_back(edits, correction):
    proposer = in_turn(calls(edit("3", "4"), submit(edits=edits)), calls(submit(edits=[declared()])))
    _, lab, outcomes = await update(replies={"proposer": proposer})
    assert correction in lab.made("proposer")[1].told
    assert outcomes == ["ACCEPTED"]


async def test_objections_are_repaired_and_reviewed_again():
    state, lab, outcomes = await update(replies={"critic": in_turn(REJECT, "Looks fine!", ACCEPT)})
    assert (len(lab.made("critic")), outcomes) == (3, ["ACCEPTED"])
    assert "It removes a limit." in lab.made("repair")[0].prompt
    assert state["harness.py"].count("Advice") == 2


@pytest.mark.parametrize(("critic", "reviews"), [(REJECT, 6), ("Hmm.", 18)])
async def test_after_five_repairs_the_critic_has_the_last_word(critic, reviews):
    state, lab, outcomes = await update(replies={"critic": critic})
    assert (len(lab.made("repair")), len(lab.made("critic")), outcomes) == (5, reviews, ["critic_reject"])
    assert (state, lab.made("candidate_smoke")) == (State(), [])


async def test_a_diff_that_names_a_task_never_reaches_the_critic():
    leak = calls(edit("Solve", "For task-2, solve"), submit(edits=[declared()]))
    lab = FakeLab(SOUND | {"proposer": leak, "repair": ""}, GAIN)
    await run_chain(method("rrsi"), lab, [0] * 5)
    assert (lab.made("critic"), lab.decisions[0].facts["outcome"]) == ([], "critic_reject")


async def test_a_round_with_no_change_is_proposal_free():
    _, lab, outcomes = await update(replies={"proposer": calls(submit(edits=[declared()]))})
    assert outcomes == ["no_proposal"]
    assert lab.flagged("proposal_free_search") == lab.tax


async def test_code_that_does_not_parse_goes_back_to_the_proposer_and_never_to_the_critic():
    broken = calls(edit("class AgentHarness:", "class ("), submit(edits=[declared()]))
    _, lab, outcomes = await update(replies={"proposer": broken})
    assert (outcomes, lab.made("critic")) == (["no_proposal"], [])
    assert "failed the import check (invalid syntax" in lab.decisions[0].reason

    mended = calls(edit("class (", "class AgentHarness:  # Mended."), submit(edits=[declared()]))
    _, lab, outcomes = await update(replies={"proposer": in_turn(broken, mended)})
    assert "invalid syntax" in lab.made("proposer")[1].told
    assert (outcomes, len(lab.made("critic")), lab.made("repair")) == (["ACCEPTED"], 1, [])


async def test_a_harness_that_crashes_fails_its_smoke():
    _, lab, outcomes = await update(lambda step: {"solved": True, "crashed": step.stage == "candidate_smoke"})
    assert (outcomes, lab.made("candidate_validation")) == (["smoke_fail"], [])


@pytest.mark.parametrize(("lost_tries", "outcome"), [(("#1",), "ACCEPTED"), (("#1", "#2"), "eval_invalid")])
async def test_runs_without_a_grade_are_tried_once_more(lost_tries, outcome):
    def reruns(step):
        lost = "candidate_validation/2" in step.receipts[0] and step.receipts[0].endswith(lost_tries)
        return {"solved": step.stage == "candidate_validation" and not lost, "graded": not lost}

    _, lab, outcomes = await update(reruns)
    assert [step.task.position for step in lab.made("candidate_validation")] == [1, 2, 3, 4, 2]
    assert outcomes == [outcome]


async def test_the_highest_admissible_candidate_wins_and_the_earliest_on_a_tie():
    scores = {"harness_1.1": 3, "harness_1.2": 4, "harness_1.3": 4, "harness_1.4": 1}
    state, lab, outcomes = await update(passing(incumbent_validation=2, **scores), candidates=4, trials=2)
    assert outcomes == ["LOST", "ACCEPTED", "LOST", "REJECTED"]
    assert state["harness.py"].count("Advice") == 1
    assert (len(lab.made("incumbent_validation")), len(lab.made("candidate_smoke"))) == (8, 8)


async def test_at_a_perfect_score_cost_can_still_decide():
    def reruns(step):
        return {"solved": True, "tokens": 90 if step.stage == "candidate_validation" else 100}

    _, lab, outcomes = await update(reruns)
    assert outcomes == ["ACCEPTED"]
    assert lab.flagged("decision_invariant_evaluation", "stop_early") == 0


@pytest.mark.parametrize(("floor", "outcome"), [("incumbent", "ACCEPTED"), ("best", "REJECTED")])
async def test_the_original_floor_is_the_best_score_ever(floor, outcome):
    rrsi, lab = method("rrsi", floor=floor), FakeLab(SOUND, GAIN)
    state = await rrsi.update(window([0] * 4), State(), lab)
    lab.reruns = passing(incumbent_validation=1, candidate_validation=2)
    await rrsi.update(window([0] * 4, 2), state, lab)
    assert lab.decisions[-1].facts["outcome"] == outcome


async def test_a_stall_demands_a_new_component_and_a_false_tag_goes_to_repair():
    def proposer(step):
        stalled = "must edit one of: control_flow, config" in step.prompt
        return calls(a_change(step), submit(edits=[declared("memory" if stalled else "prompt")]))

    repair = calls(edit("LIMIT = 3", "LIMIT = 3\nmemory = []"), submit(edits=[declared("memory")]))
    lab = FakeLab(SOUND | {"proposer": proposer, "repair": repair})
    await run_chain(method("rrsi"), lab, [0] * 17)
    assert [decision.facts["outcome"] for decision in lab.decisions] == ["REJECTED"] * 3 + ["ACCEPTED"]
    assert "no real change to any of" in lab.made("repair")[0].prompt
    assert "Edits to prompt have brought no recent gain" in lab.made("proposer")[1].prompt


async def test_the_next_proposer_learns_how_predictions_fared():
    def proposer(step):
        predicted = ["task-2", "task-3"] if step.artifact == "harness 1" else []
        return calls(a_change(step), submit(edits=[declared(predicted_affected=predicted)]))

    def reruns(step):
        return step.task.position == (1 if step.stage == "incumbent_validation" else 2)

    lab = FakeLab(SOUND | {"proposer": proposer}, reruns)
    await run_chain(method("rrsi"), lab, [0] * 9)
    assert '"hits": ["task-2"], "unpredicted_regressions": ["task-1"]' in lab.made("proposer")[1].prompt
    assert '{"round": 1, "edit"' in lab.made("proposer")[1].prompt


async def test_a_proposer_that_declares_no_edit_and_made_none_ends_the_round():
    _, lab, outcomes = await update(replies={"proposer": calls(submit(edits=[]))})
    assert (outcomes, len(lab.made("proposer"))) == (["no_proposal"], 1)
    assert lab.decisions[0].reason == "No candidate: the proposer made no edit."


@pytest.mark.parametrize("passes", [2, 4])
async def test_the_proposer_is_told_its_rules_and_only_an_aim_that_it_can_meet(passes):
    _, lab, _ = await update(passing(incumbent_validation=passes))
    prompt = lab.made("proposer")[0].prompt
    assert all(heading in prompt for heading in ("## Standing rules", "## Patterns"))
    can_gain = ["aimed at a failure mode" in prompt, "a further 25% for each added pass" in prompt]
    assert [*can_gain, "Every run passed" not in prompt] == [passes < 4] * 3


async def test_a_digester_has_a_shell_and_the_analysts_questions_but_the_proposer_has_no_shell():
    wanted = {"task": "task-3", "lens": "failure", "questions": ["Did it read the log?"]}
    analyst = in_turn(calls(("request_digests", {"requests": [wanted]})), SOUND["analyst"])
    _, lab, _ = await update(replies={"analyst": analyst})
    assert "Did it read the log?" in lab.made("digester")[0].prompt
    assert ["run_command" in str(lab.made(role)[0].tools) for role in ("digester", "proposer")] == [
        True,
        False,
    ]


async def test_a_harness_that_another_release_deployed_is_not_undone():
    rrsi, lab = method("rrsi"), FakeLab(SOUND, passing(incumbent_validation=2))
    assert await rrsi.update(window([0] * 4), State(), lab) == State()
    recorded = lab.proposals["harness 1"]
    assert await rrsi.update(window([0] * 4, 2), recorded, lab) == recorded
