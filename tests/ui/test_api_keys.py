import os

import pytest

from rsitax_tui.backbones.catalog import NO_KEY, key_to_send
from rsitax_tui.backbones.endpoints import backbone_endpoint
from rsitax_tui.core.secrets import hold_keys, pasted_keys, redact
from rsitax_tui.core.settings import load_settings
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.engine import remote
from rsitax_tui.engine.jobs import Fork, Job, Resume, Start
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ui.api_keys import Recipient
from tests.support.billing_server import BillingServer, Reply
from tests.support.model import completing, diligent, served, turn_of, typing, write_stream
from tests.support.runs import until
from tests.support.screens import SMALL, using
from tests.ui.scenes import catch_jobs, saved, write_settings

KEY = "sk-CANARY-0123456789"
MINE = "http://127.0.0.1:9/v1"


async def test_a_missing_key_is_asked_for_and_never_shown(monkeypatch):
    jobs = catch_jobs(monkeypatch)
    async with using(SMALL) as user:
        await user.press("tab", "j")
        await user.sees("Starting it asks for your key", "tokens, $")
        await user.press("enter", "enter")
        await user.sees("Paste a key, or press escape")
        await user.type("sk-“quoted”")
        await user.press("enter")
        await user.sees("Copy the key again")
        await user.press("escape", "enter")
        await user.type(f" {KEY} ")
        await user.matches("shell/key")
        await user.press("enter")
        await user.sees("Confirm a budget")
        await user.press("escape", "y")
        await user.until(lambda: "paid" in user.line("● deepseek"))
        assert "needs key" in user.line("gpt-6-luna")
        assert not jobs
        await user.press("enter", "enter")
        await user.until(lambda: jobs)
        assert KEY not in user.app.clipboard + jobs[0].model_dump_json() + str(os.environ)
    assert key_to_send("deepseek/deepseek-flash", None) == KEY
    assert KEY not in redact(f"Wrong key: {KEY}")


@pytest.mark.parametrize("forks", [False, True], ids=["resume", "fork"])
async def test_a_saved_run_asks_for_its_key_too(monkeypatch, forks):
    path = saved("earlier", "SRN", "1101", "stopped", backbone="gpt-6-luna")
    job = Job(runs=(Fork(parent=path, after=4) if forks else Resume(path=path),))
    jobs = catch_jobs(monkeypatch, [path])
    async with using(SMALL, job=job) as user:
        await user.sees("Your key for openai")
        await user.type(KEY)
        await user.press("enter")
        await user.until(lambda: jobs)
    assert pasted_keys() == {"openai": KEY}


def test_a_key_for_a_model_that_names_no_provider_reaches_that_model_alone():
    write_settings('[backbones.mine]\nmodel = "gpt-4o"')
    Recipient.of("mine", None).hold(KEY)
    assert backbone_endpoint("mine", None, "auto", load_settings()).key == KEY
    Recipient("one-model", None).hold(KEY)
    assert key_to_send("another-model", None) is None


def test_a_pasted_key_goes_only_where_it_was_meant_to(monkeypatch):
    hold_keys({"deepseek": "sk-for-deepseek", MINE: KEY})
    assert key_to_send("deepseek/x", "http://127.0.0.1:8/v1") == NO_KEY
    assert key_to_send("openai/x", f"{MINE}/") == KEY
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-openai")
    assert key_to_send("openai/x", None) == "sk-for-openai"
    assert key_to_send("openai/x", MINE) == KEY


@pytest.mark.parametrize(
    ("typed", "address", "backbone"),
    [
        ("mine", MINE, "openai/mine"),
        ("hosted_vllm/a/b", MINE, "hosted_vllm/a/b"),
        ("gpt-4o", "", "openai/gpt-4o"),
    ],
)
async def test_a_model_keeps_its_address_and_key_to_itself(monkeypatch, typed, address, backbone):
    jobs = catch_jobs(monkeypatch)
    async with using(SMALL) as user:
        await user.press("tab", "G", "enter")
        await user.type(typed)
        await user.press("down")
        await user.type("localhost")
        await user.press("enter")
        await user.sees("write a URL")
        await user.type(address)
        await user.press("down")
        await user.type(KEY)
        await user.press("enter", "enter", "enter")
        await user.sees("Nothing was spent")
        await user.press("escape", "g", "enter")
        await user.until(lambda: len(jobs) == 2)
    chosen = [(job.runs[0].spec.backbone, job.runs[0].spec.api_base) for job in jobs]
    assert chosen == [(backbone, address or None), ("simulated", None)]
    assert pasted_keys() == {address or "openai": KEY}


async def test_a_task_cannot_read_a_pasted_key_though_it_may_have_the_variable(tmp_path):
    def curious(request):
        return typing("env\n") if turn_of(request) == 1 else completing()

    stream = write_stream(tmp_path, 1)
    with (tmp_path / "toy/job-01/task.toml").open("a") as task:
        task.write('[environment.env]\nOPENAI_API_KEY = "${OPENAI_API_KEY:-withheld}"\n')
    with BillingServer(curious) as server:
        hold_keys({server.url: KEY})
        spec = RunSpec(**served(server, stream), allow_env=("OPENAI_API_KEY",))
        (path,) = await remote.launch(Job(runs=(Start(spec=spec),)))
        await until(lambda: open_run(path).status == "finished")
    assert {request.headers["authorization"] for request in server.requests} == {f"Bearer {KEY}"}
    assert "OPENAI_API_KEY=withheld" in server.requests[-1].text


async def test_a_refused_key_is_replaced_when_the_run_resumes(tmp_path):
    def strict(request):
        is_known = request.headers["authorization"] == f"Bearer {KEY}"
        return diligent(request) if is_known else Reply(fault="bad_key")

    with BillingServer(strict) as server:
        hold_keys({server.url: "sk-WRONG-0123456789"})
        spec = RunSpec(**served(server, write_stream(tmp_path, 1)), max_tokens=10**6)
        (path,) = await remote.launch(Job(runs=(Start(spec=spec),)))
        await until(lambda: open_run(path).status == "paused")
        assert "<redacted>" in open_run(path).reason
        assert "Check the key that you pasted" in open_run(path).reason
        await remote.steer(path, "stop")
        await until(lambda: not open_run(path).active)
        async with using(SMALL) as user:
            await user.press("5")
            await user.sees("stopped")
            await user.press("r")
            await user.sees("the one that you pasted")
            await user.press("up")
            await user.type(KEY)
            await user.press("enter")
            await user.until(lambda: open_run(path).status == "finished")
