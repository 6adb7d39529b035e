"""Whole runs against servers that are as strict as the hosted providers."""

import json
from datetime import UTC, datetime

import pytest

from rsitax_tui.agent.kira import ANSWER, ASK, SUMMARISE
from rsitax_tui.backbones.catalog import find_preset
from rsitax_tui.core.chat import text_of
from rsitax_tui.core.folders import settings_path
from rsitax_tui.core.settings import Settings
from rsitax_tui.journal.events import CallEnded, CallStarted, Noticed
from rsitax_tui.journal.reader import Journal
from tests.support.billing_server import Raw, Reply
from tests.support.model import completing, diligent, is_agent, job_of, served, typing, write_stream
from tests.support.providers import PROVIDERS, Anthropic, DeepSeek, OpenAI, OpenRouterClaude
from tests.support.runs import report, resume, simulate, slow_except, start

HANDOVER, NOTE = "The handover: nothing is left.", "Make done.txt first."


def events(path, kind):
    return [entry.event for entry in Journal(path).entries() if isinstance(entry.event, kind)]


def warnings_in(path):
    """Apart from the one that every run on the host has."""
    return [n.text for n in events(path, Noticed) if n.kind == "warning" and "sandbox" not in n.text]


def needing_a_summary(request):
    """The first task fills the context, and fails. The second is solved only with the note."""
    last = text_of(request.messages[-1])
    if last.startswith((SUMMARISE, ANSWER[:20])):
        return Reply(HANDOVER)
    if last.startswith(ASK[:20]):
        return Reply("What is left?")
    if not is_agent(request):
        return Reply(NOTE)
    turns = sum(bool(message.get("tool_calls")) for message in request.messages)
    if job_of(request) == 1 and HANDOVER not in request.text:
        return typing("ls\n", input=200_000 if turns else None)
    return typing("touch done.txt\n") if NOTE in request.text and not turns else completing()


def write_preset(name, *, stream):
    preset = find_preset(name, Settings())[1].model_dump(exclude_defaults=True) | {"stream": stream}

    def toml(value):
        if not isinstance(value, dict):
            return json.dumps(value)
        return "{" + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + "}"

    settings_path().parent.mkdir(parents=True, exist_ok=True)
    settings_path().write_text(f"backbones.mine = {toml(preset)}")
    return "mine"


@pytest.mark.parametrize("stream", [True, pytest.param(False, marks=pytest.mark.slow)])
@pytest.mark.parametrize("provider", slow_except(PROVIDERS, Anthropic, DeepSeek, OpenAI, OpenAI, Anthropic))
async def test_a_run_with_a_summary_and_an_update_matches_the_bill(tmp_path, provider, stream):
    backbone = provider.backbone if stream else write_preset(provider.backbone, stream=False)
    with provider(needing_a_summary) as server:
        spec = served(
            server, write_stream(tmp_path, 2), backbone=backbone, method="srn", window=1, max_usd=50
        )
        path = await simulate(tmp_path, **spec)

    found = report(path)
    assert (found["solved"], [update["changed"] for update in found["updates"]]) == (1, [True])
    assert [(task["solved"], task["turns"]) for task in found["tasks"]] == [(False, 4), (True, 3)]
    assert sum(call.purpose == "summary" for call in events(path, CallStarted)) >= 3
    assert (found["tokens"]["total"], found["tokens"]["estimated"]) == (server.billed(), 0)
    assert found["usd"] == pytest.approx(server.usd(), abs=1e-6)
    assert all(request.body.get("stream", False) is stream for request in server.requests)
    assert (
        sum(call.usage.cached for call in events(path, CallEnded))
        == sum(r.cached for r in server.requests)
        > 0
    )
    # A summary changes what Claude's thinking was bound to. Nothing else may be rejected even once.
    assert all("bound to a different conversation" in problem for problem in server.rejected)
    assert len(server.rejected) <= 2
    assert warnings_in(path) == []


async def test_off_peak_calls_cost_less(tmp_path, monkeypatch):
    monkeypatch.setattr("rsitax_tui.backbones.real.now", lambda: datetime(2026, 1, 5, 12, tzinfo=UTC))
    with DeepSeek(diligent) as server:
        server.off_peak = True
        path = await simulate(tmp_path, **served(server, write_stream(tmp_path, 1), backbone=server.backbone))
    assert report(path)["usd"] == pytest.approx(server.usd(), abs=1e-6)


async def test_a_dollar_budget_holds_on_reported_costs_and_a_lost_reply_has_a_cost_too(tmp_path):
    def model(request):
        return diligent(request, input=10_000, fault="half" if len(server.requests) == 1 else None)

    with OpenRouterClaude(model) as server:
        spec = served(server, write_stream(tmp_path, 8), backbone=server.backbone, max_usd=0.05)
        path, halt = await start(tmp_path, **spec)
    assert halt.cause == "budget"
    assert report(path)["tokens"]["estimated"] > 0
    assert 0.05 <= report(path)["usd"] < 0.05 + max(map(server.usd, server.requests))


async def test_a_dollar_budget_stops_the_run_if_no_cost_is_reported(tmp_path, server):
    spec = served(server, write_stream(tmp_path, 2), backbone="openrouter/a/b", max_usd=1)
    _, halt = await start(tmp_path, **spec)
    assert (halt.status, len(server.requests)) == ("failed", 1)
    assert "did not say what a call cost" in halt.reason


@pytest.mark.parametrize(("cached", "warned"), [(0, True), (5000, False)])
async def test_a_cache_that_is_never_hit_is_warned_of(tmp_path, server, cached, warned):
    stream = write_stream(tmp_path, 1)
    (tmp_path / "toy/job-01/instruction.md").write_text("Make done.txt. " + "word " * 5200)
    server.answer = lambda request: typing("\n", cached=cached)
    path = await simulate(tmp_path, **served(server, stream, backbone="deepseek-v4.1-flash", max_turns=11))
    assert ["provider's cache" in text for text in warnings_in(path)] == [True] * warned


async def test_an_outage_with_status_200_deploys_no_half_note_and_resumes(tmp_path, server):
    half = Reply("Half a no", finish_reason="insufficient_system_resource")
    server.answer = lambda request: completing() if is_agent(request) else half
    server.queue(*[Raw(200, {"choices": []})] * 3)
    path, halt = await start(tmp_path, **served(server, write_stream(tmp_path, 2), method="srn", window=1))
    assert (halt.status, [task["turns"] for task in report(path)["tasks"]]) == ("failed", [2])
    assert "insufficient_system_resource" in halt.reason

    server.answer = diligent
    assert (await resume(path)).status == "finished"
    assert report(path)["tokens"]["total"] == server.billed()
    assert "Make done.txt first." in server.requests[-1].text
    assert not any("Half a no" in request.text for request in server.requests)


async def test_a_failure_of_one_request_is_that_tasks_error_and_no_refusal_becomes_a_note(tmp_path, server):
    unreadable = Raw(400, {"error": {"code": "tool_use_failed", "message": "Failed to call a function."}})
    flagged = Raw(403, {"error": {"code": "misalignment_policy_violation", "message": "Stopped."}})

    def answer(request):
        if not is_agent(request):
            return Reply("I cannot help with that.", finish_reason="content_filter")
        return {1: unreadable, 2: flagged, 3: completing()}.get(job_of(request)) or diligent(request)

    server.answer = answer
    path = await simulate(tmp_path, **served(server, write_stream(tmp_path, 4), method="srn", window=3))
    first, second, _, last = report(path)["tasks"]
    [reflection] = [request.text for request in server.requests if not is_agent(request)]
    assert reflection.count("<attempt ") == 1, "only the task that the agent itself failed is learned from"
    assert "Failed to call a function" in first["error"]
    assert "refused" in second["error"]
    assert (last["solved"], last["error"]) == (True, None)
    assert not any("I cannot help" in request.text for request in server.requests)


async def test_tool_calls_that_come_as_text_are_run_and_the_run_says_so(tmp_path, server):
    def answer(request):
        name, arguments = diligent(request).calls[0]
        return Reply(f"<tool_call>{json.dumps({'name': name, 'arguments': arguments})}</tool_call>")

    server.answer = answer
    path = await simulate(tmp_path, **served(server, write_stream(tmp_path, 1)))
    assert report(path)["solved"] == 1
    assert ["as plain text" in text for text in warnings_in(path)] == [True]


async def test_a_reply_that_we_could_not_see_is_estimated_and_warned_of(tmp_path, server):
    """This route of litellm's ignores the client that it is given."""
    path = await simulate(tmp_path, **served(server, write_stream(tmp_path, 1), backbone="aiohttp_openai/a"))
    assert report(path)["tokens"]["estimated"] == report(path)["tokens"]["total"] > 0
    assert ["could not see the provider's own reply" in text for text in warnings_in(path)] == [True]


async def test_a_passing_400_or_404_from_a_model_that_has_answered_is_retried(tmp_path, server):
    server.queue(typing("touch done.txt\n"), Reply(fault="bad_request"), Reply(fault="no_model"))
    assert report(await simulate(tmp_path, **served(server, write_stream(tmp_path, 1))))["solved"] == 1
