"""With no bubblewrap and no Docker, only a stream of our own runs on the host unasked."""

import shutil

import pytest

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.folders import bundled_folder
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.streams.house_rules.making import HouseRulesOptions, make_stream
from rsitax_tui.streams.loading import load_stream
from rsitax_tui.streams.sandboxing import provider_for
from tests.streams.support import streams
from tests.support.runs import simulate


@pytest.fixture(autouse=True)
def no_isolation(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DOCKER_HOST", "unix:///nowhere/docker.sock")


async def chosen(stream, *, scripted=True, **options):
    spec = RunSpec(stream=str(stream), **options)
    provider = await provider_for(load_stream(spec), spec, scripted=scripted)
    await provider.close()
    return provider.name


def made(folder, **options):
    make_stream(HouseRulesOptions(tasks=3, seed=7, **options), str(folder / "rules"))
    return folder / "rules"


@pytest.mark.parametrize("name", ["terminal-mini", "house-rules"])
async def test_a_bundled_stream_falls_back_but_not_for_a_model(name):
    assert await chosen(name, limit=1) == "host"
    with pytest.raises(InputError, match="--sandbox host"):
        await chosen(name, limit=1, scripted=False)


async def test_a_copy_with_a_bundled_name_needs_the_host_by_name(tmp_path):
    copy = shutil.copytree(bundled_folder("streams") / "repo-mini", tmp_path / "repo-mini")
    with pytest.raises(InputError, match="--sandbox host"):
        await simulate(tmp_path, stream=str(copy), sandbox="auto", limit=1)
    assert await chosen(copy, sandbox="host") == "host"


def test_check_follows_the_same_rule(tmp_path, capsys):
    folder = made(tmp_path)
    assert "in the host sandbox; none broken" in streams(capsys, "check", folder, "--limit", "1")[1]
    next(folder.glob("tasks/*/solution/solve.sh")).write_text("true")
    status, output = streams(capsys, "check", folder, "--limit", "1")
    assert (status, "--sandbox host" in output) == (2, True)


@pytest.mark.parametrize("options", [{}, {"chains": 2}, {"level": "hard", "change_at": 2}])
async def test_a_generated_stream_is_ours_while_it_is_as_it_was_made(tmp_path, options):
    folder = made(tmp_path, **options)
    (folder / "oracle.md").write_text("No sandbox runs this.")
    assert await chosen(folder, limit=1) == "host"


@pytest.mark.parametrize(
    "path", ["simulation.toml", "task.toml", "tests/test.sh", "tests/json.py", "environment/files/desk"]
)
async def test_any_changed_or_added_file_makes_it_a_strangers(tmp_path, path):
    folder = made(tmp_path)
    with (max((folder / "tasks").iterdir()) / path).open("a") as file:
        file.write("# More.\n")
    with pytest.raises(InputError, match="--sandbox host"):
        await chosen(folder)


async def test_so_does_a_list_of_other_tasks(tmp_path):
    folder = made(tmp_path)
    shutil.copytree(folder / "tasks", folder / "others")
    manifest = folder / "stream.toml"
    manifest.write_text(manifest.read_text().replace('"tasks/', '"others/'))
    with pytest.raises(InputError, match="--sandbox host"):
        await chosen(folder)
