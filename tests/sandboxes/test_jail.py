import asyncio
import json
import socket
import sys

import pytest

from rsitax_tui.sandboxes.docker.jail import ContainerJail
from rsitax_tui.sandboxes.jail import UNJAILED
from rsitax_tui.sandboxes.local.jail import BubblewrapJail
from rsitax_tui.sandboxes.program import MAX_LINE_BYTES, MEMORY_MB
from tests.sandboxes.support import KEY, eventually
from tests.support.runs import is_running

JAILS = [pytest.param(kind, marks=getattr(pytest.mark, kind)) for kind in ("bubblewrap", "docker")]
with_a_jail = pytest.mark.parametrize("jail", JAILS, indirect=True)
with_or_without = pytest.mark.parametrize("jail", [*JAILS, "none"], indirect=True)

ATTEMPTS = """
import json, os, socket
path, port = json.loads(input())
def attempt(action):
    try:
        return str(action())
    except (OSError, KeyError):
        return None
print(json.dumps({
    "file": attempt(lambda: open(path).read()),
    "key": attempt(lambda: os.environ["OPENAI_API_KEY"]),
    "server": attempt(lambda: socket.create_connection(("127.0.0.1", port), 5).getpeername()[1]),
    "write": attempt(lambda: os.mkdir(path + ".new") or "made"),
}))
"""


@pytest.fixture
async def jail(request, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    if request.param == "docker":
        return await ContainerJail.open(may_pull=False)
    return BubblewrapJail() if request.param == "bubblewrap" else UNJAILED


async def attempts(jail, folder):
    (folder / "private.txt").write_text(KEY)
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        process = await jail.spawn(ATTEMPTS)
        process.write(json.dumps([str(folder / "private.txt"), port]).encode() + b"\n")
        got = json.loads(await process.readline())
        assert await process.wait() == 0
        process.kill()
    return got, port


@with_a_jail
async def test_jailed_code_gets_no_file_no_key_and_no_server(jail, tmp_path):
    got, _ = await attempts(jail, tmp_path)
    assert got == {"file": None, "key": None, "server": None, "write": None}


async def test_the_same_code_unjailed_gets_all_but_the_key(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    got, port = await attempts(UNJAILED, tmp_path)
    assert got == {"file": KEY, "key": None, "server": str(port), "write": "made"}


@with_or_without
async def test_a_program_talks_over_its_streams_and_tells_how_it_ended(jail):
    process = await jail.spawn("import hashlib, threading\nprint(len(input()), 'é', flush=True)\n1 / 0")
    process.write(b"x" * 3_000_000 + b"\n")
    await process.drain()
    assert await process.readline() == "3000000 é\n".encode()
    assert await process.readline() == b""
    assert await process.wait() == 1
    assert "ZeroDivisionError" in process.stderr_tail()
    process.write(b"too late\n")
    process.kill()


@with_or_without
async def test_a_program_that_loops_and_floods_is_held_back_and_can_be_killed(jail):
    flood = "import sys\nwhile True: print('x' * 99_999); print('y' * 9_999, file=sys.stderr)"
    process = await jail.spawn(flood)
    assert len(await process.readline()) == 100_000
    await asyncio.sleep(0.2)
    process.kill()
    assert await process.wait() != 0
    assert len(process.stderr_tail()) <= 8000


@with_or_without
async def test_an_endless_line_is_refused(jail):
    process = await jail.spawn(f"print('x' * {MAX_LINE_BYTES + 1_000_000})")
    with pytest.raises(ValueError, match="more than 32 MiB"):
        await process.readline()
    process.kill()
    await process.wait()


@with_a_jail
async def test_memory_is_limited(jail):
    process = await jail.spawn(f"bytearray({MEMORY_MB + 1} << 20)")
    assert await process.wait() == 1
    assert "MemoryError" in process.stderr_tail()


@with_a_jail
async def test_processes_are_limited(jail):
    process = await jail.spawn("import os, time\nfor _ in range(40): os.fork() or time.sleep(999)")
    assert await process.wait() == 1
    assert "Errno" in process.stderr_tail()


@pytest.mark.parametrize(
    "opening", ["UNJAILED", pytest.param("BubblewrapJail()", marks=pytest.mark.bubblewrap)]
)
async def test_a_program_ends_with_a_killed_engine(opening):
    engine = f"""
import asyncio, time
from rsitax_tui.sandboxes.jail import UNJAILED, BubblewrapJail
async def main():
    process = await {opening}.spawn("print(flush=True); import time; time.sleep(999)")
    await process.readline()
    print(process._process.pid, flush=True)
    time.sleep(999)
asyncio.run(main())
"""
    parent = await asyncio.create_subprocess_exec(
        sys.executable, "-c", engine, stdout=asyncio.subprocess.PIPE
    )
    child = int(await parent.stdout.readline())
    assert is_running(child)
    parent.kill()
    await parent.wait()
    await eventually(lambda: not is_running(child))
