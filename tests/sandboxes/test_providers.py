import os
import socket
import subprocess
import sys
import tempfile

import pytest

from rsitax_tui.core.errors import InputError
from rsitax_tui.sandboxes import providers
from rsitax_tui.sandboxes.jail import UNJAILED, open_jail
from rsitax_tui.sandboxes.owner import Owner
from rsitax_tui.sandboxes.providers import check_bubblewrap, check_docker, open_provider


@pytest.fixture
def no_docker(monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("DOCKER_HOST", f"unix://{folder}/missing.sock")
        yield os.environ["DOCKER_HOST"]


@pytest.fixture
def no_bubblewrap(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))


async def chosen(choice="auto", *, simulated, portable=True):
    provider = await open_provider(choice, simulated=simulated, portable=portable)
    await provider.close()
    return provider.name


@pytest.mark.docker
@pytest.mark.bubblewrap
async def test_auto_takes_docker_for_a_real_model_and_bubblewrap_for_the_simulated_one():
    assert await chosen(simulated=False) == "docker"
    assert await chosen(simulated=True) == "bubblewrap"
    assert await chosen(simulated=True, portable=False) == "docker"
    assert check_docker().startswith("Docker ")
    assert check_bubblewrap().startswith("bubblewrap ")


@pytest.mark.bubblewrap
async def test_without_docker_a_real_model_gets_bubblewrap(no_docker):
    assert await chosen(simulated=False) == "bubblewrap"


async def test_the_host_is_opened_only_by_name(no_docker, no_bubblewrap):
    assert await chosen("host", simulated=False) == "host"
    with pytest.raises(InputError, match=r"(?s)missing\.sock.*bubblewrap.*--sandbox host"):
        await chosen(simulated=False)
    with pytest.raises(InputError, match=r"(?s)bubblewrap.*missing\.sock.*--sandbox host"):
        await chosen(simulated=True)


async def test_an_absent_engine_is_named_with_the_fix(no_docker):
    with pytest.raises(InputError, match=f"{no_docker} .No such file.*Start Docker, or set DOCKER_HOST"):
        check_docker()
    with pytest.raises(InputError, match=f"need their own image.*{no_docker}"):
        await chosen(simulated=True, portable=False)


@pytest.mark.parametrize(
    ("host", "fix"), [("ssh://me@127.0.0.1", "Forward the engine's socket"), ("ftp://", "Check DOCKER_HOST")]
)
def test_an_endpoint_that_cannot_work_is_refused(monkeypatch, host, fix):
    monkeypatch.setenv("DOCKER_HOST", host)
    with pytest.raises(InputError, match=fix):
        check_docker()


@pytest.mark.parametrize("choice", ["host", "bubblewrap"])
async def test_a_task_with_its_own_image_needs_docker(choice):
    with pytest.raises(InputError, match="--sandbox docker"):
        await chosen(choice, simulated=True, portable=False)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_a_bubblewrap_that_may_not_run_says_why(no_bubblewrap, tmp_path):
    with pytest.raises(InputError, match="apt install bubblewrap"):
        check_bubblewrap()
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'uid map: Permission denied' >&2; exit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    with pytest.raises(InputError, match=r"uid map: Permission denied.*user namespaces"):
        check_bubblewrap()


async def test_edited_code_is_refused_without_a_jail(no_docker, no_bubblewrap):
    assert await open_jail(required=False) is UNJAILED
    with pytest.raises(InputError, match="needs a jail"):
        await open_jail(required=True)


async def test_a_cluster_needs_the_ray_extra(monkeypatch):
    monkeypatch.setattr(providers, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="`ray` extra"):
        await open_provider("auto", simulated=True, portable=True, ray_address="127.0.0.1:1")


@pytest.mark.parametrize("name", ["with space", "long" * 30])
def test_an_awkward_temporary_folder_is_not_used(monkeypatch, tmp_path, name):
    (tmp_path / name).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / name))
    owner = Owner()
    with socket.socket(socket.AF_UNIX) as control:
        control.bind(str(owner.folder / "control.sock"))
    assert name not in str(owner.folder)
    owner.release()


def test_a_local_sandbox_loads_neither_docker_nor_ray():
    code = "import sys, rsitax_tui.sandboxes.providers, rsitax_tui.sandboxes.jail; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"docker", "ray"} & set(loaded.split())


@pytest.mark.ray
async def test_a_ray_address_where_nothing_answers_is_refused_with_the_fix():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{unused.getsockname()[1]}", "127.0.0.1"):
            with pytest.raises(InputError, match=f"No Ray cluster answers at {address}.*HOST:PORT"):
                await open_provider("auto", simulated=True, portable=True, ray_address=address)
