"""What is not the model's own work is shown as a fault, and is not scored as its failure."""

import pytest

from rsitax_tui.ledger.loading import open_run
from tests.support.billing_server import BillingServer, Raw, Reply
from tests.support.model import completing, diligent, job_of, served, turn_of, typing, write_stream
from tests.support.runs import report, resume, simulate, start

UNREADABLE = Reply("<|call|> touch done.txt")


@pytest.fixture
def server():
    with BillingServer(diligent) as running:
        yield running


def outcomes(path):
    return ["error" if task["error"] else task["solved"] for task in report(path)["tasks"]]


@pytest.mark.parametrize(
    ("reply", "spec", "shown"),
    [
        (UNREADABLE, {"parallel": 2}, "<|call|> touch done.txt"),
        (UNREADABLE, {"tool_protocol": "compact", "parallel": 1}, "<|call|> touch done.txt"),
        (Reply("", reasoning="Let me th", finish_reason="length"), {"parallel": 1}, "Let me th"),
    ],
)
async def test_a_run_with_no_usable_reply_stops_shows_one_and_resumes(tmp_path, server, reply, spec, shown):
    server.answer = lambda request: reply
    path, halt = await start(tmp_path, **served(server, write_stream(tmp_path, 2), **spec))
    assert (halt.status, halt.cause, outcomes(path)) == ("failed", "backbone", [])
    assert halt.reason.endswith(shown)

    fenced = [Reply("```bash\ntouch done.txt\n```"), Reply("DONE")]
    server.answer = lambda request: diligent(request) if request.tools else fenced[turn_of(request) - 1]
    await resume(path)
    assert outcomes(path) == [True, True]
    assert report(path)["tokens"]["total"] == server.billed()


@pytest.mark.parametrize(("parallel", "lost", "expected"), [(1, 2, [True, False]), (2, 1, [False, True])])
async def test_a_model_that_can_act_fails_the_task_in_which_it_only_talks(
    tmp_path, server, parallel, lost, expected
):
    # The slow reply lets the task with nothing usable end first.
    server.answer = lambda request: UNREADABLE if job_of(request) == lost else diligent(request, delay_s=0.2)
    path = await simulate(tmp_path, **served(server, write_stream(tmp_path, 2), parallel=parallel))
    assert outcomes(path) == expected


async def test_a_task_that_does_not_fit_the_context_is_an_error(tmp_path, server):
    server.answer = lambda request: Reply(fault="overflow") if job_of(request) == 1 else diligent(request)
    assert outcomes(await simulate(tmp_path, **served(server, write_stream(tmp_path, 2)))) == ["error", True]


@pytest.mark.parametrize(
    ("summary", "why"),
    [
        (Reply(fault="overflow"), "The provider said"),
        (Reply(" ", output=3), "held no text"),
        (Reply("So."), None),
    ],
)
async def test_a_summary_that_fails_is_a_warning(tmp_path, server, summary, why):
    def answer(request):
        if len(server.requests) == 1:
            return typing("touch done.txt\n", input=260_000)
        last = request.messages[-1]["content"]
        return summary if "colleague" in last and "The answers" not in last else completing()

    server.answer = answer
    run = open_run(await simulate(tmp_path, **served(server, write_stream(tmp_path, 1))))
    warnings = [notice.text for notice in run.notices if "a summary failed" in notice.text]
    assert [why in text and "job-01" in text for text in warnings] == [True] * bool(why)
    assert run.solved == 1


async def test_a_task_whose_summary_is_rejected_is_not_scored(tmp_path, server):
    server.queue(typing("touch done.txt\n", input=260_000))
    server.answer = lambda request: Reply(fault="bad_request")
    (task,) = open_run(await simulate(tmp_path, **served(server, write_stream(tmp_path, 1)))).tasks
    assert (task.aborted, task.solved) == (True, False)


@pytest.mark.parametrize("parallel", [1, 2])
async def test_a_proxy_that_refuses_every_size_scores_nothing(tmp_path, server, parallel):
    server.answer = lambda request: Raw(413, b"<html>Request Entity Too Large</html>")
    path, halt = await start(tmp_path, **served(server, write_stream(tmp_path, 2), parallel=parallel))
    assert (halt.status, outcomes(path), "HTTP 413" in halt.reason) == ("failed", [], True)

    server.answer = diligent
    await resume(path)
    assert outcomes(path) == [True, True]


async def test_a_first_task_that_does_not_fit_the_context_stops_the_run_only_once(tmp_path, server):
    server.answer = lambda request: Reply(fault="overflow") if job_of(request) == 1 else diligent(request)
    path, halt = await start(tmp_path, **served(server, write_stream(tmp_path, 2), parallel=1))
    assert (halt.status, outcomes(path)) == ("failed", [])

    await resume(path)
    assert (outcomes(path), report(path)["accuracy"]) == (["error", True], 0.5)
