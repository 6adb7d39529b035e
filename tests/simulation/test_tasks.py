"""The bundled tasks are sound, and their scripts do what they claim."""

import ast
import re
import shutil
from collections import Counter

import pytest

from rsitax_tui.core.folders import bundled_folder
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.sandboxes.providers import open_provider
from tests.simulation.bundled import GIT_TASKS, SCRIPTS, STREAMS, TASKS
from tests.streams.support import graded
from tests.support.runs import simulate, slow_except


def ignore(line):
    pass


@pytest.fixture
async def host():
    provider = await open_provider("host", simulated=True, portable=True)
    yield provider
    await provider.close()


@pytest.mark.parametrize("name", slow_except(TASKS, "count-errors", "tally-split"))
async def test_nothing_scores_0_and_the_solution_1(name, host):
    if name in GIT_TASKS and not shutil.which("git"):
        pytest.skip("needs git")
    task, rewards = TASKS[name], []
    for solve in (False, True):
        sandbox = await task.start(host, ignore)
        assert not solve or await task.solve(sandbox)
        rewards.append((await task.grade(sandbox, host, ignore)).reward)
        await sandbox.close()
    assert rewards == [0, 1]


@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("tally-split", "touch unittest.py"),
        ("tally-split", "echo 'import os; os._exit(0)' | tee argparse.py tally/__init__.py"),
        ("tally-split", "echo 'import unittest; raise unittest.SkipTest' > tally/__init__.py"),
        ("add-error-code", "echo 'raise SystemExit' > client/errors.py"),
    ],
)
async def test_a_task_is_not_solved_by_keeping_its_tests_from_running(name, script, host):
    assert (await graded(TASKS[name], host, script)).reward == 0


def test_tasks_keep_the_digests_that_stored_runs_know_them_by():
    released = {"tally-split": "9136f02991f4e1c3", "add-error-code": "220599bdab1eb708"}
    assert {name: TASKS[name].digest for name in released} == released


@pytest.mark.parametrize("stream", slow_except(STREAMS, "terminal-mini"))
@pytest.mark.parametrize(
    ("careful", "protocol"), [pytest.param(0, "native", marks=pytest.mark.slow), (1, "text")]
)
@pytest.mark.real_sandbox
async def test_the_careless_path_scores_0_and_the_careful_1(stream, careful, protocol, fix_luck, tmp_path):
    # Taught is the opposite, so a lesson that leaked from an instruction or a prompt would show.
    fix_luck(untaught=careful, taught=1 - careful)
    path = await simulate(tmp_path, stream=stream, method="static", sandbox="host", tool_protocol=protocol)
    for task in open_run(path).tasks:
        script = SCRIPTS[task.name]
        turns = len(script.opening + (script.careful if careful else script.careless).turns) + 2
        if task.name not in GIT_TASKS or shutil.which("git"):
            outcome = task.outcome
            assert (outcome.reward, outcome.ending, outcome.turns) == (careful, "completed", turns), task.name


@pytest.mark.slow
@pytest.mark.docker
async def test_the_first_window_runs_in_its_own_images(fix_luck, tmp_path):
    fix_luck(untaught=1)
    run = open_run(await simulate(tmp_path, method="static", sandbox="docker", limit=4))
    assert (run.solved, run.scored) == (4, 4)


def test_the_streams_have_the_promised_shape():
    assert [len(chain.tasks) for chain in STREAMS["terminal-mini"].chains] == [16]
    assert [len(chain.tasks) for chain in STREAMS["repo-mini"].chains] == [6, 6]
    assert STREAMS["repo-mini"].chain_history
    assert all(task.portable for task in TASKS.values())


def test_each_lesson_recurs_after_the_first_window_and_is_worded_alike():
    for chain in (chain for stream in STREAMS.values() for chain in stream.chains):
        lessons = [SCRIPTS[task.name].lesson for task in chain.tasks]
        assert min(Counter(lessons).values()) >= 3
        assert set(lessons[4:]) == set(lessons)


def test_no_lesson_teaches_another():
    lessons = {script.lesson for script in SCRIPTS.values()}
    assert len({lesson.name for lesson in lessons}) == len(lessons)
    for script in SCRIPTS.values():
        told = f"{script.lesson.title} {script.lesson.advice} {script.careless.summary}"
        assert {lesson for lesson in lessons if lesson.taught_by(told)} == {script.lesson}


@pytest.mark.slow
@pytest.mark.parametrize("chain", STREAMS["repo-mini"].chains, ids=lambda chain: chain.name)
async def test_a_chain_is_one_history(chain, host):
    for task, following in zip(chain.tasks, chain.tasks[1:], strict=False):
        sandbox = await task.start(host, ignore)
        await task.solve(sandbox)
        files = following.simulation_script.parent / "environment/files"
        for file in [files / "README.md", *(files / chain.name).glob("*.py")]:
            assert await sandbox.download(str(file.relative_to(files)), 10_000) == file.read_bytes(), file
        await sandbox.close()


@pytest.mark.parametrize("stream", STREAMS)
def test_the_files_survive_a_wheel_and_run_on_a_mac(stream):
    not_on_a_mac = re.compile(
        r"sed -i|sha256sum|stat -c|grep -P|head -n -|zcat|mapfile|declare -A|\|&|\btac\b"
    )
    for path in (bundled_folder("streams") / stream).rglob("*"):
        assert not path.is_symlink() and path.name not in (".git", ".gitignore"), path
        assert path.is_file() or any(path.iterdir()), path
        if path.suffix == ".py":
            ast.parse(path.read_bytes(), feature_version=(3, 9))
        if path.suffix in (".sh", ".toml"):
            assert not not_on_a_mac.search(path.read_text(encoding="utf-8")), path
