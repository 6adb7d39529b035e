import asyncio
import json
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from rsitax_tui.core.errors import InputError, Outage
from rsitax_tui.sandboxes.docker.engine import DockerEngine
from rsitax_tui.sandboxes.docker.jail import ContainerJail
from rsitax_tui.sandboxes.protocol import MAX_PROCESSES, Completed
from tests.sandboxes.support import IMAGE, LONG, Sleeper, docker, eventually, printed, quiet, task_spec

pytestmark = pytest.mark.docker


@pytest.fixture
async def engine(open_kind):
    return await open_kind("docker")


@pytest.fixture
def built(tmp_path):
    def spec(*lines, **settings):
        (tmp_path / "Dockerfile").write_text("\n".join([f"FROM {IMAGE}", *lines]))
        return task_spec(image=None, build_context=tmp_path, **settings)

    return spec


def container_of(sandbox):
    return sandbox._machine._container.name


class Relay:
    """A socket in front of the engine. Cutting it is how a restart looks from here."""

    def __init__(self, path, engine_path):
        self.path, self._engine_path, self._writers = path, engine_path, []

    async def up(self):
        self._server = await asyncio.start_unix_server(self._serve, self.path)

    def cut(self):
        self._server.close()
        for writer in self._writers:
            writer.transport.abort()

    async def _serve(self, reader, writer):
        far_reader, far_writer = await asyncio.open_unix_connection(self._engine_path)
        self._writers += [writer, far_writer]
        await asyncio.gather(self._copy(reader, far_writer), self._copy(far_reader, writer))

    async def _copy(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                writer.write(data)
        writer.close()


async def test_the_limits_of_the_task_reach_the_engine(engine):
    sandbox = await engine.start(task_spec(cpus=0.5, memory_mb=256), quiet)
    (details,) = json.loads(" ".join(docker("inspect", container_of(sandbox))))
    limits = [details["HostConfig"][key] for key in ("NanoCpus", "Memory", "PidsLimit", "NetworkMode")]
    assert limits == [5 * 10**8, 256 << 20, MAX_PROCESSES, "none"]
    assert details["HostConfig"]["MemorySwap"] != 256 << 20
    assert details["Mounts"] == []
    assert "sha256:" in sandbox.image_digest
    greedy = await engine.start(task_spec(cpus=4096), quiet)
    assert (await greedy.run("true", timeout_s=LONG)).exit_code == 0


async def test_the_images_user_and_folder_apply_unless_the_task_names_others(engine, built):
    sandbox = await engine.start(built("WORKDIR /srv/work", "USER nobody", workdir=None), quiet)
    mine = await sandbox.run("whoami; pwd; touch /logs/verifier/reward.txt", timeout_s=LONG)
    assert mine == Completed(0, "nobody\n/srv/work\n")
    assert (await sandbox.run("whoami", timeout_s=LONG, user="root")).output == "root\n"
    assert printed(await (await sandbox.open_terminal("1")).send("whoami\n", LONG)) == ["daemon"]
    await sandbox.upload({"SKILL.md": b"kept"}, "/skills", read_only=True)
    assert (await sandbox.run("rm -f /skills/SKILL.md", timeout_s=LONG)).exit_code == 1


async def test_a_user_that_the_image_lacks_is_named(engine):
    sandbox = await engine.start(task_spec(), quiet)
    with pytest.raises(InputError, match="ghost"):
        await sandbox.open_terminal("ghost")
    with pytest.raises(InputError, match="ghost"):
        await sandbox.run("true", timeout_s=LONG, user="ghost")


async def test_the_entrypoint_runs_unless_it_is_cleared(engine, built):
    entrypoint = 'ENTRYPOINT ["sh", "-c", "touch /entered; exec sleep infinity"]'
    kept = await engine.start(built(entrypoint), quiet)
    assert (await kept.run("until [ -e /entered ]; do sleep 0.1; done", timeout_s=LONG)).exit_code == 0
    assert (await (await kept.open_terminal()).send("exit\n", LONG)).restarted
    cleared = await engine.start(built(entrypoint, entrypoint=()), quiet)
    assert (await cleared.run("test -e /entered", timeout_s=LONG)).exit_code == 1


async def test_an_entrypoint_that_ends_is_named_with_its_last_output(engine, built):
    with pytest.raises(Outage, match=r"entrypoint.*no config"):
        sandbox = await engine.start(built('ENTRYPOINT ["sh", "-c", "echo no config"]'), quiet)
        await sandbox.run("sleep 999", timeout_s=LONG)


@pytest.mark.parametrize("entrypoint", ['["/bin/bash"]', '["sleep", "infinity"]'])
async def test_an_entrypoint_that_would_reject_our_command_does_not_stop_the_task(engine, built, entrypoint):
    sandbox = await engine.start(built(f"ENTRYPOINT {entrypoint}"), quiet)
    assert await sandbox.run("echo up", timeout_s=LONG) == Completed(0, "up\n")


async def test_the_agent_starts_once_the_entrypoint_has_prepared_the_container(engine, built):
    entrypoint = json.dumps(["sh", "-c", 'sleep 0.7; touch /ready; exec "$@"', "--"])
    sandbox = await engine.start(built(f"ENTRYPOINT {entrypoint}"), quiet)
    assert (await sandbox.run("test -e /ready", timeout_s=LONG)).exit_code == 0


async def test_a_container_that_stays_unhealthy_is_an_outage(engine):
    check = {"Test": ["CMD-SHELL", "echo not serving; false"], "Interval": 10**8, "Retries": 1}
    with pytest.raises(Outage, match=r"health check.*not serving"):
        await engine.start(task_spec(command=("sh", "-c", "read x"), healthcheck=check), quiet)


async def test_the_agent_gets_a_login_shell_and_commands_a_plain_one(engine, built):
    files = {
        "/etc/profile.d/tool.sh": "PATH=/from-profile:$PATH; echo Welcome; read -r answer",
        "/root/.bash_profile": "FROM_PROFILE=yes; greet() { echo hello; }",
        "/root/.bashrc": "case $- in *i*) FROM_BASHRC=yes;; esac",
        "/activate": "export FROM_BASH_ENV=yes; echo Activated",
    }
    writing = "; ".join(f"echo '{text}' > {path}" for path, text in files.items())
    settings = "ENV PATH=/from-dockerfile:/usr/bin:/bin BASH_ENV=/activate EDITOR=chosen"
    sandbox = await engine.start(built(f"RUN {writing}", settings), quiet)
    terminal = await sandbox.open_terminal()
    look = "echo $FROM_PROFILE $FROM_BASHRC $FROM_BASH_ENV $(greet) $EDITOR $(printenv SHELL); echo $PATH\n"
    variables, path = printed(await terminal.send(look, LONG))
    assert variables == "yes yes yes hello chosen /bin/bash"
    assert path.startswith("/from-profile:/from-dockerfile:/usr/bin:/bin:")
    plain = await sandbox.run("echo $FROM_PROFILE $PATH", timeout_s=LONG)
    assert plain.output == "Activated\n/from-dockerfile:/usr/bin:/bin\n"
    assert await sandbox.download("/activate", 99) == f"{files['/activate']}\n".encode()


async def test_an_image_without_bash_is_refused(engine, built):
    with pytest.raises(InputError, match="must have bash"):
        await engine.start(built("RUN rm -f /bin/bash /usr/bin/bash"), quiet)


async def test_tests_still_arrive_after_the_agent_removed_tar(engine):
    sandbox = await engine.start(task_spec(), quiet)
    await sandbox.run("rm -f /bin/tar /usr/bin/tar", timeout_s=LONG)
    await sandbox.upload({"sub/test.sh": b"echo graded"}, "/tests")
    assert await sandbox.run("bash /tests/sub/test.sh", timeout_s=LONG) == Completed(0, "graded\n")


async def test_parallel_starts_share_one_build_and_a_later_run_needs_none(engine, built, open_kind):
    spec = built(f"RUN echo {secrets.token_hex()}; cat /proc/sys/kernel/random/uuid > /build")
    lines = [[], [], []]
    starts = [asyncio.create_task(engine.start(spec, heard.append)) for heard in lines]
    await eventually(lambda: lines[0])
    starts[0].cancel()
    first, second = await asyncio.gather(*starts[1:])
    assert await first.download("/build", 99) == await second.download("/build", 99)
    assert any("random/uuid" in line for line in lines[2])
    later = []
    assert (await (await open_kind("docker")).start(spec, later.append)).image_digest == first.image_digest
    assert later == []
    docker("rmi", "--force", first._machine._image.name)


async def test_a_build_gets_links_and_modes_but_not_what_is_ignored(engine, built, tmp_path):
    (tmp_path / "logs").mkdir()
    for name in ("logs/noise", "logs/kept", "tool"):
        (tmp_path / name).touch(0o755)
    (tmp_path / "link").symlink_to("tool")
    (tmp_path / ".dockerignore").write_text("# Why\nlogs/*\n!logs/kept\n")
    sandbox = await engine.start(built("COPY . /given"), quiet)
    done = await sandbox.run("cd /given; ./link && readlink link; ls logs", timeout_s=30)
    assert done.output == "tool\nkept\n"


async def test_a_build_that_fails_names_its_file_and_last_lines(engine, built):
    with pytest.raises(InputError, match=r"(?s)Dockerfile failed.*no such package"):
        await engine.start(built("RUN echo no such pack''age; false"), quiet)


async def test_a_build_that_hangs_is_stopped(engine, built):
    sleeper = Sleeper()
    with pytest.raises(InputError, match="build_timeout_sec"):
        await engine.start(built(f"RUN {sleeper.command}", build_timeout_s=1.5), quiet)
    await eventually(lambda: sleeper.count() == 0)


async def test_a_task_without_an_image_is_refused(engine, tmp_path):
    with pytest.raises(InputError, match="Dockerfile is missing"):
        await engine.start(task_spec(image=None, build_context=tmp_path), quiet)
    with pytest.raises(InputError, match="no image"):
        await engine.start(task_spec(image=None), quiet)
    with pytest.raises(InputError, match="Not An Image"):
        await engine.start(task_spec(image="Not An Image"), quiet)


async def test_a_container_killed_from_outside_is_an_outage_and_no_dead_shell(engine):
    sandbox = await engine.start(task_spec(), quiet)
    terminal, sleeper = await sandbox.open_terminal(), Sleeper()
    busy = [terminal.send(f"{sleeper.command}\n", LONG), sandbox.run(sleeper.command, timeout_s=LONG)]
    outcomes = asyncio.gather(*busy, return_exceptions=True)
    await eventually(lambda: sleeper.count() == 2)
    await asyncio.to_thread(docker, "kill", container_of(sandbox))
    assert [type(outcome) for outcome in await outcomes] == [Outage, Outage]
    with pytest.raises(Outage):
        await sandbox.download("/etc/hostname", 100)


async def test_a_lost_engine_is_an_outage_until_it_is_back(open_kind, monkeypatch):
    if not (endpoint := DockerEngine().endpoint).startswith("unix://"):
        pytest.skip("needs an engine on a Unix socket")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        relay = Relay(Path(folder, "docker.sock"), endpoint.removeprefix("unix://"))
        await relay.up()
        monkeypatch.setenv("DOCKER_HOST", f"unix://{relay.path}")
        engine = await open_kind("docker")
        sandbox = await engine.start(task_spec(), quiet)
        terminal = await sandbox.open_terminal()
        jailed = await (await ContainerJail.open(may_pull=False)).spawn("input()")
        relay.cut()
        assert await jailed.readline() == b""
        jailed.kill()
        for attempt in (
            terminal.send("true\n", LONG),
            sandbox.run("true", timeout_s=LONG),
            sandbox.upload({"a": b""}, "/tests"),
            engine.start(task_spec(), quiet),
            jailed.wait(),
        ):
            with pytest.raises(Outage, match=str(relay.path)):
                await attempt
        await relay.up()
        with pytest.raises(Outage):
            await terminal.send("true\n", LONG)
        fresh = await engine.start(task_spec(), quiet)
        assert await fresh.run("echo back", timeout_s=LONG) == Completed(0, "back\n")
        await engine.close()
        relay.cut()
