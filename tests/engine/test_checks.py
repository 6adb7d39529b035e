"""The user's checks of an agent's work, and the size of that work."""

import shutil
from pathlib import Path

import pytest

from rsitax_tui.cli import main
from rsitax_tui.core.errors import Outage
from rsitax_tui.engine.loop.work import mark_start, measure_changes, pack_work, unpack_work
from rsitax_tui.journal.events import Changes
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.sandboxes.protocol import SandboxSpec
from rsitax_tui.sandboxes.providers import open_provider
from rsitax_tui.ui.launcher.draft import Draft
from tests.engine.test_trust import edit, needs_trust
from tests.engine.test_upgrade import copy_of
from tests.support.model import VERIFIER, completing, served, stopped_midway, turn_of, typing, write_stream
from tests.support.runs import report, resume, simulate

pytestmark = pytest.mark.real_sandbox

SANDBOXES = [
    "host",
    *(
        pytest.param(name, marks=[getattr(pytest.mark, name), pytest.mark.slow])
        for name in ("bubblewrap", "docker")
    ),
]
HOOK = ".git/hooks/post-index-change"
REPOSITORY = """
mkdir src old && seq 10 >src/a && seq 100 200 >old/b && echo gone >old/c && echo cache/ >.gitignore
git init -q .
git add -A && git commit -qm Start && echo installed >lock && mkdir cache && echo built >cache/x
"""


def does(server, keystrokes):
    server.answer = lambda request: typing(f"{keystrokes}\n") if turn_of(request) == 1 else completing()


def listed(**checks):
    return [f"{name}={command}" for name, command in checks.items()]


def log_of(path, name):
    return Journal(path).text(open_run(path).tasks[0].outcome.checks[name].log)


@pytest.mark.parametrize("sandbox", SANDBOXES)
async def test_a_check_sees_the_work_and_neither_the_tests_nor_our_files(tmp_path, server, sandbox):
    (tmp_path / "own/lib").mkdir(parents=True)
    (tmp_path / "own/AGENTS.md").write_text("Be tidy.\n")
    (tmp_path / "own/lib/AGENTS.md").write_text("Be very tidy.\n")
    stream = write_stream(tmp_path, 1, verifier=VERIFIER.replace("echo VERIFIER", "touch hidden; echo "))
    Path(stream, "job-01/environment/files/lib").mkdir()
    Path(stream, "job-01/environment/files/lib/a").touch()
    does(server, "cat lib/AGENTS.md && rm README && touch done.txt")
    checks = listed(
        sees="find . ../tests ../skills -type f 2>/dev/null | sort",
        readme="test -e README",
        broken="test -e done.txt",
        typo="rufff check .",
    )
    spec = served(server, stream, sandbox=sandbox, method="fixed", state=str(tmp_path / "own"))
    path = await simulate(tmp_path, **spec, check=checks)

    (task,) = report(path)["tasks"]
    assert task["solved"]
    assert task["checks"] == {"sees": True, "readme": False, "broken": None, "typo": None}
    assert log_of(path, "sees").split() == ["./done.txt", "./lib/a"]
    assert "fails on the untouched task" in log_of(path, "typo")
    assert "command not found" in log_of(path, "typo")


@pytest.mark.parametrize(("work", "solved"), [("touch done.txt", True), ("true", False)])
async def test_a_check_reaches_neither_the_agent_nor_the_grade_nor_another_check(
    tmp_path, server, work, solved
):
    look = "find . ../logs ../tmp ../home -type f | sort"
    stream = write_stream(tmp_path, 1, verifier=VERIFIER.replace("echo VERIFIER", f"{look}; echo "))
    does(server, f"{look}; {work}")
    meddle = "mkdir ../tmp/once && touch ../tmp/once/x litter && { rm done.txt || touch done.txt; }"
    seen = []
    for checks in ((), listed(first=meddle, second=meddle, clean="test ! -e litter")):
        path = await simulate(tmp_path, **served(server, stream), check=checks)
        outcome = open_run(path).tasks[0].outcome
        seen.append((outcome.solved, Journal(path).text(outcome.verifier_log), server.requests[-1].text))
    assert seen[0] == seen[1]
    assert outcome.solved is solved
    assert report(path)["tasks"][0]["checks"] == {"first": True, "second": True, "clean": True}


async def test_in_a_git_checkout_our_files_are_no_part_of_the_change(tmp_path, server):
    (tmp_path / "own/lib").mkdir(parents=True)
    (tmp_path / "own/AGENTS.md").write_text("Be tidy.\n")
    (tmp_path / "own/lib/AGENTS.md").write_text("Be very tidy.\n")
    stream = write_stream(tmp_path, 1)
    first = "mkdir lib && touch lib/a && git init -q . && git add -A && git commit -qm Start"
    with Path(stream, "job-01/task.toml").open("a") as config:
        config.write(f'[environment.healthcheck]\ncommand = "{first}"\n')
    does(server, "cat lib/AGENTS.md >done.txt && git add -A && git commit -qm Work")
    spec = served(server, stream, method="fixed", state=str(tmp_path / "own"))
    path = await simulate(tmp_path, **spec, check=["history=git log --format=%s; git ls-files -co"])

    (task,) = report(path)["tasks"]
    assert (task["files_changed"], task["lines_added"], task["lines_removed"]) == (1, 1, 0)
    assert log_of(path, "history").split() == ["Work", "Start", "README", "done.txt", "lib/a"]


async def test_work_that_makes_a_check_hang_fails_it(tmp_path, server, monkeypatch):
    monkeypatch.setattr("rsitax_tui.engine.loop.checks.CHECK_TIMEOUT_S", 3)
    checks = listed(quick="test ! -e done.txt || sleep 600")
    path = await simulate(tmp_path, **served(server, write_stream(tmp_path, 1)), check=checks)
    assert report(path)["tasks"][0]["checks"] == {"quick": False}
    assert "time limit" in log_of(path, "quick")


async def lose_the_sandbox(sandbox, packed):
    raise Outage("The sandbox has stopped.")


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [("checks.unpack_work", lose_the_sandbox, "has stopped"), ("work.MAX_WORK_BYTES", 10, "larger than")],
)
async def test_a_check_that_cannot_run_costs_no_rollout(tmp_path, server, monkeypatch, name, value, cause):
    monkeypatch.setattr(f"rsitax_tui.engine.loop.{name}", value)
    path = await simulate(tmp_path, **served(server, write_stream(tmp_path, 1)), check=["ok=true"])
    (task,) = report(path)["tasks"]
    assert (task["solved"], task["checks"], task["turns"]) == (True, {"ok": None}, len(server.requests))
    assert cause in log_of(path, "ok")


async def test_a_resumed_run_goes_on_checking_and_a_changed_command_needs_trust(tmp_path, server):
    path = await stopped_midway(tmp_path, server, check=["ok=true"])
    copy = Path(shutil.copy(path, tmp_path / "copy.rsitax"))
    await resume(path, max_tokens="1M")
    assert [task["checks"] for task in report(path)["tasks"]] == [{"ok": True}] * 2
    assert not needs_trust(copy)
    set_checks(copy, '["ok=touch ran"]')
    assert needs_trust(copy)


def test_a_simulated_run_from_elsewhere_needs_trust_for_its_checks(tmp_path, capsys):
    path = copy_of("stopped-srn", tmp_path)
    set_checks(path, '["lint=touch ran"]')
    assert main(["resume", str(path)]) == 2
    assert "Check: lint=touch ran" in capsys.readouterr().err


def set_checks(path, checks):
    edit(path, "UPDATE events SET body = json_set(body, '$.spec.check', json(?)) WHERE seq = 1", checks)


@pytest.mark.parametrize("checks", [["ruff check ."], ["lint= "], ["a b=true"], ["=true"], ["a=x", "a=y"]])
def test_a_check_needs_a_name_of_its_own_and_a_command(checks, capsys):
    assert main(["run", *(f"--check={check}" for check in checks)]) == 2
    assert "--check" in capsys.readouterr().err


def test_the_launcher_keeps_a_command_whole():
    draft = Draft("terminal-mini", "simulated", ["static"], {"check": "lint='ruff --select E,F .' ok=true"})
    assert draft.job().runs[0].spec.checks == {"lint": "ruff --select E,F .", "ok": "true"}
    assert draft.command().endswith("--check 'lint=ruff --select E,F .' --check ok=true")


@pytest.fixture
async def checkout():
    """Starts sandboxes that hold one repository, with a stray file and an ignored folder."""
    provider = await open_provider("host", simulated=True, portable=True)

    async def start():
        sandbox = await provider.start(SandboxSpec(), lambda line: None)
        await output(sandbox, REPOSITORY)
        return sandbox

    yield start
    await provider.close()


async def output(sandbox, command):
    done = await sandbox.run(command, timeout_s=60)
    assert done.exit_code == 0, done.output
    return done.output


@pytest.mark.parametrize(
    ("work", "changes"),
    [
        ("touch src/a cache/y", (0, 0, 0)),
        ("echo 11 >>src/a; git add -A; git commit -qm Work; seq 3 >new; rm old/c", (3, 4, 1)),
        ("mv old/b src/b; echo more >>lock", (2, 1, 0)),
        ("git init -q nested; echo 11 >>src/a", (1, 1, 0)),
        ("rm -rf .git", None),
        (f"printf '#!/bin/sh\\necho >>lock' >{HOOK}; chmod +x {HOOK}", (0, 0, 0)),
    ],
)
async def test_the_size_is_of_all_that_the_agent_changed_and_nothing_else(checkout, work, changes):
    sandbox, state = await checkout(), "git status --short; git count-objects"
    before = await output(sandbox, state)
    assert await mark_start(sandbox)
    assert await output(sandbox, state) == before
    await output(sandbox, work)
    expected = changes and Changes(files=changes[0], added=changes[1], removed=changes[2])
    before = await output(sandbox, "cat lock")
    assert await measure_changes(sandbox) == expected
    assert await output(sandbox, "cat lock") == before


async def test_the_copy_has_commits_deletions_links_and_modes_and_its_own_ignored_folders(checkout):
    worked, fresh = await checkout(), await checkout()
    work = (
        "rm -r old; ln -s src old; chmod +x src/a; git commit -qam Work; echo mine >cache/x; "
        "mkdir -p 'new [1]/cache' empty; touch 'new [1]/cache/y' 'new [1]/a\nb'"
    )
    await output(worked, work)
    await unpack_work(fresh, await pack_work(worked))
    state = "git log --oneline; git status --short; find . -name cache -prune -o -print | sort; readlink old"
    assert await output(fresh, state) == await output(worked, state)
    assert await output(fresh, "test -x src/a && cat cache/x") == "built\n"
