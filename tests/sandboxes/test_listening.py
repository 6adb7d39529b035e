"""The way from a sandbox without a network to this process, and the files that it is lent."""

import asyncio
import socket
import subprocess

import pytest

from rsitax_tui.core.errors import Outage
from tests.sandboxes.support import LONG, quiet, task_spec

ISOLATING = [pytest.param(kind, marks=getattr(pytest.mark, kind)) for kind in ("bubblewrap", "docker")]

CLIENTS = """
import os, socket, sys
from concurrent.futures import ThreadPoolExecutor

def echoes(size):
    sent = os.urandom(size)
    with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as connection:
        connection.sendall(sent)
        return connection.makefile("rb").read(size) == sent

print(all(ThreadPoolExecutor(8).map(echoes, [1, 3_000_000, *range(1000, 30_000, 1000)])))
"""


class Echo(asyncio.Protocol):
    def connection_made(self, transport):
        self.data_received = transport.write


@pytest.mark.parametrize("kind", ["host", *ISOLATING])
async def test_connections_at_once_get_their_own_bytes_until_the_block_ends(open_kind, kind):
    sandbox = await (await open_kind(kind)).start(task_spec(), quiet)
    await sandbox.upload({"clients.py": CLIENTS.encode()}, sandbox.workdir)
    async with sandbox.listening(Echo, quiet) as port:
        assert (await sandbox.run(f"python3 clients.py {port}", timeout_s=LONG)).output == "True\n"
    assert (await sandbox.run(f"echo > /dev/tcp/127.0.0.1/{port}", timeout_s=LONG)).exit_code != 0


@pytest.mark.parametrize("kind", ISOLATING)
async def test_the_port_is_not_on_this_machine_and_outlives_all_that_runs_in_the_sandbox(open_kind, kind):
    sandbox = await (await open_kind(kind)).start(task_spec(), quiet)
    async with sandbox.listening(Echo, quiet) as port:
        socket.create_server(("127.0.0.1", port)).close()
        await sandbox.run("kill -9 -1", timeout_s=LONG)
        ask = f"exec 3<>/dev/tcp/127.0.0.1/{port}; echo hello >&3; head -n 1 <&3"
        assert (await sandbox.run(ask, timeout_s=LONG)).output == "hello\n"


@pytest.mark.bubblewrap
async def test_a_mounted_agent_may_reserve_more_than_the_task_s_memory(open_kind, tmp_path):
    spec = task_spec(memory_mb=1024, mounts={"/opt/agent": tmp_path})
    sandbox = await (await open_kind("bubblewrap")).start(spec, quiet)
    assert (await sandbox.run("ulimit -d", timeout_s=LONG)).output == f"{9 << 20}\n"


@pytest.mark.docker
async def test_losing_the_relay_is_an_outage(open_kind):
    provider = await open_kind("docker")
    sandbox = await provider.start(task_spec(), quiet)
    latest = ["docker", "ps", "-lq", "--filter", f"label=rsitax.owner={provider._containers.owner.name}"]
    with pytest.raises(Outage, match="connects the agent to its model has stopped"):
        async with sandbox.listening(Echo, quiet):
            relay = subprocess.check_output(latest, text=True).strip()
            subprocess.run(["docker", "rm", "-f", relay], check=True, capture_output=True)
            await sandbox.run("true", timeout_s=LONG)


@pytest.mark.parametrize("kind", ISOLATING)
async def test_a_mount_is_read_only_and_shows_nothing_beside_it(open_kind, kind, tmp_path):
    (tmp_path / "a, b:c").mkdir()
    for name in ("a, b:c/file", "program", "private"):
        (tmp_path / name).write_text(f"{name}\n")
    mounts = {f"{tmp_path}/a, b:c": tmp_path / "a, b:c", "/opt/agent/program": tmp_path / "program"}
    sandbox = await (await open_kind(kind)).start(task_spec(mounts=mounts), quiet)
    seen = await sandbox.run(f"cat {tmp_path}/*/file /opt/agent/program; ls {tmp_path}", timeout_s=LONG)
    assert seen.output == "a, b:c/file\nprogram\na, b:c\n"
    for path in ("/opt/agent/program", f"'{tmp_path}/a, b:c/new'"):
        assert (await sandbox.run(f"echo > {path}", timeout_s=LONG, user="root")).exit_code != 0
