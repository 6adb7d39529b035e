import asyncio
import signal
import threading

import pytest

from rsitax_tui.core.errors import InputError
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.engine.exits import exit_status
from rsitax_tui.engine.jobs import Start
from rsitax_tui.journal.library import saved_runs
from rsitax_tui.ledger.loading import open_run
from tests.support.billing_server import Reply
from tests.support.metered import Conversation, metered
from tests.support.model import as_options, diligent, served, turn_of, write_stream
from tests.support.runs import Forked, carry_out, report, resume, start, wait_until


def costing_1000(request, delay_s=0.02):
    return diligent(request, input=900, output=100, cached=0, delay_s=delay_s)


async def test_unparseable_replies_count_against_the_budget(tmp_path, server):
    server.answer = lambda request: Reply(calls=[("execute_commands", '{"cmd": "ls')], input=900, output=100)
    path, halt = await start(tmp_path, **served(server, write_stream(tmp_path, 4), max_tokens=2500))

    assert exit_status([halt]) == 3
    assert len(server.requests) == 3
    assert report(path)["tokens"]["total"] == server.billed() == 3000


@pytest.mark.parametrize("parallel", [1, 8])
async def test_a_budget_is_used_up_and_passed_by_at_most_one_call(tmp_path, server, parallel):
    server.answer = costing_1000
    spec = served(server, write_stream(tmp_path, 8), max_tokens=10_500, parallel=parallel)
    path, halt = await start(tmp_path, **spec)

    assert (halt.status, halt.cause) == ("stopped", "budget")
    assert report(path)["tokens"]["total"] == server.billed() == 11_000
    assert report(path)["tokens"]["estimated"] == 0


async def test_a_dollar_budget_holds_likewise(tmp_path, server):
    server.answer = costing_1000
    per_call = (900 * 0.30 + 100 * 1.20) / 1e6
    spec = served(server, write_stream(tmp_path, 8), backbone="deepseek-v4.1-flash", max_usd=4.5 * per_call)
    path, halt = await start(tmp_path, **spec)

    assert halt.cause == "budget"
    assert report(path)["usd"] == pytest.approx(5 * per_call)


async def test_a_dollar_budget_without_a_price_is_refused_up_front(tmp_path, server):
    with pytest.raises(InputError, match="price of openai/my-local is unknown"):
        await start(tmp_path, **served(server, write_stream(tmp_path, 1), max_usd=5))
    assert not server.requests
    assert not list(tmp_path.glob("*.rsitax*"))


async def test_a_stopped_run_spends_again_only_once_its_budget_is_raised(tmp_path, server):
    server.answer = costing_1000
    path, _ = await start(tmp_path, **served(server, write_stream(tmp_path, 3), max_tokens=4000, parallel=1))

    assert (await resume(path)).cause == "budget"
    assert server.billed() == 4000

    assert (await resume(path, max_tokens=50_000)).status == "finished"
    # The first task is not paid for again. The second starts over, and its first call stays on the ledger.
    assert report(path)["tokens"]["total"] == server.billed() == 10_000
    assert (report(path)["solved"], open_run(path).spec.max_tokens) == (3, 50_000)


async def test_a_run_that_ends_exactly_on_its_budget_has_finished(tmp_path, server):
    server.answer = costing_1000
    _, halt = await start(tmp_path, **served(server, write_stream(tmp_path, 2), max_tokens=6000))
    assert halt.status == "finished"


@pytest.mark.parametrize("parallel", [4, 8])
async def test_a_budget_buys_whole_tasks(tmp_path, server, parallel):
    server.answer = costing_1000
    spec = served(server, write_stream(tmp_path, 8), max_tokens=10_000, parallel=parallel)
    path, _ = await start(tmp_path, **spec)

    assert report(path)["scored"] == 3
    assert open_run(path).spend.abandoned.tokens == 1000


async def test_a_budget_in_dollars_below_one_unmeasured_rollout_buys_whole_tasks(tmp_path, server):
    server.answer = lambda request: diligent(request, input=15_000, output=0, cached=0, delay_s=0.02)
    stream = write_stream(tmp_path, 8)
    path, halt = await start(
        tmp_path, **served(server, stream, backbone="anthropic/claude-sonnet-4-6", max_usd=0.5, parallel=4)
    )

    # A task is three calls of 4.5 cents, and the call that passes the cap ends the fourth.
    assert (halt.cause, report(path)["scored"], open_run(path).spend.abandoned.tokens) == ("budget", 4, 0)


async def test_an_ample_budget_holds_no_rollout_back(tmp_path, server):
    all_four = threading.Barrier(4)

    def answer(request):
        if turn_of(request) == 1:
            all_four.wait(timeout=60)
        return costing_1000(request)

    server.answer = answer
    await start(tmp_path, **served(server, write_stream(tmp_path, 4), max_tokens="10M"))
    assert (all_four.broken, server.billed()) == (False, 12_000)


@pytest.mark.parametrize(
    ("asked", "calls"),
    [({"n": 16}, 0), ({"n": "16"}, 0), ({"best_of": 16.0}, 0), ({"n": 4}, 2), ({"n": 1}, 10)],
    ids=str,
)
async def test_a_budget_is_passed_by_at_most_one_reply_whatever_an_agent_asks_for(
    tmp_path, server, asked, calls
):
    (choices,) = map(int, asked.values())
    server.answer = lambda request: Reply("Done.", input=10, output=2000 * choices, delay_s=0.05)

    async def agent(client):
        helpers = [Conversation(client, task=f"Part {n}.", max_tokens=2000, **asked) for n in range(12)]
        await asyncio.gather(*(helper.turn() for helper in helpers))

    _, halt = await metered(tmp_path, server, agent, max_tokens=20_000)

    assert (halt.cause, len(server.requests)) == ("budget", calls)
    assert server.billed() <= 20_000 + 2010


async def race(folder, server, tasks, **job):
    server.answer = costing_1000
    spec = RunSpec(**served(server, write_stream(folder, tasks), parallel=2))
    return await carry_out(*[Start(spec=spec)] * 3, **job)


async def test_runs_of_one_job_share_its_budget_even_when_resumed_alone(tmp_path, server):
    halts = await race(tmp_path, server, 4, max_tokens=7500)

    assert {halt.cause for halt in halts.values()} == {"budget"}
    assert sum(report(path)["tokens"]["total"] for path in halts) == server.billed() == 8000
    assert [(await resume(path)).cause for path in halts] == ["budget"] * 3
    assert server.billed() == 8000
    assert (await resume(next(iter(halts)), max_tokens=50_000)).status == "finished"


async def test_the_runs_of_a_race_take_turns_at_a_small_budget(tmp_path, server):
    halts = await race(tmp_path, server, 4, max_tokens=12_000)
    assert sorted(report(path)["scored"] for path in halts) == [1, 1, 2]


async def test_a_run_that_a_shared_budget_never_reached_spends_only_with_a_new_budget(tmp_path, server):
    first, _, unstarted = await race(tmp_path, server, 2, max_tokens=2000, parallel=1)

    assert report(unstarted)["tokens"]["total"] == 0
    assert (await resume(unstarted, max_tokens=2000)).cause == "budget"
    assert server.billed() == 2000
    first.unlink()
    with pytest.raises(InputError, match=f"shares a budget with .*{first.name}, which is gone"):
        await resume(unstarted)
    assert (await resume(unstarted, max_tokens=2500)).cause == "budget"
    assert (await resume(unstarted)).cause == "budget"
    assert server.billed() == 5000
    assert (await resume(unstarted, max_tokens=50_000)).status == "finished"


@pytest.mark.parametrize("together", [False, True], ids=["one by one", "in processes side by side"])
def test_a_shared_budget_holds_after_a_kill(tmp_path, server, together):
    server.answer = lambda request: (
        costing_1000(request) if len(server.requests) < 4 else Reply(fault="hang", input=0, output=0)
    )
    spec = served(
        server, write_stream(tmp_path, 8), method="static,srn,thrift", parallel=1, max_tokens=200_000
    )
    process = Forked(tmp_path, "run", *as_options(spec))
    wait_until(lambda: any(request.fault for request in server.requests))
    process.send_signal(signal.SIGKILL)
    process.wait()

    server.answer = lambda request: diligent(request, input=19_000, output=1000, cached=0)
    resumed = []
    for path in saved_runs():
        resumed.append(Forked(tmp_path, "resume", path))
        assert together or resumed[-1].wait() == 3
    assert [process.wait() for process in resumed] == [3] * 3
    # Each process may pass the cap by its last call.
    assert 180_000 < server.billed() < 200_000 + 20_000 * (3 if together else 1)
