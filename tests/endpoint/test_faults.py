"""Budgets, limits, pauses and a provider's faults, as they reach an outside agent."""

import asyncio
import shutil
import threading

import httpx
import pytest

from rsitax_tui.engine.control import Halt
from rsitax_tui.engine.gateway import server as endpoint_server
from rsitax_tui.journal.events import CallStarted, StatusChanged
from tests.engine.test_providers import events, warnings_in
from tests.support.billing_server import Reply
from tests.support.metered import BACKBONES, PATHS, Conversation, bash, metered, played_by, two_commands
from tests.support.runs import report, resume, until

SUB_AGENT = {"x-claude-code-agent-id": "1"}


def finishing(client):
    return Conversation(client).finish()


async def hanging(client):
    await Conversation(client).turn()
    await asyncio.Future()


def endings(path):
    return [(task["ending"], task["turns"]) for task in report(path)["tasks"]]


def is_exact(path, server):
    tokens = report(path)["tokens"]
    return (tokens["total"], tokens["estimated"]) == (server.billed(), 0)


async def test_the_agent_sees_no_retry(tmp_path, server):
    server.queue(*(Reply("x" * 200, fault=fault) for fault in ("rate_limit", "server_error", "half", "drop")))
    path, halt = await metered(tmp_path, server, finishing)
    run = report(path)
    assert (halt.status, endings(path), run["calls"]) == ("finished", [("completed", 3)], 7)
    assert run["tokens"]["total"] - run["tokens"]["estimated"] == server.reported()
    assert run["tokens"]["estimated"]


@pytest.mark.parametrize(
    ("fault", "hangs"),
    [("bad_key", False), ("overflow", False), ("bad_request", False), ("bad_request", True)],
)
async def test_a_providers_fault_is_never_a_score(tmp_path, server, fault, hangs):
    async def agent(client):
        assert (await Conversation(client).post()).status_code == 400
        if hangs:
            await asyncio.Future()

    server.answer = lambda request: Reply(fault=fault)
    path, halt = await metered(tmp_path, server, agent, agent_timeout_s=1 if hangs else 120)
    assert (halt.status, halt.cause, endings(path)) == ("failed", "backbone", [])
    server.answer = two_commands
    with played_by(finishing):
        assert (await resume(path)).status == "finished"
    assert is_exact(path, server)


@pytest.mark.parametrize("api", PATHS)
async def test_an_agent_hears_of_a_full_context_in_the_words_that_it_knows(tmp_path, server, api):
    async def agent(client):
        talk = Conversation(client, api)
        await talk.turn()
        server.queue(Reply(fault="overflow"))
        response = await talk.post()
        assert ("prompt is too long" if api == "messages" else "context_length_exceeded") in response.text

    path, _ = await metered(tmp_path, server, agent)
    assert endings(path) == [("completed", 1)]


@pytest.mark.parametrize("passed", [True, False])
async def test_a_resumed_run_goes_on_passing_or_translating_as_it_began(tmp_path, server, passed):
    def agent(client):
        return Conversation(client, verbosity="low").finish()

    server.queue(*[Reply(fault="bad_request")] * (not passed), Reply("Done."), Reply(fault="bad_key"))
    path, halt = await metered(tmp_path, server, agent, tasks=2, parallel=1)
    assert halt.status == "failed"

    before = len(server.requests)
    server.queue(*[Reply(fault="bad_request")] * passed)
    with played_by(agent):
        halt = await resume(path)
    assert halt.status == "finished"
    assert {"verbosity" in request.body for request in server.requests[before:]} == {passed}


async def test_an_agent_may_recover_from_a_rejection(tmp_path, server):
    server.answer = lambda request: Reply(fault="bad_request") if "new" in request.body else Reply("Done.")

    async def agent(client):
        assert "Unknown field" in (await Conversation(client, "messages", new=1).post()).text
        await Conversation(client, "messages").finish()

    path, _ = await metered(tmp_path, server, agent, backbone=BACKBONES["messages"])
    assert endings(path) == [("completed", 1)]


@pytest.mark.parametrize("recovers", [False, True])
async def test_a_turn_that_the_endpoint_cannot_read_is_never_a_score(tmp_path, server, recovers):
    async def agent(client):
        talk = Conversation(client, "responses")
        await talk.turn()
        assert (await Conversation(client, "responses", previous_response_id="resp_1").post()).is_error
        if recovers:
            await talk.finish()

    path, _ = await metered(tmp_path, server, agent)
    assert endings(path) == [("completed", 3) if recovers else ("refused", 1)]
    assert "previous_response_id" in "".join(warnings_in(path))


async def test_a_refused_turn_ends_the_task(tmp_path, server):
    server.queue(bash("ls"), Reply(fault="policy"))
    path, _ = await metered(tmp_path, server, finishing)
    assert endings(path) == [("refused", 1)]


@pytest.mark.parametrize(("headers", "calls"), [(None, 3), (SUB_AGENT, 15)])
async def test_an_agent_that_loops_meets_a_limit(tmp_path, server, headers, calls):
    server.answer = lambda request: bash("ls")
    path, _ = await metered(
        tmp_path, server, lambda c: Conversation(c, headers=headers).finish(), max_turns=3
    )
    assert (endings(path)[0][0], len(server.requests)) == ("turn_limit", calls)
    assert is_exact(path, server)


async def test_turns_sent_all_at_once_do_not_pass_the_limit(tmp_path, server):
    async def agent(client):
        await asyncio.gather(*(Conversation(client, task=str(n)).post() for n in range(10)))

    server.answer = lambda request: bash("ls", delay_s=0.2)
    path, _ = await metered(tmp_path, server, agent, max_turns=3)
    assert endings(path)[0][0] == "turn_limit"
    assert len(server.requests) <= 3
    assert is_exact(path, server)


async def test_an_agent_that_never_exits_meets_the_tasks_clock(tmp_path, server):
    path, _ = await metered(tmp_path, server, hanging, agent_timeout_s=1)
    assert endings(path) == [("time_limit", 1)]


async def test_calls_that_always_overlap_do_not_hold_the_clock_for_ever(tmp_path, server):
    async def agent(client):
        await asyncio.gather(
            *(Conversation(client, task=str(n), headers=SUB_AGENT).finish() for n in range(3))
        )

    server.answer = lambda request: bash("ls", delay_s=0.1 + len(server.requests) % 3 / 20)
    path, _ = await metered(tmp_path, server, agent, agent_timeout_s=1)
    assert endings(path) == [("time_limit", 0)]
    assert is_exact(path, server)


async def test_a_budget_stop_waits_for_the_calls_of_sub_agents(tmp_path, server):
    rest = threading.Event()

    async def agent(client):
        server.queue(bash("slow", second_half=rest))
        slow = asyncio.create_task(Conversation(client, task="Slow.", headers=SUB_AGENT).finish())
        await until(lambda: server.requests)
        server.queue(bash("dear", input=500_000))
        main = asyncio.create_task(Conversation(client).finish())
        try:
            await until(lambda: client.services.context.control.halted)
            await asyncio.sleep(0.1)
            rest.set()
            await asyncio.Future()
        finally:
            slow.cancel()
            main.cancel()

    path, halt = await metered(tmp_path, server, agent, max_tokens=400_000)
    assert (halt.cause, endings(path), len(server.requests)) == ("budget", [], 2)
    assert is_exact(path, server)


async def test_no_call_under_way_is_missing_after_a_kill_or_an_interruption(tmp_path, server):
    killed = tmp_path / "killed.rsitax"

    async def agent(client):
        server.answer = lambda request: bash("ls", fault="hang")
        talks = [Conversation(client, task=str(n), headers=SUB_AGENT if n else None) for n in range(3)]
        calls = asyncio.gather(*(talk.turn() for talk in talks), return_exceptions=True)
        try:
            await until(lambda: len(server.requests) == 3)
            # The file as a kill would leave it.
            client.services.context.recorder.writer.checkpoint()
            shutil.copy(client.services.context.recorder.writer.path, killed)
            client.services.context.control.halt(Halt("interrupted", "signal"))
            await asyncio.Future()
        finally:
            calls.cancel()

    interrupted, _ = await metered(tmp_path, server, agent)
    server.answer = two_commands
    for path in (killed, interrupted):
        before = server.reported()
        with played_by(finishing):
            assert (await resume(path)).status == "finished"
        run, lost = report(path), sum(call.estimate for call in events(path, CallStarted)[:3])
        assert (run["calls"], run["tokens"]["estimated"]) == (6, lost)
        assert run["tokens"]["total"] == lost + server.reported() - before


async def test_a_call_that_the_agent_leaves_behind_is_billed_exactly(tmp_path, server):
    async def agent(client):
        await finishing(client)
        server.queue(Reply("A title.", delay_s=0.3))
        title = asyncio.create_task(Conversation(client, tools=[]).post())
        await until(lambda: len(server.requests) == 4)
        title.cancel()

    path, _ = await metered(tmp_path, server, agent)
    assert endings(path) == [("completed", 3)]
    assert is_exact(path, server)


@pytest.mark.parametrize("api", PATHS)
async def test_a_pause_keeps_the_stream_alive_and_the_clock_still(tmp_path, server, monkeypatch, api):
    monkeypatch.setattr(endpoint_server, "KEEP_ALIVE_S", 0.01)

    async def agent(client):
        control, talk = client.services.context.control, Conversation(client, api)
        control.pause()
        async with client.stream("POST", PATHS[api], json=talk.body) as response:
            pieces = response.aiter_bytes()
            content = await anext(pieces) + await anext(pieces)
            assert (server.requests, client.services.clock.when()) == ([], None)
            control.play()
            content += b"".join([piece async for piece in pieces])
        assert talk.take(
            httpx.Response(200, headers=response.headers, content=content, request=response.request)
        )

    path, halt = await metered(tmp_path, server, agent)
    assert halt.status == "finished", halt.reason
    assert [event.status for event in events(path, StatusChanged)][1:3] == ["paused", "running"]


@pytest.mark.parametrize(("api", "backbone"), [*BACKBONES.items(), ("messages", BACKBONES["chat"])])
async def test_a_request_that_is_sent_again_after_a_timeout_is_paid_once(tmp_path, server, api, backbone):
    rest = threading.Event()
    server.queue(bash("slow", "Wait.", second_half=rest))

    async def agent(client):
        talk = Conversation(client, api)
        first = asyncio.create_task(talk.post())
        await until(lambda: server.requests)
        first.cancel()
        await until(lambda: client.endpoint._undelivered[0].left)
        rest.set()
        # As Claude Code does, which asks for no stream the second time.
        talk.stream = False
        assert await talk.turn()
        assert "output of slow" in str(talk.history)

    path, halt = await metered(tmp_path, server, agent, backbone=backbone)
    assert (halt.status, len(server.requests)) == ("finished", 1), halt.reason
    assert is_exact(path, server)
