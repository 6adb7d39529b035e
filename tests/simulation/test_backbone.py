"""The simulated model, one request at a time."""

import json
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rsitax_tui.agent.kira import TOOLS, parse_text
from rsitax_tui.backbones.protocol import ProviderError, Request
from rsitax_tui.backbones.simulated.backbone import STAGE_ROLES, SimulatedBackbone, SimulatedEmbedder
from rsitax_tui.backbones.simulated.odds import SeededRandom
from rsitax_tui.backbones.tokens import count_messages, count_text
from rsitax_tui.core.chat import text_of, tool_calls_of
from tests.simulation.bundled import SCRIPTS, TASKS, ask, attempt, trace

SCRIPT = SCRIPTS["count-errors"]
ADVICE = SCRIPT.lesson.advice


def user(text):
    return {"role": "user", "content": text}


async def is_careful(*given, seed=0):
    opening = {"role": "assistant", "content": SCRIPT.opening[0].analysis}
    reply = await ask([*given, opening, user("New output")], task="count-errors", seed=seed)
    return SCRIPT.careful.turns[0].analysis in text_of(reply.message)


async def test_a_reply_depends_only_on_its_request_and_costs_its_tokens():
    request = Request([user("Count.")], TOOLS, task="count-errors", seed=3)
    alone = await SimulatedBackbone({"count-errors": TASKS["count-errors"].simulation_script}).complete(
        request
    )
    await ask(attempt("count-errors"), role="note_update")
    assert await ask(request.messages, tools=TOOLS, task="count-errors", seed=3) == alone
    assert alone.usage.input == count_messages(request.messages, TOOLS)
    assert alone.usage.output == count_messages([alone.message])
    assert not alone.usage.estimated


async def test_a_lesson_raises_the_odds_and_never_spoils_a_lucky_rollout():
    untaught = {seed for seed in range(400) if await is_careful(user("Count."), seed=seed)}
    taught = {seed for seed in range(400) if await is_careful(user(ADVICE), seed=seed)}
    assert untaught < taught
    assert (len(untaught) / 400, len(taught) / 400) == pytest.approx((0.4, 0.9), abs=0.07)


async def test_a_lesson_counts_the_same_wherever_it_is_in_the_context(fix_luck):
    fix_luck()
    assert await is_careful(user(f"Count.\n\n{ADVICE}"))
    assert await is_careful({"role": "system", "content": ADVICE}, user("Count."))
    assert await is_careful(
        user("Count."), {"role": "assistant", "content": ""}, user(f"New output:\n{ADVICE}")
    )
    assert not await is_careful(user(SCRIPTS["sum-invoices"].lesson.advice))


async def test_a_skill_teaches_only_once_it_is_read(fix_luck):
    fix_luck()
    index = f"- logs: {ADVICE} (/skills/logs/SKILL.md)"
    (call,) = tool_calls_of((await ask(index, tools=TOOLS, task="count-errors")).message)
    assert [command["keystrokes"] for command in call.arguments["commands"]] == [
        "cat /skills/logs/SKILL.md\n"
    ]
    assert not await is_careful(user(index))


async def test_the_agent_finds_its_place_after_a_handover(fix_luck):
    fix_luck()
    said = [{"role": "assistant", "content": turn.analysis} for turn in SCRIPT.careful.turns[:2]]
    summary = await ask([user("Count."), *said, user("Summarise.")], role="summary", task="count-errors")
    questions = await ask(text_of(summary.message), role="summary", task="count-errors")
    reply = await ask([user("Count."), questions.message, user("Go on.")], task="count-errors")
    typed = [keystrokes for keystrokes, _ in parse_text(text_of(reply.message)).commands]
    assert typed == [f"{command}\n" for command in SCRIPT.careful.turns[2].commands]


async def test_a_note_holds_the_lessons_of_the_failures_shown_and_no_others(fix_luck):
    fix_luck()
    prompt = f"<note>\n- Mine stays.\n</note>\n{attempt('count-errors')}\n{attempt('failed-logins')}"
    note = text_of((await ask(prompt, role="note_update")).message)
    assert note.startswith("- Mine stays.\n")
    assert note.count(ADVICE) == 1
    assert {s.lesson for s in SCRIPTS.values() if s.lesson.taught_by(note)} == {SCRIPT.lesson}


@pytest.mark.parametrize("role", [*STAGE_ROLES, "my_own_stage"])
async def test_no_role_knows_a_lesson_from_a_tasks_name_or_instruction(role, fix_luck):
    fix_luck()
    untraced = attempt("count-errors").replace(trace("count-errors"), TASKS["count-errors"].instruction)
    messages = [user(f"- count-errors: failed\n{untraced}")]
    for _ in range(3):
        messages += [(await ask(messages, role=role)).message, user("Nothing.")]
    assert not SCRIPT.lesson.taught_by(json.dumps(messages))


async def test_an_unknown_role_gets_the_lessons_in_the_traces(fix_luck):
    fix_luck()
    prompt = f"{json.dumps(trace('sum-invoices'))}\n{trace('count-errors', careful=True)}"
    reply = await ask(prompt, role="my_own_stage")
    assert text_of(reply.message) == f"- {SCRIPTS['sum-invoices'].lesson.advice}\n- {ADVICE}"


@pytest.mark.parametrize(("misjudges", "verdicts"), [(0, ["fail", "success"]), (1, ["success", "fail"])])
async def test_the_judge_goes_by_the_trace_and_can_be_wrong(misjudges, verdicts, fix_luck):
    fix_luck(misjudges=misjudges)
    replies = [
        await ask(trace("count-errors", careful=careful), role="judgment") for careful in (False, True)
    ]
    assert [text_of(reply.message) for reply in replies] == verdicts


def test_ordinary_seeds_give_proposals_of_every_quality():
    drawn = Counter(SeededRandom(seed).quality() for seed in range(1000))
    assert drawn == pytest.approx({"sound": 700, "useless": 100, "wrong": 100, "broken": 100}, abs=50)


async def test_it_keeps_to_its_limits(fix_luck):
    fix_luck()
    cut = await ask(attempt("count-errors"), role="note_update", max_output_tokens=12)
    assert cut.finish_reason == "length"
    assert 0 < cut.usage.output <= 12
    with pytest.raises(ProviderError) as refusal:
        await ask("word " * 270_000, role="note_update")
    assert refusal.value.fault == "context_overflow"


FRAGMENTS = st.sampled_from(
    [
        *(f"\n<{tag}>\n" for tag in ("proposal", "/proposal", "note", "/note", "directives", "/directives")),
        *("[1]", "{", "- count-errors: failed", "at most 0 edits", "/a/SKILL.md", attempt("count-errors")),
    ]
)


@settings(max_examples=150)
@given(
    role=st.sampled_from(list(STAGE_ROLES)),
    prompt=st.lists(FRAGMENTS | st.text(max_size=10), max_size=8).map("".join),
    seed=st.integers(0, 1000),
)
async def test_a_users_method_may_borrow_any_stages_name(role, prompt, seed):
    messages = [user(prompt)]
    for _ in range(3):
        reply = await ask(messages, role=role, seed=seed)
        assert reply.usage.input == count_messages(messages)
        messages += [reply.message, user(prompt)]


async def test_the_embedder_puts_like_tasks_closest():
    async def similarity(one, other):
        a, b = [(await SimulatedEmbedder().embed(TASKS[name].instruction)).vector for name in (one, other)]
        return sum(x * y for x, y in zip(a, b, strict=True))

    assert await similarity("count-errors", "count-errors") == pytest.approx(1, abs=1e-3)
    assert await similarity("failed-logins", "count-errors") > await similarity(
        "failed-logins", "pack-release"
    )
    assert (await SimulatedEmbedder().embed("two words")).usage.input == count_text("two words")
