"""What Docker and bubblewrap keep out, and the limits that they keep."""

import socket

import pytest

from rsitax_tui.sandboxes.docker import provider as docker_provider
from rsitax_tui.sandboxes.protocol import Completed
from tests.sandboxes.support import KEY, LONG, printed, quiet, see, task_spec

ISOLATING = [pytest.param(kind, marks=getattr(pytest.mark, kind)) for kind in ("bubblewrap", "docker")]


@pytest.fixture(params=ISOLATING)
async def isolating(request, open_kind, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    return await open_kind(request.param)


async def test_files_keys_and_servers_of_the_user_are_out_of_reach(isolating, tmp_path):
    private = tmp_path / "private.txt"
    private.write_text(KEY)
    sandbox = await isolating.start(task_spec(), quiet)
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        assert (await sandbox.run(connect, timeout_s=LONG)).exit_code != 0
    seen = await sandbox.run(f"cat {private} /proc/[0-9]*/environ; ln -s {private} link", timeout_s=LONG)
    assert "PATH=" in seen.output
    assert KEY not in seen.output
    assert await sandbox.download("link", 100) is None
    assert await sandbox.run("uname -n", timeout_s=LONG) == Completed(0, "sandbox\n")


async def test_a_task_that_exhausts_its_memory_loses_only_that_command(isolating):
    sandbox = await isolating.start(task_spec(memory_mb=64), quiet)
    terminal = await sandbox.open_terminal()
    hog = "python3 -c 'print(len(b\"x\" * 300_000_000) + 1)'"
    output = await terminal.send(hog + "\n", LONG)
    assert (output.idle, output.restarted) == (True, False)
    assert "300000001" not in output.text
    assert (await sandbox.run(hog, timeout_s=LONG)).exit_code != 0
    assert printed(await terminal.send("echo alive\n", LONG)) == ["alive"]


async def test_a_task_that_kills_all_of_its_processes_is_still_graded(isolating):
    sandbox = await isolating.start(task_spec(), quiet)
    terminal = await sandbox.open_terminal()
    await sandbox.run("echo work > done", timeout_s=LONG)
    # Only where the host name shows that this is no host sandbox.
    await terminal.send('[ "$(uname -n)" = sandbox ] && kill -9 1 -1 $$\n', LONG)
    assert printed(await terminal.send("echo alive\n", LONG)) == ["alive"]
    assert await sandbox.run("cat done", timeout_s=LONG) == Completed(0, "work\n")


@pytest.mark.docker
async def test_a_task_at_its_process_limit_ends_cleanly(open_kind, monkeypatch):
    monkeypatch.setattr(docker_provider, "MAX_PROCESSES", 40)
    sandbox = await (await open_kind("docker")).start(task_spec(), quiet)
    terminal = await sandbox.open_terminal()
    spawn = "import os, time\ntry:\n for _ in range(99): os.fork() or time.sleep(999)\n"
    await sandbox.upload(
        {"spawn.py": f"{spawn}except OSError:\n print('full'); time.sleep(999)".encode()}, "/app"
    )
    await see(terminal, "python3 spawn.py\n", "full")
    assert (await sandbox.run("echo graded", timeout_s=0.5)).exit_code in (None, 126)
    assert (await terminal.send("C-c", LONG)).idle
    assert await sandbox.run("echo graded", timeout_s=LONG) == Completed(0, "graded\n")


@pytest.mark.bubblewrap
async def test_bubblewrap_has_the_network_only_when_the_task_does(open_kind):
    sandbox = await (await open_kind("bubblewrap")).start(task_spec(network=True), quiet)
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        assert await sandbox.run(connect, timeout_s=LONG) == Completed(0, "")
    assert (await sandbox.run("test -w /usr/bin", timeout_s=LONG)).exit_code == 1
