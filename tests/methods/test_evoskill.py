import pytest

from rsitax_tui.methods import SKILLS_FOLDER, State
from rsitax_tui.methods.evoskill.roles import BRAINSTORMING
from rsitax_tui.methods.toolkit import front_matter
from rsitax_tui.methods.toolkit.skills import repaired
from tests.methods.fakes import FakeLab, calls, edit, in_turn, method, submit, task, window
from tests.methods.scripts import PROPOSAL, SOUND, passing, skill_file, writes_skill

GIVEN = State({"tidy/SKILL.md": skill_file("tidy")})


async def evolve(updates, replies=(), state=None, *, parameters=(), **passes):
    """The names on the frontier, best first, with the last state and the lab."""
    evoskill, state = method("evoskill", **dict(parameters)), state or State()
    lab = FakeLab(SOUND | dict(replies), passing(**{"extra_rollout": 0} | passes))
    for number in range(1, updates + 1):
        state = await evoskill.update(window([0] * 4, number), state, lab)
    return [row["skill set"].removesuffix(" (deployed)") for row in lab.tables["Shortlist"]], state, lab


async def test_a_child_that_ties_with_base_is_deployed():
    frontier, state, lab = await evolve(1, base=2, program_1=2)
    assert (frontier, list(state)) == (["program 1", "base"], ["skill-1/SKILL.md"])
    assert lab.decisions[0].reason.endswith("It wins the tie, so the agent gets it.")
    assert [step.task.position for step in lab.made("extra_rollout")] == [1, 2]
    assert lab.charged() == {
        ("baseline_validation", "base"),
        ("extra_rollout", "program 1"),
        ("skill_proposal", "program 1"),
        ("skill_materialization", "program 1"),
        ("new_skill_validation", "program 1"),
    }


async def test_a_frontier_with_room_admits_a_child_whatever_its_score():
    frontier, state, lab = await evolve(1, base=3, program_1=0)
    assert (frontier, state, lab.decisions[0].verdict) == (["base", "program 1"], State(), "kept")


@pytest.mark.parametrize(
    ("child", "expected", "outcome"),
    [
        (2, ["base", "program 2", "program 1"], "discarded"),
        (3, ["program 3", "base", "program 2"], "kept"),
        (4, ["program 3", "base", "program 2"], "improved"),
    ],
)
async def test_a_full_frontier_takes_only_a_child_above_its_lowest(child, expected, outcome):
    frontier, _, lab = await evolve(3, base=3, program_1=2, program_2=2, program_3=child)
    assert frontier == expected
    assert len(lab.made("baseline_validation")) == 4
    assert len(lab.made("frontier_refresh")) == 2 * 4 + 3 * 4
    _, _, lab = await evolve(4, base=3, program_1=2, program_2=2, program_3=child)
    assert f"## program 3: {outcome}" in lab.made("skill_proposal")[-1].prompt


@pytest.mark.parametrize(("tie_break", "best"), [("newer", "program 10"), ("name", "program 9")])
async def test_the_original_breaks_ties_by_name(tie_break, best):
    frontier, _, _ = await evolve(10, parameters={"tie_break": tie_break, "frontier": 11})
    assert frontier[0] == best


async def test_a_refresh_can_change_the_deployed_program_without_a_child():
    evoskill, lab = method("evoskill"), FakeLab(SOUND, passing(base=1, program_1=2, extra_rollout=0))
    state = await evoskill.update(window([0] * 4), State(), lab)
    lab.reruns = passing(base=4, program_1=2, extra_rollout=4)
    assert await evoskill.update(window([0] * 4, 2), state, lab) == State()
    assert (lab.decisions[-1].artifact, lab.decisions[-1].verdict) == ("base", "deployed")
    assert (await evoskill.brief(task(9), State(), lab)).artifacts[0].name == "base"


async def test_a_refresh_of_900_and_passing_rollouts_of_200_are_1100_of_proposal_free_search():
    lab = FakeLab(
        SOUND, lambda step: {"solved": True, "tokens": 100 if step.stage == "extra_rollout" else 225}
    )
    await method("evoskill").update(window([0] * 4), State(), lab)
    assert lab.flagged("proposal_free_search") == lab.tax == 1_100
    assert {artifact for _, artifact in lab.charged()} == {"base"}
    assert "No proposal" in lab.decisions[0].reason


async def test_invalid_proposals_are_retried_with_ever_less_evidence():
    def long_failure(step):
        return {"solved": False, "trace": "α" * (40_000 - step.task.position)}

    lab = FakeLab({"skill_proposal": "No idea."}, long_failure)
    await method("evoskill", extra_rollouts=4, unusable_replies=1).update(window([0] * 4), State(), lab)
    prompts = [step.prompt for step in lab.made("skill_proposal")]
    shown = [(prompt.count("<attempt "), prompt.count("α")) for prompt in prompts]
    assert shown == [(4, 159_990), (3, 90_000), (2, 14_000), (1, 7_000)]
    assert "task-4" in prompts[-1]
    assert lab.flagged("proposal_free_search") == lab.tax
    assert ("extra_rollout", "base") in lab.charged()


@pytest.mark.parametrize(
    "generator", ["Done!", writes_skill("empty", "---\nname: empty\n---\n"), writes_skill("tidy")]
)
async def test_a_proposal_that_fails_to_build_is_discarded_unvalidated_and_still_counts(generator):
    frontier, state, lab = await evolve(2, {"skill_materialization": generator}, GIVEN)
    assert (frontier, state) == (["base"], GIVEN)
    assert not lab.made("new_skill_validation")
    assert lab.flagged("proposal_free_search") == 0
    assert "## program 1: discarded" in lab.made("skill_proposal")[1].prompt


async def test_the_next_proposer_reads_the_log():
    _, _, lab = await evolve(2, base=1, program_1=3)
    prompt = lab.made("skill_proposal")[1].prompt
    assert "## program 1: improved\nProposal: create: Verify the work.\nJustification: It did not." in prompt
    assert "Score: 3/4, parent 1/4 (+0.50)\nActive skills: skill-1" in prompt
    assert "- skill-1: When to use skill-1." in prompt


async def test_an_edit_must_name_an_existing_skill_and_touch_no_other():
    editing = PROPOSAL | {"action": "Edit"}
    replies = {
        "skill_proposal": in_turn(calls(submit(**editing)), calls(submit(**editing, target_skill="tidy"))),
        "skill_materialization": in_turn(
            writes_skill("other"),
            calls(
                edit("Check", "Test", "skills/tidy/SKILL.md"), submit(generated_skill="tidy", reasoning="")
            ),
        ),
    }
    _, state, lab = await evolve(1, replies, GIVEN)
    assert "existing skill (tidy)" in lab.made("skill_proposal")[1].told
    assert dict(state) == {"tidy/SKILL.md": GIVEN["tidy/SKILL.md"].replace("Check", "Test")}


async def test_a_child_gains_exactly_one_skill_at_a_sound_path():
    paths = [
        "skills/Bad Name/SKILL.md",
        "skills/a/b/SKILL.md",
        "x/SKILL.md",
        "skills/a/SKILL.md",
        "skills/b/SKILL.md",
    ]
    writes = [("write_file", {"path": path, "content": "A rule."}) for path in paths]
    _, state, _ = await evolve(1, {"skill_materialization": in_turn(calls(*writes), "")})
    assert dict(state) == {"a/SKILL.md": "---\nname: a\ndescription: Verify the work.\n---\nA rule."}


@pytest.mark.parametrize(
    ("header", "description"),
    [
        ("", "Fallback."),
        ("---\nname: Wrong Name\ndescription: Kept.\n---\n", "Kept."),
        ("---\nname: no\ndescription: Use when: a colon breaks it\n---\n", "Use when: a colon breaks it"),
        ("\ufeff---\r\nname: no\r\ndescription: >\r\n  Two\r\n  lines\r\n---\r\n", "Two lines"),
        ("---\nname: no\ndescription:\n---\n", "Fallback."),
        ("---\n- a list\n---\n", "Fallback."),
    ],
)
def test_front_matter_is_repaired_and_the_body_left_alone(header, description):
    body = "\n# Rule\r\n\n---\nkey: value\t\n"
    mended, kept = front_matter.split(repaired("no", header + body, "Fallback."))
    assert (front_matter.fields_of(mended), kept) == ({"name": "no", "description": description}, body)


async def test_a_briefing_lists_skills_without_their_bodies():
    evoskill, lab = method("evoskill"), FakeLab()
    state = GIVEN.with_files({"by-hand/SKILL.md": "# Mind the logs\nAlways."})
    briefing = await evoskill.brief(task(1), state, lab)
    assert f"- tidy: When to use tidy. ({SKILLS_FOLDER}/tidy/SKILL.md)" in briefing.guidance
    assert "- by-hand: Mind the logs (" in briefing.guidance
    assert "Check the result" not in briefing.guidance
    assert briefing.skills == state
    assert (await evoskill.brief(task(1), State(), lab)).guidance == ""


async def test_both_roles_have_a_shell_and_the_proposer_a_brainstorming_skill_that_the_agent_never_gets():
    replies = {
        "skill_proposal": in_turn(calls(("read_file", {"path": BRAINSTORMING})), SOUND["skill_proposal"]),
        "skill_materialization": calls(
            ("run_command", {"command": "write it"}), submit(generated_skill="a", reasoning="")
        ),
    }
    lab = FakeLab(SOUND | replies, shell=lambda *_: ("", {"skills/a/SKILL.md": skill_file("a")}))
    state = await method("evoskill").update(window([0] * 4), State(), lab)
    first, second = lab.made("skill_proposal")
    assert BRAINSTORMING in first.prompt
    assert "two or three approaches" in second.told
    assert "run_command" in [tool["function"]["name"] for tool in first.tools]
    assert dict(state) == {"a/SKILL.md": skill_file("a")}


async def test_its_history_is_told_without_its_makers_terms():
    _, _, lab = await evolve(3, base=2, program_1=3, program_2=1, program_3=1)
    assert [decision.reason for decision in lab.decisions] == [
        "Passed 3/4 against 2/4 for base, which it was made from. No skill set did better, "
        "so the agent gets it.",
        "Passed 1/4 against 3/4 for program 1, which it was made from. The agent does not get it, but it is "
        "shortlisted for the next update's test.",
        "Passed 1/4 against 3/4 for program 1, which it was made from. The shortlist of skill sets is full, "
        "and it did not beat the lowest.",
    ]
