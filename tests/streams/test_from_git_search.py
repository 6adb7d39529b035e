"""Which commits `from-git` tries, and how its stream grows."""

import asyncio
import shutil

import pytest

from rsitax_tui.core.errors import InputError
from rsitax_tui.streams.from_git.building import build_stream
from rsitax_tui.streams.from_git.options import FromGitOptions
from rsitax_tui.streams.from_git.saved import newest_stream
from tests.simulation.bundled import TASKS
from tests.streams.support import commit, git, load, names, needs_git, quiet, streams
from tests.support.runs import report, resume, start

pytestmark = needs_git

OPTIONS = {"portable": True, "sandbox": "host", "test": "sh checks/a.sh", "test_files": ("checks/",)}


@pytest.fixture
def repo(tmp_path):
    commit(tmp_path / "calc", "Begin", {"value": "1"})
    return tmp_path / "calc"


def change_to(repo, value, files=None):
    change = {"value": str(value), "checks/a.sh": f"[ $(cat value) = {value} ]"}
    return commit(repo, f"To {value}", change | (files or {}))


async def search(repo, **options):
    """The reason for each commit that was tried, by its subject."""
    reasons = {}

    def decided(verdict, tally):
        reasons[verdict.commit.subject] = verdict.reason

    await build_stream(FromGitOptions(repo=str(repo), **OPTIONS | options), decided, quiet, quiet)
    return reasons


def values(stream):
    return [int(name.rpartition("-")[2]) for name in names(stream)]


async def test_it_stops_at_the_number_of_tasks_and_later_tries_only_other_commits(repo):
    for value in (2, 3, 4):
        change_to(repo, value)
        commit(repo, f"Docs {value}", {"README": str(value)})
    assert {*await search(repo, tasks=2)} == {"Docs 4", "To 4", "Docs 3", "To 3"}
    stream = newest_stream(repo)
    edited = next(stream.glob("tasks/*-4/instruction.md"))
    edited.write_text("My own words")
    assert await search(repo, tasks=2) == {}
    change_to(repo, 5)
    assert {*await search(repo, tasks=2)} == {"To 5"}
    assert {*await search(repo)} == {"Docs 2", "To 2", "Begin"}
    assert (newest_stream(repo), values(stream), edited.read_text()) == (stream, [2, 3, 4, 5], "My own words")
    assert await search(repo, commits=["HEAD~1"]) == {"Docs 4": "it adds or changes no tests"}


async def test_other_options_make_another_stream_and_no_stream_mixes_them(repo, tmp_path):
    change_to(repo, 2)
    await search(repo)
    first = newest_stream(repo)
    assert "To 2" in await search(repo, history=True)
    assert (newest_stream(repo).name, load(first).chain_history) == ("2", False)
    with pytest.raises(InputError, match="were made with another --history"):
        await search(repo, history=True, out=str(first))
    change_to(tmp_path / "other", 3)
    with pytest.raises(InputError, match="are of another history"):
        await search(tmp_path / "other", out=str(first))


async def test_stopping_loses_no_checked_task(repo, tmp_path):
    change_to(repo, 2)
    change_to(repo, 3)
    out = tmp_path / "out"
    options = FromGitOptions(repo=str(repo), out=str(out), parallel=1, **OPTIONS)
    building = asyncio.create_task(build_stream(options, lambda *_: building.cancel(), quiet, quiet))
    with pytest.raises(asyncio.CancelledError):
        await building
    assert (values(out), (out / ".trials").exists()) == ([3], False)
    assert {*await search(repo, out=str(out))} == {"To 2", "Begin"}


async def test_a_run_resumes_with_its_own_tasks_after_the_stream_has_grown(repo, tmp_path):
    change_to(repo, 2)
    change_to(repo, 3)
    await search(repo, tasks=1)
    stream = newest_stream(repo)
    script = TASKS["sum-invoices"].simulation_script
    shutil.copy(script, next(stream.glob("tasks/*")))
    path, halt = await start(tmp_path, stream=str(stream), method="static", sandbox="host", max_tokens=1)
    assert halt.status != "finished"
    await search(repo)
    assert (await resume(path, max_tokens=10**7)).status == "finished"
    assert [task["name"] for task in report(path)["tasks"]] == names(stream)[1:]


async def test_a_rebased_commit_makes_no_second_task(repo):
    first = change_to(repo, 2)
    await search(repo)
    git(repo, "commit", "-q", "--amend", "-m", "Reworded")
    assert await search(repo) == {
        "Reworded": f"it makes the same change as {first[:8]}, which is a task already"
    }


async def test_the_search_ends_where_the_tests_no_longer_work(repo, monkeypatch):
    monkeypatch.setattr("rsitax_tui.streams.from_git.building.MAX_FAILURES_IN_A_ROW", 2)
    for value in (2, 3, 4):
        change_to(repo, value, {"checks/a.sh": f"exit {value}"})
    assert [*await search(repo, parallel=1)] == ["To 4", "To 3"]


async def test_a_shallow_clone_is_named_and_its_commit_is_tried_once_the_history_is_there(repo, tmp_path):
    change_to(repo, 2)
    change_to(repo, 3)
    git(tmp_path, "clone", "-q", "--depth", "2", repo.as_uri(), "clone")
    assert "shallow clone" in (await search(tmp_path / "clone"))["To 2"]
    git(tmp_path / "clone", "fetch", "-q", "--unshallow")
    await search(tmp_path / "clone")
    assert values(newest_stream(tmp_path / "clone")) == [2, 3]


async def test_a_submodule_and_git_lfs_are_named_where_tests_fail(repo):
    commit(repo / "lib", "Library", {"answer": ""})
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"
    change_to(repo, 2, {"checks/a.sh": "cat lib/answer", "model.bin": pointer})
    reason = (await search(repo))["To 2"]
    assert reason.endswith("the submodule lib is empty and model.bin is only a pointer to Git LFS")


async def test_no_task_holds_agents_settings_or_the_notes_that_their_files_link_to(repo):
    notes = [".mcp.json", "opencode.json", ".ai/rules.md", "skills/deploy/SKILL.md", "skills/deploy/run.sh"]
    links = {"AGENTS.md": "shared/rules.md", "shared": ".ai", ".claude/skills": "../skills"}
    links |= {"GEMINI.md": "README.md", ".claude/code": "../src"}
    (repo / ".claude").mkdir()
    for name, target in links.items():
        (repo / name).symlink_to(target)
    commit(repo, "Notes", dict.fromkeys([*notes, "README.md", "src/a.py"], "old"))
    change_to(repo, 2, {".ai/rules.md": "new"})
    await search(repo, last=1)
    held = {path.name for path in newest_stream(repo).glob("tasks/*/*/files/**/*") if path.is_file()}
    assert held == {"value", "README.md", "a.py", "a.sh"}


def test_the_command_counts_its_tasks_and_states_what_their_tests_need(repo, capsys):
    files = {"calc.py": "def two():\n    return 2\n", "test_calc.py": "import calc\nassert calc.two() == 2\n"}
    commit(repo, "Count further", files)
    command = ("from-git", repo, "--portable", "--sandbox", "host", "--test", "python3 -B test_calc.py")
    assert "Count further (task 1 of 20)" in streams(capsys, *command)[1]
    assert load(newest_stream(repo)).tasks[0].instruction.strip().endswith("In `calc.py`:\n\n- `def two()`")
    status, output = streams(capsys, *command)
    assert (status, "No commit is new, so the stream has 1." in output) == (0, True)
