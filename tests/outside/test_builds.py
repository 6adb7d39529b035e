"""Fetching an agent's Linux build, and choosing the copy that can run in a task's sandbox."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rsitax_tui.agent.outside.builds import find_builds
from rsitax_tui.agent.outside.fetching import RELEASES
from rsitax_tui.cli import main
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.platforms import PLATFORMS, built_for_another, this_platform
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.sandboxes.docker.platforms import base_image, image_platforms
from rsitax_tui.sandboxes.protocol import SandboxSpec
from tests.outside.support import describe, offline_stream, running
from tests.outside.test_finding import put
from tests.sandboxes.support import IMAGE, docker
from tests.support.model import served
from tests.support.runs import report, resume, simulate, start

X64, X64_MUSL, ARM64, ARM64_MUSL = PLATFORMS.values()
MACOS = b"\xcf\xfa\xed\xfe"
TINY = Path(__file__).with_name("tiny_agent.py").read_bytes()
NPM = f"""#!{sys.executable}
import json, os, pathlib, shutil, sys
registry = pathlib.Path(os.environ["REGISTRY"])
with open(registry / "calls", "a") as calls:
    print(json.dumps(sys.argv[1:]), file=calls)
if sys.argv[1] == "view":
    sys.exit(print((registry / "latest").read_text()))
for package in (word.rpartition("@")[0] for word in sys.argv[2:] if word[0] != "-"):
    os.makedirs("node_modules", exist_ok=True)
    if not (registry / package).is_dir():
        sys.exit("npm error 404 Not Found")
    shutil.copytree(registry / package, f"node_modules/{{package}}")
"""


def elf(platform, *, static=False):
    machine = {"x64": b"\x3e\x00", "arm64": b"\xb7\x00"}[platform.architecture]
    loader = b"" if static else b"/lib/ld-musl-x.so.1" if platform.musl else b"/lib/ld-linux-x.so.2"
    return b"\x7fELF".ljust(18, b"\0") + machine + loader


@pytest.fixture
def registry(tmp_path, monkeypatch):
    """What a stand-in for npm serves. It is the only program on PATH, besides the system's tools."""
    folder = tmp_path / "registry"
    put(folder / "latest", "2.0.0")
    for platform in PLATFORMS.values():
        put(folder / f"@anthropic-ai/claude-code-{platform}/claude", elf(platform))
    put(tmp_path / "bin/npm", NPM)
    found = [path for path in os.get_exec_path() if not shutil.which("claude", path=path)]
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path / "bin"), *found]))
    monkeypatch.setenv("REGISTRY", str(folder))
    monkeypatch.setattr("rsitax_tui.cli.agents.usual_platform", lambda: ARM64)
    return folder


def fetch(*platforms):
    return main(["agents", "fetch", "claude-code", *(f"--platform={each}" for each in platforms)])


def installs(registry):
    calls = map(json.loads, (registry / "calls").read_text().splitlines())
    return [call for call in calls if call[0] == "install"]


def chosen(*platforms, used_before=""):
    return find_builds("claude-code").choose("docker", [(each,) for each in platforms], used_before)


def listed(capsys):
    capsys.readouterr()
    assert main(["agents", "list", "--format", "json"]) == 0
    return next(row for row in json.loads(capsys.readouterr().out)["agents"] if row["name"] == "claude-code")


@pytest.mark.parametrize(
    ("program", "sandbox", "built"),
    [
        (MACOS, ARM64, "macOS"),
        (elf(X64), ARM64, "linux-x64"),
        (elf(X64), X64_MUSL, "linux-x64 with glibc"),
        (elf(ARM64_MUSL), ARM64, "linux-arm64-musl"),
        (elf(ARM64, static=True), X64, "linux-arm64"),
        (elf(X64, static=True), X64_MUSL, ""),
        (elf(ARM64_MUSL), ARM64_MUSL, ""),
        (b"#!/bin/sh\n", ARM64_MUSL, ""),
    ],
)
def test_a_program_s_header_says_where_it_cannot_run(tmp_path, program, sandbox, built):
    assert built_for_another(put(tmp_path / "program", program), sandbox) == built


def test_a_mac_is_told_to_fetch_and_then_has_a_build(tmp_path, registry, capsys):
    put(tmp_path / "bin/claude", MACOS)
    assert "`rsitax-tui agents fetch claude-code --platform linux-arm64`" in listed(capsys)["problem"]
    assert not (registry / "calls").exists()

    assert (fetch(), fetch()) == (0, 0)
    (install,) = installs(registry)
    assert {"--ignore-scripts", "@anthropic-ai/claude-code-linux-arm64@2.0.0"} <= set(install)
    row = listed(capsys)
    assert (row["fetched"], row["version"], row["problem"]) == (True, "2.0.0", "")


def test_the_installed_copy_comes_first_wherever_it_can_run(tmp_path, registry, monkeypatch):
    fetch(X64, X64_MUSL)
    assert chosen(X64).is_fetched
    program = put(tmp_path / "bin/claude", elf(X64))
    assert chosen(X64).launch == (program.resolve(),)
    assert chosen(X64, X64_MUSL).is_fetched

    put(tmp_path / "bin/ldd", "#!/bin/sh\necho 'libnode.so.115 => /usr/lib/libnode.so.115 (0x1)'")
    assert chosen(X64).is_fetched
    put(program, MACOS)
    monkeypatch.setattr("sys.platform", "darwin")
    assert not find_builds("claude-code").choose("host", [(X64,)]).is_fetched


def test_one_version_serves_every_platform_as_the_same_agent(registry):
    fetch(ARM64)
    before = chosen(ARM64).digest
    with pytest.raises(InputError, match=r"fetch claude-code --platform linux-x64-musl`"):
        chosen(ARM64, X64_MUSL)
    # An image that is yet to be pulled may be either.
    assert find_builds("claude-code").choose("docker", [(X64, ARM64)]).digest == before

    fetch(X64_MUSL)
    agent = chosen(ARM64, X64_MUSL)
    assert agent.digest == before
    assert [agent.build_for(each).launch[0].read_bytes() for each in (ARM64, X64_MUSL)] == [
        elf(ARM64),
        elf(X64_MUSL),
    ]


def test_a_run_keeps_its_copy_when_a_newer_one_is_fetched(tmp_path, registry):
    put(registry / "latest", "2.9.0")
    fetch(X64)
    older = chosen(X64).digest
    put(registry / "latest", "2.10.0")
    fetch(X64)
    assert (chosen(X64).version, chosen(X64, used_before=older).version) == ("2.10.0", "2.9.0")

    put(tmp_path / "bin/claude", elf(X64))
    assert not chosen(X64_MUSL, used_before=chosen(X64).digest).is_fetched


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda package: shutil.rmtree(package), "`npm install` failed: 404 Not Found"),
        (lambda package: (package / "claude").unlink(), "does not hold the programs"),
        (lambda package: put(package.parents[1] / "latest", "../../elsewhere"), "names no version"),
    ],
)
def test_a_failed_fetch_says_why_and_leaves_nothing(registry, capsys, fault, cause):
    fault(registry / "@anthropic-ai/claude-code-linux-arm64")
    assert fetch() == 2
    assert cause in capsys.readouterr().err
    assert list(RELEASES["claude"].folder.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gemini"], "Gemini CLI is not supported"),
        (["pi", "--platform", "linux-x64-musl"], "Use an image that is not Alpine"),
        (["codex"], "needs `npm`"),
    ],
)
def test_what_cannot_be_fetched(registry, monkeypatch, capsys, arguments, cause):
    monkeypatch.setenv("PATH", "")
    assert main(["agents", "fetch", *arguments]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("dockerfile", "base"),
    [
        ("FROM alpine AS build\nFROM debian\nRUN python <<EOF\nfrom os import sep\nEOF\n", ("debian", "")),
        ("from --platform=linux/amd64 alpine as Base\r\nFROM debian\r\nFROM base\r\n", ("alpine", "amd64")),
        ('ARG BASE="node:22-alpine"\nFROM --platform=$BUILDPLATFORM ${BASE}', ("node:22-alpine", "")),
    ],
)
def test_a_task_s_image_starts_from_the_last_stage_s_base(tmp_path, dockerfile, base):
    put(tmp_path / "Dockerfile", dockerfile)
    assert base_image(SandboxSpec(build_context=tmp_path)) == base


@pytest.mark.docker
def test_an_image_that_the_engine_has_is_looked_into(tmp_path):
    put(tmp_path / "root/lib/ld-musl-aarch64.so.1")
    layer = shutil.make_archive(str(tmp_path / "image/layer"), "tar", tmp_path / "root")
    layers = {
        "type": "layers",
        "diff_ids": [f"sha256:{hashlib.sha256(Path(layer).read_bytes()).hexdigest()}"],
    }
    image = f"rsitax-test:{os.getpid()}"
    config = {"os": "linux", "architecture": "arm64", "config": {}, "rootfs": layers}
    put(tmp_path / "image/config.json", json.dumps(config))
    manifest = [{"Config": "config.json", "RepoTags": [image], "Layers": ["layer.tar"]}]
    put(tmp_path / "image/manifest.json", json.dumps(manifest))
    docker("load", "--input", shutil.make_archive(str(tmp_path / "saved"), "tar", tmp_path / "image"))
    try:
        assert image_platforms([SandboxSpec(image=image)]) == {(ARM64_MUSL,)}
        assert not any(each.musl for (each,) in image_platforms([SandboxSpec(image=IMAGE)]))
    finally:
        subprocess.run(["docker", "rmi", image], capture_output=True)


@pytest.mark.docker
async def test_an_alpine_task_is_refused_before_it_is_built(tmp_path, registry, server):
    put(tmp_path / "bin/claude", elf(X64))
    stream = offline_stream(tmp_path, 2)
    put(Path(stream) / "job-02/environment/Dockerfile", "FROM --platform=linux/amd64 never-pulled:alpine\n")
    with pytest.raises(InputError, match=r"agents fetch claude-code .*--platform linux-x64-musl`"):
        await start(tmp_path, **served(server, stream, agent="claude-code", sandbox="docker"))
    assert not server.requests
    assert not (registry / "calls").exists()


@pytest.mark.bubblewrap
async def test_a_run_uses_a_fetched_build_and_a_stopped_one_keeps_its_own(tmp_path, registry, server):
    server.answer = running("touch done.txt", input=900, output=100)
    program = put(tmp_path / "versions/1.0.0", TINY, linked_as=tmp_path / "bin/claude")
    agent = describe(tmp_path, command=["claude"])
    spec = served(server, offline_stream(tmp_path, 2), agent=agent, sandbox="bubblewrap", parallel=1)
    stopped, halt = await start(tmp_path, **spec, max_tokens=1500)
    assert halt.status != "finished"

    put(registry / f"@anthropic-ai/claude-code-{this_platform()}/claude", TINY)
    fetch(this_platform())
    assert (await resume(stopped, max_tokens=10**6)).status == "finished"

    put(program, MACOS)
    path = await simulate(tmp_path, **spec)
    assert report(path)["solved"] == 2
    assert [open_run(each).started.agent.version for each in (stopped, path)] == ["1.0.0", "2.0.0"]


@pytest.mark.bubblewrap
async def test_an_unforeseen_platform_stops_the_run_until_it_is_fetched(
    tmp_path, registry, server, monkeypatch
):
    here = this_platform()
    foreseen = X64 if here == ARM64 else ARM64
    monkeypatch.setattr("rsitax_tui.engine.setup.resources.platforms_of", lambda *_: {(foreseen,)})
    fetch(foreseen)
    agent = describe(tmp_path, command=["claude"])
    spec = served(server, offline_stream(tmp_path, 1), agent=agent, sandbox="bubblewrap")
    _, halt = await start(tmp_path, **spec)
    assert f"agents fetch claude-code --platform {here}`" in halt.reason
    assert not server.requests

    put(registry / f"@anthropic-ai/claude-code-{here}/claude", TINY)
    fetch(here)
    assert report(await simulate(tmp_path, **spec))["solved"] == 1


async def test_gemini_s_api_is_named_and_not_its_token(tmp_path, server):
    url = {"URL": "{url}/v1beta/models/any:streamGenerateContent", "TOKEN": "another", "KEY": "{token}"}
    spec = served(server, offline_stream(tmp_path, 1), agent=describe(tmp_path, env=url))
    _, halt = await start(tmp_path, **spec)
    assert "Gemini CLI is not supported" in halt.reason
