"""The ledger against a server's own bill, through the real litellm."""

import random
from collections import Counter

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from rsitax_tui.journal.events import CallEnded
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.caveats import run_caveats
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ledger.use import split_by_use
from tests.support.billing_server import BillingServer, Reply
from tests.support.methods import METHODS, quick
from tests.support.model import (
    NEVER_SATISFIED,
    diligent,
    is_agent,
    served,
    simulating,
    task_of,
    turn_of,
    write_stream,
)
from tests.support.runs import report, simulate, slow_except

EMBEDDINGS = "openai/text-embedding-3-small"


@pytest.mark.parametrize(
    ("backbone", "route"), [("deepseek-v4.1-flash", "chat"), ("gpt-6-luna", "responses")]
)
async def test_task_and_tax_each_equal_the_bill(tmp_path, server, backbone, route):
    server.answer = lambda request: diligent(request, reasoning="Think it over first.")
    path = await simulate(
        tmp_path,
        **served(
            server, write_stream(tmp_path, 5, verifier=NEVER_SATISFIED), backbone=backbone, method="srn"
        ),
    )

    tokens, total = report(path)["tokens"], open_run(path).spend.total
    assert {request.route for request in server.requests} == {route}
    assert tokens["task"] == server.billed(is_agent)
    assert tokens["tax"] == tokens["write"] == server.billed(lambda request: not is_agent(request)) > 0
    assert total.cached == sum(request.cached for request in server.requests) > 0
    assert total.reasoning == sum(request.reasoning for request in server.requests) > 0
    assert tokens["estimated"] == 0


async def test_cached_input_counts_once_and_costs_less(tmp_path, server):
    server.answer = lambda request: diligent(request, input=1000, cached=800, output=50)
    path = await simulate(
        tmp_path, **served(server, write_stream(tmp_path, 1), backbone="deepseek-v4.1-flash")
    )

    assert report(path)["tokens"]["total"] == 3 * 1050
    assert report(path)["usd"] == pytest.approx(3 * (200 * 0.30 + 800 * 0.006 + 50 * 1.20) / 1e6)


@pytest.mark.parametrize("fault", ["half", "drop"])
async def test_a_lost_reply_is_on_the_ledger_as_an_estimate(tmp_path, server, fault):
    server.queue(Reply("lost", fault=fault))
    path = await simulate(tmp_path, **served(server, write_stream(tmp_path, 1)))

    calls = [event for _, _, event in Journal(path).entries() if isinstance(event, CallEnded)]
    tokens = report(path)["tokens"]
    assert [call.usage.estimated for call in calls] == [True, False, False, False]
    assert tokens["estimated"] == calls[0].usage.total > 0
    assert tokens["total"] - tokens["estimated"] == server.reported()
    assert report(path)["solved"] == 1


async def test_missing_usage_is_estimated_and_never_zero(tmp_path, server):
    server.answer = lambda request: diligent(request, fault="no_usage")
    tokens = report(await simulate(tmp_path, **served(server, write_stream(tmp_path, 1))))["tokens"]
    assert tokens["estimated"] == tokens["total"] == pytest.approx(server.billed(), rel=0.3)


@pytest.mark.parametrize("backbone", ["openai/my-local", "deepseek/deepseek-v4.1-flash"])
async def test_an_unknown_price_is_null_and_the_tokens_are_exact(tmp_path, server, backbone):
    found = report(await simulate(tmp_path, **served(server, write_stream(tmp_path, 1), backbone=backbone)))
    assert found["usd"] is None
    assert found["tokens"]["total"] == server.billed()


async def test_a_truncated_prompt_is_warned_of_and_is_no_saving(tmp_path, server):
    stream = write_stream(tmp_path, 1)
    (tmp_path / "toy/job-01/instruction.md").write_text("Make done.txt. " + "word " * 20_000)
    server.answer = lambda request: diligent(request, input=2050, cached=0)
    run = open_run(await simulate(tmp_path, **served(server, stream, backbone="deepseek-v4.1-flash")))

    assert any("truncated" in caveat.text and caveat.serious for caveat in run_caveats(run))
    assert run.spend.tokens == server.billed()
    assert run.spend.steps[0].outcome.answered_tokens > 3 * 20_000


async def test_the_update_backbone_gets_only_the_updates(tmp_path, server):
    spec = served(
        server,
        write_stream(tmp_path, 5, verifier=NEVER_SATISFIED),
        method="srn",
        update_backbone="openai/writer",
    )
    await simulate(tmp_path, **spec)
    assert {(is_agent(request), request.body["model"]) for request in server.requests} == {
        (True, "my-local"),
        (False, "writer"),
    }


async def test_every_request_can_be_rebuilt_from_the_run_file(tmp_path, server):
    path = await simulate(
        tmp_path,
        **served(server, write_stream(tmp_path, 5, verifier=NEVER_SATISFIED), method="srn", parallel=1),
    )
    journal = Journal(path)
    calls = [event.call for _, _, event in journal.entries() if isinstance(event, CallEnded)]

    def essentials(messages):
        return [
            (m["role"], m.get("content") or "", m.get("tool_calls"), m.get("tool_call_id")) for m in messages
        ]

    assert [essentials(journal.request(call)["messages"]) for call in calls] == [
        essentials(request.messages) for request in server.requests
    ]


def unreliable(dice, rate):
    def answer(request):
        if request.route == "embeddings" or dice.random() >= rate:
            return simulating(request)
        return dice.choice(
            [
                Reply(""),
                Reply(None),
                Reply("\x00\ud7ff{[/]``` ]}"),
                Reply("The plan is", finish_reason="length"),
                Reply(calls=[(dice.choice(["execute_commands", "submit"]), '{"cmd": "ls')]),
                Reply(calls=[("submit", {"edits": None, "digest": 7})]),
            ]
        )

    return answer


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=2, phases=[Phase.generate])  # A seed cannot be shrunk.
@given(seed=st.integers(0, 10**6), rate=st.sampled_from([0.15, 0.5]))
@pytest.mark.slow
async def test_any_replies_are_billed_exactly_and_every_split_adds_up(tmp_path, method, seed, rate):
    with BillingServer(unreliable(random.Random(seed), rate)) as server:
        spec = served(server, "terminal-mini", **quick(method), limit=3, window=2, max_turns=8)
        path = await simulate(tmp_path, **spec, embedding_model=EMBEDDINGS)

    found, used = report(path), split_by_use(open_run(path)).used.tokens
    tokens = found["tokens"]
    assert (tokens["total"], found["calls"]) == (server.billed(), len(server.requests))
    assert tokens["task"] == sum(task["tokens"] for task in found["tasks"])
    assert tokens["tax"] == tokens["total"] - tokens["task"]
    assert tokens["tax"] == sum(tokens[name] for name in ("verify", "explore", "write", "other"))
    assert tokens["tax"] == sum(stage["tokens"] for stage in found["stages"])
    assert tokens["tax"] == used + tokens["unused"] + tokens["pending"]
    assert tokens["unused"] == sum(stage["unused"] for stage in found["stages"])


@pytest.mark.parametrize("method", slow_except(METHODS, "evoskill"))
async def test_only_a_tasks_first_rollout_is_work_and_the_rest_is_tax(tmp_path, server, method):
    server.answer = simulating
    spec = served(server, "terminal-mini", **quick(method), limit=3, window=2, embedding_model=EMBEDDINGS)
    tokens = report(await simulate(tmp_path, **spec, parallel=1))["tokens"]

    rollouts, work = Counter(), 0
    for request in server.requests:
        if task := task_of(request):
            rollouts[task] += turn_of(request) == 1
            work += request.tokens if rollouts[task] == 1 else 0
    assert (tokens["task"], tokens["tax"]) == (work, server.billed() - work)
    assert tokens["tax"] > 0 or method in ("static", "thrift")
