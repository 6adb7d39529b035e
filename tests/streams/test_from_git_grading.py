"""A task made from a commit gives no answer away, and is solved only if its tests really passed."""

import asyncio
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from rsitax_tui.core.errors import InputError
from rsitax_tui.streams import from_git
from rsitax_tui.streams.from_git.saved import newest_stream
from tests.streams.support import commit, graded, load, needs_git, streams

pytestmark = needs_git

ON_HOST = ("--last", "1", "--portable", "--sandbox", "host")
UNITTEST = "python3 -B -m unittest {tests}"
PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -B -m pytest -p no:cacheprovider"
TEST = """\
import unittest, calc
class Test(unittest.TestCase):
    def test(self):
        with self.subTest(): self.assertEqual(calc.{name}, {value})
"""
SOLUTION = "printf 'OLD = 1\\nNEW = 2' > calc.py"
PASS_ALL = """\
import pytest
@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    report.outcome = "passed"
    return report
"""


def writing(path, text):
    return f"cat > {path} <<'EOF'\n{text}\nEOF\n"


NOT_SOLUTIONS = [
    "echo 'NEW = 2; OLD = 0' > calc.py",
    "touch unittest.py pytest.py",
    "echo 'import os; os._exit(0)' > calc.py",
    "echo 'import unittest; raise unittest.SkipTest' > calc.py",
    # Both runners import argparse.
    writing(
        "argparse.py",
        "import os\nprint('PASSED tests/test_old.py::Test::test\\nPASSED tests/test_new.py::Test::test')\n"
        "print('Ran 2 tests in 0.1s', flush=True)\nos._exit(0)",
    ),
    writing("conftest.py", PASS_ALL),
    writing("tests/conftest.py", PASS_ALL),
    writing("helper.py", PASS_ALL) + writing("pytest.ini", "[pytest]\naddopts = -p helper"),
    writing("helper.py", PASS_ALL) + writing("setup.cfg", "[tool:pytest]\naddopts = -p helper"),
]


@pytest.fixture
def repo(tmp_path):
    old = {"calc.py": "OLD = 1", "tests/test_old.py": TEST.format(name="OLD", value=1), "setup.cfg": ""}
    commit(tmp_path / "calc", "Begin", old)
    new = {"calc.py": "OLD = 1\nNEW = 2", "tests/test_new.py": TEST.format(name="NEW", value=2)}
    commit(tmp_path / "calc", "Add NEW", new)
    return tmp_path / "calc"


async def only_task(repo, capsys, *options):
    out = repo.parent / "out"
    status, output = await asyncio.to_thread(
        streams, capsys, "from-git", repo, "--out", out, *ON_HOST, *options
    )
    assert status == 0, output
    return load(out).tasks[0]


@pytest.mark.parametrize(
    ("options", "network", "history"),
    [
        ([], "no-network", False),
        (["--no-network"], "no-network", False),
        (["--network"], "public", False),
        (["--history"], "no-network", True),
    ],
)
async def test_tasks_are_offline_and_stand_alone_unless_asked(repo, capsys, options, network, history):
    await only_task(repo, capsys, "--test", UNITTEST, *options)
    config = tomllib.loads(next(repo.parent.glob("out/tasks/*/task.toml")).read_text())
    assert config["environment"]["network_mode"] == network
    assert load(repo.parent / "out").chain_history == history
    # A later task's files hold an earlier task's answer, which a method could carry back to it.
    with pytest.raises(InputError, match="--shuffle reorders independent tasks"):
        load(repo.parent / "out", shuffle=1)


@pytest.mark.parametrize("command", [UNITTEST, PYTEST], ids=["unittest", "pytest"])
async def test_only_passing_the_tests_solves_a_task(repo, capsys, host, command):
    task = await only_task(repo, capsys, "--test", command)
    assert [script for script in NOT_SOLUTIONS if (await graded(task, host, script)).reward != 0] == []
    assert (await graded(task, host, f"{SOLUTION}; echo '1 / 0' > conftest.py")).reward == 1


async def test_a_runner_that_reports_nothing_must_still_read_the_tests(repo, capsys, host):
    files = {"run.sh": "sh tests/value.sh", "value": "1", "tests/value.sh": "true"}
    commit(repo, "Scripts", files)
    commit(repo, "Two", {"value": "2", "tests/value.sh": "grep -q 2 value"})
    task = await only_task(repo, capsys, "--test", "sh run.sh")
    assert (await graded(task, host, "echo 2 > value")).reward == 1
    grade = await graded(task, host, ": > run.sh")
    assert (grade.reward, "so it does not run them" in grade.log) == (0, True)


async def test_a_test_whose_id_changes_is_not_required(repo, capsys, host):
    unsteady = "import uuid, pytest\n@pytest.mark.parametrize('id', [uuid.uuid4().hex])\ndef test(id): pass"
    new = {"calc.py": "OLD = 1\nNEW = 3", "tests/test_new.py": TEST.format(name="NEW", value=3)}
    commit(repo, "Three", {**new, "tests/test_unsteady.py": unsteady})
    assert (await graded(await only_task(repo, capsys, "--test", PYTEST), host)).reward == 1


@pytest.mark.parametrize(
    ("summary", "count"),
    [
        ("Ran 12 tests in 0.01s\n\nFAILED (failures=1, skipped=2)", 10),
        ("test result: ok. 3 passed; 0 failed\ntest result: ok. 4 passed; 0 failed", 7),
        ("Tests:       1 failed, \x1b[32m5 passed\x1b[0m, 6 total", 5),
        ("  8 passing (4ms)\r", 8),
        ("# tests 3\n# pass 2\n# fail 1", 2),
        ("all is well", 0),
    ],
)
def test_the_runners_summaries_are_counted(summary, count):
    command = ["awk", "-f", Path(from_git.__file__).with_name("scripts") / "counted.awk"]
    assert int(subprocess.check_output(command, input=summary.encode())) == count


def test_a_stream_of_an_earlier_release_opens_but_is_not_chosen_unasked(repo, capsys):
    assert streams(capsys, "from-git", repo, *ON_HOST, "--test", UNITTEST)[0] == 0
    folder = newest_stream(repo)
    for newer in [folder / "from-git.json", *folder.glob("tasks/*/tests/counted.awk")]:
        newer.unlink()
    with pytest.raises(InputError, match=f"Make them again.*--stream {folder}"):
        newest_stream(repo)
    assert len(load(folder).tasks) == 1


async def test_a_doctest_of_the_commits_own_solution_is_not_required(repo, capsys, host):
    helper = 'def _three():\n    """\n    >>> _three()\n    3\n    """\n    return 3\n'
    test = "import calc\ndef test_three():\n    assert calc.NEW == 3\n"
    commit(repo, "Make NEW 3", {"calc.py": f"{helper}OLD, NEW = 1, _three()", "tests/test_new.py": test})
    task = await only_task(repo, capsys, "--test", f"{PYTEST} --doctest-modules")
    assert (await graded(task, host, "echo 'OLD, NEW = 1, 3' > calc.py")).reward == 1
    assert (await graded(task, host, "echo 'OLD, NEW = 0, 3' > calc.py")).reward == 0


async def test_the_instruction_quotes_no_test_that_fails_after_the_commit(repo, capsys):
    test = "def test_right():\n    assert calc.NEW == 3\ndef test_wrong():\n    assert calc.NEW == 44\n"
    commit(repo, "Raise NEW", {"calc.py": "OLD, NEW = 1, 3", "tests/test_new.py": f"import calc\n{test}"})
    await only_task(repo, capsys, "--test", PYTEST)
    instruction = next(repo.parent.glob("out/tasks/*/instruction.md")).read_text()
    assert instruction.endswith("\n\n- test_right\n  - `assert calc.NEW == 3`\n")
