"""The race that would tell whether something in the logs helps."""

import shlex

import pytest

from rsitax_tui.cli import main
from rsitax_tui.core.errors import InputError
from rsitax_tui.streams.from_git.saved import next_stream
from rsitax_tui.streams.manifest import MANIFEST
from rsitax_tui.usage.items import Item
from rsitax_tui.usage.race import race_for
from tests.support.logs import claude_reply, codex_count, codex_start, summary_of, write_log


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    folder = tmp_path / "the shop; ls"
    for path in (folder / ".claude/skills/deploy", tmp_path / ".claude/skills/tidy", folder / ".git"):
        path.mkdir(parents=True)
        (path / "SKILL.md").write_text(f"---\nname: {path.name}\ndescription: Does it.\n---\nGo.\n")
    (folder / "CLAUDE.md").write_text("Be brief.\n")
    return folder


def commands(shop, item=None):
    log = write_log(
        shop.parent / "s.jsonl",
        claude_reply("a", model="claude-haiku-4-5", sent=10, cwd=str(shop)),
        claude_reply("b", model="claude-sonnet-4-6"),
    )
    return [shlex.split(line) for line in race_for(summary_of(log), [str(shop)], item).commands]


def test_a_repository_is_raced_with_its_usual_agent_and_model_once_it_has_tasks(shop):
    run = "rsitax-tui run --agent claude-code --method static,fixed --state ."
    run = [*run.split(), "--backbone", "anthropic/claude-sonnet-4-6"]
    assert commands(shop) == [["cd", str(shop)], ["rsitax-tui", "streams", "from-git", "."], run]
    stream = next_stream(shop)
    stream.mkdir(parents=True)
    (stream / MANIFEST).touch()
    assert commands(shop) == [["cd", str(shop)], run]


def test_a_skill_is_left_out_of_its_repository_or_raced_alone(shop, monkeypatch, capsys):
    assert commands(shop, Item("skill", "tidy"))[-1][-3] == str(shop.parent / ".claude/skills/tidy")
    assert commands(shop, Item("skill", "*"))[-1][-3] == "FOLDER"
    _, *words = commands(shop, Item("skill", "deploy"))[-1]
    assert words[1:3] == ["--agent", "claude-code"]
    monkeypatch.chdir(shop)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "unused")
    assert main(["run", *words[3:], "--stream", "terminal-mini", "--dry-run"]) == 0
    assert "Expected cost of 3 runs" in capsys.readouterr().out


def test_only_the_memory_of_claude_code_can_be_raced(shop):
    memory = Item("memory", "MEMORY.md")
    assert "static,agent-memory" in commands(shop, memory)[-1]
    codex = summary_of(write_log(shop.parent / "c.jsonl", *codex_start("t"), codex_count(500)))
    with pytest.raises(InputError, match="Only Claude Code's memory"):
        race_for(codex, ["/shop"], memory)
