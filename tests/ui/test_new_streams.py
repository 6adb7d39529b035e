"""The launcher fetches a benchmark, and makes a stream from a repository."""

import json
import threading

import pytest

from rsitax_tui.streams import hub as hub_client
from rsitax_tui.streams.catalog import summarize
from rsitax_tui.streams.from_git.saved import newest_stream
from tests.streams.hub_server import serving_hub
from tests.streams.support import commit, needs_git
from tests.support.screens import SMALL, using
from tests.ui.scenes import catch_jobs


@pytest.fixture
def hub(monkeypatch):
    monkeypatch.setattr(hub_client, "RETRY_WAITS_S", ())
    with serving_hub() as served:
        monkeypatch.setenv("HF_ENDPOINT", served.url)
        monkeypatch.setenv("HF_TOKEN", "not-the-users")
        served.files = {f"{name}.json": json.dumps(name * 500).encode() for name in ("one", "two")}
        yield served


@pytest.fixture
def benchmark(hub, tmp_path):
    manifest = tmp_path / "stream.toml"
    manifest.write_text(
        'name = "[b]ench"\nformat = "swe-chain-evo"\n'
        f'[source]\ndataset = "org/set"\nrevision = "{"a" * 40}"\nsize = "3 kB"\n'
        f'[images]\ndataset = "org/images"\nrevision = "{"b" * 40}"\n'
        '[[chain]]\ntasks = ["one.json", "two.json"]'
    )
    return str(manifest)


@pytest.fixture
def repo(tmp_path):
    commit(tmp_path / "calc", "Begin", {"value": "1"})
    commit(tmp_path / "calc", "To 2", {"value": "2", "tests/a.sh": "[ $(cat value) = 2 ]"})
    return tmp_path / "calc"


async def choose_seeds(user):
    await user.press("O")
    await user.type("3,4")
    await user.press("enter")
    await user.sees("2 seeds")


async def ask_to_fetch(user, benchmark):
    await user.press("G", "enter")
    await user.type(benchmark)
    await user.press("enter", "enter")
    await user.sees("Fetch [b]ench", "2 tasks from org/set. Size: 3 kB.")


async def command_of(user):
    await user.press("y")
    return user.app.clipboard


async def fill_in(user, *values):
    """The repository form's first fields, for portable tasks."""
    await user.sees("▸ repository")
    for value in values:
        await user.type(value)
        await user.press("down")
    await user.press(*["down"] * (6 - len(values)))
    if user.app.focused.value == "no":
        await user.press("space")
    await user.press("enter")


async def test_a_failed_fetch_goes_on_and_then_nothing_starts_by_itself(hub, benchmark, monkeypatch):
    jobs = catch_jobs(monkeypatch)
    hub.bytes_left = 1000
    async with using(SMALL) as user:
        await choose_seeds(user)
        await ask_to_fetch(user, benchmark)
        assert not hub.requests
        await user.press("enter")
        await user.sees("[b]ench was not fetched", "Could not download", "Try again")
        hub.bytes_left = float("inf")
        await user.press("enter")
        await user.until(lambda: "2 tasks" in user.line("● [b]ench"))
        assert (hub.sent, jobs) == (sum(map(len, hub.files.values())), [])
        await user.press("enter")
        await user.until(lambda: jobs)
    assert {(order.spec.stream, order.spec.seed) for order in jobs[0].runs} == {
        (benchmark, 3),
        (benchmark, 4),
    }


async def test_a_cancelled_fetch_stops_downloading(hub, benchmark, monkeypatch):
    may_go_on, ended, download = threading.Event(), threading.Event(), hub_client.download

    def slow_download(remote, target, progress):
        progress("waiting for the server")
        may_go_on.wait(60)
        try:
            download(remote, target, progress)
        finally:
            ended.set()

    monkeypatch.setattr(hub_client, "download", slow_download)
    async with using(SMALL) as user:
        await ask_to_fetch(user, benchmark)
        await user.press("enter")
        await user.sees("Fetching 2 files", "▸ waiting for the server")
        await user.press("escape")
        await user.until(lambda: "Fetching" not in user.text)
        may_go_on.set()
        await user.until(ended.is_set)
    assert not summarize(benchmark).ready
    assert [path for verb, path in hub.requests if verb == "GET" and "two" in path] == []


@needs_git
@pytest.mark.bubblewrap
async def test_a_repository_becomes_the_chosen_stream_after_a_mistake_is_mended(repo):
    async with using(SMALL) as user:
        await choose_seeds(user)
        await user.press("G", "up", "enter")
        await user.type(str(repo / "gone"))
        await user.press("enter")
        await user.sees("There is no folder")
        await fill_in(user, str(repo / "tests"), "", "false")
        await user.sees("No stream was made", "No task came of 2 commits. For 1,")
        assert user.app.focused.value == str(repo / "tests")
        await fill_in(user, str(repo / "tests"), "", "sh tests/a.sh")
        await user.until(lambda: "1 task" in user.line("● calc"))
        command = await command_of(user)
    assert f"--stream {newest_stream(repo)} " in command
    assert "--seed 3,4" in command


@needs_git
@pytest.mark.bubblewrap
@pytest.mark.real_sandbox
async def test_cancelling_keeps_the_tasks_made_so_far(repo):
    commit(repo, "Slow", {"value": "3", "tests/a.sh": "sleep 500"})
    commit(repo, "To 4", {"value": "4", "tests/a.sh": "[ $(cat value) = 4 ]"})
    async with using(SMALL) as user:
        await user.press("G", "up", "enter")
        await fill_in(user, str(repo), "2", "sh tests/a.sh")
        await user.sees("Making tasks of calc", "To 4")
        await user.press("escape")
        await user.until(lambda: "1 task" in user.line("● calc"))
    assert not (newest_stream(repo) / ".trials").exists()
