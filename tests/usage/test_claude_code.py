"""Claude Code's logs: each billed call once, and what it wrote, opened and carried."""

from datetime import date
from pathlib import Path

import pytest

from tests.support.logs import (
    LATER,
    MEMORY,
    claude_reply,
    claude_row,
    claude_skills,
    claude_use,
    learnt,
    summary_of,
    write_log,
)

NOTE = claude_use("Write", file_path=f"{MEMORY}/tips.md", content="Use make. " * 20)


def test_a_reply_counts_once_with_its_largest_output_across_rows_forks_and_sub_agents(tmp_path):
    early, late = claude_reply("a", output=3, stop=None), claude_reply("a", output=200)
    helper = claude_reply("b", isSidechain=True, cwd="/shop/src")
    nested = claude_row("progress", data={"type": "agent_progress", "message": helper})
    only_nested = claude_row("progress", data={"message": claude_reply("c")})
    write_log(tmp_path / "s1.jsonl", early, late, nested, only_nested, claude_reply("x", model="<synthetic>"))
    write_log(tmp_path / "s1/subagents/agent-1.jsonl", helper)
    write_log(tmp_path / "fork.jsonl", early | {"sessionId": "s2"}, claude_reply("d", sessionId="s2"))
    found = summary_of(tmp_path, tmp_path / "s1.jsonl")
    assert (found.sessions, found.split.total.calls, found.split.total.tokens) == (2, 4, 4500)
    assert list(found.projects) == ["/shop"]
    assert not any("lower bound" in note for note in found.not_recorded)


def test_output_with_no_final_count_is_called_a_lower_bound(tmp_path):
    write_log(tmp_path / "s.jsonl", claude_reply("a", output=1, stop=None))
    assert "The final output of 1 call, which is a lower bound" in summary_of(tmp_path).not_recorded


def test_each_cache_has_its_own_price(tmp_path):
    usage = {
        "cache_read_input_tokens": 10_000,
        "cache_creation_input_tokens": 3000,
        "cache_creation": {"ephemeral_1h_input_tokens": 2000},
    }
    write_log(tmp_path / "s.jsonl", claude_reply("a", usage=usage))
    expected = 1000 * 10 + 10_000 * 1 + 1000 * 12.5 + 2000 * 20 + 100 * 50
    assert summary_of(tmp_path).split.total.usd == pytest.approx(expected / 1e6)


def test_fast_mode_and_a_region_cost_what_they_do_in_a_run(tmp_path):
    def usd(**usage):
        log = write_log(tmp_path / "s.jsonl", claude_reply("a", model="claude-opus-5", usage=usage))
        return summary_of(log).split.total.usd

    assert usd(speed="standard", inference_geo="global") == pytest.approx(0.0075)
    assert usd(speed="fast", inference_geo="us") == pytest.approx(0.0075 * 2 * 1.1)


def test_only_a_long_call_pays_the_rates_of_long_calls(tmp_path):
    sizes = (150_000, 150_000, 300_000, 400_000, 100_000)
    rows = (claude_reply(f"{n}", sent=size, output=0, model="tiered") for n, size in enumerate(sizes))
    total = summary_of(write_log(tmp_path / "s.jsonl", *rows)).split.total
    assert (total.calls, total.usd) == (5, pytest.approx(0.4 * 1 + 0.7 * 2))


HALF = {"type": "message", "input_tokens": 500, "output_tokens": 50}
OTHER = {"model": "wise", "input_tokens": 70, "output_tokens": 6}


@pytest.mark.parametrize(
    "iterations",
    [
        [HALF, OTHER | {"type": "advisor_message"}, HALF],
        [
            OTHER | {"type": "message"},
            {"type": "fallback_message", "input_tokens": 1000, "output_tokens": 100},
        ],
    ],
)
def test_an_iteration_that_the_top_level_omits_is_added_at_its_own_price(tmp_path, iterations):
    row = claude_reply("a", usage={"iterations": iterations})
    total = summary_of(write_log(tmp_path / "s.jsonl", row, row)).split.total
    assert (total.tokens, total.usd) == (1176, pytest.approx(0.015 + 0.01))


def test_a_call_that_only_writes_is_tax_and_one_that_also_works_is_partly_tax(tmp_path):
    rows = [
        claude_reply("a", NOTE),
        claude_reply("b", NOTE),
        claude_reply("b", claude_use("Bash", command="make")),
    ]
    found = summary_of(write_log(tmp_path / "s.jsonl", *rows, rows[0], claude_reply("c")))
    whole, mixed = (write.spend for write in learnt(found)["-shop/tips.md"].writes)
    assert (whole.tokens, whole.estimated) == (1100, 0)
    assert 80 < mixed.tokens == mixed.estimated < 100
    assert found.split.write.tokens == 1100 + mixed.tokens
    assert (found.split.total.tokens, found.split.total.estimated) == (3300, 0)
    assert found.split.tax_rate == found.split.write.tokens / (3300 - found.split.write.tokens)


def test_the_observer_of_claude_mem_is_exploring_and_other_reflection_is_not_recorded(tmp_path):
    write_log(tmp_path / "-shop/s1.jsonl", claude_reply("a"))
    assert not summary_of(tmp_path).split.explore_recorded
    observer = claude_reply("b", sent=450, sessionId="s2", cwd=None)
    write_log(tmp_path / "-home-ann--claude-mem-observer-sessions/s2.jsonl", observer)
    found = summary_of(tmp_path)
    assert (found.split.explore.tokens, found.split.tax_rate) == (550, 0.5)
    assert "Claude Code's background memory" in found.not_recorded


def test_carrying_is_the_text_times_the_requests_that_held_it_until_a_compaction(tmp_path):
    files = [{"path": "/shop/CLAUDE.md", "content": "x" * 200}]
    found = summary_of(
        write_log(
            tmp_path / "s.jsonl",
            claude_skills("deploy", "lint"),
            claude_reply("a"),
            claude_row("attachment", attachment={"type": "instructions", "files": files}),
            claude_reply("b"),
            claude_reply("b"),
            claude_reply("sub-agent", isSidechain=True),
            claude_reply("tax", NOTE),
            claude_row("system", subtype="compact_boundary"),
            claude_reply("c"),
        )
    )
    assert (found.split.carry.tokens, found.split.carry.usd) == (450, pytest.approx(0.0045))
    assert learnt(found)["deploy"].listing.tokens == 200
    assert (learnt(found)["/shop/CLAUDE.md"].listing.tokens, learnt(found)["/shop/CLAUDE.md"].opened) == (
        50,
        None,
    )


def test_every_way_of_opening_a_skill_counts_and_the_costliest_unused_come_first(tmp_path):
    typed = claude_row("user", message={"content": "<command-name>/typed</command-name>"})
    built_in = claude_row("user", message={"content": "<command-name>/compact</command-name>"})
    rows = [
        claude_skills("left idle", "written", "tool", "typed", "kit:read"),
        typed,
        built_in,
        claude_reply("a", claude_use("Skill", skill="tool", args="cut \ud83d")),
        claude_reply("b", claude_use("Read", file_path="/home/ann/.claude/plugins/kit/skills/read/SKILL.md")),
        claude_reply(
            "c", claude_use("Write", file_path="/shop/.claude/skills/written/SKILL.md", content="x")
        ),
    ]
    write_log(tmp_path / "s.jsonl", *rows)
    write_log(tmp_path / "copy.jsonl", *rows)
    assert [(each.item.name, each.opened) for each in summary_of(tmp_path).learnt] == [
        *[("written", 0), ("left idle", 0)],
        *[("kit:read", 1), ("tool", 1), ("typed", 1)],
    ]


def test_a_memory_that_the_agent_recalled_by_itself_is_not_unused(tmp_path):
    recalled = {"type": "relevant_memories", "memories": [{"path": f"{MEMORY}/tips.md", "content": "x" * 40}]}
    log = write_log(tmp_path / "s1.jsonl", claude_reply("a", NOTE))
    assert learnt(summary_of(log))["-shop/tips.md"].unused
    write_log(tmp_path / "s2.jsonl", claude_row("attachment", attachment=recalled), claude_reply("b"))
    tips = learnt(summary_of(tmp_path))["-shop/tips.md"]
    assert (tips.opened, tips.listing.tokens) == (1, 10)


def test_since_and_project_choose_the_calls_and_weeks_add_up(tmp_path):
    write_log(tmp_path / "a.jsonl", claude_reply("a"), claude_reply("b", timestamp=LATER, cwd="/shop/src"))
    write_log(tmp_path / "b.jsonl", claude_reply("c", sent=1, sessionId="s2", cwd="/shop-old"))
    weeks = {monday: split.total.tokens for monday, split in summary_of(tmp_path).weeks.items()}
    assert weeks == {date(2026, 6, 29): 1201, date(2026, 7, 6): 1100}
    recent = summary_of(tmp_path, since=date(2026, 7, 5))
    assert (recent.sessions, recent.split.total.tokens) == (1, 1100)
    assert summary_of(tmp_path, project=Path("/shop")).split.total.tokens == 2200
