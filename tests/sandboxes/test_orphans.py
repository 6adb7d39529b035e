"""A dead run leaves nothing, and a live run loses nothing."""

import asyncio
import os
import signal
import sys
import tempfile

import pytest

from rsitax_tui.sandboxes.owner import Owner, remove_orphans
from tests.sandboxes.support import IMAGE, LONG, Sleeper, containers_of, docker, eventually, quiet, task_spec

RUN = """
import asyncio, signal, sys
from rsitax_tui.sandboxes.providers import open_provider
from rsitax_tui.sandboxes.protocol import SandboxSpec

async def main(kind, image, command):
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    provider = await open_provider(kind, simulated=True, portable=True)
    sandbox = await provider.start(SandboxSpec(image=image, network=False), print)
    terminal = await sandbox.open_terminal()
    await terminal.send(f"nohup {command} >/dev/null 2>&1 &\\n{command}\\n", 0)
    while await asyncio.to_thread(sys.stdin.readline):
        shown = await terminal.send("", 0.2)
        print(shown.idle, (await sandbox.run("true", timeout_s=None)).exit_code, flush=True)

asyncio.run(main(*sys.argv[1:]))
"""
KINDS = ["host", *(pytest.param(kind, marks=getattr(pytest.mark, kind)) for kind in ("bubblewrap", "docker"))]


@pytest.fixture
def owners(monkeypatch):
    """The names of the owners in a temporary folder that no other test sweeps."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("TMPDIR", folder)
        monkeypatch.setattr(tempfile, "tempdir", folder)
        yield lambda: {name for name in os.listdir(folder) if name.startswith("rsitax-owner-")}  # noqa: PTH208


@pytest.fixture
async def launch(owners):
    runs = []

    async def launch_one(kind):
        sleeper, pipe = Sleeper(), asyncio.subprocess.PIPE
        arguments = ["-c", RUN, kind, IMAGE, sleeper.command]
        run = await asyncio.create_subprocess_exec(
            sys.executable, *arguments, stdin=pipe, stdout=pipe, start_new_session=True
        )
        runs.append(run)
        await eventually(lambda: sleeper.count() == 2)
        return run, sleeper

    yield launch_one
    for run in runs:
        await run.communicate(b"")


@pytest.mark.parametrize("kind", KINDS)
async def test_only_what_a_killed_run_held_is_removed(kind, launch, owners, open_kind):
    _, living = await launch(kind)
    of_living = owners()
    killed, dying = await launch(kind)
    (of_killed,) = owners() - of_living
    killed.kill()
    await killed.wait()
    await eventually(lambda: dying.count() == 0)
    if kind == "docker":
        await eventually(lambda: not containers_of(of_killed))
    await (await open_kind(kind)).close()
    assert owners() == of_living
    assert living.count() == 2


@pytest.mark.parametrize("kind", KINDS)
async def test_control_c_in_the_users_terminal_reaches_no_sandbox(kind, launch):
    run, sleeper = await launch(kind)
    os.killpg(run.pid, signal.SIGINT)
    run.stdin.write(b"\n")
    assert await run.stdout.readline() == b"False 0\n"
    assert sleeper.count() == 2


@pytest.mark.docker
async def test_a_container_that_outlived_its_owner_goes_with_the_next_run(owners, open_kind):
    from rsitax_tui.sandboxes.docker.engine import DockerEngine

    dead, living = (Owner(DockerEngine().endpoint) for _ in range(2))
    for owner in (dead, living):
        docker("create", "--label", f"rsitax.owner={owner.name}", IMAGE, "true")
    dead.release()
    remove_orphans()
    assert dead.name in owners()
    await open_kind("docker")
    assert (len(containers_of(dead.name)), len(containers_of(living.name))) == (0, 1)
    living.release()
    await open_kind("docker")
    assert not containers_of(living.name)


@pytest.mark.parametrize("kind", KINDS)
async def test_closing_the_provider_leaves_nothing_of_open_or_cancelled_sandboxes(kind, owners, open_kind):
    provider = await open_kind(kind)
    (owner,) = owners()
    sandbox = await provider.start(task_spec(), quiet)
    await sandbox.run("mkdir -p a/b; touch a/b/c; chmod 0 a/b a", timeout_s=LONG)
    for delay in (0, 0.005, 0.03, 0.15):
        starting = asyncio.create_task(provider.start(task_spec(), quiet))
        await asyncio.sleep(delay)
        starting.cancel()
        await asyncio.gather(starting, return_exceptions=True)
    await provider.close()
    assert not owners()
    assert kind != "docker" or not containers_of(owner)
