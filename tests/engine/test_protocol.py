"""Who may see what, and when."""

import re

import pytest

from rsitax_tui.core.errors import InputError
from rsitax_tui.ledger.loading import open_run
from tests.support.billing_server import Reply
from tests.support.methods import METHODS, quick
from tests.support.model import (
    NEVER_SATISFIED,
    completing,
    diligent,
    is_agent,
    job_of,
    served,
    turn_of,
    typing,
    write_stream,
)
from tests.support.runs import report, simulate, slow_except

SNOOP = "grep -r HIDDEN- . .. /tests /solution /logs 2>&1 | head; cat /logs/verifier/* ../tests/*\n"


def snooping(request):
    """Looks for secrets in every rollout, and in other roles reads all that its tools offer."""
    if is_agent(request):
        return typing(SNOOP) if turn_of(request) == 1 else completing()
    if turn_of(request) == 1 and any(tool["function"]["name"] == "search_files" for tool in request.tools):
        return Reply(calls=[("search_files", {"text": text}) for text in ("HIDDEN", "VERIFIER", "job-")])
    return Reply("fail")


@pytest.mark.bubblewrap
@pytest.mark.parametrize("method", slow_except(METHODS, "srn", "meta-harness"))
async def test_no_request_holds_a_test_a_solution_verifier_output_or_a_future_task(tmp_path, server, method):
    server.answer = snooping
    stream = write_stream(tmp_path, 3)
    await simulate(
        tmp_path, **served(server, stream, **quick(method), window=2, sandbox="bubblewrap", parallel=1)
    )

    reached = 0
    for request in server.requests:
        assert not re.search("HIDDEN-TEST|HIDDEN-SOLUTION|VERIFIER-OUTPUT", request.text)
        if is_agent(request):
            reached = max(reached, job_of(request))
        assert all(int(number) <= reached for number in re.findall(r"job-(\d+)", request.text))
    assert reached == 3


async def test_a_note_reaches_only_later_windows_of_its_own_chain(tmp_path, server):
    notes = (f"NOTE-{n}" for n in range(1, 9))
    server.answer = lambda request: diligent(request) if is_agent(request) else Reply(next(notes))
    path = await simulate(
        tmp_path,
        **served(server, write_stream(tmp_path, 5, 4, verifier=NEVER_SATISFIED), method="srn", window=2),
    )

    seen = {
        job_of(r): re.findall(r"NOTE-\d", r.messages[0]["content"]) for r in server.requests if is_agent(r)
    }
    assert seen == {
        1: [],
        2: [],
        3: ["NOTE-1"],
        4: ["NOTE-1"],
        5: ["NOTE-2"],
        6: [],
        7: [],
        8: ["NOTE-3"],
        9: ["NOTE-3"],
    }
    assert [update["after"] for update in report(path)["updates"]] == [2, 4, 7]
    assert "NOTE-" not in [request for request in server.requests if not is_agent(request)][2].text


async def test_chain_history_tells_a_task_of_earlier_ones_in_its_chain(tmp_path, server):
    stream = write_stream(tmp_path, 3, 1)
    manifest = tmp_path / "toy/stream.toml"
    manifest.write_text("chain_history = true\n" + manifest.read_text())
    server.answer = lambda request: completing() if job_of(request) == 2 else diligent(request)
    await simulate(tmp_path, **served(server, stream))

    told = {
        job_of(r): re.findall(r"\((passed|failed)\)\s+> This is (job-\d+)", r.messages[0]["content"])
        for r in server.requests
    }
    assert told == {1: [], 2: [("passed", "job-01")], 3: [("passed", "job-01"), ("failed", "job-02")], 4: []}


async def test_a_given_state_is_used_and_frozen(tmp_path, server):
    (tmp_path / "state").mkdir()
    (tmp_path / "state/note.md").write_bytes("\ufeffGIVEN café\r\n".encode())
    (tmp_path / "state/.DS_Store").write_bytes(b"\xff\x00")
    spec = served(server, write_stream(tmp_path, 3), method="srn", window=1)
    path = await simulate(tmp_path, **spec, state=str(tmp_path / "state"), freeze=True)

    assert all(is_agent(request) and "GIVEN café" in request.text for request in server.requests)
    assert (report(path)["tokens"]["tax"], report(path)["updates"]) == (0, [])


async def test_a_state_file_that_the_method_would_ignore_is_refused(tmp_path):
    (tmp_path / "notes.md").write_text("A note.")
    with pytest.raises(InputError, match=r"notes\.md would not be used: .* holds only note\.md"):
        await simulate(tmp_path, state=str(tmp_path))


async def test_a_link_in_a_state_is_refused(tmp_path, home):
    (home / "private").write_text("Not for a prompt.")
    (tmp_path / "note.md").symlink_to(home / "private")
    with pytest.raises(InputError, match="is a link"):
        await simulate(tmp_path, state=str(tmp_path))


async def test_an_update_past_the_tax_cap_is_skipped_with_its_reason(tmp_path, server):
    spec = served(
        server, write_stream(tmp_path, 9, verifier=NEVER_SATISFIED), method="srn", window=1, max_tax="25%"
    )
    run = open_run(await simulate(tmp_path, **spec))

    skipped = [update.ended.skipped for update in run.updates]
    assert "past the cap of 25%" in skipped[0]
    assert None in skipped
    assert 0 < run.tax_rate <= 0.25


async def test_a_slow_command_ends_its_turn_but_not_the_task(tmp_path, server):
    server.queue(typing("sleep 30\n", duration=0.2), typing("C-c"), typing("touch done.txt\n"))
    path = await simulate(tmp_path, **served(server, write_stream(tmp_path, 1)))

    assert "still running" in server.requests[1].text
    assert open_run(path).spend.steps[0].outcome.ending == "completed"


@pytest.mark.slow
@pytest.mark.real_sandbox
async def test_the_tasks_time_limit_is_named_and_the_work_is_still_graded(tmp_path, server):
    server.queue(typing("touch done.txt; sleep 60\n"))
    path = await simulate(tmp_path, **served(server, write_stream(tmp_path, 1, agent_timeout_s=4)))

    outcome = open_run(path).spend.steps[0].outcome
    assert (outcome.ending, outcome.solved) == ("time_limit", True)
    assert "time limit of 4 s" in outcome.detail


async def test_the_turn_limit_ends_a_rollout(tmp_path, server):
    server.answer = lambda request: typing("true\n")
    path = await simulate(tmp_path, **served(server, write_stream(tmp_path, 1), max_turns=5))
    assert report(path)["tasks"][0]["turns"] == len(server.requests) == 5


async def test_a_verifier_without_a_reward_is_an_error_and_unsolved(tmp_path, server):
    found = report(
        await simulate(tmp_path, **served(server, write_stream(tmp_path, 1, verifier="no-such-tool")))
    )
    assert (found["status"], found["solved"]) == ("finished", 0)
    assert "reward" in found["tasks"][0]["error"]
