"""What Claude Code 2.1.358, Codex 0.177 and Hermes 0.19 log for sub-agents, resumes and forks."""

import json

from rsitax_tui.usage.changes import diff_of
from tests.support.logs import (
    MEMORY,
    claude_reply,
    claude_row,
    codex_count,
    codex_row,
    codex_start,
    codex_told,
    codex_usage,
    learnt,
    summary_of,
    write_database,
    write_log,
)

PATCH = '*** Begin Patch\n*** Update File: AGENTS.md\n@@\n-Be brief.\n+Say "C:\\new".\n*** End Patch\n'
SCRIPT = f"text(await tools.apply_patch({json.dumps(PATCH)}))"


def codex_call(*sent):
    """The record and the event of the last of these calls."""
    usage = codex_usage(sent[-1])
    return codex_row("token_usage_record", response_id=f"r{sent[-1]}", usage=usage), codex_count(*sent)


def codex_script(script):
    return codex_row("response_item", type="custom_tool_call", call_id="c", name="exec", input=script)


def codex_parent(folder):
    rows = [*codex_start("parent"), codex_script(SCRIPT), *codex_call(1000)]
    return write_log(folder / "parent.jsonl", *rows)


def test_a_patch_in_a_script_of_codexs_is_a_write_and_its_diff_has_the_real_text(tmp_path):
    found = summary_of(codex_parent(tmp_path))
    [diff] = diff_of(*found.writes)
    assert (found.split.write.tokens, diff.lines[-1].text) == (1100, 'Say "C:\\new".')


def test_a_sub_agent_of_codexs_repeats_its_parents_tool_calls_without_their_usage(tmp_path):
    codex_parent(tmp_path)
    copied = [*codex_start("parent"), codex_script(SCRIPT), codex_told("You are a child.", "developer")]
    start, _ = codex_start("child", forked_from_id="parent")
    write_log(tmp_path / "child.jsonl", start, *copied, *codex_call(2000))
    found = summary_of(tmp_path)
    assert (found.split.task.tokens, found.split.write.tokens, len(found.writes)) == (2100, 1100, 1)


def test_a_fork_of_codexs_only_points_to_its_history_but_goes_on_with_its_total(tmp_path):
    codex_parent(tmp_path)
    assert summary_of(tmp_path).not_recorded[0] == "Codex's background memory"
    start = codex_start("fork", forked_from_id="parent", history_base={"thread_id": "parent"})
    write_log(tmp_path / "fork.jsonl", *start, *codex_call(1000, 3000))
    found = summary_of(tmp_path)
    assert (found.split.total.tokens, found.split.total.calls) == (4200, 2)
    assert "The carrying of what a fork of Codex's took over from its parent" in found.not_recorded


def test_claude_code_logs_the_instructions_and_the_memory_that_it_loaded(tmp_path):
    files = [
        {"path": "/shop/CLAUDE.md", "type": "Project", "content": "x" * 400},
        {"path": f"{MEMORY}/MEMORY.md", "type": "AutoMem", "content": "x" * 40},
    ]
    loaded = claude_row("attachment", attachment={"type": "instructions", "files": files})
    found = summary_of(write_log(tmp_path / "s.jsonl", loaded, claude_reply("a"), claude_reply("b")))
    carried = {name: each.listing.tokens for name, each in learnt(found).items()}
    assert carried == {"/shop/CLAUDE.md": 200, "-shop/MEMORY.md": 20}


def test_a_sub_agent_and_a_branch_of_hermess_name_no_folder_and_belong_to_their_parents(tmp_path):
    sums = {"model": "plain", "input_tokens": 1000, "api_call_count": 1}
    sessions = [
        sums | {"id": "first", "started_at": 1_782_907_200, "cwd": "/shop"},
        sums | {"id": "branch", "started_at": 1_782_907_201, "parent_session_id": "first"},
        sums | {"id": "child", "started_at": 1_782_907_202, "parent_session_id": "branch"},
    ]
    found = summary_of(write_database(tmp_path / "state.db", sessions=sessions))
    assert {folder: split.total.tokens for folder, split in found.projects.items()} == {"/shop": 3000}
