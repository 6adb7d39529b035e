"""What is sent to engines that are set up in different ways. The engine here is a mock."""

import base64
import json
import socketserver
import tempfile
import threading
from http.server import BaseHTTPRequestHandler

import pytest

from rsitax_tui.core.errors import DiskFull, InputError, Outage
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.sandboxes.docker.jail import ContainerJail
from rsitax_tui.sandboxes.docker.provider import without_idle_part
from rsitax_tui.sandboxes.docker.proxies import LOGIN_WITHHELD
from rsitax_tui.streams.loading import TERMINAL_DEPARTURE, fit_to_provider, load_stream
from tests.sandboxes.support import IMAGE, quiet, task_spec

FULL = "write /var/lib/docker/tmp/layer: no space left on device"


class MockEngine(BaseHTTPRequestHandler):
    """Answers as far as the creation of a container, which it records and refuses."""

    def answer(self):
        engine, path = self.server, self.path.partition("?")[0]
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, reply = 404, {"message": "No such image"}
        if path.endswith(("/version", "/info")):
            status, reply = 200, {"ApiVersion": "1.41", "NCPU": 4, **engine.info}
        elif path.endswith("/containers/json"):
            status, reply = 200, []
        elif path.endswith("/json") and engine.has_image:
            status, reply = 200, {"Id": "sha256:1"}
        elif path.endswith("/images/create"):
            if login := self.headers["X-Registry-Auth"]:
                engine.logins.append(json.loads(base64.urlsafe_b64decode(login)))
            engine.has_image = not engine.pull_error
            status, reply = 200, {"error": engine.pull_error} if engine.pull_error else {"status": "Done"}
        elif path.endswith("/containers/create"):
            engine.created = json.loads(body)
            status, reply = engine.refusal[0], {"message": engine.refusal[1]}
        content = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *arguments):
        pass


@pytest.fixture
def engine(monkeypatch, tmp_path):
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        socketserver.ThreadingUnixStreamServer(f"{folder}/docker.sock", MockEngine) as server,
    ):
        server.info, server.logins, server.has_image, server.pull_error = {}, [], True, None
        server.refusal = (500, "recorded")
        server.configure = lambda config: (tmp_path / "config.json").write_text(json.dumps(config))
        server.configure({})
        server.endpoint = f"unix://{folder}/docker.sock"
        monkeypatch.setenv("DOCKER_HOST", server.endpoint)
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        monkeypatch.setattr(tempfile, "tempdir", folder)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def start(engine, open_kind):
    async def start_one(**settings):
        await (await open_kind("docker")).start(task_spec(**settings), quiet)

    return start_one


@pytest.fixture
def created(engine, start):
    async def request(**settings):
        with pytest.raises(Outage, match="recorded"):
            await start(**settings)
        return engine.created

    return request


async def test_memory_is_limited_and_swap_is_left_to_the_engine(created):
    limits = (await created(cpus=2, memory_mb=512))["HostConfig"]
    assert (limits["NanoCpus"], limits["Memory"], "MemorySwap" in limits) == (2 * 10**9, 512 << 20, False)


async def test_a_jail_has_no_rights_no_network_and_no_swap(engine):
    with pytest.raises(Outage, match="recorded"):
        await (await ContainerJail.open(may_pull=False)).spawn("")
    assert (engine.created["User"], engine.created["Hostname"]) == ("65534:65534", "sandbox")
    assert engine.created["HostConfig"] == {
        "NetworkMode": "none",
        "IpcMode": "none",
        "ReadonlyRootfs": True,
        "CapDrop": ["ALL"],
        "SecurityOpt": ["no-new-privileges"],
        "PidsLimit": 32,
        "Memory": 1024 << 20,
        "MemorySwap": 1024 << 20,
        "NanoCpus": 10**9,
        "AutoRemove": True,
        "LogConfig": {"Type": "none"},
    }


async def test_an_engine_without_cpu_quotas_is_sent_none_and_the_run_says_so(engine, created, open_kind):
    engine.info = {"CpuCfsQuota": False}
    assert "NanoCpus" not in (await created(cpus=2))["HostConfig"]
    with pytest.raises(Outage, match="recorded"):
        await (await ContainerJail.open(may_pull=False)).spawn("")
    assert "NanoCpus" not in engine.created["HostConfig"]
    spec = RunSpec(stream="terminal-mini", limit=1)
    stream = await fit_to_provider(load_stream(spec), spec, await open_kind("docker"))
    assert stream.departures[-2:] == (
        TERMINAL_DEPARTURE,
        "This Docker engine cannot limit CPU, so the tasks run without their CPU limit.",
    )


async def test_proxies_reach_a_container_that_has_a_network(engine, created):
    usual = {"httpsProxy": "http://proxy.test:1", "noProxy": "near.test", "allProxy": "socks5://proxy.test:2"}
    engine.configure({"proxies": {"default": usual}})
    assert sorted((await created(network=True, env={"no_proxy": "own.test"}))["Env"]) == [
        "ALL_PROXY=socks5://proxy.test:2",
        "HTTPS_PROXY=http://proxy.test:1",
        "NO_PROXY=near.test",
        "all_proxy=socks5://proxy.test:2",
        "https_proxy=http://proxy.test:1",
        "no_proxy=own.test",
    ]
    assert (await created(network=False))["Env"] == []
    engine.configure({"proxies": {"default": usual, engine.endpoint: {"ftpProxy": "x"}}})
    assert (await created(network=True))["Env"] == ["ftp_proxy=x", "FTP_PROXY=x"]
    engine.configure({"proxies": {"httpProxy": "x", "default": "x"}})
    with pytest.raises(InputError, match="'proxies' in Docker's config"):
        await created()
    engine.configure({})


@pytest.mark.parametrize(
    ("address", "given"),
    [
        ("http://me:hunter2@proxy.test:1/", "http://proxy.test:1/"),
        ("socks5h://me:hun/te@r#2@[::1]:1", "socks5h://[::1]:1"),
        ("me:hun://ter2@proxy.test:1", "proxy.test:1"),
        ("HTTPS://hunter2@proxy.test", "HTTPS://proxy.test"),
    ],
)
async def test_a_proxy_is_given_without_its_login(engine, created, open_kind, address, given):
    engine.configure({"proxies": {"default": {"httpProxy": address}}})
    assert (await created(network=True))["Env"] == [f"http_proxy={given}", f"HTTP_PROXY={given}"]
    assert await (await open_kind("docker")).departures() == [LOGIN_WITHHELD]


@pytest.mark.docker
async def test_a_build_cannot_keep_a_proxys_login(open_kind, tmp_path, monkeypatch):
    settings = {"proxies": {"default": {"httpProxy": "http://me:hunter2@127.0.0.1:1"}}}
    (tmp_path / "config.json").write_text(json.dumps(settings))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    (context := tmp_path / "task").mkdir()
    # Docker's cache ignores these variables, so the folder's name keeps an earlier test's layer out.
    (context / "Dockerfile").write_text(
        f"FROM {IMAGE}\nRUN : {tmp_path}; echo $http_proxy $HTTP_PROXY >/kept"
    )
    sandbox = await (await open_kind("docker")).start(task_spec(image=None, build_context=context), quiet)
    assert await sandbox.download("/kept", 100) == b"http://127.0.0.1:1 http://127.0.0.1:1\n"


@pytest.mark.filterwarnings("ignore:docker-credential")
async def test_a_missing_credential_helper_stops_no_public_pull_and_is_named(engine, created, start):
    engine.configure({"credsStore": "not-installed"})
    engine.has_image = False
    await created()
    assert engine.logins == [{}]
    engine.has_image, engine.pull_error = False, "pull access denied"
    with pytest.raises(InputError, match=r"docker-credential-not-installed.*credsStore"):
        await start()


async def test_the_image_is_not_blamed_for_what_the_engine_refuses(engine, start):
    engine.refusal = (400, "Minimum memory limit allowed is 6MB")
    with pytest.raises(InputError, match=r"allowed is 6MB\.$"):
        await start()


async def test_a_full_disk_is_an_outage_in_a_pull_a_start_and_a_build(engine, start, tmp_path, monkeypatch):
    engine.refusal = (400, FULL)
    with pytest.raises(DiskFull, match="no space left"):
        await start()
    engine.has_image, engine.pull_error = False, FULL
    with pytest.raises(DiskFull, match="Free some space"):
        await start()
    (tmp_path / "Dockerfile").touch()
    (tmp_path / "docker").write_text(f"#!/bin/sh\necho {FULL}; exit 1\n")
    (tmp_path / "docker").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(DiskFull, match="no space left"):
        await start(image=None, build_context=tmp_path)


@pytest.mark.parametrize(
    ("entrypoint", "kept"),
    [
        ("/bin/bash", ""),
        ("/bin/bash|-l|-c", ""),
        ("/bin/sh|-c|/bin/bash", ""),
        ("/usr/bin/env|python3.12|-u", ""),
        ("tail|-f|/dev/null", ""),
        ("tini|--|bash", "tini|--"),
        ("/entry.sh|bash", "/entry.sh"),
        ("bash|/entry.sh", "bash|/entry.sh"),
        ('bash|-c|prepare; exec "$@"|--', 'bash|-c|prepare; exec "$@"|--'),
    ],
)
def test_only_the_part_of_an_entrypoint_that_prepares_nothing_is_dropped(entrypoint, kept):
    assert "|".join(without_idle_part(tuple(entrypoint.split("|")))) == kept
