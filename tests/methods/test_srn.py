import re
from pathlib import Path

import pytest

from rsitax_tui.backbones.tokens import count_text, truncate
from rsitax_tui.methods import Briefing, State
from tests.methods.fakes import FakeLab, calls, method, run_chain, task, window
from tests.methods.scripts import SOUND

OLD = State({"note.md": "The old note."})


async def test_static_gives_and_spends_nothing():
    static, lab = method("static"), FakeLab()
    assert static.schedule == "never"
    assert await static.brief(task(1), State(), lab) == Briefing()


async def test_one_call_rewrites_the_note_from_the_failures_alone():
    lab = FakeLab({"note_update": " A new note.\n"})
    state = await method("srn").update(window([1, 0, 1, 0]), OLD, lab)
    [call] = lab.steps
    assert dict(state) == {"note.md": "A new note."}
    assert [n for n in range(1, 5) if f"task-{n}" in call.prompt] == [2, 4]
    assert all(
        text in call.prompt for text in ("The old note.", "Do job number 2.", "Trace of task-4.", "2,048")
    )
    assert not call.tools
    assert lab.decisions[0].facts == {"tokens": 3, "limit": 2048, "failures": 2}


async def test_no_failure_means_no_call_and_a_stated_reason():
    srn, lab = method("srn"), FakeLab(SOUND)
    assert await srn.forecast(window([1] * 4), OLD, lab) == 0
    assert await srn.update(window([1] * 4), OLD, lab) is OLD
    assert lab.steps == []
    assert "No support task failed" in lab.decisions[0].reason


@pytest.mark.parametrize(("middle", "whole"), [("", True), ("m", False)])
async def test_a_trace_past_30_000_characters_keeps_its_first_20_000_and_last_10_000(middle, whole):
    lab = FakeLab(SOUND)
    await method("srn").update(window([0], trace="α" * 20_000 + middle + "ω" * 10_000), OLD, lab)
    gap = "" if whole else "\n[... 1 characters omitted ...]\n"
    assert "α" * 20_000 + gap + "ω" * 10_000 in lab.steps[0].prompt
    assert not lab.departures


async def test_a_small_context_shortens_excerpts_in_proportion_and_says_so():
    lab = FakeLab(SOUND, context_tokens=8_192, output_tokens=2_048)
    await method("srn").update(window([0], trace="α" * 50_000), OLD, lab)
    assert lab.steps[0].prompt.count("α") == 625 + 312
    assert "8,192" in lab.departures.pop()


@pytest.mark.parametrize("reply", ["", " \n", calls(("search", {}))])
async def test_anything_but_plain_text_keeps_the_old_note(reply):
    lab = FakeLab({"note_update": reply})
    assert await method("srn").update(window([0]), OLD, lab) is OLD
    assert lab.decisions[0].verdict == "rejected"


@pytest.mark.parametrize("unit", ["word ", "語🙂", "\n\n \n.", "<|endoftext|>"])
async def test_an_oversized_note_keeps_its_start_and_its_marker_within_the_limit(unit):
    lab = FakeLab({"note_update": "Start " + unit * 5_000}, count_tokens=count_text, truncate=truncate)
    note = (await method("srn").update(window([0]), OLD, lab))["note.md"]
    assert note.startswith("Start ")
    assert note.endswith("[note truncated]")
    assert 2_040 <= count_text(note) <= 2_048


async def test_tasks_carry_the_latest_note_that_was_written():
    briefings, _ = await run_chain(method("srn"), FakeLab(SOUND), [0] * 4 + [1] * 4 + [0] * 5)
    assert briefings[0] == Briefing()
    assert [briefings[n].artifacts[0].name for n in (4, 8, 12)] == ["note 1", "note 1", "note 3"]
    assert "<note>\nLessons of note 3.\n</note>" in briefings[12].guidance


async def test_a_forecast_learns_from_a_bill_that_was_higher():
    srn, lab = method("srn"), FakeLab(SOUND)
    first = await srn.forecast(window([0]), OLD, lab)
    await srn.update(window([0]), OLD, lab)
    assert lab.tax <= first <= 2 * lab.tax
    lab.update_tokens = [5 * first]
    assert await srn.forecast(window([0]), OLD, lab) == 5 * first


async def test_the_manuals_variant_changes_one_step_and_keeps_the_prompt(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/own-method.md").read_text(encoding="utf-8")
    (tmp_path / "variant.py").write_text(re.search(r"(?s)from SRN\n.*?```python\n(.*?)```", manual)[1])
    plain = FakeLab(SOUND)
    await method("srn").update(window([1, 0, 1, 0]), OLD, plain)
    for passes, verdict in [(True, "deployed"), (False, "rejected")]:
        lab, variant = (
            FakeLab(SOUND, lambda step, passes=passes: passes),
            method(str(tmp_path / "variant.py")),
        )
        state = await variant.update(window([1, 0, 1, 0]), OLD, lab)
        assert lab.steps[0].prompt == plain.steps[0].prompt
        assert ([decision.verdict for decision in lab.decisions], state != OLD) == ([verdict], passes)
    assert variant.label == "TestedNote"
