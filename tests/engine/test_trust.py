"""A run from elsewhere gets no key and runs no code until the user trusts it."""

import contextlib
import shutil
import sqlite3
import time
from pathlib import Path

import pytest

from rsitax_tui.cli import main
from rsitax_tui.core import folders
from rsitax_tui.core.errors import InputError
from rsitax_tui.engine.history import History
from rsitax_tui.engine.jobs import Fork
from rsitax_tui.engine.setup import trust
from rsitax_tui.journal.library import library_path
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.loading import open_run
from tests.engine.test_upgrade import copy_of
from tests.support.model import own_method, stopped_midway
from tests.support.runs import carry_out, resume, start

MINE = "sk-of-the-recipient-42"


@pytest.fixture
def become_another_user(tmp_path, monkeypatch):
    def switch():
        monkeypatch.setenv("RSITAX_HOME", str(tmp_path / "recipient"))
        monkeypatch.setenv("OPENAI_API_KEY", MINE)

    return switch


def edit(path, statement, *values):
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute(statement, values)


def set_option(path, name, value):
    edit(path, f"UPDATE events SET body = json_set(body, '$.spec.{name}', ?) WHERE seq = 1", value)


def unsign(path):
    edit(path, "DELETE FROM events WHERE kind = 'ValueRecorded' AND body LIKE '%\"signatures\"%'")


def needs_trust(path):
    return trust.needs_trust(History(Journal(path)))


async def test_nothing_is_sent_imported_or_written_until_the_run_is_trusted(
    tmp_path, server, become_another_user
):
    method = own_method(tmp_path)
    path = await stopped_midway(tmp_path, server, method=method)
    become_another_user()
    source = (tmp_path / "mine.py").read_text()
    (tmp_path / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\n{source}")
    before, requests = path.read_bytes(), len(server.requests)

    for refused in (resume(path, max_tokens="1M"), carry_out(Fork(parent=path, after=1))):
        with pytest.raises(InputError, match="--trust") as error:
            await refused
        for named in (f"OPENAI_API_KEY to {server.url}", method, "host, which runs", str(tmp_path / "toy")):
            assert named in str(error.value)
    assert (path.read_bytes(), len(server.requests), (tmp_path / "ran").exists()) == (before, requests, False)

    (tmp_path / "mine.py").write_text(source)
    assert (await resume(path, trust=True)).cause == "budget"
    assert (await resume(path, max_tokens="1M")).status == "finished"
    assert MINE in str(server.requests[-1].headers)


def test_the_commands_exit_with_2_and_name_the_address(tmp_path, capsys):
    path = str(copy_of("killed", tmp_path))
    set_option(path, "api_base", "http://127.0.0.1:9/v1")
    for command in (["resume", path], ["fork", path, "--after", "0"], ["resume", str(tmp_path)]):
        assert main(command) == 2
        assert "DEEPSEEK_API_KEY to http://127.0.0.1:9/v1" in capsys.readouterr().err


async def test_an_own_run_may_be_copied_but_not_edited(tmp_path, server):
    path = Path(shutil.copy(await stopped_midway(tmp_path, server), tmp_path / "copy.rsitax"))
    assert not needs_trust(path)
    set_option(path, "api_base", "http://127.0.0.1:9/v1")
    assert needs_trust(path)


async def test_an_unsigned_run_is_own_only_as_the_file_that_was_written_here(tmp_path, server, monkeypatch):
    path = await stopped_midway(tmp_path, server)
    unsign(path)
    if trust._created_at(path) is None:
        pytest.skip("this file system does not say when a file was created")
    time.sleep(0.1)
    library_path("mailed").parent.mkdir(parents=True, exist_ok=True)
    mailed = Path(shutil.copy2(path, library_path("mailed")))
    assert (needs_trust(path), needs_trust(mailed)) == (False, True)

    dated_ahead = Path(shutil.copy(path, tmp_path / "ahead.rsitax"))
    edit(dated_ahead, "UPDATE events SET at = ?", time.time() + 5)
    assert needs_trust(dated_ahead)

    monkeypatch.setattr(trust, "_created_at", lambda path: None)
    assert (needs_trust(path), needs_trust(mailed)) == (True, False)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("method", "/somewhere/mine.py:Mine"),
        ("agent", "/somewhere/agent.toml"),
        ("stream", "/somewhere/tasks"),
        ("backbone", "openai/x"),
        ("update_backbone", "openai/x"),
        ("embedding_model", "openai/x"),
        ("ray_address", "ray://127.0.0.1:9"),
    ],
)
def test_only_a_simulated_run_of_what_we_ship_needs_no_trust(tmp_path, option, value):
    path = copy_of("stopped-srn", tmp_path)
    assert not needs_trust(path)
    set_option(path, option, value)
    assert needs_trust(path)


def test_a_recording_needs_no_trust_but_a_copy_of_it_does(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "_RECORDINGS", tmp_path.resolve() / "recordings")
    folders._RECORDINGS.mkdir()
    copy = copy_of("killed", tmp_path)
    recording = Path(shutil.copy(copy, folders._RECORDINGS))
    assert (needs_trust(recording), needs_trust(copy)) == (False, True)


def test_a_run_that_brings_its_own_agent_needs_trust(tmp_path):
    path = copy_of("stopped-srn", tmp_path)
    other_text = open_run(path).started.tasks[0].instruction
    edit(path, "UPDATE events SET body = json_set(body, '$.seed_harness', ?) WHERE seq = 1", other_text)
    assert needs_trust(path)


@pytest.mark.bubblewrap
@pytest.mark.parametrize("stored", ["stopped-meta-harness", "stopped-0.2.0-thrift-harness"])
async def test_a_harness_from_elsewhere_never_types_on_the_host(stored, tmp_path, monkeypatch):
    monkeypatch.setattr("rsitax_tui.streams.sandboxing.open_provider", spy := _OpenedSandboxes())
    parent = copy_of(stored, tmp_path)
    assert open_run(parent).started.sandbox == "host"
    (fork,) = await carry_out(Fork(parent=parent, after=1, max_tokens=1))
    await resume(fork)
    await resume(fork, trust=True)
    assert spy.choices == ["bubblewrap", "bubblewrap", "host"]


async def test_a_run_starts_where_no_secret_can_be_kept(tmp_path, home):
    (home / "data").write_text("no folder")
    assert (await start(tmp_path, limit=1, method="static"))[1].status == "finished"


class _OpenedSandboxes:
    def __init__(self):
        self.choices = []

    def __call__(self, choice, **options):
        from rsitax_tui.sandboxes.providers import open_provider

        self.choices.append(choice)
        return open_provider(choice, **options)
