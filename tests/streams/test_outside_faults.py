"""Only the agent's own work can lower its score."""

import json
import shutil
import subprocess
import sys

import pytest

from rsitax_tui.core.errors import DiskFull, Outage
from rsitax_tui.sandboxes import sandbox as sandbox_module
from rsitax_tui.streams.checking import started
from tests.streams.support import PORTABLE, graded, load, quiet, rewarding, streams, write_task

SAYS_FULL = "echo 'OSError: [Errno 28] No space left on device'"
NO_CURL = "echo 'curl: (6) Could not resolve host: tools.test'; uvx-absent"

# Fills its temporary folder at each moment of a rollout in turn, and prints how each rollout ended.
ON_A_SMALL_DISK = """
import asyncio, contextlib, json, os, sys
from rsitax_tui.core.errors import DiskFull, Outage
from rsitax_tui.sandboxes.providers import open_provider
from rsitax_tui.streams.harbor.task import HarborTask
from pathlib import Path

filler = Path(os.environ["TMPDIR"], "filler")

async def rollout(provider, task, full_from, full_until):
    def reach(moment):
        if moment == full_from:
            with contextlib.suppress(OSError):
                filler.write_bytes(bytes(8 << 20))
        if moment == full_until:
            filler.unlink(missing_ok=True)

    try:
        reach("start")
        sandbox = await task.start(provider, print)
        terminal = await sandbox.open_terminal()
        reach("skills")
        await sandbox.upload({"SKILL.md": b"Be brief."}, sandbox.locate("/skills"))
        reach("work")
        await terminal.send("echo work > done\\n", 120)
        reach("grade")
        return (await task.grade(sandbox, provider, print)).reward
    except DiskFull as outage:
        return f"DiskFull: {outage}"
    finally:
        filler.unlink(missing_ok=True)

async def main():
    provider = await open_provider("host", simulated=True, portable=True)
    shared, separate = (HarborTask(Path(folder)) for folder in sys.argv[1:])
    cases = [(shared, moment, None) for moment in ("start", "skills", "work", "grade")]
    cases += [(shared, "work", "grade"), (separate, "grade", None), (shared, None, None)]
    print(json.dumps([await rollout(provider, *case) for case in cases]))
    await provider.close()

asyncio.run(main())
"""


@pytest.fixture
def task(tmp_path):
    return lambda *parts, **more: load(write_task(tmp_path, *parts, **more)).tasks[0]


@pytest.mark.bubblewrap
def test_a_disk_that_fills_at_any_moment_is_an_outage(tmp_path):
    test = rewarding("[ -s done ]")
    separate = f'artifacts = ["done"]\n{PORTABLE}[verifier]\nenvironment_mode = "separate"'
    tasks = [write_task(tmp_path / "shared", test=test), write_task(tmp_path / "apart", separate, test=test)]
    small_disk = ["bwrap", "--dev-bind", "/", "/", "--size", str(4 << 20), "--tmpfs", "/var/tmp"]
    command = [*small_disk, "--setenv", "TMPDIR", "/var/tmp", sys.executable, "-c", ON_A_SMALL_DISK, *tasks]
    done = subprocess.run(command, capture_output=True, text=True)
    if "Unknown option --size" in done.stderr:
        pytest.skip("needs bubblewrap 0.7")
    assert done.returncode == 0, done.stderr
    *when_full, with_room = json.loads(done.stdout)
    for ending in when_full:
        assert str(ending).startswith("DiskFull: "), when_full
        assert "No space left" in ending or "disk is full. Free some space in /var/tmp" in ending
    assert with_room == 1


async def test_a_failure_on_a_full_disk_is_no_score_but_a_success_stands(task, provider, monkeypatch):
    monkeypatch.setattr(sandbox_module, "_FULL_BELOW_KB", 2**60)
    with pytest.raises(DiskFull, match="disk is full"):
        await graded(task(), provider, "true")
    assert (await graded(task(), provider)).solved


async def test_words_about_a_full_disk_count_only_when_it_nearly_is(task, host, monkeypatch):
    one = task(test=f"{SAYS_FULL}; {rewarding('false')}")
    monkeypatch.setattr(sandbox_module, "_NEARLY_FULL_BELOW_KB", 1)
    assert (await graded(one, host, SAYS_FULL)).reward == 0
    monkeypatch.setattr(sandbox_module, "_NEARLY_FULL_BELOW_KB", 2**60)
    with pytest.raises(DiskFull, match="disk is full"):
        await graded(one, host, "true")


async def test_tests_that_cannot_be_read_on_this_machine_are_an_outage(task, host, tmp_path):
    for lost in ("tests/data", "tests"):
        one = task(files={"tests/data/expected": ""})
        async with started(one, host, quiet) as sandbox:
            shutil.rmtree(tmp_path / lost)
            with pytest.raises(Outage, match="Could not read the task's files"):
                await one.grade(sandbox, host, quiet)


@pytest.mark.parametrize(
    "script",
    [
        NO_CURL,
        "echo \"W: Temporary failure resolving 'packages.test'\"; curl-absent",
        "echo 'WARNING: Retrying (Retry(total=0, connect=None))'; echo 'python3: No module named pytest'",
        "echo 'curl: (56) CONNECT tunnel failed, response 407'; uv-absent",
        "echo 'error: Failed to fetch: `https://packages.test/simple/pytest/`'",
    ],
)
async def test_a_verifier_that_could_not_download_its_tools_is_an_outage(task, host, script):
    with pytest.raises(Outage, match="could not download its tools"):
        await graded(task(test=f"{script}; {rewarding('false')}"), host, "true")


@pytest.mark.parametrize(
    "script",
    [
        f"{NO_CURL}; echo '=== 1 failed in 0.1s ==='",
        "echo 'curl: (7) Failed to connect to localhost port 80'; the-agents-program",
        "echo \"W: Temporary failure resolving 'packages.test'\"",
    ],
)
async def test_a_failed_connection_does_not_excuse_tests_that_ran(task, host, script):
    assert (await graded(task(test=f"{script}; {rewarding('false')}"), host, "true")).reward == 0


async def test_a_verifier_that_needs_a_network_that_its_task_denies_is_an_error(task, host):
    offline = f'{PORTABLE}[environment]\nnetwork_mode = "no-network"'
    grade = await graded(task(offline, test=f"{NO_CURL}; {rewarding('false')}"), host, "true")
    assert (grade.reward, grade.error.endswith("gives it no network.")) == (None, True)


def test_check_tells_an_outage_from_a_wrong_score(tmp_path, capsys):
    write_task(tmp_path, test=f"{NO_CURL}; {rewarding('false')}")
    status, output = streams(capsys, "check", tmp_path, "--sandbox", "host")
    assert (status, "It could not be checked. The verifier could not download" in output) == (1, True)
