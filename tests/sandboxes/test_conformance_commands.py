import asyncio
import random

import pytest

from rsitax_tui.core.errors import Outage
from rsitax_tui.sandboxes.protocol import Completed, SandboxDamaged
from tests.sandboxes.support import IMAGE, KEY, LONG, Sleeper, eventually, printed, quiet, task_spec

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_a_command_gives_its_code_and_both_streams(sandbox):
    completed = await sandbox.run("pwd; echo bad >&2; cat; exit 3", timeout_s=LONG)
    assert completed == Completed(3, f"{sandbox.workdir}\nbad\n")
    assert (await sandbox.run("if then", timeout_s=LONG)).exit_code == 2
    assert await sandbox.run("printf '\\xff€'", timeout_s=None) == Completed(0, "\ufffd€")


async def test_only_the_given_variables_enter(start):
    sandbox = await start(env={"OF_TASK": "a b"})
    awkward = 'it\'s $(echo not run)\n"x"'
    given = await sandbox.run(
        'printf "%s|%s" "$OF_TASK" "$OF_CALL"', timeout_s=LONG, env={"OF_CALL": awkward}
    )
    assert given.output == f"a b|{awkward}"
    listed = (await sandbox.run("env", timeout_s=LONG)).output
    assert "OF_TASK" in listed
    assert "OF_CALL" not in listed
    assert KEY not in listed


async def test_the_task_files_are_there_with_fixed_dates(start, tmp_path):
    files = tmp_path / "files"
    (files / "sub/__pycache__").mkdir(parents=True)
    (files / "sub/tool").write_text("#!/bin/sh\necho ran\n")
    (files / "sub/tool").chmod(0o700)
    (tmp_path / "Dockerfile").write_text(f"FROM {IMAGE}\nCOPY files/ /app/\n")
    sandbox = await start(image=None, build_context=tmp_path, portable_files=files)
    seen = await sandbox.run("sub/tool; ls sub; date -u -r sub/tool +%F", timeout_s=LONG)
    assert seen.output == "ran\ntool\n2024-01-01\n"


async def test_files_go_in_and_come_out_unchanged(sandbox, tmp_path):
    script, noise = tmp_path / "test.sh", random.Random(0).randbytes(3_000_000)
    script.write_text('#!/bin/bash\necho 1 > "$LOGS_DIR/verifier/reward.txt"\n')
    script.chmod(0o755)
    tests, logs = sandbox.locate("/tests"), sandbox.locate("/logs")
    await sandbox.upload({"test.sh": script, "a b/é'$x.bin": noise, "empty": b""}, tests)
    assert await sandbox.download(f"{tests}/a b/é'$x.bin", len(noise)) == noise
    assert await sandbox.download(f"{tests}/empty", 1) == b""
    assert await sandbox.run(f"{tests}/test.sh", timeout_s=LONG, env={"LOGS_DIR": logs}) == Completed(0, "")
    assert await sandbox.download(f"{logs}/verifier/reward.txt", 10) == b"1\n"


async def test_the_terminal_finds_skills_where_they_are_said_to_be(sandbox, terminal):
    skills = sandbox.locate("/skills")
    await sandbox.upload({"sort/SKILL.md": b"Sort first.\n"}, skills, read_only=True)
    output = await terminal.send(f"cat {skills}/sort/SKILL.md; ls -l {skills}/sort/* | cut -c1-10\n", LONG)
    assert printed(output) == ["Sort first.", "-r--r--r--"]


async def test_only_regular_files_within_the_limit_come_out(sandbox):
    await sandbox.run("mkfifo pipe; ln -s /dev/zero endless; mkdir folder; echo 12345 > file", timeout_s=LONG)
    for name in ("missing", "pipe", "endless", "folder"):
        assert await sandbox.download(name, 100) is None
    with pytest.raises(ValueError, match="larger than 5 bytes"):
        await sandbox.download("file", 5)


async def test_an_upload_that_cannot_be_done_says_so_and_breaks_nothing(sandbox):
    with pytest.raises(ValueError, match="outside"):
        await sandbox.upload({"../escape": b""}, sandbox.workdir)
    await sandbox.run("touch blocked", timeout_s=LONG)
    with pytest.raises(SandboxDamaged, match="Could not copy"):
        await sandbox.upload({"file": b"echo no\0" * 50_000}, f"{sandbox.workdir}/blocked/below")
    await sandbox.check_disk()
    assert await sandbox.run("echo fine", timeout_s=LONG) == Completed(0, "fine\n")


async def test_a_hanging_command_is_killed_with_its_children(sandbox):
    sleeper = Sleeper()
    assert (await sandbox.run(f"{sleeper.command} & {sleeper.command}", timeout_s=0.5)).exit_code is None
    await eventually(lambda: sleeper.count() == 0)
    assert await sandbox.run("echo fine", timeout_s=LONG) == Completed(0, "fine\n")


async def test_a_cancelled_command_is_killed(sandbox):
    sleeper = Sleeper()
    running = asyncio.create_task(sandbox.run(sleeper.command, timeout_s=None))
    await eventually(sleeper.count)
    running.cancel()
    await eventually(lambda: sleeper.count() == 0)
    assert await sandbox.run("echo fine", timeout_s=LONG) == Completed(0, "fine\n")


async def test_a_server_left_running_neither_holds_up_nor_mixes_into_other_commands(sandbox):
    left = await sandbox.run("(while :; do echo noise; sleep 0.05; done) &", timeout_s=LONG)
    assert left.exit_code == 0
    assert await sandbox.run("sleep 0.2; echo clean", timeout_s=LONG) == Completed(0, "clean\n")


async def test_a_flood_is_capped(sandbox):
    flood = await sandbox.run(
        "echo start; yes | head -c 20000000; echo end", timeout_s=LONG, max_output_bytes=1000
    )
    assert flood.output.startswith("start\n")
    assert flood.output.endswith("end\n")
    assert len(flood.output) < 1100


async def test_commands_run_side_by_side(sandbox):
    waiting = sandbox.run("until [ -e go ]; do sleep 0.05; done; echo a", timeout_s=LONG)
    both = await asyncio.gather(waiting, sandbox.run("touch go; echo b", timeout_s=LONG))
    assert both == [Completed(0, "a\n"), Completed(0, "b\n")]


async def test_sandboxes_share_no_files(start):
    first, second = await asyncio.gather(start(), start())
    await first.run('touch mine "${TMPDIR:-/tmp}/mine"', timeout_s=LONG)
    assert await second.run('ls -A; ls -A "${TMPDIR:-/tmp}"', timeout_s=LONG) == Completed(0, "")


async def test_closing_ends_every_process(sandbox, terminal):
    sleeper = Sleeper()
    await terminal.send(f"nohup {sleeper.command} >/dev/null 2>&1 &\n{sleeper.command}\n", 0.1)
    await sandbox.run(f"({sleeper.command} >/dev/null 2>&1 &)", timeout_s=LONG)
    await eventually(lambda: sleeper.count() == 3)
    await sandbox.close()
    await sandbox.close()
    await eventually(lambda: sleeper.count() == 0)
    with pytest.raises(Outage):
        await sandbox.run("true", timeout_s=LONG)


async def test_a_cancelled_start_does_not_harm_the_next(provider, start):
    for delay in (0, 0.01, 0.1):
        starting = asyncio.create_task(provider.start(task_spec(), quiet))
        await asyncio.sleep(delay)
        if not starting.cancel():
            await starting.result().close()
        await asyncio.gather(starting, return_exceptions=True)
    assert (await (await start()).run("true", timeout_s=LONG)).exit_code == 0
