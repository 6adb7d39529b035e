"""ACE on worked examples of its makers' rules."""

import json

import pytest

from rsitax_tui.methods import State
from rsitax_tui.methods.ace.playbook import Bullet, Playbook
from tests.methods.fakes import FakeLab, in_turn, method, run_chain, says, task, window
from tests.methods.scripts import SOUND, adds

REFLECT, RETRY, CURATE = "playbook_reflection", "playbook_retry", "playbook_curation"
MAKERS_FORM = """## STRATEGIES & INSIGHTS
[sai-00001] helpful=5 harmful=1 :: Read the logs.

## COMMON MISTAKES TO AVOID
[err-00007] helpful=0 harmful=0 :: Do not guess.

## OTHERS"""
GIVEN = State({"playbook.md": MAKERS_FORM})


def tagging(**tags):
    listed = [{"id": name.replace("_", "-"), "tag": tag} for name, tag in tags.items()]
    return json.dumps({"key_insight": "Look first.", "bullet_tags": listed})


def bullets(state):
    return Playbook(state["playbook.md"]).bullets


@pytest.mark.parametrize(
    ("outcomes", "parameters", "stages"),
    [
        ([1], {}, [REFLECT, CURATE]),
        ([0, 1], {}, [REFLECT, RETRY, CURATE]),
        ([0, 0, 1], {}, [REFLECT, RETRY] * 2 + [CURATE]),
        ([0, 0], {}, [REFLECT, RETRY] * 3 + [CURATE]),
        ([0, 0], {"retries": 1}, [REFLECT, RETRY, CURATE]),
        ([0], {"retries": 0}, [REFLECT, CURATE]),
    ],
)
async def test_reflections_and_retries_alternate_until_a_pass(outcomes, parameters, stages):
    lab = FakeLab(SOUND, in_turn(*outcomes[1:]))
    await method("ace", **parameters).update(window(outcomes[:1]), State(), lab)
    assert [step.stage for step in lab.steps] == stages
    assert {step.artifact for step in lab.steps} == {"delta 1"}


async def test_a_retry_gets_the_latest_reflection_and_the_curator_only_the_last():
    ace, replies = method("ace"), {REFLECT: in_turn("First.", "Second."), CURATE: adds("New.")}
    lab = FakeLab(replies, in_turn(False, True))
    state = await ace.update(window([0]), GIVEN, lab)
    first, second = [(await ace.brief(task(1), step.state, lab)).guidance for step in lab.made(RETRY)]
    assert "First." in first and "Second." in second and "First." not in second
    assert MAKERS_FORM in first
    [curation] = lab.made(CURATE)
    assert "Second." in curation.prompt and "First." not in curation.prompt
    assert "80,000 tokens" in curation.prompt and "task 1 of 21" in curation.prompt
    assert list(state) == ["playbook.md"]
    assert lab.decisions[0].reason == "task-1 failed, then passed on retry 2. Added 1 bullet."


async def test_every_reflection_counts_and_nothing_is_ever_removed():
    reply = tagging(sai_00001="neutral", ERR_00007="Harmful", ctx_00099="helpful")
    lab = FakeLab({REFLECT: in_turn(reply, reply, reply, tagging(sai_00001="helpful")), CURATE: adds()})
    state = await method("ace").update(window([0, 1]), GIVEN, lab)
    assert bullets(state) == [
        Bullet("sai-00001", 6, 1, "Read the logs."),
        Bullet("err-00007", 0, 3, "Do not guess."),
    ]
    assert "2 in all, 0 proven, 1 doubtful, 0 never tagged" in lab.made(CURATE)[0].prompt
    assert "2 in all, 1 proven, 1 doubtful, 0 never tagged" in lab.made(CURATE)[1].prompt


async def test_only_additions_are_carried_out_and_code_gives_the_ids():
    operations = [
        {"type": "ADD", "section": "strategies_and_insights", "content": "Read the logs."},
        {"type": "DELETE", "bullet_id": "err-00007"},
        {"type": "UPDATE", "bullet_id": "sai-00001", "content": "Changed."},
        {"type": "ADD", "section": "no such section", "content": "Odd."},
        {"type": "add", "section": "Code Snippets & Templates", "content": "Run:\r\n## ls\n\nThen stop."},
    ]
    lab = FakeLab({REFLECT: "Fine.", CURATE: f"```json\n{json.dumps({'operations': operations})}\n```"})
    state = await method("ace", playbook_tokens=16).update(window([1]), GIVEN, lab)
    assert [(bullet.id, bullet.text) for bullet in bullets(state)] == [
        ("sai-00001", "Read the logs."),
        ("sai-00008", "Read the logs."),
        ("err-00007", "Do not guess."),
        ("misc-00009", "Odd."),
        ("code-00010", "Run:\n## ls\n\nThen stop."),
    ]


async def test_a_window_is_learned_in_order_but_tags_are_for_the_bullets_that_an_attempt_had():
    lab = FakeLab({REFLECT: tagging(sai_00001="helpful"), CURATE: in_turn(adds("Early."), adds())})
    state = await method("ace", retries=2).update(window([1, 0]), State(), lab)
    _, on_scored, on_retry = lab.made(REFLECT)
    assert "Early." not in on_scored.prompt
    assert all("Early." in text for text in (on_retry.prompt, lab.made(RETRY)[0].state["playbook.md"]))
    assert bullets(state) == [Bullet("sai-00001", 1, 0, "Early.")]


async def test_only_a_task_that_changed_the_playbook_is_used():
    lab = FakeLab({REFLECT: "Fine.", CURATE: in_turn(adds("A."), adds(), "Not JSON.", adds("B."), adds())})
    briefings, _ = await run_chain(method("ace"), lab, [1] * 9)
    assert lab.used == {"delta 1", "delta 4"}
    assert briefings[8] == briefings[4] and not briefings[3].guidance
    assert "the reply held no operations" in lab.decisions[2].reason


async def test_the_relief_saves_what_was_flagged_and_learns_the_same():
    published, relieved = FakeLab(SOUND), FakeLab(SOUND)
    state = await method("ace").update(window([0, 1, 0]), State(), published)
    assert await method("ace", relief=True).update(window([0, 1, 0]), State(), relieved) == state
    assert published.tax - relieved.tax == published.flagged("skip_last_retry") == 200


async def test_the_forecast_covers_an_update_in_which_every_retry_fails():
    ace, lab, failures = method("ace"), FakeLab(SOUND, lambda step: {"solved": 0, "tokens": 9_000}), [0] * 4
    forecast = await ace.forecast(window(failures, tokens=9_000), State(), lab)
    await ace.update(window(failures, tokens=9_000), State(), lab)
    assert lab.tax <= forecast <= 1.1 * lab.tax


def test_what_a_person_wrote_stays_as_it_is():
    written = "# Mine\n\nBe brief.\n\n## Git\n* [mine-3] Helpful = 2 harmful=0 :: Rebase.\n- No id here."
    playbook = Playbook(written).added("git", "Sign.").tagged({"misc-00004": "helpful"})
    assert playbook.text == f"{written}\n- [misc-00004] helpful=1 harmful=0 :: Sign.\n"
    assert playbook.plain == "# Mine\nBe brief.\n- Rebase.\n- No id here.\n- Sign."


@pytest.mark.parametrize(
    ("reply", "added"),
    [
        ("- To close, run: ./desk x", "To close, run: ./desk x"),
        ("Here it is:\n1. To close, run:\n```bash\n./desk x\n```\nThat is all.", "To close, run: ./desk x"),
        ("Use ./desk x.", "Use ./desk x."),
        (says("To close, run: ./desk x\n\nThe user is", cut_off=True), "To close, run: ./desk x"),
        (says("To close, run:\n./de", cut_off=True), None),
        ("NONE.", None),
        ("- read the logs\n\nThe notes have it.", None),
    ],
)
async def test_a_compact_curator_adds_one_new_line(reply, added):
    ace, lab = method("ace"), FakeLab({REFLECT: "To close, use x.", CURATE: reply}, compact=True)
    state = await ace.update(window([1]), GIVEN, lab)
    lines = (await ace.brief(task(2), state, lab)).guidance.splitlines()[1:]
    assert lines == ["- Read the logs.", "- Do not guess.", *([f"- {added}"] if added else [])]
    assert all(len(step.prompt) < 250 and step.max_output_tokens == 40 for step in lab.steps)


def test_pasted_spaces_hide_no_bullet():
    pasted = MAKERS_FORM.replace("] ", "]\N{NO-BREAK SPACE}").replace("\n", " \n")
    assert Playbook(pasted).bullets == Playbook(MAKERS_FORM).bullets != []
