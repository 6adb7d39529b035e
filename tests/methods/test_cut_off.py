"""A reply that stops in mid-sentence is never deployed, whichever role gave it, and the decision says why."""

import pytest

from rsitax_tui.methods import State
from tests.methods.fakes import FakeLab, in_turn, method, run_chain, says

HALF = "Read the logs.\n2. Check the dates. Never delete the"
CUT = says(HALF, cut_off=True)
RICH = {"cap": "9900%"}


def told(lab):
    return "\n".join(decision.reason for decision in lab.decisions)


@pytest.mark.parametrize(
    ("name", "parameters", "replies"),
    [
        ("srn", {}, {"note_update": CUT}),
        ("thrift", RICH, {"note_update": CUT}),
        ("reasoning-bank", {}, {"judgment": "fail", "extraction": CUT}),
        ("reasoning-bank", {}, {"judgment": says("Not a success at", cut_off=True), "extraction": "Fine."}),
        ("evoskill", {}, {"skill_proposal": CUT}),
        ("meta-harness", {}, {"proposal_analysis": CUT}),
        ("meta-harness", {}, {"proposal_analysis": "Some thoughts.", "proposal_other": CUT}),
        ("rrsi", {}, {"proposer": CUT}),
        ("gepa", {}, {"reflective_mutation": CUT}),
        ("ace", {}, {"playbook_reflection": CUT}),
        ("ace", {}, {"playbook_reflection": "Fine.", "playbook_curation": CUT}),
    ],
)
async def test_the_state_stays_and_the_reason_names_the_cut(name, parameters, replies):
    lab = FakeLab(replies)
    briefings, state = await run_chain(method(name, **parameters), lab, [0] * 5)
    assert state == State() and not (briefings[-1].guidance or briefings[-1].system)
    assert "cut off" in told(lab)


async def test_a_memory_that_was_cut_off_is_asked_for_again():
    lab = FakeLab({"judgment": "fail", "extraction": in_turn(CUT, "Whole.")})
    briefings, _ = await run_chain(method("reasoning-bank"), lab, [0, 0])
    assert "Whole." in briefings[1].system and "cut off" not in told(lab)


@pytest.mark.parametrize("name", ["srn", "reasoning-bank"])
@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (HALF, "Read the logs.\n2. Check the dates."),
        ("Read the logs.\n2. Run find . -name", "Read the logs."),
        ("Never delete the", None),
    ],
)
async def test_a_compact_model_keeps_its_whole_sentences(name, text, kept):
    cut = says(text, cut_off=True)
    lab = FakeLab({"note_update": cut, "judgment": "fail", "extraction": cut}, compact=True)
    _, state = await run_chain(method(name), lab, [0] * 5)
    assert all(file.strip().endswith(kept) for file in state.values()) and bool(state) == bool(kept)
    assert "cut off" in told(lab)
