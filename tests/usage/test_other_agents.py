"""The logs of Codex, pi and Hermes."""

import json
import shutil
import sqlite3
from contextlib import closing
from datetime import date

import pytest
import zstandard

from rsitax_tui.usage.changes import diff_of
from tests.support.logs import (
    LATER,
    codex_count,
    codex_row,
    codex_start,
    codex_told,
    codex_usage,
    learnt,
    pi_reply,
    pi_row,
    summary_of,
    write_database,
    write_log,
)

SPAWNED = {"source": {"subagent": {"thread_spawn": {"parent_thread_id": "parent"}}}}
JULY = 1_782_907_200


def test_codex_events_that_repeat_count_once_and_cached_input_is_part_of_input(tmp_path):
    empty = codex_row("event_msg", type="token_count", info=None)
    rows = *codex_start("t"), empty, codex_count(1000), codex_count(1000), codex_count(1000, 2000)
    total = summary_of(write_log(tmp_path / "r.jsonl", *rows)).split.total
    assert (total.calls, total.tokens, total.cached) == (2, 3200, 1500)
    assert total.usd == pytest.approx((1500 * 10 + 1500 * 1 + 200 * 50) / 1e6)


def test_a_gap_in_codexs_events_is_reported(tmp_path):
    write_log(tmp_path / "r.jsonl", *codex_start("t"), codex_count(10), codex_count(10, 20, 30))
    assert any("no row of their own" in note for note in summary_of(tmp_path).not_recorded)


@pytest.mark.parametrize("link", [{"forked_from_id": "parent"}, SPAWNED])
@pytest.mark.parametrize("parent_is_kept", [True, False])
def test_codexs_replayed_calls_count_once_whatever_their_times(tmp_path, link, parent_is_kept):
    if parent_is_kept:
        write_log(tmp_path / "z.jsonl", *codex_start("parent"), codex_count(1000))
    for child, sent in (("a", 2000), ("b", 3000)):
        replay = *codex_start("parent"), codex_count(1000, time=LATER)
        own = codex_count(1000, sent, time=LATER)
        write_log(tmp_path / f"{child}.jsonl", *codex_start(child, **link), *replay, own)
    write_log(tmp_path / "unrelated.jsonl", *codex_start("unrelated"), codex_count(1000))
    assert summary_of(tmp_path).split.total.tokens == 1100 + 2100 + 3100 + 1100
    recent = summary_of(tmp_path, since=date(2026, 7, 5)).split.total.tokens
    assert recent == 5200 + (0 if parent_is_kept else 1100)


def test_a_codex_record_and_its_event_are_one_call_also_in_a_packed_log(tmp_path):
    record = codex_row("token_usage_record", response_id="r1", usage=codex_usage(1000))
    plain = write_log(tmp_path / "p.jsonl", *codex_start("parent"), record, record, codex_count(1000))
    (tmp_path / "p.jsonl.zst").write_bytes(zstandard.compress(plain.read_bytes()))
    plain.unlink()
    write_log(
        tmp_path / "c.jsonl", *codex_start("child", **SPAWNED), codex_count(1000), codex_count(1000, 50)
    )
    assert summary_of(tmp_path).split.total.tokens == 1100 + 150


def test_codexs_skills_instructions_and_patches(tmp_path):
    skills = "\n".join(f"- kit:{name}: Helps. (file: r0/{name}-folder/SKILL.md)" for name in "abc")
    patch = "*** Begin Patch\n*** Update File: AGENTS.md\n@@\n Rules\n-old\n+new\n*** End Patch"
    reading = json.dumps({"cmd": "sed -n 1,99p ~/.agents/skills/a-folder/SKILL.md"})
    found = summary_of(
        write_log(
            tmp_path / "r.jsonl",
            *codex_start("t"),
            codex_told(
                f"<skills_instructions>\n### Available skills\n{skills}\n### How\n- Use: it", "developer"
            ),
            codex_told("# AGENTS.md instructions for /shop\n".ljust(400, "x")),
            codex_told("<skill>\n<name>kit:b</name>"),
            codex_row("response_item", type="function_call", name="exec_command", arguments=reading),
            codex_count(1000),
            codex_row("response_item", type="custom_tool_call", name="apply_patch", input=patch),
            codex_count(1000, 2000),
        )
    )
    assert {each.item.name: each.opened for each in found.skills} == {"kit:a": 1, "kit:b": 1, "kit:c": 0}
    rules = learnt(found)["/shop/AGENTS.md"]
    assert (rules.listing.tokens, rules.writing.tokens, found.split.task.tokens) == (100, 2100, 1100)
    [diff] = diff_of(rules.writes[0])
    assert (diff.path, diff.added, diff.removed) == ("AGENTS.md", 1, 1)


def test_pi_counts_branches_compactions_and_tools_but_no_copy(tmp_path):
    first = pi_reply("a")
    rows = [
        first,
        pi_reply("abandoned", sent=2000),
        pi_reply("aborted") | {"message": {"role": "assistant", "usage": {"input": 0, "output": 0}}},
        pi_row("c", "compaction", usage={"input": 300}, retainedTail=[first["message"]]),
        pi_row("d", message={"role": "toolResult", "usage": {"input": 40, "cost": {"total": 2}}}),
    ]
    write_log(tmp_path / "1.jsonl", pi_row("one", "session", cwd="/shop"), *rows)
    write_log(tmp_path / "2.jsonl", pi_row("two", "session", cwd="/shop"), first, pi_reply("e", sent=5))
    found = summary_of(tmp_path)
    assert (found.sessions, found.split.total.calls, found.split.total.tokens) == (2, 5, 3645)
    assert found.split.total.usd == pytest.approx(2 + (3305 * 10 + 300 * 50) / 1e6)
    assert (found.split.carry, found.split.explore_recorded) == (None, True)


def test_a_negative_cost_in_pis_log_is_no_price(tmp_path):
    message = {"role": "assistant", "model": "auto", "usage": {"input": 10, "cost": {"total": -10}}}
    total = summary_of(write_log(tmp_path / "s.jsonl", pi_row("a", message=message))).split.total
    assert (total.usd, total.unpriced) == (0, 10)


def test_pis_sections_are_carried_until_they_are_removed(tmp_path):
    sections = {
        "skills": "<skill><name>lint</name><location>/s/check/SKILL.md</location></skill>",
        "project_context": f'<project_instructions path="/shop/AGENTS.md">{"x" * 400}</project_instructions>',
    }
    reading = {"type": "toolCall", "name": "read", "arguments": {"path": "/s/check/SKILL.md"}}
    rows = [
        pi_row("s", "session", cwd="/shop"),
        pi_row("a", message={"role": "system", "sections": sections}),
        pi_reply("b", reading),
        pi_row("c", message={"role": "system", "sections": {"project_context": None}}),
        pi_reply("d"),
    ]
    found = learnt(summary_of(write_log(tmp_path / "s.jsonl", *rows)))
    assert (found["/shop/AGENTS.md"].listing.tokens, found["lint"].opened) == (100, 1)


def hermes_database(folder, *beside):
    def reply(number, tool, **arguments):
        uses = [{"id": tool, "function": {"name": tool, "arguments": json.dumps(arguments)}}]
        row = {"id": number, "session_id": "s", "role": "assistant", "content": "", "timestamp": JULY}
        return row | {"tool_calls": json.dumps(uses)}

    sums = {"model": "plain", "input_tokens": 3001, "cache_read_tokens": 900, "api_call_count": 3}
    prompt = "<available_skills>\n  ops:\n    - seen: One.\n    - idle: Two.\n</available_skills>"
    remembers = {"action": "add", "target": "user", "content": "Likes tea."}
    return write_database(
        folder / "state.db",
        sessions=[sums | {"id": "s", "started_at": JULY, "system_prompt": prompt, "output_tokens": 300}],
        session_model_usage=[sums | {"session_id": "s", "task": "", "output_tokens": 300}, *beside],
        messages=[
            reply(1, "skill_view", name="seen"),
            reply(2, "memory", **remembers),
            reply(3, "terminal", command="make"),
            reply(4, "memory", **remembers),
        ],
    )


def test_hermess_review_is_exact_and_its_writing_is_an_estimate(tmp_path):
    beside = [
        {"session_id": "s", "model": "wise", "task": task, "input_tokens": sent, "api_call_count": 2}
        for task, sent in (("background_review", 5000), ("title_generation", 70))
    ]
    found = summary_of(hermes_database(tmp_path, *beside))
    split = found.split
    assert (split.total.tokens, split.total.calls) == (4201 + 5070, 7)
    assert (split.explore.tokens, split.explore.estimated, split.explore.usd) == (5000, 0, pytest.approx(0.5))
    assert split.write.tokens == split.write.estimated == 1400
    assert {each.item.name: each.opened for each in found.skills} == {"idle": 0, "seen": 1}
    [diff] = diff_of(*found.writes)
    assert (diff.path, [line.text for line in diff.lines]) == ("USER.md", ["Likes tea."])
    assert [path.name for path in tmp_path.iterdir()] == ["state.db"]


def test_an_older_hermes_that_is_running_is_read_and_its_review_is_not_recorded(tmp_path):
    with closing(sqlite3.connect(hermes_database(tmp_path), isolation_level=None)) as running:
        running.execute("DROP TABLE session_model_usage")
        running.execute("UPDATE sessions SET output_tokens = 600")
        found = summary_of(tmp_path)
    assert (found.split.total.tokens, found.split.explore_recorded) == (4501, False)


def change(path, statement, *values):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(statement, values)


def test_hermess_list_of_operations_writes_each_of_its_skills(tmp_path):
    operations = [{"action": "create", "name": name, "content": f"Use {name}."} for name in ("one", "two")]
    use = {"function": {"name": "skill_manage", "arguments": {"operations": operations}}}
    change(hermes_database(tmp_path), "UPDATE messages SET tool_calls = ? WHERE id = 3", json.dumps([use]))
    found = summary_of(tmp_path)
    assert found.split.write.tokens == 1400 + 1401
    [diff] = diff_of(*learnt(found)["two"].writes)
    assert (diff.path, [line.text for line in diff.lines]) == ("two/SKILL.md", ["Use two."])


def test_a_snapshot_of_hermess_database_adds_nothing(tmp_path):
    (tmp_path / "a-snapshot").mkdir()
    hermes_database(tmp_path / "a-snapshot")
    review = {"session_id": "s", "model": "wise", "task": "background_review", "input_tokens": 5000}
    hermes_database(tmp_path, review)
    assert summary_of(tmp_path).split.total.tokens == 4201 + 5000


@pytest.mark.parametrize("beside", [["-wal"], ["-wal", "-shm"]])
@pytest.mark.parametrize("pending", [300, 0])
def test_the_files_beside_hermess_database_are_read_through_a_link_and_left_alone(tmp_path, beside, pending):
    copy = tmp_path / "copy"
    copy.mkdir()
    with closing(sqlite3.connect(hermes_database(tmp_path), isolation_level=None)) as running:
        running.execute("UPDATE sessions SET output_tokens = output_tokens + ?1 WHERE ?1", [pending])
        for ending in ("", *beside):
            shutil.copy(tmp_path / f"state.db{ending}", copy)
    (tmp_path / "link").symlink_to(copy / "state.db")
    before = {path: path.read_bytes() for path in copy.iterdir()}
    found = summary_of(tmp_path / "link")
    missed = 0 if "-shm" in beside else pending
    assert found.split.total.tokens == 4201 + pending - missed
    assert any("newest calls" in note for note in found.not_recorded) == bool(missed)
    assert {path: path.read_bytes() for path in copy.iterdir()} == before


@pytest.mark.parametrize("cell", [5e246, "noon", None])
def test_a_damaged_cell_of_hermess_costs_only_its_row(tmp_path, cell):
    change(hermes_database(tmp_path), "UPDATE messages SET timestamp = ? WHERE id = 3", cell)
    found = summary_of(tmp_path)
    assert (found.split.total.tokens, found.unreadable_lines) == (4201, 1)


def test_hermess_weeks_before_its_first_recorded_review_show_no_false_zero(tmp_path):
    review = {"session_id": "new", "model": "wise", "task": "background_review", "input_tokens": 5000}
    path = hermes_database(tmp_path, review)
    for name, weeks in (("new", 8), ("newer", 9)):
        insert = "INSERT INTO sessions (id, started_at, input_tokens) VALUES (?, ?, 10)"
        change(path, insert, name, JULY + weeks * 7 * 86400)
    found = summary_of(tmp_path)
    assert [week.explore_recorded for week in found.weeks.values()] == [False, True, True]
    assert any("review of Hermes's before 2026-08-2" in note for note in found.not_recorded)


def test_the_same_tool_call_in_unrelated_sessions_of_hermess_is_no_copy(tmp_path):
    path = hermes_database(tmp_path)
    change(path, "INSERT INTO sessions (id, started_at, input_tokens) VALUES ('other', ?, 10)", JULY)
    change(
        path, "INSERT INTO messages SELECT 9, 'other', role, '', timestamp, tool_calls FROM messages LIMIT 1"
    )
    assert learnt(summary_of(tmp_path))["seen"].opened == 2
