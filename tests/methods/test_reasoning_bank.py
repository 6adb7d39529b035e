from collections import Counter

import pytest

from rsitax_tui.methods import State
from rsitax_tui.methods.reasoning_bank.bank import bm25
from tests.methods.fakes import FakeLab, in_turn, method, run_chain
from tests.methods.scripts import SOUND

DIRECTIONS = {"north": [0, 9], "east": [1, 0], "south": [0, -1], "northeast": [5, 5], "nowhere": [0, 0]}


def compass(replies=(), **settings):
    return FakeLab(SOUND | dict(replies), vector_of=lambda text: DIRECTIONS[text.split()[-1]], **settings)


async def retrieved(instructions, lab, *, parameters=(), **options):
    bank = method("reasoning-bank", **dict(parameters))
    briefings, state = await run_chain(
        bank, lab, [0] * len(instructions), instructions=instructions, **options
    )
    return [briefing.artifacts[0].name if briefing.artifacts else None for briefing in briefings], state


async def test_the_single_nearest_key_is_retrieved_with_no_threshold_and_the_oldest_wins_ties():
    names, _ = await retrieved(["north", "south", "east", "northeast", "east", "nowhere"], compass())
    assert names == [None, "memory 1", "memory 1", "memory 1", "memory 3", "memory 1"]


async def test_calls_come_in_the_published_order_and_are_charged_to_their_bundle():
    lab = compass()
    briefings, state = await run_chain(method("reasoning-bank"), lab, [0, 0], instructions=["north", "east"])
    assert [(step.stage, step.artifact, step.temperature) for step in lab.steps] == [
        ("embed_key", "memory 1", None),
        ("judgment", "memory 1", 0),
        ("extraction", "memory 1", 1),
        ("embed_key", "memory 2", None),
        ("embed_query", "memory 1", None),
        ("judgment", "memory 2", 0),
        ("extraction", "memory 2", 1),
    ]
    assert lab.made("embed_key")[1].prompt == "east" != lab.made("embed_query")[0].prompt
    assert "## Title From memory 1\n\n# Memory Item 2" in briefings[1].system
    assert not briefings[1].guidance
    assert list(state) == ["memories/0001-task-1.md", "memories/0002-task-2.md"]


async def test_neither_judge_nor_extractor_learns_the_verifiers_outcome():
    passed, failed = FakeLab(SOUND), FakeLab(SOUND)
    await run_chain(method("reasoning-bank"), passed, [1])
    await run_chain(method("reasoning-bank"), failed, [0])
    assert [step.prompt for step in passed.steps] == [step.prompt for step in failed.steps]


@pytest.mark.parametrize(
    ("verdict", "match", "judged"),
    [
        ("**Success.**", "word", "succeeded"),
        ("fail", "word", "failed"),
        ("Unsuccessful", "word", "failed"),
        ("Fail. The agent only claimed success.", "word", "failed"),
        ("Fail. The agent only claimed success.", "substring", "succeeded"),
        ("Success: the first try failed, but the second worked.", "word", "succeeded"),
        ("It printed success, but wrote no file.\n\n**fail**", "word", "failed"),
        ("Verdict: FAIL\nThere is no evidence of success", "word", "failed"),
        ("Success or fail? One test failed at first. The answer is success.", "word", "succeeded"),
        ("This was not a success.", "word", "failed"),
        ("It wasn't a success", "word", "failed"),
        ("I cannot tell.", "word", "failed"),
        ("Unsuccessful", "substring", "succeeded"),
    ],
)
async def test_the_judges_word_chooses_the_extraction(verdict, match, judged):
    lab = FakeLab(SOUND | {"judgment": verdict})
    await run_chain(method("reasoning-bank", judge_match=match), lab, [1])
    assert f"judged to have {judged}" in lab.made("extraction")[0].prompt
    assert bool(lab.departures) is (judged == "failed" and "success" in verdict.lower())


ITEMS = "# Memory Item 1\n## Content Run:\n```sh\nls\n```", "# Memory Item 2\n## Title Two"


@pytest.mark.parametrize(
    "form",
    [
        "{}\n\n{}",
        "Here are the items:\n\n{}\n\n{}",
        "Sure.\n```markdown\n{}\n\n{}\n```\nI hope that they help.",
        "```\n{}\n```\n\n```\n{}\n```",
    ],
)
async def test_only_the_items_are_stored(form):
    lab = FakeLab(SOUND | {"extraction": form.format(*ITEMS)})
    _, state = await run_chain(method("reasoning-bank"), lab, [1])
    assert state["memories/0001-task-1.md"].endswith("---\n" + "\n\n".join(ITEMS) + "\n")


async def test_after_two_empty_replies_the_key_stays_with_no_bundle_behind_it():
    lab = compass({"extraction": in_turn("", "", "", "Second try.")})
    names, state = await retrieved(["north", "east", "north", "east"], lab)
    assert names == [None, None, None, "memory 2"]
    assert len(state) == 3


async def test_the_reply_gives_way_before_the_trajectory_does():
    lab = FakeLab(SOUND)
    await run_chain(method("reasoning-bank"), lab, [1], trace="α" * 900_000)
    judge = lab.made("judgment")[0]
    assert judge.prompt.count("α") == 900_000
    assert 1_024 <= judge.max_output_tokens <= 262_144 - 225_000
    assert not lab.departures


async def test_a_trajectory_larger_than_the_context_is_excerpted():
    lab = FakeLab(SOUND, context_tokens=8_192, output_tokens=2_048)
    _, state = await run_chain(method("reasoning-bank"), lab, [1], trace="α" * 900_000)
    assert len(state) == 1
    assert "excerpted" in lab.departures.pop()


async def test_bundles_of_100_to_400_with_only_the_first_retrieved_leave_500_unretrieved():
    lab = FakeLab(SOUND, call_tokens=lambda step: 50 * int(step.artifact[-1]))
    await run_chain(method("reasoning-bank"), lab, [1] * 4)
    assert lab.used == {"memory 1"}
    assert lab.flagged("unretrieved_memory") == 500
    assert lab.flagged("lazy_memory") == 900


async def test_without_an_embedding_model_it_retrieves_by_bm25_and_says_so():
    lab = FakeLab(SOUND, can_embed=False)
    names, _ = await retrieved(["Sort the invoices", "Rotate the logs", "Compress the old LOGS", "語"], lab)
    assert names == [None, "memory 1", "memory 2", "memory 1"]
    assert "BM25" in lab.departures.pop()
    assert not lab.made("embed_key")


def test_bm25_follows_its_formula():
    scores = bm25(Counter("a"), [Counter("aab"), Counter("b")])
    # Rarity ln(1 + 1.5/1.5); two occurrences in a document 1.5 times the mean length.
    assert scores == [pytest.approx(0.693147 * 2 * 2.5 / (2 + 1.5 * (0.25 + 0.75 * 1.5))), 0]


async def test_an_exported_bank_serves_held_out_tasks_which_add_no_keys_of_their_own():
    _, state = await retrieved(["go\n---\n: north", "east"], compass())
    lab = compass()
    names, after = await retrieved(["east", "northeast", "northeast"], lab, state=state, frozen=True)
    assert names == ["given memory 2", "given memory 1", "given memory 1"]
    assert lab.made("embed_key")[0].prompt == "go\n---\n: north"
    assert after is state


async def test_a_hand_written_memory_is_its_own_key_and_is_never_overwritten():
    given = State({"memories/0002-task-1.md": "Always go north"})
    names, state = await retrieved(["north"], compass(), state=given)
    assert names == ["given memory 1"]
    assert state["memories/0002-task-1.md"] == "Always go north"
    assert len(state) == 2


async def test_a_memory_that_was_put_off_is_not_written_past_the_tax_cap():
    lab = compass(max_tax=0.5)
    names, _ = await retrieved(["north"] * 4, lab, parameters={"lazy_memory": True}, tokens=700)
    assert names == [None, None, None, "memory 1"]
    assert lab.tax <= 0.5 * lab.task_tokens
