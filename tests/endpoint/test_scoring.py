"""A rollout is scored unless its agent was denied an answer by something other than its own limits."""

import asyncio
import random
import threading
from collections import Counter
from unittest import mock

import pytest

from rsitax_tui.agent.host import HarnessEnd
from rsitax_tui.engine.loop import harness
from rsitax_tui.ledger.loading import open_run
from tests.engine.test_providers import warnings_in
from tests.support.billing_server import Raw, Reply
from tests.support.metered import Conversation, bash, played_by
from tests.support.model import served, write_stream
from tests.support.runs import report, start, until

SUB_AGENT = {"x-claude-code-agent-id": "1"}
SCORED, LEFT_OUT, RUN_AGAIN = "scored", "left out", "run again"


class Scene:
    """One rollout, in which the agent has had its first turn."""

    def __init__(self, client, server):
        self.client, self.server = client, server
        self.main = Conversation(client)

    def sub_agent(self):
        return Conversation(self.client, task="Help.", headers=SUB_AGENT)

    async def rejected(self, talk, reply):
        with mock.patch.object(self.server, "answer", lambda request: reply):
            assert (await talk.post()).is_error

    async def hang_up(self, talk, when):
        asking = asyncio.create_task(talk.post())
        await until(lambda: self.client.endpoint._undelivered and when(self.client.endpoint._undelivered[-1]))
        asked = self.client.endpoint._undelivered[-1]
        asking.cancel()
        await until(lambda: asked.left)
        return asked

    async def hang_up_in_an_outage(self, talk):
        rest = threading.Event()
        self.server.queue(Reply(fault="server_error"), bash("ls", "Wait.", second_half=rest))
        asked = await self.hang_up(talk, lambda asked: asked.delayed)
        rest.set()
        await asked.answer

    async def hang_up_on_a_slow_reply(self):
        rest, before = threading.Event(), len(self.server.requests)
        self.server.queue(bash("ls", "Wait. " * 40, second_half=rest))
        asked = await self.hang_up(self.main, lambda _: len(self.server.requests) > before)
        rest.set()
        await asked.answer


async def nothing_happens(scene):
    await scene.main.turn()


async def it_leaves_a_slow_reply(scene):
    await scene.hang_up_on_a_slow_reply()


async def it_fills_its_context(scene):
    await scene.rejected(scene.main, Reply(fault="overflow"))


async def it_probes_for_a_route(scene):
    assert (await scene.client.get("/api/hello")).status_code == 404


async def it_does_without_a_route(scene):
    await a_route_is_refused(scene)
    await scene.main.turn()


async def it_does_without_a_title(scene):
    await scene.rejected(Conversation(scene.client, task="A title.", tools=[]), Reply(fault="policy"))
    await scene.main.turn()


async def it_asks_again_in_an_outage(scene):
    await it_leaves_in_an_outage(scene)
    await scene.main.turn()


async def it_leaves_in_an_outage(scene):
    await scene.hang_up_in_an_outage(scene.main)


async def it_leaves_in_a_pause(scene):
    control = scene.client.services.context.control
    control.pause()
    asked = await scene.hang_up(scene.main, lambda asked: asked.delayed)
    control.play()
    await asked.answer


async def a_sub_agent_leaves_in_an_outage(scene):
    await scene.hang_up_in_an_outage(scene.sub_agent())
    await scene.main.turn()


async def a_route_is_refused(scene):
    assert (await scene.client.post("/v1/embeddings", json={})).status_code == 404


async def a_token_is_refused(scene):
    assert (await Conversation(scene.client, headers={"authorization": "mine"}).post()).status_code == 401


async def a_proxy_refuses_the_size(scene):
    await scene.rejected(scene.main, Raw(413, b"<html>Request Entity Too Large</html>"))


async def a_turn_is_refused(scene):
    await scene.rejected(scene.main, Reply(fault="policy"))


async def a_sub_agent_is_rejected(scene):
    await scene.rejected(scene.sub_agent(), Reply(fault="bad_request"))
    await scene.main.turn()


EVENTS = {
    nothing_happens: SCORED,
    it_leaves_a_slow_reply: SCORED,
    it_fills_its_context: SCORED,
    it_probes_for_a_route: SCORED,
    it_does_without_a_route: SCORED,
    it_does_without_a_title: SCORED,
    it_asks_again_in_an_outage: SCORED,
    it_leaves_in_an_outage: RUN_AGAIN,
    it_leaves_in_a_pause: RUN_AGAIN,
    a_sub_agent_leaves_in_an_outage: RUN_AGAIN,
    a_route_is_refused: LEFT_OUT,
    a_token_is_refused: LEFT_OUT,
    a_proxy_refuses_the_size: LEFT_OUT,
    a_turn_is_refused: LEFT_OUT,
    a_sub_agent_is_rejected: LEFT_OUT,
}


async def play(folder, server, monkeypatch, plans):
    """A plan is what happens in a task's first try, whether the agent solves it, and how the agent exits."""
    tries, exits = Counter(), []

    async def agent(client):
        number = client.services.step.started.position - 1
        event, solves, how = plans[number]
        tries[number] += 1
        exits.append(how)
        if solves:
            await client.services.task_sandbox.sandbox.run("touch done.txt", timeout_s=60)
        await (scene := Scene(client, server)).main.turn()
        if tries[number] == 1:
            await event(scene)

    server.answer = lambda request: bash("ls")
    # An outside agent's crash is not tried again, as that of our own process is.
    monkeypatch.setattr(harness, "is_our_harness", lambda source: False)
    with played_by(agent), monkeypatch.context() as patched:

        async def exiting(*arguments, run=harness.run_harness):
            await run(*arguments)
            return HarnessEnd(exits[-1])

        patched.setattr(harness, "run_harness", exiting)
        path, halt = await start(folder, **served(server, write_stream(folder, len(plans)), parallel=1))
    return path, halt, [tries[number] for number in range(len(plans))]


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2, 3))])
async def test_only_a_denial_decides_and_never_the_grade_or_the_exit(tmp_path, server, monkeypatch, seed):
    dice = random.Random(seed)
    # Those that are left out are kept apart, since three in a row stop a run.
    kept = dice.sample([event for event in EVENTS if EVENTS[event] != LEFT_OUT], 10)
    lost = dice.sample([event for event in EVENTS if EVENTS[event] == LEFT_OUT], 5)
    events = [event for three in zip(kept[::2], kept[1::2], lost, strict=True) for event in three]
    plans = [(nothing_happens, True, "completed")]
    plans += [(event, dice.random() < 0.5, dice.choice(["completed", "crashed"])) for event in events]

    path, halt, tries = await play(tmp_path, server, monkeypatch, plans)

    run = open_run(path)
    assert halt.status == "finished", halt.reason
    found = [
        (event.__name__, LEFT_OUT if task.aborted else RUN_AGAIN if count > 1 else SCORED, task.solved)
        for (event, _, _), task, count in zip(plans, run.tasks, tries, strict=True)
    ]
    assert found == [(e.__name__, EVENTS[e], solves and EVENTS[e] != LEFT_OUT) for e, solves, _ in plans]
    scored = [solves for event, solves, _ in plans if EVENTS[event] != LEFT_OUT]
    assert (run.solved, run.scored) == (sum(scored), len(scored))
    assert run.spend.tokens - run.spend.total.estimated == server.reported()


async def a_last_side_call_is_rejected(scene):
    await scene.rejected(Conversation(scene.client, task="A title.", tools=[]), Reply(fault="policy"))


async def test_a_rejected_side_call_counts_only_if_the_agent_dies_of_it(tmp_path, server, monkeypatch):
    plans = [(a_last_side_call_is_rejected, False, how) for how in ("completed", "crashed")]
    path, _, _ = await play(tmp_path, server, monkeypatch, plans)

    assert [task.aborted for task in open_run(path).tasks] == [False, True]
    assert "In task 'job-01'" in "".join(warnings_in(path))


async def test_an_agent_that_ends_while_the_run_is_suspended_is_run_again(tmp_path, server, monkeypatch):
    async def suspended(scene):
        monkeypatch.setattr(asyncio.get_running_loop(), "suspended_s", 30.0, raising=False)

    assert (await play(tmp_path, server, monkeypatch, [(suspended, False, "completed")]))[2] == [2]


async def test_three_tasks_in_a_row_that_cannot_be_scored_stop_the_run(tmp_path, server, monkeypatch):
    plans = [(nothing_happens, True, "completed"), *[(a_route_is_refused, False, "completed")] * 6]
    path, halt, tries = await play(tmp_path, server, monkeypatch, plans)

    assert (halt.status, sum(tries), report(path)["accuracy"]) == ("failed", 4, 1)
    assert "/v1/embeddings" in halt.reason


async def test_crashes_are_a_result_once_a_task_has_gone_well(tmp_path, server, monkeypatch):
    plans = [(nothing_happens, True, "completed"), *[(nothing_happens, False, "crashed")] * 4]
    path, halt, _ = await play(tmp_path, server, monkeypatch, plans)

    assert (halt.status, report(path)["accuracy"]) == ("finished", 0.2)
