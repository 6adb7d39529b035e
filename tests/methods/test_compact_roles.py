"""The three costly methods, with a small model in their roles."""

import ast

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rsitax_tui.agent.host import seed_source
from rsitax_tui.methods import State
from rsitax_tui.methods.toolkit.harness_prompt import HarnessPrompt
from tests.methods.fakes import FakeLab, in_turn, method, run_chain, task, window
from tests.methods.scripts import SOUND, passing

COMPACT = seed_source(compact=True)
RULE = "To water a plant, run: ./can pour <plant>"
SMALL = {
    "skill_proposal": f"Here they are:\n- {RULE}",
    "skill_materialization": lambda step: "Water plants" if "two words" in step.prompt else f"- {RULE}",
    "proposal_analysis": f"- {RULE}",
    "proposal_edit": f"- {RULE}\n- {RULE}",
    "digester": RULE,
    "analyst": f"- {RULE}",
    "proposer": f"1. {RULE}",
    "repair": f"- {RULE}, gently",
    "critic": "No.",
}
GAIN = passing(incumbent_validation=1, baseline_validation=1, harness_1=4, program_1=4)

each_method = pytest.mark.parametrize("name", ["evoskill", "meta-harness", "rrsi"])


def small_lab(reruns=GAIN, **replies):
    return FakeLab(SMALL | replies, reruns, compact=True, native_tools=False, seed_harness=COMPACT)


def reruns_of(lab):
    return [(step.stage, step.artifact, step.task.position) for step in lab.steps if step.task]


@each_method
@pytest.mark.parametrize("reruns", [GAIN, passing(incumbent_validation=3, harness_1=2, base=1)])
async def test_only_the_conversations_differ_from_a_capable_models(name, reruns):
    small, capable = small_lab(reruns), FakeLab(SOUND, reruns)
    for lab in (small, capable):
        await method(name).update(window([0] * 4), State(), lab)
    assert reruns_of(small) == reruns_of(capable)
    assert small.decisions == capable.decisions
    assert {stage for stage, _ in small.charged()} - {"digester"} == {stage for stage, _ in capable.charged()}
    assert all(len(step.messages) == 1 and not step.tools for step in small.steps if step.messages)
    assert any("small model" in departure for departure in small.departures)


@pytest.mark.parametrize("name", ["meta-harness", "rrsi"])
async def test_the_models_own_line_is_the_whole_edit_and_that_code_runs(name):
    lab = small_lab()
    state = await method(name).update(window([0] * 4), State(), lab)
    assert state["harness.py"] == COMPACT.replace('do that."""', f'do that.\n- {RULE}"""')
    assert {step.state.digest for step in lab.made("candidate_validation")} == {state.digest}


async def test_the_models_own_words_name_and_make_the_skill():
    lab, learner = small_lab(), method("evoskill")
    state = await learner.update(window([0] * 4), State(), lab)
    assert state["water-plants/SKILL.md"].endswith(f"- {RULE}\n")
    assert f"- water-plants: {RULE} (" in (await learner.brief(task(5), state, lab)).guidance


async def test_a_skill_that_the_model_names_is_edited_with_its_old_lines_in_view():
    proposals = in_turn(f"- {RULE}", "- To prune, run: ./shears", "Water-plants.")
    writings = in_turn("water plants", f"- {RULE}", f"- {RULE}\n- To prune, run: ./shears")
    lab = small_lab(lambda step: False, skill_proposal=proposals, skill_materialization=writings)
    _, state = await run_chain(method("evoskill"), lab, [0] * 9)
    assert RULE in lab.made("skill_materialization")[-1].prompt
    assert list(state) == ["water-plants/SKILL.md"]
    assert "./shears" in state["water-plants/SKILL.md"]


async def test_rrsi_keeps_to_its_edit_budget_and_its_critic_can_send_lines_back():
    lab = small_lab(proposer="\n".join(f"- Rule {n}." for n in range(9)))
    state = await method("rrsi", b_max=2).update(window([0] * 4), State(), lab)
    assert state["harness.py"].count("- Rule") == 2

    lab = small_lab(critic=in_turn("Yes, it does", "no"))
    state = await method("rrsi").update(window([0] * 4), State(), lab)
    assert (f"{RULE}, gently" in state["harness.py"], lab.decisions[0].facts["repairs"]) == (True, 1)


@each_method
async def test_a_model_that_says_nothing_changes_nothing(name):
    lab = small_lab(**dict.fromkeys(SMALL, ""))
    assert await method(name).update(window([0] * 4), State(), lab) == State()
    assert [decision.verdict for decision in lab.decisions] == ["rejected"]


async def test_a_stalled_rrsi_is_not_sent_to_a_component_that_a_small_model_cannot_edit():
    lab = small_lab(lambda step: False)
    await run_chain(method("rrsi"), lab, [0] * 21)
    assert {decision.facts["outcome"] for decision in lab.decisions} == {"REJECTED"}


@pytest.mark.parametrize("compact", [False, True])
@settings(max_examples=60, derandomize=True, deadline=None)
@given(line=st.text("\\\"'{}é$ an", min_size=1))
def test_whatever_a_model_writes_stays_text_in_the_prompt(compact, line):
    before = HarnessPrompt.of(seed_source(compact=compact))
    source = before.with_lines([line])
    after = HarnessPrompt.of(source)
    told = after.text if compact else after.text.format(protocol="", instruction="", screen="")
    assert f"\n- {line}" in told
    assert after.lacks([line]) == []
    assert len(ast.parse(source).body) == len(ast.parse(before.source).body)
