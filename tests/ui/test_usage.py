"""The usage screen: when it reads, what it shows, and the race that it prepares."""

import threading
from functools import partial

import pytest

from rsitax_tui.streams.from_git.growing import RECORD
from rsitax_tui.streams.from_git.saved import next_stream
from rsitax_tui.streams.manifest import MANIFEST
from rsitax_tui.ui.usage import screen
from rsitax_tui.usage.splitting import read_usage
from tests.streams.support import commit, needs_git, write_task
from tests.support.logs import LATER, MEMORY, PRICES, claude_reply, claude_skills, claude_use, write_log
from tests.support.screens import SIZES, SMALL, using
from tests.ui.scenes import catch_jobs

MOVING_VARIABLES = (
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "HERMES_HOME",
    "PI_CODING_AGENT_DIR",
    "PI_CODING_AGENT_SESSION_DIR",
)
PRIVATE = "[bold]Ship on Fridays."


@pytest.fixture
def log(tmp_path, monkeypatch):
    """It is in Claude Code's usual place, and no other agent has logs."""
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in MOVING_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    note = claude_use("Edit", file_path=f"{MEMORY}/tips.md", old_string="Old.", new_string=PRIVATE)
    skill = claude_use("Write", file_path="/shop/.claude/skills/[red]lint/SKILL.md", content="Run ruff.")
    return write_log(
        tmp_path / ".claude/projects/-shop/s1.jsonl",
        claude_skills("deploy", "[red]lint"),
        claude_reply("a", claude_use("Skill", skill="deploy"), sent=9000),
        claude_reply("b", skill, sent=2000),
        claude_reply("c", note, timestamp=LATER),
        claude_reply("d", timestamp=LATER),
    )


def opened_on(log, size=SMALL):
    return using(size, logs=partial(read_usage, [log], PRICES))


@pytest.mark.parametrize("size", SIZES)
async def test_the_screen(log, size):
    async with opened_on(log, size) as user:
        await user.sees("Tax 31% of the work", "never whether it helps")
        await user.matches("usage/screen")


async def test_logs_are_read_only_when_asked_and_off_the_screens_thread(log, monkeypatch):
    threads = []

    def read(*arguments, **more):
        threads.append(threading.current_thread())
        return read_usage(*arguments, **more)

    monkeypatch.setattr(screen, "read_usage", read)
    async with using(SMALL) as user:
        await user.sees("4 Your agents' tax")
        assert not threads
        await user.press("4")
        await user.sees("Tax 31% of the work")
        await user.press("escape")
        await user.sees("[n New run]")
        log.unlink()
        await user.press("4")
        await user.sees("Tax 31% of the work")
        await user.press("r")
        await user.sees("No calls of Claude Code")
        await user.press("R", "enter", "tab", "enter")
        assert user.app.crash is None
    assert len(threads) == 2
    assert threading.main_thread() not in threads


async def test_enter_narrows_the_writes_and_then_reads_the_diff_from_the_log(log):
    async with opened_on(log) as user:
        await user.sees("tips.md")
        await user.press("j", "enter")
        await user.sees("2026-07-09 -shop/tips.md", "esc shows all writes")
        assert "lint" not in user.text
        await user.press("enter")
        await user.sees(PRIVATE, "Old.")
        log.write_text("")
        await user.press("escape", "enter")
        await user.sees("Claude Code wrote this", "holds")
        assert PRIVATE not in user.text
        await user.press("escape", "escape", "tab")
        await user.sees("2026-07-01 [red]lint")


async def test_one_key_fills_the_launcher_in_and_starts_nothing(log, tmp_path, monkeypatch):
    jobs, shop = catch_jobs(monkeypatch), tmp_path / "shop"
    (shop / ".git").mkdir(parents=True)
    write_task((stream := next_stream(shop)) / "a")
    (stream / MANIFEST).write_text('name = "shop"\n[[chain]]\ntasks = ["a"]')
    (stream / RECORD).write_text('{"settings": {}}')
    write_log(log, claude_reply("a", model="claude-sonnet-4-6", cwd=str(shop)))
    async with opened_on(log) as user:
        await user.sees("of the work")
        await user.press("R")
        await user.sees("Race 2 methods", "● shop")
        await user.press("y")
        assert user.app.clipboard == (
            f"rsitax-tui run --stream {stream} --backbone anthropic/claude-sonnet-4-6 --agent claude-code "
            f"--method static,fixed --state {shop}"
        )
    assert not jobs


@needs_git
@pytest.mark.bubblewrap
async def test_a_repository_that_is_not_here_is_asked_for_and_made_into_tasks(log, tmp_path):
    skill = "---\nname: lint\ndescription: Lints.\n---\nRun ruff.\n"
    commit(clone := tmp_path / "clone", "Begin", {"value": "1", ".claude/skills/[red]lint/SKILL.md": skill})
    commit(clone, "To 2", {"value": "2", "tests/a.sh": "[ $(cat value) = 2 ]"})
    async with opened_on(log) as user:
        await user.sees("tips.md")
        await user.press("R")
        await user.sees("Does the skill [red]lint help?", "name a clone")
        await user.type(str(clone))
        await user.press("down", "down")
        await user.type("sh tests/a.sh")
        await user.press(*["down"] * 4, "space", "enter")
        await user.sees("● clone", "Fixed clone", "without skill [red]lint")


async def test_a_path_that_does_not_exist_ends_the_app_with_the_reason(tmp_path):
    async with opened_on(tmp_path / "gone") as user:
        await user.until(lambda: user.app.failure)
        assert "gone does not exist" in str(user.app.failure)
