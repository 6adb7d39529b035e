"""Faults of every kind, mixed at random into a run, change nothing but its bill."""

import random
from dataclasses import replace

import pytest

from rsitax_tui.journal.events import CallEnded
from rsitax_tui.journal.reader import Journal
from rsitax_tui.ledger.loading import open_run
from tests.support.billing_server import BillingServer, Raw, Reply, event_stream
from tests.support.model import completing, is_agent, job_of, served, turn_of, typing, write_stream
from tests.support.runs import report, results, resume, slow_except, start

NOTE = "Always make done.txt first, and only then say that the task is complete."
HALF = {"choices": [{"delta": {"content": "Always"}}]}


def model(request):
    """It fails the second task, and solves the third only with the whole note."""
    if not is_agent(request):
        return Reply(NOTE)
    solves = job_of(request) == 1 or (job_of(request) == 3 and NOTE in request.text)
    return typing("touch done.txt\n" if solves else "ls\n") if turn_of(request) == 1 else completing()


def error(status, message, **details):
    return lambda reply: Raw(status, {"error": {"message": message, **details}})


def ending_in(reason):
    return lambda reply: Reply("Always", finish_reason=reason)


def with_fault(fault):
    return lambda reply: replace(reply, fault=fault)


def thinking_aloud(reply):
    return replace(reply, content=f"I could run\n```bash\nrm done.txt\n```\n</think>\n{reply.content}")


def with_odd_names(reply):
    return replace(reply, calls=[(f"{name}<|channel|>commentary", given) for name, given in reply.calls])


PASSING = [
    *map(with_fault, ["rate_limit", "server_error", "drop", "half"]),
    *map(ending_in, ["error", "insufficient_system_resource", "aborted", "abort"]),
    lambda reply: Raw(200, {"choices": []}),
    lambda reply: Raw(200, b"<html>Log in</html>", {"Content-Type": "text/html"}),
    lambda reply: Reply("", output=0),
    lambda reply: event_stream(HALF),
    lambda reply: event_stream(HALF, "data: [DONE]"),
    lambda reply: event_stream(HALF, {"error": {"code": 502, "message": "Upstream broke"}}),
    lambda reply: event_stream(HALF, 'data: {"choices": [{"del', {"choices": [{"finish_reason": "stop"}]}),
    error(200, "Slow down", code=429),
    error(529, "Overloaded"),
]
OTHERS = [
    *map(with_fault, ["quota", "bad_key", "bad_request"]),
    error(404, "No endpoints found"),
    error(400, "Failed to call a function.", code="tool_use_failed"),
]
ODD_BUT_USABLE = [with_fault("no_usage"), thinking_aloud, with_odd_names]


async def run_with(folder, answer):
    """Resumed until it finishes. Returns its file, the server, and the reason for each stop."""
    stops = []
    with BillingServer(answer) as server:
        spec = served(server, write_stream(folder, 3), method="srn", window=2, parallel=1)
        path, halt = await start(folder, **spec)
        while halt.status != "finished":
            assert (halt.status, halt.cause) == ("failed", "backbone"), halt.reason
            stops.append(halt.reason)
            assert len(stops) < 50
            # A run that stops before it has spent anything may leave no file.
            path, halt = (path, await resume(path)) if path.exists() else await start(folder, **spec)
    return path, server, stops


@pytest.fixture(scope="module")
def undisturbed():
    return {}


@pytest.mark.parametrize("seed", slow_except(range(8), 0))
async def test_a_run_ends_as_an_undisturbed_one_or_stops_and_resumes_to_that(tmp_path, undisturbed, seed):
    if not undisturbed:
        undisturbed |= results((await run_with(tmp_path / "calm", model))[0])
    assert [solved for _, solved, _ in undisturbed["tasks"]] == [True, False, True]
    dice = random.Random(seed)
    # Every fault meets one of the run's calls, and two of them last long enough to use up the retries.
    calls = ["note", "note", *((job, turn) for job in (1, 2, 3) for turn in (1, 2, 3))]
    waiting = {call: [] for call in calls}
    lasting = dice.sample(PASSING, 2)
    for fault in dice.sample(PASSING + OTHERS, len(PASSING + OTHERS)):
        waiting[dice.choice(calls)] += [fault] * (10 if fault in lasting else 1)

    def answer(request):
        faults = waiting[(job_of(request), turn_of(request)) if is_agent(request) else "note"]
        return (faults.pop() if faults else dice.choice([*ODD_BUT_USABLE, replace]))(model(request))

    path, server, stops = await run_with(tmp_path, answer)

    assert results(path) == undisturbed
    assert not any(task["error"] for task in report(path)["tasks"])
    assert len(stops) >= 2
    assert not any(waiting.values())
    assert all("openai/my-local" in reason for reason in stops)
    usages = [entry.event.usage for entry in Journal(path).entries() if isinstance(entry.event, CallEnded)]
    assert sum(usage.total for usage in usages if not usage.estimated) == server.reported()
    assert open_run(path).spend.tokens == sum(usage.total for usage in usages)
