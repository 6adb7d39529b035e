from dataclasses import replace

import pytest

from rsitax_tui.core.folders import data_folder
from rsitax_tui.ui.launcher.catalog import load_catalog
from rsitax_tui.ui.launcher.draft import Draft
from rsitax_tui.ui.launcher.remembering import demo_draft, last_draft, remember
from tests.support.model import write_stream
from tests.support.screens import SMALL, using
from tests.ui.scenes import catch_jobs


def reopened():
    return last_draft(load_catalog())


async def test_the_next_launch_starts_what_the_last_one_did(monkeypatch):
    jobs = catch_jobs(monkeypatch)
    async with using(SMALL) as user:
        await user.press("j", "tab", "tab", "space", "j", "P")
        await user.type("3")
        await user.press("enter", "O")
        await user.type("0,1")
        await user.press("enter", "enter")
        await user.until(lambda: jobs)
    async with using(SMALL) as user:
        await user.sees("● repo-mini", "[ ] Static", "seed 0,1 · SRN")
        await user.press("enter")
        await user.until(lambda: len(jobs) == 2)
    assert jobs[1] == jobs[0]


async def test_enter_alone_never_pays_for_a_remembered_model(monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-test-123456")
    remember(Draft("terminal-mini", "deepseek-v4.1-flash", ["srn"], {"max_usd": "500"}))
    jobs = catch_jobs(monkeypatch)
    async with using(SMALL) as user:
        await user.sees("● deepseek-v4.1-flash")
        await user.press(*["enter"] * 5)
        await user.sees("Type a budget, or press escape")
        assert not jobs
        await user.press("down", "2", "enter")
        await user.until(lambda: jobs)
    assert (jobs[0].max_usd, jobs[0].runs[0].spec.backbone) == (2, "deepseek-v4.1-flash")


def test_nothing_else_that_spends_or_opens_the_machine_is_remembered(tmp_path):
    (tmp_path / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    options = {
        "update_backbone": "gpt-6-luna",
        "embedding_model": "openai/text-embedding-3-small",
        "allow_env": "TOKEN",
        "sandbox": "host",
        "limit": "3",
    }
    remember(Draft("repo-mini", "simulated", ["srn", f"{tmp_path / 'mine.py'}:Mine"], options))
    assert (reopened().options, reopened().methods) == ({"limit": "3"}, ["srn"])
    assert not (tmp_path / "ran").exists()


def test_paths_and_the_address_hold_in_another_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    write_stream(tmp_path, 1)
    (tmp_path / "notes.md").write_text("Be careful.")
    addresses = {"openai/mine": "http://127.0.0.1:9/v1"}
    remember(Draft("toy", "openai/mine", ["fixed"], {"state": "notes.md"}, addresses=addresses))
    monkeypatch.chdir(tmp_path.parent)
    spec = reopened().job().runs[0].spec
    assert (spec.stream, spec.state) == (str(tmp_path / "toy"), str(tmp_path / "notes.md"))
    assert spec.api_base == addresses["openai/mine"]


def test_a_choice_that_is_gone_gives_way_to_the_demos():
    gone = Draft("gone", "", ["gone"], {"gone": "1", "state": "gone"}, {"srn": {"gone": "1"}}, "gone")
    remember(gone)
    assert reopened().job() == demo_draft().job()
    remember(replace(gone, methods=["rrsi"]))
    assert reopened().methods == ["rrsi"]


def test_an_edited_value_that_is_wrong_gives_way_too():
    remember(replace(demo_draft(), options={"pace": "fast"}, agent="x" * 5000))
    assert reopened().job() == demo_draft().job()


async def test_the_providers_key_does_not_go_unasked_to_a_remembered_address(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-openai")
    remember(Draft("terminal-mini", "gpt-6-luna", ["srn"], addresses={"gpt-6-luna": "http://127.0.0.1:9/v1"}))
    async with using(SMALL) as user:
        await user.press("enter")
        await user.sees("Your key for http://127.0.0.1:9/v1", "OPENAI_API_KEY is sent to this server")


@pytest.mark.parametrize("stored", [b"", b"[]", b'{"stream": 1}', b"\xff"])
def test_a_damaged_memory_is_none(stored):
    remember(demo_draft())
    (data_folder() / "last-choices.json").write_bytes(stored)
    assert reopened() is None
