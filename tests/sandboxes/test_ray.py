"""Starting a cluster is slow, so the tests that every sandbox must pass run here too, on the same one."""

import asyncio
import os
from unittest import mock

import pytest
import pytest_asyncio

from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.sandboxes.protocol import Completed
from rsitax_tui.sandboxes.providers import open_provider
from tests.sandboxes.support import IMAGE, KEY, LONG, Sleeper, eventually, quiet, task_spec
from tests.sandboxes.test_conformance_commands import *  # noqa: F403
from tests.sandboxes.test_conformance_terminal import *  # noqa: F403
from tests.support.ray_cluster import NODE_MEMORY_MB, ray_cluster

pytestmark = [pytest.mark.ray, pytest.mark.asyncio(loop_scope="module")]


@pytest.fixture(scope="module")
def cluster():
    with mock.patch.dict(os.environ, {"SANDBOX_TEST_SECRET": KEY}), ray_cluster(cpus=2) as started:
        yield started


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def provider(cluster):
    opened = await open_provider("auto", simulated=True, portable=True, ray_address=cluster.address)
    yield opened
    await opened.close()


@pytest_asyncio.fixture(loop_scope="module")
async def open_on(cluster):
    opened = []

    async def open_one(choice):
        opened.append(await open_provider(choice, simulated=True, portable=True, ray_address=cluster.address))
        return opened[-1]

    yield open_one
    for provider in opened:
        await provider.close()


async def test_a_sandbox_waits_until_a_node_has_its_cpus_and_memory(open_on):
    provider = await open_on("host")
    large = task_spec(cpus=0.5, memory_mb=NODE_MEMORY_MB * 3 // 4)
    for spec in (task_spec(cpus=2), large):
        first, second = [await provider.start(spec, quiet) for _ in range(2)]
        assert first._node is not second._node
        lines = []
        third = asyncio.create_task(provider.start(spec, lines.append))
        await eventually(lambda lines=lines: "waiting for a Ray node with room" in lines)
        await first.close()
        assert (await third)._node is first._node
        await asyncio.gather(second.close(), third.result().close())
    with pytest.raises(InputError, match="No Ray node has"):
        await provider.start(task_spec(memory_mb=NODE_MEMORY_MB + 1), quiet)
    assert not await provider.has_gpus()
    assert await provider.departures() == []


@pytest.mark.docker
async def test_a_dockerfile_travels_with_its_task(open_on, tmp_path):
    provider = await open_on("docker")
    (tmp_path / "data").write_text("travelled")
    (tmp_path / "Dockerfile").write_text(f"FROM {IMAGE}\nCOPY data /data")
    sandbox = await provider.start(task_spec(image=None, build_context=tmp_path), quiet)
    assert await sandbox.run("cat /data", timeout_s=LONG) == Completed(0, "travelled")
    assert await provider.has_image(IMAGE)
    assert not await provider.has_image("rsitax-absent")
    (tmp_path / "cut.tar").write_bytes(b"not an archive" * 100)
    with pytest.raises(InputError, match="could not load"):
        await provider.load_image(tmp_path / "cut.tar", quiet)


async def test_a_lost_node_is_an_outage_and_work_goes_on_elsewhere(cluster, open_on, capfd):
    provider, sleeper = await open_on("host"), Sleeper()
    sandboxes = [await provider.start(task_spec(cpus=2), quiet) for _ in range(2)]
    terminals = [await sandbox.open_terminal() for sandbox in sandboxes]
    turns = [asyncio.create_task(terminal.send(f"{sleeper.command}\n", LONG)) for terminal in terminals]
    await eventually(lambda: sleeper.count() == 2)
    cluster.kill_second_node()
    (lost,), (running,) = await asyncio.wait(turns, return_when=asyncio.FIRST_COMPLETED)
    with pytest.raises(Outage, match="Ray node"):
        lost.result()
    await eventually(lambda: sleeper.count() == 1)
    running.cancel()
    await asyncio.gather(*(sandbox.close() for sandbox in sandboxes))
    again = await provider.start(task_spec(cpus=2), quiet)
    assert await again.run("echo again", timeout_s=LONG) == Completed(0, "again\n")
    assert capfd.readouterr().out == ""
