"""The race that would tell whether something in the logs helps."""

import pytest

from rsitax_tui.cli import main
from rsitax_tui.core.errors import InputError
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


def race_in(shop, item=None):
    log = write_log(
        shop.parent / "s.jsonl",
        claude_reply("a", model="claude-haiku-4-5", sent=10, cwd=str(shop)),
        claude_reply("b", model="claude-sonnet-4-6"),
    )
    return race_for(summary_of(log), [str(shop)], item)


def test_a_repository_is_raced_with_its_usual_agent_and_model(shop):
    race = race_in(shop)
    assert (race.repository, race.agent, race.backbone) == (
        shop,
        "claude-code",
        "anthropic/claude-sonnet-4-6",
    )
    assert (race.methods, race.options_in(shop)) == (["static", "fixed"], {"state": str(shop)})


def test_a_skill_is_left_out_of_its_repository_or_raced_alone(shop, capsys):
    def options(name):
        return race_in(shop, Item("skill", name)).options_in(shop)

    assert options("tidy") == {"state": str(shop.parent / ".claude/skills/tidy")}
    assert options("*") == {}
    flags = [f"--{name}={value}" for name, value in options("deploy").items()]
    assert main(["run", "--method", "static,fixed", *flags, "--stream", "terminal-mini", "--dry-run"]) == 0
    assert "Expected cost of 3 runs" in capsys.readouterr().out


def test_only_the_memory_of_claude_code_can_be_raced(shop):
    memory = Item("memory", "MEMORY.md")
    race = race_in(shop, memory)
    assert (race.methods, race.options_in(shop)) == (["static", "agent-memory"], {})
    codex = summary_of(write_log(shop.parent / "c.jsonl", *codex_start("t"), codex_count(500)))
    with pytest.raises(InputError, match="Only Claude Code's memory"):
        race_for(codex, ["/shop"], memory)
