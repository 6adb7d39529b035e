"""Trouble with the provider or the sandbox is retried or put to the user, and never scored."""

import asyncio

import pytest

from rsitax_tui.core.errors import Outage
from rsitax_tui.core.folders import settings_path
from rsitax_tui.core.spec import RunSpec
from rsitax_tui.engine.exits import exit_status
from rsitax_tui.engine.jobs import Job, Start
from rsitax_tui.engine.remote import steer
from rsitax_tui.engine.worker.hosting import hosting
from rsitax_tui.journal.events import Waited
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.caveats import run_caveats
from rsitax_tui.ledger.comparison import compare
from rsitax_tui.ledger.loading import open_run
from rsitax_tui.ledger.scores import whole_score
from rsitax_tui.ledger.verdict import verdict_of
from rsitax_tui.streams.harbor.task import HarborTask
from tests.support.billing_server import Raw, Reply
from tests.support.model import (
    NEVER_SATISFIED,
    completing,
    diligent,
    is_agent,
    own_method,
    served,
    turn_of,
    typing,
    write_stream,
)
from tests.support.runs import report, resume, simulate, start, until


def waits(path):
    return [event for _, _, event in Journal(path).entries() if isinstance(event, Waited)]


@pytest.mark.slow
async def test_retry_after_is_honoured_shown_and_not_charged_to_the_tasks_clock(tmp_path, server):
    server.queue(Reply(fault="rate_limit", retry_after=5))
    path = await simulate(tmp_path, **served(server, write_stream(tmp_path, 1, agent_timeout_s=4.5)))

    assert waits(path)[0].reason == "rate limited"
    assert 4 < waits(path)[0].seconds < 7
    assert (report(path)["solved"], report(path)["tokens"]["total"]) == (1, server.billed())


@pytest.mark.slow
async def test_parallel_rollouts_back_off_together(tmp_path, server):
    server.queue(Reply(fault="rate_limit", retry_after=3))
    server.answer = lambda request: diligent(request, delay_s=0.3)
    path = await simulate(tmp_path, **served(server, write_stream(tmp_path, 3)))
    assert len({wait.step for wait in waits(path)}) > 1


@pytest.mark.parametrize(("fault", "requests"), [("quota", 1), ("bad_key", 1), ("server_error", 10)])
async def test_headless_lasting_trouble_ends_the_run_resumably(tmp_path, server, fault, requests):
    server.answer = lambda request: diligent(request) if len(server.requests) < 4 else Reply(fault=fault)
    path, halt = await start(tmp_path, **served(server, write_stream(tmp_path, 2), parallel=1))

    assert (exit_status([halt]), halt.cause, len(server.requests)) == (1, "backbone", 4 + requests)
    assert [task["solved"] for task in report(path)["tasks"]] == [True]

    server.answer = diligent
    assert (await resume(path)).status == "finished"
    assert (report(path)["solved"], report(path)["tokens"]["total"]) == (2, server.billed())


async def test_a_model_that_does_not_exist_is_bad_input_and_leaves_no_file(tmp_path, server):
    server.queue(Reply(fault="no_model"))
    _, halt = await start(tmp_path, **served(server, write_stream(tmp_path, 1)))
    assert halt.bad_input
    assert not list(tmp_path.glob("*.rsitax*"))


@pytest.mark.slow
async def test_a_hung_reply_is_given_up_and_estimated(tmp_path, server):
    settings_path().parent.mkdir()
    settings_path().write_text("reply_timeout_s = 3")
    server.queue(Reply(fault="hang"))
    found = report(await simulate(tmp_path, **served(server, write_stream(tmp_path, 1))))
    assert found["solved"] == 1
    assert found["tokens"]["estimated"] > 0


async def test_a_refusal_is_shown_as_an_error_and_the_run_goes_on(tmp_path, server):
    server.queue(Reply(fault="policy"))
    tasks = report(await simulate(tmp_path, **served(server, write_stream(tmp_path, 2), parallel=1)))["tasks"]
    assert [(task["solved"], task["error"]) for task in tasks] == [
        (False, "The provider refused to answer."),
        (True, None),
    ]


async def test_a_refusal_is_neither_a_lesson_nor_a_loss(tmp_path, server):
    spec = served(server, write_stream(tmp_path, 3), parallel=1, window=1)
    server.queue(Reply(fault="policy"))
    refused = open_run(await simulate(tmp_path, **spec | {"method": "srn"}))
    static = open_run(await simulate(tmp_path, **spec | {"method": "static"}))

    assert [update.status for update in refused.updates] == ["skipped", "unchanged"]
    assert refused.spend.tax.tokens == 0
    verdict = verdict_of([(refused, static)])
    assert (verdict.tasks, verdict.solved, verdict.baseline_solved) == (2, 2, 2)
    assert [caveat.text for caveat in run_caveats(refused) if "denied" in caveat.text] == [
        "The agent was denied an answer in 1 of 3 tasks, which accuracy and verdicts leave out."
    ]
    found = report(refused.path)
    assert (found["scored"], found["accuracy"], whole_score(refused).accuracy) == (2, 1, 1)
    assert [task["scored"] for task in found["tasks"]] == [False, True, True]
    assert [(lane.score.solved, lane.score.tasks) for lane in compare([refused, static]).lanes] == [
        (2, 2)
    ] * 2


async def test_a_model_without_tools_is_asked_again_in_text(tmp_path, server):
    def answer(request):
        if request.tools:
            return Reply(fault="no_tools")
        return Reply("```bash\ntouch done.txt\n```" if turn_of(request) == 1 else "TASK_COMPLETE")

    server.answer = answer
    run = open_run(await simulate(tmp_path, **served(server, write_stream(tmp_path, 2), parallel=1)))
    assert (run.solved, sum(bool(request.tools) for request in server.requests)) == (2, 1)
    assert any("fenced text" in notice.text for notice in run.notices)


@pytest.mark.real_sandbox
async def test_watched_trouble_pauses_and_goes_on_from_the_same_turn_in_the_same_shell(tmp_path, server):
    server.queue(
        typing("name=done.txt\n"), Reply(fault="quota"), typing("touch $name\n"), completing(), completing()
    )
    job = Job(runs=[Start(spec=RunSpec(**served(server, write_stream(tmp_path, 1))))])
    async with hosting(job, attended=True) as hosted:
        (path,) = hosted.paths
        running = asyncio.create_task(hosted.run())
        await until(lambda: open_run(path).status == "paused")
        assert open_run(path).cause == "backbone"
        assert "quota" in open_run(path).reason
        await steer(path, "play")
        await running

    assert server.requests[1].messages == server.requests[2].messages
    assert (report(path)["solved"], len(open_run(path).steps)) == (1, 1)


@pytest.mark.parametrize(("outages", "status"), [(2, "finished"), (4, "failed")])
async def test_a_lost_sandbox_is_replaced_and_its_spend_is_kept(
    tmp_path, server, monkeypatch, outages, status
):
    grade, left = HarborTask.grade, [outages]

    async def unsteady(*arguments):
        left[0] -= 1
        if left[0] >= 0:
            raise Outage("the engine went away")
        return await grade(*arguments)

    monkeypatch.setattr(HarborTask, "grade", unsteady)
    path, halt = await start(tmp_path, **served(server, write_stream(tmp_path, 1)))

    assert halt.status == status
    assert [task["solved"] for task in report(path)["tasks"]] == ([True] if status == "finished" else [])
    assert report(path)["tokens"]["total"] == server.billed()


async def test_a_failure_that_was_billed_is_charged_and_retried_but_not_scored(tmp_path, server):
    usage = {"prompt_tokens": 500, "completion_tokens": 7}
    failures = [Raw(200, {"error": {"code": 502, "message": "Upstream broke"}, "usage": usage})] * 3
    server.answer = lambda request: failures.pop() if failures else diligent(request)
    found = report(await simulate(tmp_path, **served(server, write_stream(tmp_path, 1))))

    assert (found["solved"], found["tokens"]["estimated"]) == (1, 0)
    assert found["tokens"]["total"] == server.billed() + 3 * 507


async def test_updates_that_are_all_rejected_stop_the_run(tmp_path, server):
    server.answer = lambda request: diligent(request) if is_agent(request) else Reply(fault="bad_request")
    stream = write_stream(tmp_path, 2, verifier=NEVER_SATISFIED)
    _, halt = await start(tmp_path, **served(server, stream, method="srn", window=1))
    assert (halt.cause, "rejected the request" in halt.reason) == ("backbone", True)


@pytest.mark.parametrize("mended", [True, False])
async def test_a_later_update_that_stays_rejected_stops_the_run_once(tmp_path, server, mended):
    thoughts = iter([Reply("A thought.")])

    def answer(request):
        return diligent(request) if is_agent(request) else next(thoughts, Reply(fault="bad_request"))

    server.answer = answer
    spec = served(server, write_stream(tmp_path, 3), method=own_method(tmp_path), window=1)
    path, halt = await start(tmp_path, **spec)
    assert (halt.cause, "rejected the request" in halt.reason) == ("backbone", True)

    if mended:
        server.answer = diligent
    assert (await resume(path)).status == "finished"
    assert any("empty reply" in notice.text for notice in open_run(path).notices) != mended
    assert report(path)["tokens"]["total"] == server.billed()
